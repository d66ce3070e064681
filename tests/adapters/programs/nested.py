"""Training steps among the application's own phases. Each has a batch size of its own."""

import ctypes
from contextlib import ExitStack, contextmanager

import torch

recorder = ctypes.CDLL(None)
recorder.warpwatch_phase_begin.restype = ctypes.c_uint64
model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters())


@contextmanager
def phase(name, scope=0):
    opened = ctypes.c_uint64(recorder.warpwatch_phase_begin(name, scope))
    yield opened
    recorder.warpwatch_phase_end(opened)


def train(batch):
    model(torch.ones(batch, 1)).sum().backward()
    optimizer.step()


with phase(b"epoch"):
    train(1)

with phase(b"ahead"):
    loss = model(torch.ones(2, 1)).sum()
with phase(b"behind"):
    loss.backward()
    optimizer.step()

with ExitStack() as stack:
    scope = 0
    for _ in range(64):
        scope = stack.enter_context(phase(b"deep", scope))
    train(3)
train(4)

assert torch.autograd._engine_run_backward is torch.autograd.graph._engine_run_backward
# As PyTorch does after it has traced a backward pass.
torch.autograd._engine_run_backward = torch.autograd.graph._engine_run_backward
train(5)
