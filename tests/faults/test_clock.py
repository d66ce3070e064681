"""The wall clock is stepped by a day, for agent and applications alike, by a preload."""

import struct
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from tests.api.support import client
from tests.api.test_timeline import capturing
from tests.exporters.collectors import collector
from tests.faults.application import accounted, load
from tests.recorder.harness import segments
from tests.support.agent import running_agent, show
from tests.support.producer import producer
from tests.support.programs import compile_program
from tests.support.services import points_in, wait_for
from warpwatch.capture import layout, steady
from warpwatch.profile import file

DAY = 86400


class Clock:
    def __init__(self, path):
        self._path = path
        path.write_bytes(bytes(8))
        preload = compile_program(Path(__file__).with_name("stepped.c"), "-shared", "-fPIC")
        self.env = {"LD_PRELOAD": preload, "STEP": path}

    def step(self, seconds):
        with self._path.open("r+b") as shared:
            shared.write(struct.pack("l", seconds))


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "step")


def offsets(directory):
    heads = (layout.HEADER.unpack_from(path.read_bytes()) for path in segments(directory))
    return [layout.Header(*head).unix_offset / 1e9 for head in heads]


@pytest.mark.parametrize("seconds", [DAY, -DAY], ids=["forwards", "backwards"])
def test_counts_durations_and_the_profiles_length_are_untouched(tmp_path, clock, seconds):
    output, began = tmp_path / "whole.wwp", time.monotonic()
    with ExitStack() as stack:
        receiver = stack.enter_context(collector("http/protobuf"))
        flags = "--otlp-endpoint", receiver.endpoint, "--otlp-temporality", "delta"
        flags += "--otlp-interval", "200ms", "--output", output, "--api", "off"
        agent = stack.enter_context(running_agent(tmp_path, *flags, env=clock.env))
        earlier = stack.enter_context(load(tmp_path, agent.directory, **clock.env))
        wait_for(receiver.requests)
        clock.step(seconds)
        later = stack.enter_context(load(tmp_path, agent.directory, **clock.env))
        assert max(both := offsets(agent.directory)) - min(both) == pytest.approx(DAY, abs=60)
        pushes = len(receiver.requests())
        wait_for(lambda: len(receiver.requests()) > pushes + 1)
        written = earlier.finish() + later.finish()
        assert accounted(agent) == written
        assert agent.metrics().total("retired_events_total") == 0
        assert agent.get("/healthz") == "ok\n"
        assert agent.stop() == 0

    first, _, last = file.load(output).span
    assert 0 < last - first < (time.monotonic() - began) * 1e9
    phases = points_in(receiver.requests(), "warpwatch_phase_duration_seconds")
    drops = points_in(receiver.requests(), "warpwatch_records_dropped_total")
    assert sum(each.value for each in phases + drops) == written
    for one, following in pairwise(each.point for each in phases):
        assert one.start_time_unix_nano < one.time_unix_nano <= following.start_time_unix_nano


@pytest.mark.parametrize(
    ("before", "after", "restarted"),
    [(0, DAY, False), (DAY, 0, True)],
    ids=["forwards", "backwards, and then a new agent"],
)
def test_a_timeline_holds_processes_from_before_and_after(
    tmp_path, clock, before, after, restarted
):
    """No agent's clock is behind the kernel's, since gRPC's timed waits would then spin."""
    clock.step(before)

    with ExitStack() as stack:
        agent = stack.enter_context(running_agent(tmp_path, env=clock.env))
        earlier = stack.enter_context(producer(agent.directory, **clock.env))
        earlier.do("kernels unwanted 1 1 1000 1")
        clock.step(after)
        if restarted:
            agent.stop()
            agent = stack.enter_context(running_agent(tmp_path, env=clock.env))
        later = stack.enter_context(producer(agent.directory, **clock.env))
        with client(agent) as api, capturing(api, tmp_path / "t.json", 4):
            earlier.do("kernels earlier 5 1 1000 1")
            later.do("kernels later 7 1 1000 1")
    launches = {each["name"]: each["launches"] for each in show(tmp_path / "t.json")["kernels"]}
    assert launches == {"earlier": 5, "later": 7}


@pytest.mark.parametrize("shift", [10**18, -(10**18)])
def test_a_new_process_with_a_monotonic_clock_of_its_own_is_placed_by_the_wall_clock(shift):
    created = time.monotonic_ns() + shift
    header = layout.Header(*[0] * 9, unix_offset=time.time_ns() - created, created=created)
    placed = created + steady.offset_of(header, alive=True)
    assert placed == pytest.approx(steady.time_ns(), abs=10**10)
