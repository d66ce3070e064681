"""Batches whose shapes raise, in the middle of a step."""

import torch


class Unreadable(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @property
    def shape(self):
        raise self.error


def unreadable(error):
    batch = torch.ones(4, 1).as_subclass(Unreadable)
    batch.error = error
    return batch


model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters())
model(torch.ones(2, 1))
try:
    model(unreadable(KeyboardInterrupt))
except KeyboardInterrupt:
    print("interrupted")
model(unreadable(ValueError)).sum().backward()
optimizer.step()
print("trained")
