"""`_opencl_steps.py pyopencl|tinygrad SWITCH`: the Python programs that opencl_switch.c drives."""

import ctypes
import os
import sys
import traceback
from functools import cache

import numpy as np


def pyopencl():
    """The loop of opencl.c."""
    import pyopencl as cl

    source = """kernel void axpy(float a, global float *x, global float *y) {
        y[get_global_id(0)] += a * x[get_global_id(0)]; }"""
    context = cl.create_some_context(interactive=False)
    kernel = cl.Program(context, source).build().axpy
    kernel.set_scalar_arg_dtypes([np.float32, None, None])
    zeros = np.zeros(256, np.float32)
    x, y = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros) for _ in "xy")

    @cache
    def queue_of(_side, profiled):
        flags = profiled * cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(context, properties=flags)

    def step(side, profiled):
        queue = queue_of(side, profiled)
        for a in range(100):
            kernel(queue, zeros.shape, zeros.shape, a, x, y)
        queue.finish()

    return step


def tinygrad():
    """A small network under the JIT. tinygrad has one queue, which it profiles itself."""
    from tinygrad import Device, Tensor, TinyJit

    chance = np.random.default_rng(0)
    x, *layers = (
        Tensor(chance.normal(0, 0.5, (8, 8)).astype(np.float32)).realize() for _ in range(17)
    )

    @TinyJit
    def forward(x):
        for weights in layers:
            x = (x @ weights).relu().contiguous()
        return x.sum().realize()

    def step(_side, _profiled):
        forward(x)
        Device.default.synchronize()

    return step


def fail(unraisable):
    """ctypes would carry on after an exception in a callback."""
    traceback.print_exception(unraisable.exc_value)
    os._exit(1)


if __name__ == "__main__":
    sys.unraisablehook = fail
    make = {"pyopencl": pyopencl, "tinygrad": tinygrad}[sys.argv[1]]
    ctypes.CDLL(sys.argv[2]).serve(ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int)(make()))
