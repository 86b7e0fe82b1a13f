"""The layout of the kernels' scratch space."""

from typing import Any

from streamlsq.jit.layout import COUNT, REAL, Layout, Shape, When
from streamlsq.jit.memory import viewer
from streamlsq.kernels.state import FACTOR, RECENT_ERRORS, ROW, STATE, TALLY, per_column, tensor_of

NODES = 16  # values of ρ that are weighed at once


# What opens the scratch space, likewise alike for every spec.
HEADING = Layout(
    "heading",
    solved=COUNT,  # 1 + the slot whose solution is here, or 0
    error=REAL,
    value=REAL,  # what `predict_one` found
    params=per_column,  # intercept first, even where it is fixed at 0
)


def _per_node(size: Any) -> Any:
    return lambda shape: NODES * size(shape)


def _per_root(shape: Shape) -> Any:
    return NODES * (shape.m + 1) if shape.spec.ar1 else shape.m


# A solution under AR(1) noise. Its coordinates are (1, terms, y), whitened and scaled so that
# the rows' own sums of squares are the identity. Matrices have just their upper triangles.
POSTERIOR = Layout(
    "posterior",
    rho=REAL,
    spread=REAL,  # the marginal variance of the noise, over that of the plain residuals
    room=REAL,  # what rss is divided by
    residual_size=REAL,  # y's scale
    scales=tensor_of(1),
    newest=tensor_of(1),
    point=tensor_of(1),
    mean=tensor_of(1),  # the shift from the plain solution
    levels=tensor_of(2),
    steps=tensor_of(2),
    ends=tensor_of(2),
    rhos=lambda shape: NODES,
    slacks=lambda shape: NODES,  # 1 - ρ
    shares=lambda shape: NODES,
    carries=lambda shape: NODES,  # how much of the newest residual the last forecast carried
    fresh=lambda shape: NODES,  # and the noise that it could not know, in innovations
    shifts=_per_node(tensor_of(1)),
    along=_per_node(tensor_of(1)),
    factors=_per_node(tensor_of(2)),
    seconds=When("decays", _per_node(tensor_of(2))),
)

WORK = Layout(
    "work",
    ("windowed",),
    **HEADING.kinds,
    fault=REAL,
    restarts=REAL,  # 1 where the row has shown all that the fit holds to be wrongly timed
    faded=REAL,  # how many terms RLS had, when last solved, that any other fit would drop
    abandoned=COUNT,  # another thread sets it, to end a long rebuild of a draft
    doubts=COUNT,  # whether a lean kernel has met something that it presumes away
    spacing=COUNT,  # rows from one lane to the next
    retraced=COUNT,  # steps that lanes have spent on rebuilding windows
    remembers=COUNT,  # whether to keep `row`, and the state that it found, as the memo
    coef=per_column,  # of the terms as kept, 0 where unidentified; then, under AR(1), the
    # fit's rise over the mean of y at the means of the terms
    kept=per_column,
    unready=REAL,  # 0, or NaN to add to every estimate
    reach=REAL,  # the squared distance from the mean of a single x up to which the fit is known
    row=ROW,
    other_row=ROW,
    high=per_column,
    low=per_column,
    z=per_column,
    v=per_column,
    noise=per_column,
    carried=per_column,
    penalty=REAL,
    rss=REAL,
    total_ss=REAL,
    variance=REAL,
    rank=REAL,
    dof=REAL,
    functional=per_column,
    inverse=per_column,
    root=_per_root,
    scales=_per_root,
    base=When("ar1", per_column),
    base_low=When("ar1", per_column),
    step=When("ar1", per_column),
    posterior=When("ar1", POSTERIOR),
    factor=FACTOR,
    second=When("decays", FACTOR),
    sizes=When("huber", lambda shape: 10 * shape.m + RECENT_ERRORS + 2),
    change=When("diagnostics", tensor_of(2)),
    pair=When("diagnostics", tensor_of(2)),
    earlier=When("diagnostics", tensor_of(2)),
    line=When("diagnostics", tensor_of(1)),
    spare=TALLY,
    memo_row=ROW,
    memo=STATE,
)


work_at, heading_at = viewer(WORK), viewer(HEADING)
