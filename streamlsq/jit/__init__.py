"""What the kernels need from numba and LLVM, and the only code that uses their internals."""
