"""Nsight Systems' SQLite exports."""

import re
import sqlite3
import struct
from collections.abc import Hashable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from warpwatch.importers import gpu, limits
from warpwatch.importers.columns import Numbered
from warpwatch.importers.events import aggregate
from warpwatch.importers.limits import Unreadable
from warpwatch.importers.source import Progress, Source
from warpwatch.importers.timeline import UNLINKED, Thread, Timeline
from warpwatch.profile.keys import Device, Kind
from warpwatch.profile.profile import Profile
from warpwatch.profile.ranges import RangeRules

NAME = "Nsight Systems SQLite export"
SIGNATURE = re.compile(rb"\ASQLite format 3\0")

_KERNELS, _COPIES, _FILLS, _CALLS, _GRAPHS = (
    f"CUPTI_ACTIVITY_KIND_{kind}"
    for kind in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "GRAPH_TRACE")
)
_RANGES = "NVTX_EVENTS"
_RANGE_TYPES = (59, 60, 70, 71)
_WHEN = ("start", "end", "deviceId", "globalPid", "correlationId")
_GEOMETRY = ("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ")
_SHARED = ("staticSharedMemory", "dynamicSharedMemory")
_DIRECTIONS = {
    **dict.fromkeys((1, 3, 11), "host_to_device"),
    **dict.fromkeys((2, 4, 12), "device_to_host"),
    **dict.fromkeys((5, 6, 7, 8, 13), "device_to_device"),
    9: "host_to_host",
    10: "peer_to_peer",
}
# A copy made with pandas or CREATE TABLE AS has no index. SQLite builds one for this.
_STRINGS = "(SELECT id, value FROM StringIds GROUP BY id)"
_ROWS_AT_ONCE = 256
_STEPS_AT_ONCE = 100_000
_ID_BITS = 24
_HEADER = struct.Struct(">16xH6xII60xI")


class _Export:
    """Tables and columns come and go between releases. What is absent reads as NULL."""

    def __init__(self, database: sqlite3.Connection, progress: Progress) -> None:
        self._database, self._progress, self._done = database, progress, 0
        # Views and virtual tables have no pages, and would run SQL that the file chose.
        listed = database.execute("SELECT name FROM sqlite_master WHERE rootpage")
        self.tables = {name for (name,) in listed}
        self._total = sum(map(self.count, (_KERNELS, _COPIES, _FILLS, _CALLS, _RANGES)))

    def count(self, table: str) -> int:
        if table not in self.tables:
            return 0
        # count(*) is a single step, however long it takes.
        return int(self._database.execute(f"SELECT count(1) FROM {table}").fetchone()[0])

    def rows(self, table: str, *columns: str) -> Iterator[Any]:
        """Columns hold integers, but `$column` text, and `@column` the number of a string."""
        if table not in self.tables:
            return
        present = {row[1] for row in self._database.execute(f"PRAGMA table_info({table})")}
        chosen, joins = [], []
        for column in columns:
            name = column.lstrip("$@")
            if name not in present or (column[0] == "@" and "StringIds" not in self.tables):
                chosen.append("NULL")
            elif column[0] == "@":
                chosen.append(f"CAST({name}_string.value AS TEXT)")
                joins.append(f"LEFT JOIN {_STRINGS} {name}_string ON {name}_string.id = t.{name}")
            else:
                chosen.append(f"t.{name}" if name == column else f"CAST(t.{name} AS TEXT)")
        kinds = tuple(str | None if column[0] in "$@" else int | None for column in columns)
        shape = list[tuple[kinds]]  # type: ignore[valid-type]
        query = f"SELECT {', '.join(chosen)} FROM {table} AS t {' '.join(joins)}"
        cursor = self._database.execute(query)
        while batch := cursor.fetchmany(_ROWS_AT_ONCE):
            yield from msgspec.convert(batch, shape, strict=False)
            self._done = min(self._done + len(batch), self._total)
            self._progress(self._done, self._total)


