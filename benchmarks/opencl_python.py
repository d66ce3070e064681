"""What recording costs a launch-bound pyopencl loop on PoCL."""

from benchmarks._opencl_sides import measure, python_program


def main():
    return measure("pyopencl, a small kernel", python_program("pyopencl"), {})
