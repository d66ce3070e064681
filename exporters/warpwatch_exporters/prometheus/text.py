"""The text and OpenMetrics formats, through prometheus-client.

It writes a series' name and labels once, and later scrapes only put a number after them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import prometheus_client
from prometheus_client.openmetrics import exposition
from prometheus_client.utils import floatToGoString

from warpwatch_exporters.model import Distribution, Family, Metric, Point
from warpwatch_exporters.points import classic_buckets, labels_of

_number: Callable[[float], str] = floatToGoString
_END = b"# EOF\n"
_written: dict[Metric, dict[tuple[str, ...], list[str]]] = {}
"""For the points that each metric had last, their lines up to the number."""


def plain(families: Sequence[Family]) -> bytes:
    return b"".join(_plain(f.metric) + _samples(f) for f in families)


def openmetrics(families: Sequence[Family]) -> bytes:
    return b"".join([*(_openmetrics_header(f.metric) + _samples(f) for f in families), _END])


@dataclass(frozen=True, slots=True)
class _Snapshot:
    """Every value is zero."""

    metric: Metric
    points: Sequence[Point] = ()

    def collect(self) -> Iterator[prometheus_client.Metric]:
        metric = self.metric
        name = metric.name
        stem = name.removesuffix("_total") if metric.kind == "counter" else name
        converted = prometheus_client.Metric(stem, metric.help, metric.kind)
        add = converted.add_sample
        edges = [*(_number(2.0**e) for e in metric.bounds), "+Inf"]
        for point in self.points:
            labels = labels_of(metric, point)
            if metric.kind == "histogram":
                for edge in edges:
                    add(f"{name}_bucket", labels | {"le": edge}, 0)
                add(f"{name}_count", labels, 0)
                add(f"{name}_sum", labels, 0)
            else:
                add(name, labels, 0)
        yield converted


def _plain(metric: Metric, points: Sequence[Point] = ()) -> bytes:
    return prometheus_client.generate_latest(_Snapshot(metric, points))


def _openmetrics_header(metric: Metric) -> bytes:
    body: bytes = exposition.generate_latest(_Snapshot(metric))  # type: ignore[no-untyped-call]
    return body.removesuffix(_END)


def _samples(family: Family) -> bytes:
    metric, lines = family.metric, []
    beginnings = _beginnings(family)
    for point in family.points:
        own, value = beginnings[point.labels], point.value
        if isinstance(value, Distribution):
            counts = [count for _, count in classic_buckets(metric, value)]
            pairs = zip(own, (*counts, value.count, value.count, value.sum), strict=True)
            lines += [f"{beginning} {_number(number)}\n" for beginning, number in pairs]
        else:
            (beginning,) = own
            lines.append(f"{beginning} {_number(value)}\n")
    return "".join(lines).encode()


def _beginnings(family: Family) -> dict[tuple[str, ...], list[str]]:
    metric, each = family.metric, family.metric.series_per_point
    old = _written.get(metric, {})
    known = {point.labels: old[point.labels] for point in family.points if point.labels in old}
    if new := [point for point in family.points if point.labels not in known]:
        # Not splitlines(), which also splits at characters that labels may hold.
        lines = _plain(metric, new).decode().split("\n")[-each * len(new) - 1 : -1]
        for at, point in enumerate(new):
            own = lines[at * each : (at + 1) * each]
            known[point.labels] = [line.rpartition(" ")[0] for line in own]
    _written[metric] = known
    return known
