"""Kernels over many rows: reading them, writing results, and the accelerators."""
