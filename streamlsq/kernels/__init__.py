"""The numerical core: numba only, buffers in and out.

A *part* is a function that other kernels call. Most are written once for both a single row
(floats) and a row in each vector lane. A *driver* is a kernel that Python calls.

Short symbols: m is the number of terms plus one for y; W, D and U are a factor's weight,
pivots and unit upper triangle; z is a row's deviation from the means; d is a decay factor.
"""
