"""What a comparison finds. Times are in seconds."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    SAME = "same"
    SLOWER = "slower"
    FASTER = "faster"
    HARDWARE = "hardware"
    TOO_LITTLE_DATA = "too_little_data"
    SHAPE_UNKNOWN = "shape_unknown"
    COLLECTIVE = "collective"
    UNCOVERED = "uncovered"
    NEW = "new"
    GONE = "gone"


JUDGED = frozenset({Verdict.SAME, Verdict.SLOWER, Verdict.FASTER, Verdict.HARDWARE})


class Outcome(StrEnum):
    OK = "ok"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class Split:
    """`before` plus the six parts is `after`."""

    before: float = 0.0
    after: float = 0.0
    volume: float = 0.0
    mix: float = 0.0
    speed: float = 0.0
    new: float = 0.0
    gone: float = 0.0
    uncovered: float = 0.0


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    ratio: float | None = None
    """Time taken over time expected, on the shapes that both sides ran."""
    noise: float | None = None
    """The typical change from window to window, as a fraction."""
    threshold: float | None = None
    """The slowdown that would have counted, as a fraction."""
    lost: float = 0.0
    some_shapes: bool = False
    """Only some shapes are slower, and the figures are for those."""


@dataclass(frozen=True, slots=True)
class Figures:
    count: int
    seconds: float
    shortest: float | None = None
    p10: float | None = None
    p90: float | None = None

    @property
    def mean(self) -> float:
        return self.seconds / self.count if self.count else 0.0


@dataclass(frozen=True, slots=True)
class ShapeChange:
    shape: str
    phase: str
    """Empty where the phase makes no difference."""
    before: Figures | None
    after: Figures | None
    judgement: Judgement


@dataclass(frozen=True, slots=True)
class Change:
    """A kernel on one model of GPU, a direction of copy, or one measure of a phase."""

    name: str
    model: str
    before: Figures | None
    after: Figures | None
    judgement: Judgement
    split: Split
    shapes: tuple[ShapeChange, ...]
    renamed_from: str | None = None


@dataclass(frozen=True, slots=True)
class PhaseChange:
    path: str
    wall: Change
    gpu: Change | None

    @property
    def slower(self) -> bool:
        measures = (self.wall, self.gpu)
        return any(each and each.judgement.verdict is Verdict.SLOWER for each in measures)


@dataclass(frozen=True, slots=True)
class Difference:
    fact: str
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Comparison:
    """Lists start with what got slower, and then go by the size of the change."""

    outcome: Outcome
    reason: str
    """Why it is inconclusive, if it is."""
    split: Split
    judged_share: float
    mix_shift: float
    kernels: tuple[Change, ...]
    phases: tuple[PhaseChange, ...]
    copies: tuple[Change, ...]
    environment: tuple[Difference, ...]
    notes: tuple[str, ...]
    has_shapes: bool
    """Otherwise a file lacks them, and kernels were compared by name."""

    @property
    def regressions(self) -> list[Change]:
        return [each for each in self.kernels if each.judgement.verdict is Verdict.SLOWER]

    @property
    def phase_regressions(self) -> list[PhaseChange]:
        return [each for each in self.phases if each.slower]
