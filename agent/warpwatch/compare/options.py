import re
from dataclasses import dataclass

_COLLECTIVES = re.compile(
    r"nccl|rccl|nvshmem|rocshmem|msccl|deep_?ep|multimem|cross_device_reduce|quick_?reduce"
    r"|all_?reduce|all_?gather|reduce_?scatter|all_?(?:to|2)_?all",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Options:
    min_slowdown: float = 0.05
    min_rate_drop: float = 0.03
    """For the bandwidth of copies."""
    noise_factor: float = 3.0
    min_share: float = 0.001
    """The time lost must be this share of GPU time, or for a phase's wall time, of the run."""
    min_samples: int = 3
    min_judged: float = 0.5
    """With a smaller share of GPU time judged, the result is inconclusive."""
    same_work: bool = False
    """The user says that both sides did the same work, so dimensions are not needed."""
    collectives: tuple[re.Pattern[str], ...] = ()
    """Searched for in a kernel's full name, besides the built-in list."""

    def is_collective(self, name: str) -> bool:
        return any(pattern.search(name) for pattern in (_COLLECTIVES, *self.collectives))
