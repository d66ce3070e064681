"""Prints, for each way of using torch.compile, its results and all that Dynamo did."""

import torch
from torch import nn
from torch._dynamo.utils import counters


class Net(nn.Module):
    def __init__(self, breaks=False):
        super().__init__()
        self.first, self.second, self.breaks = nn.Linear(4, 4), nn.Linear(4, 1), breaks

    def forward(self, x):
        x = self.first(x)
        if self.breaks:
            torch._dynamo.graph_break()
        return self.second(x)


def backend(graph, inputs):
    print("graph of", len(graph.graph.nodes))
    return graph.forward


def compile(what, **options):
    return torch.compile(what, backend=backend, **options)


def trains(batch, forward, model, step=lambda optimizer: optimizer.step):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    step = step(optimizer)
    for _ in range(3):
        loss = forward(torch.ones(batch, 4)).sum()
        loss.backward()
        step()
    print(loss.item())


def whole_module(model):
    trains(2, compile(model, fullgraph=True), model)


def in_place(model):
    model.compile(backend=backend, fullgraph=True)
    trains(3, model, model)


def bound_call(model):
    trains(4, compile(model.__call__, fullgraph=True), model)


def with_hooks(model):
    model.first.register_forward_hook(lambda module, inputs, result: result * 2)
    compiled = compile(model, fullgraph=True)
    trains(5, compiled, model)


def with_a_break(_):
    model = Net(breaks=True)
    trains(6, compile(model), model)


def optimizer_too(model):
    trains(7, model, model, lambda optimizer: compile(optimizer.step))


def whole_step(_):
    model = Net(breaks=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    batches = iter(torch.utils.data.DataLoader(torch.ones(24, 4), batch_size=8))

    @compile
    def step():
        loss = model(next(batches)).sum()
        loss.backward()
        optimizer.step()
        return loss

    print([step().item() for _ in range(3)])


def inlined(model):
    model.register_forward_hook(lambda module, inputs, result: result * 2)
    with torch.no_grad():
        function = compile(lambda x: model(x) + 1, fullgraph=True)
        print([function(torch.ones(9, 4)).sum().item() for _ in range(3)])


def transformed(model):
    gradient = torch.func.grad(lambda x: model(x).sum())
    compiled = torch.compile(gradient, backend="aot_eager", fullgraph=True)
    print(compiled(torch.ones(99, 4)).sum().item())


for case in (
    *(whole_module, in_place, bound_call, with_hooks, with_a_break),
    *(optimizer_too, whole_step, inlined, transformed),
):
    torch.manual_seed(0)
    torch._dynamo.reset()
    counters.clear()
    case(Net())
    breaks = sum(counters["graph_break"].values())
    print(case.__name__, "breaks", breaks, dict(counters["stats"]), dict(counters["frames"]))
