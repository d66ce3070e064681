"""The cost of one step as a document."""

from collections.abc import Callable, Sequence

from warpwatch.compare.steps import PerStep, Steps
from warpwatch.profile.names import short_name
from warpwatch.reports.diff.document import Document, Section, environment
from warpwatch.reports.text import duration, size


def headline(found: Steps) -> str:
    if found.phases and not (found.kernels or found.copies):
        most = found.phases[0]
        return f"Per step: host phases only, led by {most.name} with {duration(most.seconds)}."
    launches, seconds = (sum(k.count for k in found.kernels), sum(k.seconds for k in found.kernels))
    copies = sum(each.count for each in found.copies)
    return (
        f"Per step: {_counted(launches, 'launch', 'launches')}, {duration(seconds)} of GPU time "
        f"and {_counted(copies, 'copy', 'copies')}."
    )


def document(found: Steps, top: int) -> Document:
    def listed(heading: str, items: Sequence[PerStep], name: Callable[[str], str]) -> Section:
        rows: list[tuple[str, ...]] = [
            (name(each.name), _count(each.count), duration(each.seconds)) for each in items[:top]
        ]
        return Section((heading, "Per step", "Time per step"), rows, max(len(items) - top, 0))

    copies: list[tuple[str, ...]] = []
    for copy in found.copies:
        name = copy.name.replace("_", " ")
        time = duration(copy.seconds) if found.copies_are_timed else ""
        copies.append((name, _count(copy.count), time, size(copy.bytes)))
        for each in found.sizes:
            if each.direction == copy.name and each.up_to_bytes is not None:
                copies.append((f"  up to {size(each.up_to_bytes)}", _count(each.count), "", ""))
    sections = [
        listed("Kernel", found.kernels, short_name),
        Section(("Copy", "Per step", "Time per step", "Bytes per step"), copies),
        listed("Phase", found.phases, str),
        environment(found.environment),
    ]
    return Document(headline(found), found.notes, [each for each in sections if each.rows])


def _counted(count: float, one: str, many: str) -> str:
    return f"{_count(count)} {one if _count(count) == '1' else many}"


def _count(count: float) -> str:
    return f"{count:,.2f}".rstrip("0").rstrip(".").replace("-", "−")
