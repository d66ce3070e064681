"""What a record costs the thread that makes it, with a real agent reading."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks._workers import worker
from tests.support.agent import environment, running_agent
from tests.support.programs import RECORDER, compile_program
from tests.support.services import wait_for

OF_CLOCKS = 1.3
FASTER_THAN_LTTNG = 4
THREADS = (1, 2, 4, 8, 16)
TESTS = ("clocks", "records", "tracepoints")
REPEATS = 41
# Most of a default segment, so that every round refills buffers that the agent has read.
RECORDS = 65536


@contextmanager
def _lttng_session(home: Path) -> Iterator[dict[str, str]]:
    """A snapshot session is LTTng's cheapest: it overwrites its buffers, and nothing reads them."""
    env = environment(LTTNG_HOME=home)

    def lttng(*words: str, check: bool = True) -> bool:
        command = ["lttng", "--no-sessiond", *words]
        return not subprocess.run(command, env=env, capture_output=True, check=check).returncode

    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env=env) as daemon:
        try:
            wait_for(lambda: lttng("create", home.name, "--snapshot", "--no-output", check=False))
            lttng("enable-event", "--userspace", "benchmark:launch")
            lttng("start")
            yield env
        finally:
            lttng("destroy", home.name, check=False)
            daemon.terminate()


def main() -> bool:
    core = sorted((RECORDER / "core").glob("*.c"))
    flags = ("-O2", "-flto=auto", "-fPIC", "-llttng-ust")
    program = compile_program(Path(__file__).with_suffix(".c"), *core, *flags)
    rounds: dict[int, list[list[float]]] = {threads: [] for threads in THREADS}
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        running_agent(Path(folder)) as agent,
        _lttng_session(Path(folder)) as env,
        worker(program, env | {"WARPWATCH_DIR": str(agent.directory)}) as measure,
    ):
        for _ in range(REPEATS):
            for threads in THREADS:
                rounds[threads].append([measure(test, threads, RECORDS) for test in TESTS])
                agent.get("/metrics")
        metrics = agent.metrics()
    print(
        f"threads    record   two clock reads (at most {OF_CLOCKS}×)"
        f"   LTTng-UST tracepoint (at least {FASTER_THAN_LTTNG}×)"
    )
    met = True
    for threads, measured in rounds.items():
        clocks, record, tracepoint = map(median, zip(*measured, strict=True))
        of_clocks = median(ours / floor for floor, ours, _ in measured)
        faster = median(peer / ours for _, ours, peer in measured)
        print(
            f"{threads:7}  {record:5.1f} ns  {clocks:13.1f} ns  {of_clocks:12.2f}×"
            f"  {tracepoint:18.1f} ns  {faster:11.1f}×"
        )
        met &= of_clocks <= OF_CLOCKS and faster >= FASTER_THAN_LTTNG
    written = REPEATS * len(THREADS) * RECORDS
    read, dropped = metrics.total("records_read_total"), metrics.total("records_dropped_total")
    print(f"{written:,} records written, {read:,.0f} read, {dropped:,.0f} dropped")
    return met and read == written
