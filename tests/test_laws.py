"""Merging, chunking, scaling and shifting, on generated rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from routes import Rows, by_array, by_rows

from streamlsq import LeastSquares

OPTIONS = st.sampled_from(
    [{}, {"fit_intercept": False}, {"window": 9}, {"halflife": 7}, {"window": "12s"}]
)
# Few distinct values, so that ties, stuck columns and exact fits are common.
VALUES = st.sampled_from([0, 0, 1, 1, 2, -3, 0.5, 7.25, 100, np.nan])
WEIGHTS = st.sampled_from([1, 1, 1, 0, 0.25, 16])


@st.composite
def streams(draw):
    features = draw(st.sampled_from([1, 3]))
    row = st.tuples(*[VALUES] * (features + 1), WEIGHTS, st.integers(0, 3))
    table = np.array(draw(st.lists(row, min_size=1, max_size=40)), float)
    cuts = sorted(draw(st.lists(st.integers(0, len(table)), min_size=2, max_size=2)))
    return Rows(table[:, :-3], table[:, -3], table[:, -2], table[:, -1].cumsum()), cuts


def assert_same(fit, expected):
    assert (fit.n, fit.n_skipped, fit.rank) == (expected.n, expected.n_skipped, expected.rank)
    assert_allclose(fit.params, expected.params, rtol=1e-8, atol=1e-8)
    assert_allclose(fit.rss, expected.rss, rtol=1e-8, atol=1e-8)


@given(streams(), OPTIONS)
def test_a_sum_is_the_fit_of_one_part_and_then_the_other(stream, options):
    rows, cuts = stream
    a, b, c = (by_array(part, **options) for part in rows.parts(cuts))
    before = [fit.to_bytes() for fit in (a, b, c)]
    for total in ((a + b) + c, a + (b + c), sum([a, b, c])):
        assert_same(total, by_rows(rows, **options))
    assert [fit.to_bytes() for fit in (a, b, c)] == before


@given(streams(), st.sampled_from([{}, {"window": "12s", "late": "skip"}]))
def test_order_does_not_matter_where_rows_are_not_counted(stream, options):
    rows, cuts = stream
    a, b = (by_array(part, **options) for part in rows.parts(cuts[:1]))
    assert_same(b + a, a + b)


@given(streams(), OPTIONS)
def test_an_empty_fit_adds_nothing(stream, options):
    fit, empty = by_array(stream[0], **options), LeastSquares(**options)
    assert_same(fit + empty, fit)
    assert_same(empty + fit, fit)


@given(streams(), OPTIONS)
def test_chunking_changes_nothing(stream, options):
    rows, cuts = stream
    fit = LeastSquares(**options)
    for part in rows.parts(cuts):
        part.feed(fit)
    assert_same(fit, by_rows(rows, **options))


@given(streams(), OPTIONS, st.sampled_from([1e-60, 1e-3, 7, 1e60]))
def test_scaling_every_weight_changes_no_estimate(stream, options, scale):
    rows = stream[0]
    plain = by_array(rows, **options)
    scaled = by_array(rows._replace(weights=rows.weights * scale), **options)
    assert_allclose(scaled.params, plain.params, rtol=1e-8, atol=1e-8)
    assert_allclose(scaled.stderr, plain.stderr, rtol=1e-7, atol=1e-7)


@given(streams(), st.sampled_from([{}, {"window": 9}, {"halflife": 7}]), st.integers(0, 30))
def test_shifting_x_and_y_changes_no_coefficient(stream, options, power):
    rows, shift = stream[0], 2.0**power
    shifted = by_array(rows._replace(X=rows.X + shift, y=rows.y - shift), **options)
    assert_allclose(shifted.coef, by_array(rows, **options).coef, rtol=1e-8, atol=1e-8)
