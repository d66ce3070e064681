"""What an NVTX range costs its thread, with dimensions that change each time and a real agent."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks._workers import worker
from tests.support.agent import environment, running_agent
from tests.support.programs import compile_program

LIMITS_NS = {"recording": 100, "dormant": 10}
REPEATS = 101
RANGES = 32768


def main() -> bool:
    program = compile_program(Path(__file__).with_suffix(".c"), "-O2")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        agent = stack.enter_context(running_agent(folder))
        sides = {
            "no tool": environment(),
            "recording": agent.env(),
            "dormant": agent.env() | {"WARPWATCH_DIR": str(folder / "no agent")},
        }
        workers = {name: stack.enter_context(worker(program, env)) for name, env in sides.items()}
        costs: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(REPEATS):
            for name, measure in workers.items():
                costs[name].append(measure(RANGES))
            agent.get("/metrics")
        read = agent.metrics().total("records_read_total", kind="phase")
    bare = median(costs.pop("no tool"))
    added = {name: median(each) - bare for name, each in costs.items()}
    print(f"A range with two dimensions takes {bare:.1f} ns with no tool")
    for name, limit in LIMITS_NS.items():
        print(f"{name:9}  {added[name]:5.1f} ns more (under {limit})")
    print(f"{REPEATS * RANGES:,} ranges written, {read:,.0f} read")
    return read == REPEATS * RANGES and all(added[name] < LIMITS_NS[name] for name in added)