def read(source: Source, rules: RangeRules) -> Profile:
    with source.uncompressed() as path:
        _check_length(path)
        try:
            address = f"{path.absolute().as_uri()}?immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                database.text_factory = lambda raw: raw.decode(errors="replace")
                database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_VALUE_BYTES)
                _limit_steps(database, limits.MAX_SQL_STEPS_PER_BYTE * path.stat().st_size)
                return _read(_Export(database, source.progress), rules)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                raise Unreadable("is damaged: it yields more rows than it has room for") from None
            raise Unreadable(f"is a damaged SQLite file: {error!s:.200}") from None
        except (TypeError, msgspec.ValidationError):
            # SQLite lets any column hold any type.
            raise Unreadable("is damaged: a column holds a value of the wrong kind") from None


def _limit_steps(database: sqlite3.Connection, steps: int) -> None:
    """Pages that point at each other make a small file's table endless."""
    calls = iter(range(steps // _STEPS_AT_ONCE + 1))
    database.set_progress_handler(lambda: next(calls, None) is None, _STEPS_AT_ONCE)


def _check_length(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise Unreadable("is cut short: it ends inside its header")
    page, version, pages, counted_at = _HEADER.unpack(header)
    missing = (65536 if page == 1 else page) * pages - path.stat().st_size
    if SIGNATURE.match(header) and version == counted_at and missing > 0:
        raise Unreadable(f"is cut short: {missing:,} bytes are missing")


def _read(export: _Export, rules: RangeRules) -> Profile:
    if not export.tables & {_KERNELS, _COPIES, _RANGES, "StringIds"}:
        raise Unreadable("is an SQLite file, but no Nsight Systems export")
    timeline = Timeline(rules)
    _add_events(export, timeline)
    gpus = export.rows("TARGET_INFO_GPU", "id", "$name")
    models = {str(number): name or "" for number, name in gpus}
    (epoch,) = next(export.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"), [0])
    about = dict(export.rows("META_DATA_EXPORT", "$name", "$value"))
    facts = {"nsys": about.get("EXPORT_PRODUCT_VERSION")}
    if graphs := export.count(_GRAPHS):
        facts["warning"] = (
            f"the kernels of {graphs:,} graph launches are missing: "
            "record with `nsys profile --cuda-graph-trace=node`"
        )

    def device(number: Hashable) -> Device:
        return Device(str(number or 0), gpu.model(models, number))

    return aggregate(timeline.events(device, epoch or 0), facts)


def _add_events(export: _Export, timeline: Timeline) -> None:
    processes: Numbered[int] = Numbered()

    def link(owner: int | None, correlation: int | None) -> int:
        """Each process counts its correlation ids from 1."""
        return processes[(owner or 0) >> _ID_BITS] << 32 | correlation if correlation else UNLINKED

    def add(kind: Kind, name: str, shape: tuple[int, ...], when: Any) -> None:
        start, end, device, process, correlation = when
        timeline.work(kind, name, device, shape, start, end - start, link(process, correlation))

    for row in export.rows(_KERNELS, *_WHEN, *_GEOMETRY, *_SHARED, "@demangledName", "@shortName"):
        sizes = [size or 0 for size in row[5:13]]
        shape = gpu.geometry(sizes[:3], sizes[3:6], sum(sizes[6:]))
        add(Kind.KERNEL, row[13] or row[14] or "unnamed", shape, row[:5])
    for *when, size, kind in export.rows(_COPIES, *_WHEN, "bytes", "copyKind"):
        add(Kind.COPY, _DIRECTIONS.get(kind, "unknown"), gpu.copy_size(size), when)
    for *when, size in export.rows(_FILLS, *_WHEN, "bytes"):
        add(Kind.COPY, "fill", gpu.copy_size(size), when)
    for start, thread, correlation in export.rows(_CALLS, "start", "globalTid", "correlationId"):
        timeline.launch(_thread(thread or 0), start, link(thread, correlation))
    ranges = export.rows(_RANGES, "start", "end", "eventType", "globalTid", "$text", "@textId")
    for start, end, kind, thread, text, registered in ranges:
        if kind in _RANGE_TYPES and end is not None:
            timeline.range(_thread(thread or 0), text or registered or "", start, end - start)


def _thread(identifier: int) -> Thread:
    """The lowest 24 bits are the thread's id, the next its process's, and the rest its host's."""
    process = identifier >> _ID_BITS
    return process, process if (process ^ identifier) % 2**_ID_BITS == 0 else identifier
