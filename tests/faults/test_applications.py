"""Applications that are killed, that fork, and that come in great numbers."""

import fcntl
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.application import (
    RANGES_PER_STEP,
    STATUS,
    accounted,
    load,
    program,
    tally,
    unrecorded,
)
from tests.recorder.harness import SMALLEST, counts, outcome, segments
from tests.support.agent import running_agent
from tests.support.producer import memory_mib
from tests.support.services import wait_for
from warpwatch.capture.layout import BUFFER_RECORDS


def test_a_kill_after_each_store_of_a_record_leaves_all_of_it_or_none(agent, tmp_path):
    status, output, errors = outcome(program(), "dissect", env=agent.env(TALLY=tmp_path / "tally"))
    assert (status, errors) == (STATUS, "")
    children = int(output.split()[0])
    assert children > 8
    # The last store publishes the record. One child was killed after it, and one had finished.
    assert counts(agent) == ({"whole": children * (BUFFER_RECORDS - 2), "cut": 2}, {})
    assert agent.metrics().total("phase_duration_seconds_count", phase="cut", shape="batch=8") == 2
    assert segments(agent.directory) == []


def test_a_kill_under_load_loses_only_the_ranges_that_were_open(agent, tmp_path):
    before, threads = 0, 4
    for _ in range(10):
        with load(tmp_path, agent.directory, threads) as application:
            application.advance()
            application.process.kill()
            assert application.process.wait() == -signal.SIGKILL
        begun, finished = tally(application.path)
        total = accounted(agent)
        assert begun - threads <= finished <= total - before <= begun
        before = total
    assert set(counts(agent)[1]) <= {"buffer_full"}
    assert segments(agent.directory) == []


def test_a_segment_that_was_never_finished_is_removed_and_one_being_made_is_not(agent):

    abandoned, begun = agent.directory / "1-a.new", agent.directory / "2-b.new"
    with begun.open("wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        # Their times say the opposite, as they would after a step of the clock.
        os.utime(begun, (0, 0))
        abandoned.touch()
        os.utime(abandoned, (2**32, 2**32))
        wait_for(lambda: not abandoned.exists())
        counts(agent)
        assert begun.exists()


def test_a_fork_storm(memory_path, tmp_path):
    with running_agent(memory_path, *SMALLEST) as agent:
        recorded = outcome(program(), "brood", 200, env=agent.env(TALLY=tmp_path / "tally"))
        assert recorded == unrecorded(tmp_path, "brood", 200) == (STATUS, "1200 ranges\n", "")
        wait_for(lambda: not segments(agent.directory), 120)
        assert counts(agent) == ({"parent": 200, "child": 600, "grandchild": 400}, {})
        assert agent.metrics().by("processes_ended_total", "state") == {"recording": 401}


def test_a_thousand_short_lived_processes_leave_nothing_behind(memory_path, tmp_path):
    expected = unrecorded(tmp_path, "steps", 1, 1)
    with running_agent(memory_path, *SMALLEST) as agent, ThreadPoolExecutor(4) as pool:
        pid = agent.process.pid

        def run(number):
            return outcome(program(), "steps", 1, 1, env=agent.env(TALLY=tmp_path / str(number)))

        def held_after(numbers):
            assert set(pool.map(run, numbers)) == {expected}
            wait_for(lambda: not segments(agent.directory), 120)
            assert counts(agent) == ({"work": numbers.stop * RANGES_PER_STEP}, {})
            return memory_mib(pid)

        early, late = held_after(range(200)), held_after(range(200, 1000))
        assert late < early + 16
        assert agent.metrics().by("processes_ended_total", "state") == {"recording": 1000}
        assert len(os.listdir(f"/proc/{pid}/fd")) < 50


@pytest.mark.parametrize("flags", [(), SMALLEST], ids=["default", "fewer buffers than threads"])
def test_256_threads(tmp_path, flags):
    with running_agent(tmp_path, *flags) as agent:
        with load(tmp_path, agent.directory, 256) as application:
            application.advance(200_000)
            written = application.finish()
        assert accounted(agent) == written
        read, dropped = counts(agent)
    assert read["work"] > 0
    assert set(dropped) <= {"buffer_full"}
