"""One subject's rows on both sides, put together as a Change."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from math import isclose

from warpwatch.compare.baseline import Baseline
from warpwatch.compare.cells import Cell, Measure, Subject
from warpwatch.compare.judging import Findings
from warpwatch.compare.placement import NOWHERE, Placement, Placer
from warpwatch.compare.results import Change, Figures, Judgement, ShapeChange, Split, Verdict
from warpwatch.compare.spread import Totals
from warpwatch.compare.tally import Tally
from warpwatch.profile.keys import Key, Kind
from warpwatch.profile.profile import Profile
from warpwatch.profile.shapes import describe

_Place = int | Cell
"""One of the baseline's shapes, or a cell that is in none."""


@dataclass(slots=True)
class Side:
    profile: Profile
    placer: Placer
    placed: Placement
    tally: Tally
    totals: Totals = field(init=False)
    rows: dict[Subject, dict[_Place, list[int]]] = field(init=False)
    gpu_ns: Counter[str] = field(init=False)
    """Of the kernels within each phase, whatever its dimensions."""

    def __post_init__(self) -> None:
        self.totals, self.rows, self.gpu_ns = Totals(self.profile), {}, Counter()
        for row in self.profile.active().tolist():
            cell, shape = self.placer.cell(self.profile.keys[row]), int(self.placed.shape[row])
            places = self.rows.setdefault(cell.subject, defaultdict(list))
            places[cell if shape == NOWHERE else shape].append(row)
            if self.placed.compute[row]:
                path = self.profile.keys[row].phase
                for depth in range(1, len(path) + 1):
                    self.gpu_ns["/".join(path[:depth])] += self.totals.ns[row]


def change_of(
    subject: Subject, baseline: Baseline, findings: Findings, before: Side, after: Side
) -> Change:
    old, new = before.rows.get(subject, {}), after.rows.get(subject, {})
    shapes, matched = [], []
    for place in {**old, **new}:
        was, now = (
            before.totals.figures(old.get(place, [])),
            after.totals.figures(new.get(place, [])),
        )
        if isinstance(place, int):
            judgement = findings.shapes.judgement(place)
            matched += [(was, now)] if was and now else []
        else:
            judgement = Judgement(
                Verdict.GONE if not now else Verdict.UNCOVERED if old else Verdict.NEW
            )
        side, rows = (before, old[place]) if place in old else (after, new[place])
        words = _words([side.placer.cell(side.profile.keys[row]) for row in rows])
        shapes.append(ShapeChange(*words, was, now, judgement))
    was, now = (
        side.totals.figures([row for rows in places.values() for row in rows])
        for side, places in ((before, old), (after, new))
    )
    if was and now:
        judgement = findings.subjects[baseline.shapes.subjects[subject]]
    else:
        judgement = Judgement(Verdict.NEW if now else Verdict.GONE)
    split = _split(was, now, matched)
    return Change(subject.name, subject.model, was, now, judgement, split, _ordered(shapes))


def gpu_change_of(
    wall: Change,
    baseline: Baseline,
    findings: Findings,
    sides: tuple[Side, Side],
    members: dict[int, list[Cell]],
) -> Change:
    """A phase's GPU time. Its shapes are those of the baseline, and the rest is uncovered."""
    shapes = []
    for shape, cells in members.items():
        was, now = (
            Figures(count, float(side.ns[shape].sum()) / 1e9)
            if (count := round(side.events[shape].sum()))
            else None
            for side in (baseline.tally, sides[1].tally)
        )
        shapes.append(ShapeChange(*_words(cells), was, now, findings.shapes.judgement(shape)))
    was, now = (
        Figures(instances.count, side.gpu_ns[wall.name] / 1e9) if instances else None
        for side, instances in zip(sides, (wall.before, wall.after), strict=True)
    )
    index = baseline.shapes.subjects[Subject(Measure.GPU, "", wall.name)]
    matched = [(each.before, each.after) for each in shapes if each.before and each.after]
    return replace(
        wall,
        before=was,
        after=now,
        judgement=findings.subjects[index] if wall.after else wall.judgement,
        split=_split(was, now, matched),
        shapes=_ordered(shapes),
    )


def _split(
    before: Figures | None, after: Figures | None, matched: list[tuple[Figures, Figures]]
) -> Split:
    if not (before and after):
        was, now = (each.seconds if each else 0.0 for each in (before, after))
        return Split(was, now, new=now, gone=0.0 - was)
    covered = sum(now.count for _, now in matched)
    observed = sum(now.seconds for _, now in matched)
    expected = sum(now.count * was.mean for was, now in matched)
    # Launches that left a known shape for an uncovered one moved: they are mix, not volume.
    kept = max(covered, min(before.count, after.count))
    return Split(
        before.seconds,
        after.seconds,
        volume=(kept - before.count) * before.mean,
        mix=expected - kept * before.mean,
        speed=observed - expected,
        uncovered=0.0
        if isclose(after.seconds, observed, rel_tol=1e-12)
        else after.seconds - observed,
    )


def _ordered(shapes: list[ShapeChange]) -> tuple[ShapeChange, ...]:
    def rank(each: ShapeChange) -> tuple[bool, float, str, str]:
        seconds = max(side.seconds for side in (each.before, each.after) if side)
        return each.judgement.verdict is not Verdict.SLOWER, -seconds, each.shape, each.phase

    return tuple(sorted(shapes, key=rank))


def _words(cells: list[Cell]) -> tuple[str, str]:
    """The shape, with a range for a dimension that takes several values, and the phase."""
    first, parts = cells[0], []
    for axis, (name, _) in enumerate(first.dimensions):
        values = [cell.dimensions[axis][1] for cell in cells]
        low, high = min(values), max(values)
        parts.append(f"{name}={low}" if low == high else f"{name}={low}..{high}")
    kind = Kind.COPY if first.subject.measure is Measure.COPY else Kind.KERNEL
    parts.append(describe(Key(kind, "", geometry=first.geometry, coarse=first.coarse)))
    one_phase = all(cell.phase == first.phase for cell in cells)
    return " ".join(parts).strip(), "/".join(first.phase) if one_phase else ""
