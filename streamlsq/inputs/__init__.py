"""The boundary: check what users pass in, and convert it once to what the kernels read."""
