"""What sampling costs eight ranks that meet at every step, beside what it costs one."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support.agent import environment, running_agent
from tests.support.producer import with_core

SOURCE = Path(__file__).parents[1] / "tests/sampling/barrier.c"
BUDGET, SECONDS, ROUNDS = 5, 5, 3
"""Tracing doubles a step here. The budget is raised so that its cost shows above the noise."""
TOLERANCE = 1.25


def run(ranks, directory):
    command = with_core(SOURCE), str(ranks), str(SECONDS)
    output = subprocess.check_output(command, env=environment(WARPWATCH_DIR=directory))
    steps, any_rank, one_rank, seconds = map(float, output.split())
    return seconds / steps, any_rank / steps, one_rank / steps


def main():
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        running_agent(Path(folder), "--budget", BUDGET) as agent,
    ):
        for ranks in (1, 8):
            sides = folder, agent.directory, folder
            rounds = [[run(ranks, directory) for directory in sides] for _ in range(ROUNDS)]
            lost, control = (
                statistics.median(each[side][0] / each[0][0] - 1 for each in rounds)
                for side in (1, 2)
            )
            slowed, own = (statistics.mean(each[1][n] for each in rounds) for n in (1, 2))
            print(
                f"{ranks} ranks: {lost:+.1%} a step (A/A {control:+.1%}). One rank traces "
                f"{own:.1%} of steps, and some rank {slowed:.1%}"
            )
    # A lone rank is no yardstick: its steps are shorter, so its budget buys fewer of them.
    print(f"Target: at a {BUDGET}% budget, eight trace the steps that one of them does, ±25%.")
    return slowed <= TOLERANCE * own
