import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.profile.events import quick
from warpwatch.capture import layout
from warpwatch.capture.activity import Activity
from warpwatch.capture.busy import BusyTime


@quick
@given(st.lists(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 40)), min_size=1)))
def test_overlapping_kernels_count_once_in_any_order(batches):
    busy = BusyTime(0)
    for batch in batches:
        starts, durations = np.array(batch).T
        busy.add(starts, durations, np.ones_like(starts))
    moments = {t for batch in batches for start, n in batch for t in range(start, start + n)}
    assert busy.seconds()[0] == len(moments) / 1e9


def test_sampled_busy_time_is_weighted_and_never_passes_the_clock():
    busy = BusyTime(0)
    busy.add(np.array([0, 10**9]), np.array([10**8, 10**8]), np.array([10, 20]))
    busy.watched = 2.5
    assert busy.seconds() == (2.5, 0)
    busy.watched = 10
    assert busy.seconds() == pytest.approx((3, 5))


def test_a_late_kernel_meets_recent_ones_however_many_came_before():
    busy = BusyTime(0)
    for batch in np.arange(0, 10**6, 10).reshape(20, -1):
        busy.add(batch, np.full_like(batch, 4), np.ones_like(batch))
    busy.add(np.array([800_000]), np.array([200_000]), np.array([1]))
    assert busy.seconds()[0] == (80_000 * 4 + 200_000) / 1e9


def test_a_fully_traced_processs_streams_do_not_dilute_a_sampled_one():
    busy = BusyTime(0)
    starts, durations, weights = np.array([*[(0, 10**9, 1)] * 8, (2 * 10**9, 10**7, 100)]).T
    busy.add(starts, durations, weights)
    busy.watched = 10
    assert busy.seconds()[0] == pytest.approx(2)


def test_a_stall_does_not_include_the_idle_time_before_it():
    activity, nothing = Activity(1, 100), [0] * layout.COUNTERS
    launched = [int(counter == layout.SUBMITTED) for counter in range(layout.COUNTERS)]
    activity.update(nothing, nothing, 100)
    activity.update(launched, launched, 102)
    assert activity.stalled == 0
    activity.update(nothing, launched, 105)
    assert activity.stalled == 3
