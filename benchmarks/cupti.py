"""What it costs to turn a CUPTI record into ours, with the real libcupti stepping through them."""

import subprocess
import tempfile
from pathlib import Path
from statistics import median

import pytest

from tests.cuda.harness import headers, real_cupti
from tests.cuda.traces import NVIDIA, processes
from tests.support.agent import environment, running_agent
from tests.support.programs import RECORDER, compile_program

LIMIT = 1.0
BUFFERS = 101
PER_BUFFER = 4096


def _names() -> tuple[list[str], str]:
    try:
        played = [calls for name in NVIDIA for calls in processes(name)]
    except pytest.skip.Exception:
        made_up = [f"kernel<{'float, ' * (n % 60)}{n}>" for n in range(400)]
        return made_up, "made up, as the real traces are absent"
    works = (work for calls in played for _, works in calls for work in works)
    return [work["name"] for work in works if "name" in work], "from the real traces"


def main() -> bool:
    names, source = _names()
    sources = sorted(path for part in ("core", "cuda") for path in (RECORDER / part).glob("*.c"))
    flags = (*headers(13), "-O2", "-flto=auto", "-fPIC", "-fvisibility=hidden")
    program = compile_program(Path(__file__).with_suffix(".c"), *sources, *flags)
    rounds = []
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as directory,
        running_agent(Path(directory)) as agent,
    ):
        listing = Path(directory, "names")
        listing.write_text("".join(f"{name}\n" for name in names))
        with subprocess.Popen(
            [program, real_cupti(13), listing],
            env=environment(WARPWATCH_DIR=agent.directory),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            for number in range(BUFFERS):
                print(file=process.stdin, flush=True)
                rounds.append([*map(float, process.stdout.readline().split())])
                if number % 8 == 0:
                    agent.get("/metrics")
        read = agent.metrics().total("records_read_total", kind="kernel")

    clocks, record, parsing, launch = map(median, zip(*rounds, strict=True))
    ratio = median(each[1] / each[0] for each in rounds)
    length = sum(map(len, names)) / len(names)
    print(f"{len(set(names))} names of {length:.0f} characters on average, {source}")
    print(f"Three clock reads take {clocks:.1f} ns")
    print(f"A record takes {record:.1f} ns, {parsing:.1f} of them in libcupti", end=": ")
    print(f"ratio {ratio:.2f} (at most {LIMIT})")
    print(f"Our callbacks add {launch:.0f} ns to a traced launch")
    print(f"{BUFFERS * PER_BUFFER:,} records written, {read:,.0f} read")
    return ratio <= LIMIT and read == BUFFERS * PER_BUFFER
