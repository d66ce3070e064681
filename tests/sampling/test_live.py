import subprocess
import sys
from pathlib import Path

import pytest

from tests.sampling.counters import counters_after
from tests.support.agent import environment, running_agent
from tests.support.producer import with_core
from tests.support.services import wait_for
from warpwatch.capture import layout


def test_eight_ranks_are_slowed_in_the_same_steps(tmp_path):
    barrier = with_core(Path(__file__).with_name("barrier.c"))
    with running_agent(tmp_path, "--budget", "4") as agent:
        env = environment(WARPWATCH_DIR=agent.directory)
        output = subprocess.check_output([barrier, "8", "5"], env=env)
    steps, any_rank, one_rank, _ = map(float, output.split())
    assert 0 < one_rank < steps / 3
    # With windows of their own, eight ranks would be slowed in five to eight times the steps.
    assert any_rank < 1.5 * one_rank


def test_a_launch_bound_program_is_sampled_and_says_so(tmp_path):
    with running_agent(tmp_path, "--budget", "0.5") as agent:
        script = Path(__file__).with_name("launching.py")
        job = subprocess.Popen(
            [sys.executable, script], env=agent.env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        with job:
            wait_for(lambda: 0 < agent.metrics().total("sampling_coverage_ratio") < 0.5, 90)
            wait_for(
                lambda: (
                    (m := agent.metrics()).total("kernel_launches_total")
                    > 2 * m.total("kernel_samples_total")
                ),
                90,
            )
            assert agent.metrics().total("overhead_ratio") > 0
            launched = int(job.communicate()[0])
        metrics = agent.metrics()
    assert metrics.total("kernel_samples_total") < launched
    assert metrics.total("kernel_launches_total") == pytest.approx(launched, rel=0.5)
    assert metrics.total("kernel_duration_seconds_count") == metrics.total("kernel_launches_total")
    assert metrics.total("host_launch_seconds_total") > 0
    assert metrics.total("overhead_budget_ratio") == 0.005


def test_launches_that_tracing_holds_back_are_made_up_for(tmp_path):
    spinning = with_core(Path(__file__).with_name("spinning.c"))
    with running_agent(tmp_path, "--budget", "20") as agent:
        env = environment(WARPWATCH_DIR=agent.directory)
        output = subprocess.check_output([spinning], input=b"4\n6\n", env=env)
    launches, estimate = map(int, output.split()[2:])
    # Uncorrected, the estimate would be a little over half.
    assert 0.8 < estimate / launches < 1.25
    assert estimate != launches


@pytest.mark.parametrize(("threads", "each", "error"), [(1, 100_000, 0.001), (4000, 5, 0.25)])
def test_launches_between_windows_are_counted(tmp_path, threads, each, error):
    command = with_core(Path(__file__).with_name("threads.c")), str(threads), str(each)
    seen = counters_after(tmp_path, *command, weight=layout.MAX_WEIGHT)[layout.SEEN]
    assert seen == pytest.approx(threads * each, rel=error)
