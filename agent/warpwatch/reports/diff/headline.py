from warpwatch.compare.results import Change, Comparison, Outcome, PhaseChange, Verdict
from warpwatch.profile.names import short_name
from warpwatch.reports.text import counted, duration

_CAUSES = {
    "volume": "a change in the number of launches",
    "mix": "a change of shapes",
    "speed": "changes of speed that are not regressions",
    "new": "new kernels",
    "gone": "kernels that no longer run",
    "uncovered": "shapes that the first run never ran",
}


def headline(found: Comparison) -> str:
    if found.regressions:
        worst = _kernel(found.regressions[0], found.has_shapes)
        return worst + _others(found, len(found.regressions) - 1)
    if found.phase_regressions:
        return _phase(found.phase_regressions[0]) + _others(found, len(found.phase_regressions) - 1)
    if found.outcome is Outcome.INCONCLUSIVE:
        return f"Inconclusive: {found.reason}.{_advice(found)}"
    if clocked := sum(each.judgement.verdict is Verdict.HARDWARE for each in found.kernels):
        return (
            f"No regression, but a lower SM clock slowed {counted(clocked, 'kernel')}: "
            "check the GPU's power and cooling."
        )
    return "No regression." + _work(found)


def _kernel(change: Change, has_shapes: bool) -> str:
    found = change.judgement
    shapes = "some of the same shapes" if found.some_shapes else "the same shapes"
    where = f"on {shapes}" if has_shapes else "per launch"
    ratio = found.ratio or 1
    slower = f"is {ratio - 1:.0%} slower" if ratio < 5 else f"takes {ratio:.0f}× as long"
    return (
        f"Regression: {short_name(change.name)} {slower} {where}, "
        f"which cost {duration(found.lost)}."
    )


def _phase(phase: PhaseChange) -> str:
    gpu = phase.gpu if phase.gpu and phase.gpu.judgement.verdict is Verdict.SLOWER else None
    found = (gpu or phase.wall).judgement
    more = (found.ratio or 1) - 1
    return (
        f"Regression: the phase {phase.path} takes {more:.0%} more {'GPU' if gpu else 'wall'} time "
        f"for {'some of ' * found.some_shapes}the same work."
    )


def _others(found: Comparison, count: int) -> str:
    kind = "other kernel" if found.regressions else "other phase"
    return f" {counted(count, kind)} got slower too." if count else ""


def _advice(found: Comparison) -> str:
    changes = (*found.kernels, *(each.wall for each in found.phases))
    if any(each.judgement.verdict is Verdict.SHAPE_UNKNOWN for each in changes):
        return " If both runs did the same work, add --same-work."
    if 2 * found.split.uncovered > found.split.after:
        return " Most is in shapes that the first run never ran."
    if any(each.judgement.verdict is Verdict.TOO_LITTLE_DATA for each in changes):
        return " Record for longer, or on a quieter machine."
    return ""


def _work(found: Comparison) -> str:
    split = found.split
    if not split.before:
        return ""
    change = split.after / split.before - 1
    if abs(change) < 0.02:
        return " GPU time is within 2% of what it was."
    cause = max(_CAUSES, key=lambda part: getattr(split, part) * change)
    way = "rose" if change > 0 else "fell"
    return f" GPU time {way} by {abs(change):.0%}, mostly from {_CAUSES[cause]}."
