"""Learns a baseline from a running job, once, so that it cannot absorb a later slowdown."""

from collections import deque
from statistics import median

from warpwatch.compare.baseline import CLOCK
from warpwatch.profile.coarsen import merged
from warpwatch.profile.keys import Kind, across_devices
from warpwatch.profile.profile import Profile

MAX_KEYS = 8000
_LONGEST_STRIDE = 30.0


class BusyClock:
    """Counts only the time in which work was seen."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._last: float | None = None

    def tick(self, now: float, busy: bool) -> None:
        if busy and self._last is not None:
            self.seconds += min(now - self._last, _LONGEST_STRIDE)
        self._last = now


def launched(delta: Profile) -> bool:
    return any(delta.keys[row].kind is Kind.KERNEL for row in delta.active())


class Learner:
    def __init__(self, warm_up: float, duration: float) -> None:
        self._warm_up, self._duration = warm_up, duration
        self._busy = BusyClock()
        self._profile, self._done = Profile(), False
        self._clocks: deque[float] = deque(maxlen=1024)

    def observe(self, delta: Profile, now: float, clock_mhz: float | None = None) -> Profile | None:
        """The baseline, once, when it is complete."""
        if self._done:
            return None
        warm, busy = self._busy.seconds >= self._warm_up, launched(delta)
        self._busy.tick(now, busy)
        if not warm:
            for fact, values in delta.environment.items():
                self._profile.note(fact, *values)
            return None
        self._profile = merged(self._profile, delta, MAX_KEYS, across_devices)
        if busy and clock_mhz:
            self._clocks.append(clock_mhz)
        if not busy or self._busy.seconds < self._warm_up + self._duration:
            return None
        if self._clocks:
            self._profile.environment[CLOCK] = (f"{median(self._clocks):.0f}",)
        self._done = True
        return self._profile
