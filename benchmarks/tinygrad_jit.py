"""What recording costs tinygrad on PoCL, where it launches fastest: small kernels under its JIT."""

from benchmarks._opencl_sides import measure, python_program


def main():
    # NOOPT and PARALLEL shorten compiling, which is slow under valgrind.
    env = {"DEV": "CL", "NOOPT": 1, "PARALLEL": 0}
    return measure("tinygrad, 16 layers of 8 by 8", python_program("tinygrad"), env)
