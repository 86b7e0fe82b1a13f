import pickle

import numpy as np
import padasip
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from routes import Rows

from streamlsq import RLS


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
@pytest.mark.parametrize("rows", [2, 30, 9000])
def test_it_minimises_its_loss(rows, forgetting, rng):
    X, y, weights = rng.normal(1, 1, (rows, 4)), rng.normal(size=rows), rng.uniform(1, 2, rows)
    initial, prior = np.array([1.0, -2, 0, 3]), 5.0 * forgetting**rows
    w = weights * forgetting ** np.arange(rows)[::-1]
    expected = np.linalg.solve((X.T * w) @ X + prior * np.eye(4), X.T @ (w * y) + prior * initial)
    data = Rows(X, y, weights)
    taps = [RLS(4, forgetting=forgetting, delta=5.0, initial=initial) for _ in range(3)]
    assert_array_equal(taps[0].coef, initial)
    for row in range(rows):
        data.update(taps[0], row)
    for coef in (taps[0].coef, data.feed(taps[1]).coef, data.track(taps[2]).coef[-1]):
        assert_allclose(coef, expected, rtol=1e-10)


def test_it_agrees_with_padasip(rng):
    X = rng.normal(size=(500, 4))
    y = X @ [1, -1, 0.5, 0] + rng.normal(0, 0.1, 500)
    forecasts, _, _ = padasip.filters.FilterRLS(4, mu=0.98, eps=1e-3, w="zeros").run(y, X)
    assert_allclose(RLS(4, forgetting=0.98).track(X, y).forecast, forecasts, atol=1e-9)


def test_it_does_not_wind_up_when_the_input_goes_quiet(rng):
    X = rng.normal(size=(30_000, 4))
    X[200:-200] = 0
    coef = RLS(4, forgetting=0.9).track(X, X @ [1, 2, 3, 4]).coef[199:]
    assert_allclose(coef, np.tile([1, 2, 3, 4], (len(coef), 1)), rtol=1e-6)


def test_it_resumes_bit_for_bit(rng):
    first, rest = Rows(rng.normal(size=(60, 4)), rng.normal(size=60)).parts([30])
    taps = first.feed(RLS(4, forgetting=0.9))
    twin = pickle.loads(pickle.dumps(taps))
    assert_array_equal(rest.track(twin).params, rest.track(taps).params)


def test_mistakes():
    with pytest.raises(ValueError, match=r"initial must have shape \(4,\)"):
        RLS(4, initial=[1])
    with pytest.raises(ValueError, match="RLS offers only"):
        RLS(4).track(np.ones((1, 4)), [1], fields="stderr")
