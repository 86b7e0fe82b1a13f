"""Every way in which rows can reach a fit."""

import functools
import itertools
import operator
import pickle
from typing import NamedTuple

import numpy as np

from streamlsq import LeastSquares


class Rows(NamedTuple):
    X: object
    y: object
    weights: object = None
    times: object = None

    def part(self, start, stop):
        return Rows(*(None if column is None else column[start:stop] for column in self))

    def parts(self, cuts):
        edges = [0, *cuts, len(self.y)]
        return [self.part(*pair) for pair in itertools.pairwise(edges)]

    def feed(self, fit):
        fit.update_many(self.X, self.y, weights=self.weights, times=self.times)
        return fit

    def track(self, fit, fields=("params",)):
        return fit.track(self.X, self.y, weights=self.weights, times=self.times, fields=fields)

    def update(self, fit, row):
        weight = 1.0 if self.weights is None else self.weights[row]
        time = None if self.times is None else self.times[row]
        return fit.update(self.X[row], self.y[row], weight=weight, time=time)


def _thirds(rows):
    return rows.parts([len(rows.y) // 7, len(rows.y) // 2])


def by_rows(rows, **options):
    fit = LeastSquares(**options)
    for row in range(len(rows.y)):
        rows.update(fit, row)
    return fit


def by_array(rows, **options):
    return rows.feed(LeastSquares(**options))


def by_track(rows, **options):
    fit = LeastSquares(**options)
    rows.track(fit)
    return fit


def by_merging(rows, **options):
    return functools.reduce(operator.add, [by_array(part, **options) for part in _thirds(rows)])


def by_resuming(rows, **options):
    fit = LeastSquares(**options)
    for part in _thirds(rows):
        fit = pickle.loads(pickle.dumps(part.feed(fit)))
    return fit


ROUTES = [by_rows, by_array, by_track, by_merging, by_resuming]


def params_by_rows(rows, **options):
    """The parameters after each row, from the row pipeline alone."""
    fit, history = LeastSquares(**options), []
    for row in range(len(rows.y)):
        rows.update(fit, row)
        history.append(fit.params)
    return np.array(history)


def params_by_single_arrays(rows, **options):
    fit = LeastSquares(**options)
    return np.array([part.feed(fit).params for part in rows.parts(range(1, len(rows.y)))])


def params_by_track(rows, **options):
    return rows.track(LeastSquares(**options)).params


HISTORIES = [params_by_rows, params_by_single_arrays, params_by_track]
