"""Whatever lists the options agrees with their one table."""

import ast
import inspect
import pickle
import re
from pathlib import Path

import click
import pytest

from streamlsq import LeastSquares
from streamlsq.cli import flags
from streamlsq.options import OPTIONS, Options, described_options
from streamlsq.sklearn import StreamingRegressor

DEFAULTS = {name: option.default for name, option in OPTIONS.items()}


def test_the_reference_has_the_same_options_and_defaults():
    text = (Path(__file__).parents[1] / "docs/reference.md").read_text(encoding="utf-8")
    table = text.partition("| Option | Default | Meaning |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", table, re.MULTILINE)
    assert repr({name: ast.literal_eval(default) for name, default in rows}) == repr(DEFAULTS)


def test_the_regressor_has_no_other_options_or_defaults():
    parameters = inspect.signature(StreamingRegressor).parameters
    assert {name: entry.default for name, entry in parameters.items()}.items() <= DEFAULTS.items()


def test_the_description_is_numpydoc():
    text = described_options()
    assert re.findall(r"^(\w+) : .*\n    \w", text, re.MULTILINE) == list(OPTIONS)
    assert "window : int or duration, optional\n" in text
    assert "late : {'raise', 'skip'}, default 'raise'\n" in text
    assert text.isascii()


def test_flags_give_the_options_and_nothing_when_absent():
    command = click.command()(flags.fitting(lambda **given: flags.model_options(given)))
    assert command.main([], standalone_mode=False) == {}
    line = "--no-intercept --diagnostics --window 6h --halflife 2.5 --max-gap 1d --late skip"
    given = command.main([*line.split(), "--degree", "2", "--ridge", "1"], standalone_mode=False)
    assert given == {
        "fit_intercept": False,
        "diagnostics": True,
        "window": "6h",
        "halflife": 2.5,
        "max_gap": "1d",
        "late": "skip",
        "degree": 2,
        "ridge": 1.0,
    }


def test_options_are_frozen_values():
    options = Options.checked({"window": "60s", "forgetting": 1, "huber": None})
    assert {options, pickle.loads(pickle.dumps(options))} == {Options(window="1min")}
    assert options.without_window() == Options()
    with pytest.raises(AttributeError):
        options.window = 3


def test_a_header_spells_the_options_as_format_2_did():
    def spelt(data):
        return re.search(rb'"options":\{.*?\}', data)[0]

    saved = (Path(__file__).parent / "saved/format2_cubic.lsq").read_bytes()
    assert spelt(LeastSquares(degree=3, window=200, halflife=90).to_bytes()) == spelt(saved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "ar1", "huber": 1.0}, "take the errors to be independent"),
        ({"noise": "ar1", "ridge": 1.0}, "take the errors to be independent"),
        ({"jump": 5, "window": 9}, "use halflife"),
        ({"jump": 5, "diagnostics": True}, "earlier levels"),
        ({"jump": 5, "fit_intercept": False}, "needs one"),
        ({"jump": 0}, "jump must be from"),
        ({"harmonics": 2}, "needs a period"),
        ({"period": []}, "1 to 8 periods"),
        ({"period": -1}, "period must be from"),
        ({"period": "1mo"}, "calendar offset"),
    ],
    ids=str,
)
def test_options_for_sensors_that_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        LeastSquares(**options)
