"""Own the kernels' buffers, and choose which kernels a call runs."""
