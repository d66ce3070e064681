"""Charts as HTML. Users' text is escaped here."""

import re
from html import escape
from itertools import accumulate

from warpwatch.compare.results import Change, Figures, ShapeChange, Split
from warpwatch.reports.diff.comparison import MEANINGS
from warpwatch.reports.text import duration, printable, signed

_SHAPES = 12


def text(words: str) -> str:
    return escape(printable(words))


def waterfall(split: Split, regressed: bool) -> str:
    parts = [getattr(split, part) for part in MEANINGS]
    levels = [*accumulate(parts, initial=split.before)]
    low, high = min(0, *levels), max(levels)

    def row(name: str, start: float, end: float, style: str, label: str) -> str:
        left, width = (
            each / (high - low or 1) for each in (min(start, end) - low, abs(end - start))
        )
        return f"<span>{name}</span><div>{_bar(style, width, label, left)}</div>"

    rows = [row("before", 0, split.before, "before", duration(split.before))]
    for name, start, size in zip(MEANINGS, levels, parts, strict=False):
        style = "slower" if name == "speed" and size > 0 and regressed else "part"
        rows.append(row(f"{name}: {MEANINGS[name]}", start, start + size, style, signed(size)))
    rows.append(row("after", 0, split.after, "after", duration(split.after)))
    return f'<div class="chart waterfall">{"".join(rows)}</div>'


def shapes(change: Change) -> str:
    """Each shape's share of launches and its latency, on both sides."""
    shown = sorted(change.shapes[:_SHAPES], key=_natural)
    longest = max(side.mean for each in shown for side in (each.before, each.after) if side) or 1
    cells = ["<b>Shape</b><b>Share of launches</b><b>Mean latency</b>"]
    for shape in shown:
        after = "slower" if shape.judgement.verdict == "slower" else "after"
        mix = latency = ""
        sides = (("before", shape.before, change.before), (after, shape.after, change.after))
        for style, side, whole in sides:
            side = side or Figures(0, 0)
            share = side.count / whole.count if whole else 0
            mix += _bar(style, share, f"{share:.0%}")
            label = duration(side.mean) if side.count else "not run"
            latency += _bar(style, side.mean / longest, label)
        name = text(shape.shape or "no shape") + f"<small>{text(shape.phase)}</small>"
        cells.append(f"<span>{name}</span><div>{mix}</div><div>{latency}</div>")
    hidden = len(change.shapes) - len(shown)
    more = f"<p>and {hidden:,} more</p>" if hidden else ""
    return f'<div class="chart">{"".join(cells)}</div>{more}'


def _natural(shape: ShapeChange) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), shape.shape)


def _bar(style: str, width: float, label: str, left: float = 0) -> str:
    bar = f'<i class="{style}" style="margin-left:{left * 78:.2f}%;width:{width * 78:.2f}%"></i>'
    return f'<div class="bar">{bar}{label}</div>'
