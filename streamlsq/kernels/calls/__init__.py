"""Entry points that CPython calls directly, and that read Python objects."""
