"""Benchmarks. Run ``python -m bench`` from a checkout."""
