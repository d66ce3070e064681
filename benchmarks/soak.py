"""Memory on both sides while 100 million records, with ever new keys, go through a real agent."""

import itertools
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.exporters.collectors import collector
from tests.faults.application import stopped
from tests.support.agent import running_agent
from tests.support.producer import memory_mib, producer
from tests.support.services import wait_for

RECORDS = 100_000_000
PARTS = 10
KERNELS, LAUNCHES, BULK, SHAPES, RANGES = 10, 100, 48_950, 6, 49
ROUND = KERNELS * LAUNCHES + BULK + RANGES + 1
ROUNDS_PER_VISITOR = 20
AGENT_SLACK, APPLICATION_SLACK = 4.0, 0.25
"""The MiB by which the last three tenths may exceed the three before them."""
FLAGS = (
    *("--segment-size", "32"),
    *("--warm-up", "1s", "--learn-for", "5s", "--judge-over", "16s"),
    *("--series-expiry", "5s", "--otlp-interval", "5s"),
)
"""So that what takes an agent minutes happens many times."""


class Memory(NamedTuple):
    agent: float
    application: float


def play_round(job, number):
    """New kernels, in a phase with new dimensions. Long names fill a process's table early on."""
    work = f"{SHAPES + number % 7} {1000 + number * 37 % 9000} 1"
    job.do(
        f"push step~batch={number % 64}~tokens={number}",
        *(f"kernels k{number}_{kernel}_{'x' * 700} {LAUNCHES} {work}" for kernel in range(KERNELS)),
        f"kernels gemm{number} {BULK} {work}",
        f"ranges layer~id=%lu~seq=%lu {RANGES}",
        "pop",
    )


@contextmanager
def scraping(agent):
    done, scrapes = threading.Event(), []

    def scrape():
        while not done.wait(2):
            # On a crowded machine, one may time out.
            with suppress(OSError):
                scrapes.append(len(agent.get("/metrics")))

    thread = threading.Thread(target=scrape)
    thread.start()
    try:
        yield scrapes
    finally:
        done.set()
        thread.join()


def peaks(agent, resident, numbers):
    """Plays a tenth of the records. Half come from processes that soon end."""
    readings = []
    for _ in range(RECORDS // PARTS // ROUND // ROUNDS_PER_VISITOR // 2):
        with producer(agent.directory) as visitor:
            for _ in range(ROUNDS_PER_VISITOR):
                play_round(resident, next(numbers))
                play_round(visitor, next(numbers))
                readings.append([memory_mib(each.process.pid) for each in (agent, resident)])
    return Memory(*map(max, zip(*readings, strict=True)))


def overflow(agent, numbers):
    """So that some records are dropped."""
    with stopped(agent.process), producer(agent.directory) as visitor:
        visitor.do("unpaced")
        for _ in range(12):
            play_round(visitor, next(numbers))


def main():
    numbers, parts, began = itertools.count(), [], time.monotonic()
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        collector("http/protobuf") as receiver,
        running_agent(Path(folder), "--otlp-endpoint", receiver.endpoint, *FLAGS) as agent,
        producer(agent.directory) as resident,
        scraping(agent) as scrapes,
    ):
        overflow(agent, numbers)
        print("Records  Seconds  Agent, MiB  Application, MiB")
        for part in range(1, PARTS + 1):
            parts.append(peak := peaks(agent, resident, numbers))
            print(
                f"{part * RECORDS // PARTS / 1e6:5.0f} M  {time.monotonic() - began:7.0f}"
                f"  {peak.agent:10.1f}  {peak.application:16.2f}",
                flush=True,
            )
        metrics = wait_for(agent.metrics, 120)
    written = next(numbers) * ROUND
    read, dropped, coarsened = (
        int(metrics.total(f"records_{what}_total")) for what in ("read", "dropped", "coarsened")
    )
    shown = "kernel_launches_total", "phase_duration_seconds_count", "retired_events_total"
    exported = int(sum(map(metrics.total, shown)))
    print(
        f"Written {written:,}; read {read:,} and dropped {dropped:,}. In series: {exported:,}, "
        f"{coarsened:,} without their shape. {len(scrapes)} scrapes, {len(receiver.calls)} pushes."
    )
    early, late = (Memory(*map(max, zip(*some, strict=True))) for some in (parts[4:7], parts[7:]))
    growth = Memory(late.agent - early.agent, late.application - early.application)
    print(
        f"Over the last 30 million, the agent's peak moved {growth.agent:+.1f} MiB and the "
        f"application's {growth.application:+.2f}.\nTarget: under {AGENT_SLACK:g} and "
        f"{APPLICATION_SLACK:g} MiB, with written = read + dropped."
    )
    flat = growth.agent < AGENT_SLACK and growth.application < APPLICATION_SLACK
    return flat and written == read + dropped and exported == read and bool(scrapes)
