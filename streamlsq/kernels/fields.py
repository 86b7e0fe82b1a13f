"""The results that a batch can give at each row."""

from typing import NamedTuple


class Output(NamedTuple):
    """A result that kernels write."""

    is_after_row: bool
    needs_inference: bool = False
    is_per_parameter: bool = False
    is_public: bool = True
    is_for_filters: bool = False


OUTPUTS = {
    "params": Output(True, is_per_parameter=True, is_for_filters=True),
    "stderr": Output(True, needs_inference=True, is_per_parameter=True),
    "sigma": Output(True, needs_inference=True),
    "r2": Output(True, needs_inference=True),
    "n": Output(True),
    "fitted": Output(True, is_for_filters=True),
    "forecast": Output(False, is_for_filters=True),
    "error": Output(False, is_for_filters=True),
    "deviation": Output(False, needs_inference=True, is_public=False),
    "dof": Output(False, needs_inference=True, is_public=False),
}

# The fields of a `Track`, and the outputs that each is made from.
FIELDS = {
    **dict.fromkeys(("params", "coef", "intercept", "slope"), ("params",)),
    **{name: (name,) for name, output in OUTPUTS.items() if output.is_public},
    **dict.fromkeys(("low", "high"), ("forecast", "deviation", "dof")),
    "zscore": ("error", "deviation", "dof"),
}
