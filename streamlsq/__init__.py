"""Exact least squares after every row of a stream."""

from streamlsq.cusum import Cusum
from streamlsq.grouped import GroupedLeastSquares
from streamlsq.least_squares import LeastSquares
from streamlsq.loading import from_bytes, load
from streamlsq.precompiling import precompile
from streamlsq.results.limits import TimeTo
from streamlsq.results.moments import Moments
from streamlsq.results.summary import Summary
from streamlsq.results.track import Track
from streamlsq.rls import RLS
from streamlsq.thread_count import get_threads, set_threads

__version__ = "0.1.0"

__all__ = [
    "RLS",
    "Cusum",
    "GroupedLeastSquares",
    "LeastSquares",
    "Moments",
    "Summary",
    "TimeTo",
    "Track",
    "from_bytes",
    "get_threads",
    "load",
    "precompile",
    "set_threads",
]
