"""Every kernel that serves one row at a time, for compiling ahead of use."""

from streamlsq.engine.plan import Plan
from streamlsq.jit.spec import Spec
from streamlsq.kernels.algebra.student_t import evaluate_quantiles
from streamlsq.kernels.calls.from_numba import answer_request
from streamlsq.kernels.calls.getters import get_reading, interval_method, read_one
from streamlsq.kernels.calls.one_row import feed_one, predict_method, predict_one, update_method
from streamlsq.threads import HAS_GIL


def link_row_kernels(plan: Plan) -> None:
    """Compile or load them, and let compiled calls on this plan's fits reach them."""
    plan.link("feed_one", feed_one)
    plan.link("read_one", read_one, plan.inference_spec)
    for kernel in (answer_request, evaluate_quantiles):
        kernel.address(Spec())
    if HAS_GIL:
        plan.link("predict_one", predict_one)
        for kernel in (update_method, predict_method, interval_method, get_reading):
            kernel.address(Spec())
