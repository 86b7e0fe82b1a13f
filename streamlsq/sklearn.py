"""A scikit-learn regressor that learns in chunks, and is exact."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streamlsq import LeastSquares
from streamlsq.extras import require
from streamlsq.inputs.frames import library_of, named_columns, read_columns
from streamlsq.refusals import Cause, RefusedValue

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data


def _refuse_hidden_nulls(**arguments: Any) -> None:
    """scikit-learn refuses NaN, but reads the values that lie under masks and Arrow's nulls."""
    for name, data in arguments.items():
        if np.ma.isMaskedArray(data) or library_of(data) == "pyarrow":
            for column in (named_columns(data, name) or {name: data}).values():
                if any(np.isnan(piece.filled()).any() for piece in read_columns(column, name)):
                    problem = "has missing entries, which StreamingRegressor does not take"
                    raise RefusedValue(Cause.RANGE, name, problem)


class StreamingRegressor(RegressorMixin, BaseEstimator):
    """`partial_fit` in any chunks equals ``LinearRegression``, or ``Ridge``, on the whole.

    The parameters are those of `LeastSquares`; `window` and `halflife` count rows.

    Attributes
    ----------
    coef_ : ndarray (features,)
        0 for an unidentified feature, so that ``X @ coef_ + intercept_`` is the prediction.
    intercept_ : float
    fit_ : LeastSquares
        The fit itself, for its `summary` and intervals.

    Examples
    --------
    >>> model = StreamingRegressor().partial_fit([[0], [1]], [1, 3]).partial_fit([[2]], [5])
    >>> model.predict([[10]])
    array([21.])
    """

    fit_: LeastSquares

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        ridge: float = 0.0,
        window: int | None = None,
        halflife: float | None = None,
        huber: float | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.ridge = ridge
        self.window = window
        self.halflife = halflife
        self.huber = huber

    def _learn(self, X: Any, y: Any, weights: Any, *, afresh: bool) -> Self:
        _refuse_hidden_nulls(X=X, y=y, sample_weight=weights)
        X, y = validate_data(self, X, y, reset=afresh, y_numeric=True)
        fit = LeastSquares(min_samples=1, **self.get_params())
        if not afresh:
            if fit.options != self.fit_.options:
                raise ValueError(
                    "the parameters changed since the last call; use fit to start again"
                )
            fit = self.fit_
        if weights is not None:
            weights = np.asarray(weights, np.float64)
            weights = np.full(len(y), weights) if weights.ndim == 0 else weights
            if not np.isfinite(weights).all():
                raise ValueError("sample_weight must be finite")
        fit.update_many(X, y, weights=weights)
        self.fit_ = fit
        self.coef_, self.intercept_ = np.nan_to_num(fit.coef), fit.intercept
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget earlier rows, and learn these."""
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise ValueError("sample_weight must have an entry that is not zero")
        return self._learn(X, y, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows after the earlier ones."""
        return self._learn(X, y, sample_weight, afresh=not hasattr(self, "fit_"))

    def predict(self, X: Any) -> Any:
        check_is_fitted(self, "fit_")
        _refuse_hidden_nulls(X=X)
        values = self.fit_.predict(validate_data(self, X, reset=False))
        return np.where(np.isnan(values), self.intercept_, values)  # a lone feature was constant
