"""A directory that is full, and segments that are cut or garbled while they are being read."""

import os
import random
import signal
import subprocess
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import pytest

from tests.faults.application import OVERFLOW, accounted, load, program, stopped, tally, unrecorded
from tests.recorder.harness import SMALLEST, counts, in_private_mounts, outcome, segments
from tests.support.agent import running_agent, warpwatch
from tests.support.producer import producer
from tests.support.services import wait_for
from warpwatch.capture import layout


@pytest.fixture
def small(tmp_path):
    """A tmpfs of 8 MiB. It is mounted in a namespace, and reached through a process in that."""
    (tmp_path / "small").mkdir()
    script = "mount -t tmpfs -o size=8m none small; cd small; echo; exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(in_private_mounts(script), cwd=tmp_path, **pipes) as holder:
        assert holder.stdout.readline() == b"\n"
        yield Path(f"/proc/{holder.pid}/cwd")


@contextmanager
def filled(folder):
    with pytest.raises(OSError, match="No space"):
        (folder / "ballast").write_bytes(bytes(9 << 20))
    assert os.statvfs(folder).f_bavail == 0
    yield
    (folder / "ballast").unlink()


def states(agent, metric="processes"):
    return agent.metrics().by(metric, "state")


def test_a_directory_that_fills_up_costs_only_newcomers(small, tmp_path):
    directory = small / "segments"
    with ExitStack() as stack:
        agent = stack.enter_context(running_agent(tmp_path, *SMALLEST, "--dir", directory))
        established = stack.enter_context(load(tmp_path, directory))
        with filled(small):
            newcomer = stack.enter_context(load(tmp_path, directory))
            established.advance(OVERFLOW)
            assert states(agent) == {"recording": 1, "no_space": 1}
            env = agent.env(TALLY=tmp_path / "tally") | {"WARPWATCH_DIR": str(directory)}
            brief = outcome(program(), "steps", 1, 1, env=env)
            assert brief == unrecorded(tmp_path, "steps", 1, 1)
            assert states(agent, "processes_ended_total") == {"no_space": 1}
        wait_for(lambda: states(agent) == {"recording": 2})
        assert established.finish() + newcomer.finish() == accounted(agent)
        assert "no_space" in counts(agent)[1]


def test_an_agent_restarts_in_a_full_directory(small, tmp_path):
    flags = *SMALLEST, "--dir", small / "segments"
    with ExitStack() as stack:
        first = stack.enter_context(running_agent(tmp_path, *flags))
        with stopped(first.process):
            job = stack.enter_context(load(tmp_path, small / "segments"))
            first.stop(signal.SIGKILL)
        with filled(small), running_agent(tmp_path, *flags) as second:
            job.advance(OVERFLOW)
            assert job.finish() == accounted(second)


def test_a_first_agent_in_a_full_directory_says_so(small):
    with filled(small):
        done = warpwatch("agent", "--dir", small / "segments", "--listen", "127.0.0.1:0", status=2)
    assert "No space left" in done.stderr


def header_of(path):
    with path.open("rb") as file:
        return layout.Header(*layout.HEADER.unpack(file.read(layout.HEADER.size)))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), data, offset)


def keeps_counting(agent, job):
    def read():
        return agent.metrics().total("phase_duration_seconds_count", rank="1")

    job.advance(OVERFLOW)
    before = read()
    wait_for(lambda: read() > before + OVERFLOW)


DAMAGE = {
    "emptied": lambda path, header: os.truncate(path, 0),
    "cut after its header": lambda path, header: os.truncate(path, layout.HEADER_BYTES),
    "cut among its buffers": lambda path, header: os.truncate(
        path, header.records_offset + 5 * layout.BUFFER_BYTES
    ),
    "heads": lambda path, header: overwrite(
        path, header.heads_offset, random.Random(0).randbytes(header.buffers * layout.HEAD_STRIDE)
    ),
    "counters": lambda path, header: overwrite(path, layout.COUNTERS_OFFSET, b"\x01" * 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_ruined_segment_is_reported_and_replaced(tmp_path, damage):
    with ExitStack() as stack:
        agent = stack.enter_context(running_agent(tmp_path, *SMALLEST))
        job = stack.enter_context(load(tmp_path, agent.directory, threads=4, RANK=1))
        (ruined,) = segments(agent.directory)
        job.advance()
        counts(agent)
        # A job that runs can write every head again before the agent looks.
        with stopped(job.process) if damage == "heads" else nullcontext():
            DAMAGE[damage](ruined, header_of(ruined))
            wait_for(lambda: states(agent, "processes_ended_total") == {"invalid": 1})
        keeps_counting(agent, job)
        (successor,) = segments(agent.directory)
        assert successor != ruined

        with stopped(job.process):
            before, (begun, finished) = accounted(agent), tally(job.path)
        job.advance()
        written = job.finish()
        assert before <= begun
        assert written - begun <= accounted(agent) - before <= written - finished


@pytest.mark.parametrize("part", ["switches", "tails"])
def test_what_the_agent_wrote_is_written_again(tmp_path, part):
    with ExitStack() as stack:
        agent = stack.enter_context(running_agent(tmp_path, *SMALLEST))
        job = stack.enter_context(load(tmp_path, agent.directory, RANK=1))
        (segment,) = segments(agent.directory)
        header = header_of(segment)
        with stopped(agent.process):
            job.advance(OVERFLOW)
        with stopped(job.process):
            counts(agent)
            if part == "switches":
                overwrite(segment, layout.CONTROL_OFFSET, b"\xff" * layout.CONTROL.size)
            else:
                overwrite(segment, header.tails_offset, b"\x55" * header.buffers)
            counts(agent)
        keeps_counting(agent, job)
        assert job.finish() == accounted(agent)


def test_random_damage_under_load_costs_no_other_process(tmp_path):
    chance = random.Random(0)
    with ExitStack() as stack:
        agent = stack.enter_context(running_agent(tmp_path, *SMALLEST))
        bystander = stack.enter_context(producer(agent.directory, RANK=2))
        job = stack.enter_context(load(tmp_path, agent.directory, RANK=1))
        (segment,) = segments(agent.directory)
        header = header_of(segment)
        # Opened once, so that the damage goes on after the agent has removed the file.
        fd = stack.enter_context(segment.open("r+b")).fileno()
        parts = [
            (header.records_offset, header.buffers * layout.BUFFER_BYTES),
            (header.strings_offset, 1 << 16),
            (header.heads_offset, header.buffers * layout.HEAD_STRIDE),
            (0, header.heads_offset),
        ]
        for offset, size in parts:
            for _ in range(8):
                os.pwrite(fd, chance.randbytes(size), offset)
                bystander.do("kernels gemm 100 1 1000 1")
                agent.get("/metrics")
        job.finish()
        assert agent.metrics().total("kernel_launches_total", rank="2") == len(parts) * 800
        assert agent.get("/healthz") == "ok\n"
