"""The clock that times phases, against CLOCK_MONOTONIC."""

from pathlib import Path

import pytest

from tests.recorder.harness import outcome, program

SOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")


@pytest.mark.parametrize("arguments", [(), ("jumping",)])
def test_it_stays_within_a_quarter_of_a_microsecond(arguments):
    status, output, errors = outcome(program("clock"), *arguments)
    assert (status, errors) == (0, "")
    worst, carried = map(int, output.split())
    assert worst <= 250
    assert (carried > 0) == (SOURCE.exists() and SOURCE.read_text() == "tsc\n")
