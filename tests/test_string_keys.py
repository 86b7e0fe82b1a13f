"""Long columns of Polars strings are numbered by their views, where all are short."""

import numpy as np
import pytest

from streamlsq.inputs.keys import read_keys

pl = pytest.importorskip("polars")

SHORT = ["", "\0", "\0\0", "a", "é", "twelve bytes", "twelve bytez", *map(str, range(50_000))]


@pytest.mark.parametrize("rare", ["one more", "a string too long for its view"])
def test_codes_lead_back_to_the_strings_in_order_of_appearance(rare):
    strings = [SHORT[index] for index in np.random.default_rng(0).integers(0, len(SHORT), 300_000)]
    strings[5:12] = SHORT[:7]
    strings[1000] = strings[200_000] = rare
    series = pl.concat([pl.Series(strings[:100_000]), pl.Series(strings[100_000:])], rechunk=False)
    for column in (series[3:], series.rechunk()[3:]):
        distinct, codes = read_keys(column)
        assert distinct == list(dict.fromkeys(strings[3:]))
        assert [distinct[code] for code in codes] == strings[3:]
