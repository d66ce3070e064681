"""A quick part of the recorder's tests, under the sanitizers and on Arm. `--build` runs the rest.

qemu-user keeps this machine's order of memory accesses, so it cannot show a missing barrier.
"""

from collections import Counter
from pathlib import Path

import pytest

from tests.recorder import harness, test_nvtx, test_process
from tests.recorder.builds import BUILDS, recorder
from tests.recorder.harness import SMALLEST, counts, outcome, phases, program, puppet, record
from tests.support.agent import running_agent

pytestmark = pytest.mark.parametrize("build", BUILDS, indirect=True)


def test_ranges(tmp_path):
    script = 'for scenario; do "$0" "$scenario"; done'
    summary, _ = record(tmp_path, "sh", "-ec", script, program("nvtx"), *test_nvtx.EXPECTED)
    assert phases(summary) == sum(map(Counter, test_nvtx.EXPECTED.values()), Counter())
    assert summary["dropped"] == {}


def test_processes(agent, tmp_path):
    total = Counter()
    for scenario, (status, expected) in test_process.EXPECTED.items():
        if scenario not in harness.build.cannot:
            done = outcome(program("process"), scenario, env=agent.env(), cwd=tmp_path)
            total.update(expected)
            assert (scenario, done[0], *counts(agent)) == (scenario, status, total, {})


def test_the_core_under_stress(tmp_path):
    with running_agent(tmp_path, *SMALLEST) as agent:
        # Elsewhere the search for leaks is off, because of Python and PoCL.
        env = agent.env(LSAN_OPTIONS="detect_leaks=1")
        status, written, errors = outcome(program("stress"), env=env)
        metrics = agent.metrics()
    assert (status, errors) == (0, "")
    assert set(metrics.by("records_dropped_total", "reason")) <= {"buffer_full", "too_many_open"}
    read, dropped = metrics.total("records_read_total"), metrics.total("records_dropped_total")
    assert read + dropped == int(written)


def test_it_is_that_build_which_runs(agent):
    with puppet(agent.env()) as tell:
        tell("ranges 1 work")
        mapped = Path(f"/proc/{tell.process.pid}/maps").read_text().split()
    assert {path for path in mapped if "libwarpwatch" in path} == {str(recorder(harness.build))}
