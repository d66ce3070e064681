"""What recording costs launch-bound OpenCL loops in C, on PoCL."""

from pathlib import Path

from benchmarks._opencl_sides import measure, switch
from tests.support.programs import compile_program


def main():
    program = compile_program(Path(__file__).with_suffix(".c"), switch(), "-lOpenCL")
    met = [
        measure("C, a small kernel", (program, "axpy"), {}),
        # This device runs a kernel inside the call that launches it.
        measure("C, an empty kernel, one thread", (program, "nothing"), {"POCL_DEVICES": "basic"}),
    ]
    return all(met)
