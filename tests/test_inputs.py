"""What is taken, what is skipped, and what is refused."""

import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from routes import Rows, by_array

from streamlsq import LeastSquares


def _unaligned(values):
    raw = np.zeros(values.nbytes + 1, np.uint8)[1:].view(float).reshape(values.shape)
    raw[:] = values
    return raw


FORMS = {
    **{kind: lambda a, kind=kind: a.astype(kind) for kind in ("f4", "f2", "i8", "i1", "u8", ">f8")},
    "longdouble": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
    "Fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "unaligned": _unaligned,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_dtype_and_layout_gives_the_same_fit(form, rng):
    X, y, weights = (rng.integers(1, 99, shape).astype(float) for shape in ((9000, 3), 9000, 9000))
    expected = Rows(X, y, weights).track(LeastSquares()).params
    rows = Rows(*map(FORMS[form], (X, y, weights)))
    assert_allclose(rows.track(LeastSquares()).params[9:], expected[9:], rtol=1e-8)
    fit = by_array(rows.part(0, -1))
    rows.update(fit, -1)
    assert_allclose(fit.params, expected[-1], rtol=1e-10)


def test_other_real_numbers():
    fit = LeastSquares()
    for x, y in [(False, Decimal(1)), (Fraction(1), np.float32(3)), (np.array(2), np.int8(5))]:
        fit.update(x, y)
    assert fit.params.tolist() == [1, 2]


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf, None, np.ma.masked], ids=repr)
def test_a_missing_entry_skips_its_row_or_is_refused(gap):
    for row in ({"x": gap, "y": 1.0}, {"x": 1.0, "y": gap}, {"x": 1.0, "y": 1.0, "weight": gap}):
        fit = by_array(Rows([0, 1], [1, 3]))
        fit.update(**row)
        assert (fit.n, fit.n_skipped, fit.slope) == (2, 1, 2)
        with pytest.raises(ValueError, match="missing"):
            LeastSquares(missing="raise").update(**row)


def test_missing_entries_in_arrays():
    for x in ([0, None, 1], np.ma.array([0, 99, 1], mask=[0, 1, 0])):
        fit = by_array(Rows(x, [1, 9, 3]))
        assert (fit.n, fit.n_skipped, fit.slope) == (2, 1, 2)
        with pytest.raises(ValueError, match="X at row 1 is missing"):
            by_array(Rows(x, [1, 9, 3]), missing="raise")


REFUSED = [
    (lambda fit: fit.update([1, 2, 3], 1), ValueError, "x has 3 features, but the fit has 2"),
    (lambda fit: fit.update(1.0, 1.0), ValueError, "x has 1 features"),
    (lambda fit: fit.update([[1, 2]] * 2, 1), TypeError, "x must be a real number"),
    (lambda fit: fit.update([1, "2"], 1), TypeError, "x must be a real number"),
    (lambda fit: fit.update([1, 2], "1.5"), TypeError, "y must be a real number"),
    (lambda fit: fit.update([1, 2], 1j), TypeError, "y must be a real number"),
    (lambda fit: fit.update([1, 2], np.datetime64("2027")), TypeError, "y must be a real"),
    (lambda fit: fit.update([1.0, 2.0], 1.0, weight=-1.0), ValueError, "weight must be from 0"),
    (lambda fit: fit.update([1.0, 1e101], 1.0), ValueError, r"x\['x2'\] must be at most 1e\+100"),
    (lambda fit: fit.update([1, 2], 10**400), ValueError, "y must be at most"),
    (lambda fit: fit.update([1.0, 2.0], 1.0, wieght=2.0), TypeError, "wieght"),
    (lambda fit: fit.update_many([[1, 2]], [1, 2]), ValueError, "y has 2 rows, but X has 1"),
    (lambda fit: fit.update_many([[1, 2]], [[1, 2]]), ValueError, "y must be one column"),
    (lambda fit: fit.update_many([[1, 2], [1]], [1, 2]), ValueError, "different lengths"),
    (lambda fit: fit.update_many(np.ones((1, 2), complex), [1]), TypeError, "complex"),
    (lambda fit: fit.update_many(np.array([["1", "2"]]), [1]), TypeError, "text"),
    (lambda fit: fit.update_many([[1, 2], [1, "a"]], [1, 2]), TypeError, "X at row 1"),
    (lambda fit: fit.update_many(np.ones((1, 2, 1)), [1]), ValueError, "1-D or 2-D"),
    (lambda fit: fit.update_many([[1, 2]] * 2, [1, -1e200]), ValueError, "y at row 1"),
    (lambda fit: fit.update_many(np.ones((1, 2049)), [1]), ValueError, "1 to 2,048 features"),
    (lambda fit: fit.track([[1, 2]], [1], fields=["slop"]), ValueError, "'slop'"),
    (lambda fit: fit.__iadd__(LeastSquares(window=3)), ValueError, "options differ: window"),
    (lambda fit: fit.__iadd__(by_array(Rows([1], [1]))), ValueError, "features differ"),
    (lambda fit: fit.advance(3), ValueError, "needs a clock"),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSED)
def test_bad_input_is_named_and_changes_nothing(call, error, message):
    fit = LeastSquares()
    for row in ([1.0, 2.0], [2.0, 1.0], [4.0, 4.0]):
        fit.update(row, 1.0)
    before = fit.to_bytes()
    with pytest.raises(error, match=message):
        call(fit)
    assert fit.to_bytes() == before


def test_a_refused_first_row_does_not_fix_the_width():
    fit = LeastSquares()
    with pytest.raises(ValueError, match="weight"):
        fit.update([1, 2], 1, weight=-1)
    fit.update(1, 1)
    assert fit.names == ("intercept", "x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window must be from 1"),
        ({"window": 2.5}, "window must be an int"),
        ({"window": "5m"}, "m is ambiguous"),
        ({"halflife": "1M"}, "months"),
        ({"halflife": 5, "forgetting": 0.9}, "not both"),
        ({"forgetting": 1.1}, "forgetting must be from"),
        ({"degree": 11}, "degree must be from 0 to 10"),
        ({"degree": 2, "ridge": 1}, "ridge cannot"),
        ({"diagnostics": True, "halflife": 5}, "diagnostics"),
        ({"hac_lags": 2}, "needs diagnostics"),
        ({"missing": "drop"}, "missing must be one of"),
        ({"time_unit": "m"}, "time_unit"),
        ({"windw": 3}, "unknown option 'windw'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LeastSquares(**options)


def test_values_at_the_limit_do_not_overflow(rng):
    x = rng.uniform(-1, 1, 9000)
    for scale in (1e100, 1e-100):
        fit = by_array(Rows(x * scale, x * scale / 2, np.full(len(x), scale**0.5)))
        assert fit.slope == pytest.approx(0.5, rel=1e-14)


@pytest.mark.parametrize("form", ["C", "Fortran", "int16", "memory-mapped"])
def test_a_large_array_is_never_copied_whole(form, rng, tmp_path):
    X, y = rng.normal(0, 99, (2_000_000, 4)), rng.normal(size=2_000_000)
    if form == "memory-mapped":
        np.save(tmp_path / "X.npy", X)
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    else:
        X = X.astype(form) if form == "int16" else np.asarray(X, order=form[0])
    by_array(Rows(X[:20_000], y[:20_000]))
    tracemalloc.start()
    by_array(Rows(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (16e6 if form == "int16" else 1e6)
