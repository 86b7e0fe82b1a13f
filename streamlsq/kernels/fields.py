"""The results that a batch can give at each row."""

from typing import Literal, NamedTuple


class Output(NamedTuple):
    """A result that kernels write."""

    is_after_row: bool
    needs_inference: bool = False
    per: Literal["row", "parameter", "term"] = "row"
    is_public: bool = True
    is_for_filters: bool = False
    is_for_lines: bool = True  # whether a line's own kernel writes it, error bars aside


OUTPUTS = {
    "params": Output(True, per="parameter", is_for_filters=True),
    "coef": Output(True, per="term", is_for_filters=True),
    "intercept": Output(True, is_for_filters=True),
    "slope": Output(True, is_for_filters=True),
    "stderr": Output(True, needs_inference=True, per="parameter"),
    "sigma": Output(True, needs_inference=True),
    "r2": Output(True, needs_inference=True),
    "n": Output(True),
    "fitted": Output(True, is_for_filters=True),
    "residual": Output(True, is_for_filters=True, is_for_lines=False),
    "derivative": Output(True, is_for_lines=False),
    "tvalues": Output(True, needs_inference=True, per="parameter"),
    "n_effective": Output(True, is_for_lines=False),
    "rho": Output(True, is_for_lines=False),
    "forecast": Output(False, is_for_filters=True),
    "error": Output(False, is_for_filters=True),
    "deviation": Output(False, needs_inference=True, is_public=False),
    "studentised": Output(False, needs_inference=True, is_public=False),
    "dof": Output(False, needs_inference=True, is_public=False),
}

# The fields of a `Track`, and the outputs that each is made from.
FIELDS = {
    **{name: (name,) for name, output in OUTPUTS.items() if output.is_public},
    **dict.fromkeys(("low", "high"), ("forecast", "deviation", "dof")),
    "zscore": ("studentised", "dof"),
}


# Fields that are mere views of others, where those are asked for too.
VIEWS = {"coef": ("params",), "intercept": ("params",), "slope": ("params", "coef")}
