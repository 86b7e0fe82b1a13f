"""A refusal says as data what it says in words, and the command puts it in its own."""

import pickle

import pytest

from streamlsq import LeastSquares
from streamlsq.refusals import Cause

GOOD = {"X": {"a": [1, 2]}, "y": [1, 2], "times": [100, 101]}
CASES = [
    ({"X": {"a": [1, None]}}, (Cause.MISSING, "X", "a", 1), "X['a'] at row 1 is missing or"),
    ({"X": {"a": [1, "b"]}}, (Cause.TYPE, "X", "a", 1), "X['a'] at row 1 must be a real number"),
    ({"y": [1]}, (Cause.SHAPE, "y", None, None), "y has 1 rows, but X has 2"),
    ({"y": [1e200, 1]}, (Cause.RANGE, "y", None, 0), "y at row 0 must be at most 1e+100"),
    ({"weights": [1, -1]}, (Cause.RANGE, "weights", None, 1), "weights at row 1 must be from 0"),
    ({"times": None}, (Cause.NO_TIME, "times", None, None), "times is required where"),
    ({"times": [100, 1]}, (Cause.LATE, "times", None, 1), "; late='skip' skips such rows"),
    ({"times": [100, 999]}, (Cause.BEYOND_GAP, "times", None, 1), "over max_gap=1min ahead"),
    ({"times": [2e12, 2e12]}, (Cause.TIME_TOO_LARGE, "times", None, 0), "; give seconds or a"),
]


@pytest.mark.parametrize(("change", "facts", "words"), CASES)
def test_a_refusal_carries_its_facts_through_a_pickle(change, facts, words):
    with pytest.raises(TypeError if facts[0] == Cause.TYPE else ValueError) as caught:
        LeastSquares(window="9s", max_gap="1min", missing="raise").update_many(**GOOD | change)
    twin = pickle.loads(pickle.dumps(caught.value))
    assert type(twin) is type(caught.value) and twin.args == caught.value.args
    assert (twin.cause, twin.argument, twin.column, twin.row) == facts and words in str(twin)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-x", "at row 7", "--missing", "raise"], "X['at row 7'] in data row 2 is missing or "
         "infinite, and --missing raise"),
        (["--time", "t", "--window", "9s"], "the time in data row 2 is 1.0, but the clock stands "
         "at 100.0: the row is outside the 9s window; --late skip skips such rows"),
        (["--time", "ms", "--window", "9s"], "milliseconds; give --time-format unix-ms"),
        (["--window", "9s"], "log.csv: --time is required where"),
    ],
)  # fmt: skip
def test_the_command_speaks_of_flags_and_leaves_names_alone(flags, words, command, tmp_path):
    (tmp_path / "log.csv").write_text("t,ms,at row 7,y\n100,2e12,1,1\n1,2e12,,2\n")
    assert words in command("fit", "log.csv", "-y", "y", *flags, fails=True)
