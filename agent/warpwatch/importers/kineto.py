"""PyTorch profiler (Kineto) traces, from 2021's spelling on, for NVIDIA and AMD."""

import re
import sys
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any

import msgspec

from warpwatch.importers import gpu
from warpwatch.importers.events import Events, aggregate
from warpwatch.importers.jsonstream import JsonStream, decode
from warpwatch.importers.limits import Unrecognised
from warpwatch.importers.source import Source
from warpwatch.importers.timeline import UNLINKED, Timeline
from warpwatch.profile.keys import Device, Dimensions, Kind
from warpwatch.profile.paths import round_dimension
from warpwatch.profile.profile import Profile
from warpwatch.profile.ranges import MAX_DIMENSIONS, RangeRules

NAME = "PyTorch trace"
SIGNATURE = re.compile(
    rb'"(traceEvents|deviceProperties|schemaVersion)"\s*:|\A\s*\[\s*\{.{0,1000}?"ph"\s*:', re.DOTALL
)

_VERSIONS = {
    "cuda_driver_version": "cuda driver",
    "cuda_runtime_version": "cuda runtime",
    "cupti_version": "cupti",
    "hip_driver_version": "hip driver",
    "hip_runtime_version": "hip runtime",
    "roctracer_version": "roctracer",
}
_DISTRIBUTED = {"world_size": "world size", "backend": "backend", "nccl_version": "nccl"}
_LAUNCHES = frozenset({"cuda_runtime", "cuda_driver", "runtime"})
_COPIES = frozenset({"gpu_memcpy", "gpu_memset", "memcpy", "memset"})
_OPERATORS = frozenset({"cpu_op", "operator"})
_WANTED = _LAUNCHES | _COPIES | _OPERATORS | {"kernel", "user_annotation"}
# Before 2022, annotations were filed among the operators.
_ANNOTATIONS = ("ProfilerStep#", "Optimizer.", "enumerate(DataLoader)", "## ", "nccl:", "gloo:")
_COUNTS_ITEMS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_NOTHING = msgspec.Raw(b"null")
_SIZE = re.compile(r"([0-9]{1,18})(\.0)?")
_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_NUMBER: Any = int | _Finite


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    ts: int | _Finite | None = None
    dur: int | _Finite | None = None
    args: msgspec.Raw = _NOTHING


class _GpuArgs(msgspec.Struct, gc=False):
    correlation: int | None = None
    device: int | str | None = None
    grid: tuple[int, ...] | None = None
    block: tuple[int, ...] | None = None
    shared: int | None = msgspec.field(default=None, name="shared memory")
    bytes: int | None = None


class _OperatorArgs(msgspec.Struct, gc=False):
    dims: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input Dims")
    old_dims: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input dims")


class _Properties(msgspec.Struct):
    id: int | str | None = None
    name: str = ""


def read(source: Source, rules: RangeRules) -> Profile:
    return aggregate(*events(source, rules))


def events(source: Source, rules: RangeRules) -> tuple[Iterator[Events], dict[str, object]]:
    """The trace's kernels, copies and phases, and the facts of its environment."""
    stream, timeline = JsonStream(source.blocks()), Timeline(rules)
    facts: dict[str, object] = {}
    models: dict[str, str] = {}
    rank, epoch, found = "", 0, False
    for member in stream.members() if stream.peek() == b"{" else ["traceEvents"]:
        if member == "traceEvents":
            found = True
            for batch in stream.batches(_Event):
                _add(timeline, batch)
        elif member == "deviceProperties" and stream.peek() == b"[":
            models = {str(each.id): each.name for each in stream.value(list[_Properties])}
        elif member == "distributedInfo" and stream.peek() == b"{":
            info = stream.value(dict[str, Any])
            rank = str(info["rank"]) if isinstance(info.get("rank"), int | str) else ""
            facts |= {fact: info.get(field) for field, fact in _DISTRIBUTED.items()}
        elif member == "baseTimeNanoseconds":
            # jq before 1.7, and JavaScript, write it back as a float.
            epoch = int(stream.value(_NUMBER))
        elif member in _VERSIONS:
            facts[_VERSIONS[member]] = stream.value(object)
    if not found:
        raise Unrecognised("is JSON, but no trace: it has no traceEvents")
    stream.finish()

    def device(number: Hashable) -> Device:
        return Device(str(number), gpu.model(models, number), rank)

    return timeline.events(device, epoch), facts


def _add(timeline: Timeline, batch: list[_Event]) -> None:
    for event in batch:
        if event.ph != "X" or (category := (event.cat or "").lower()) not in _WANTED:
            continue
        name, thread = event.name or "unnamed", (event.pid, event.tid)
        timed = event.ts is not None and event.dur is not None
        start, ns = _ns(event.ts or 0), _ns(event.dur or 0) if timed else -1
        if category == "user_annotation" or (
            category in _OPERATORS and name.startswith(_ANNOTATIONS)
        ):
            timeline.range(thread, name, start, ns)
        elif category in _OPERATORS:
            sizes = decode(bytes(event.args), _OperatorArgs) if len(event.args) > 4 else None
            if sizes and (inputs := _inputs(bytes(sizes.dims)) or _inputs(bytes(sizes.old_dims))):
                timeline.operator(thread, inputs, start, ns)
        else:
            args = decode(bytes(event.args), _GpuArgs) if len(event.args) > 4 else _GpuArgs()
            link = args.correlation or UNLINKED
            device = event.pid if args.device is None else args.device
            shape = gpu.geometry(
                args.grid or (), args.block or (), args.shared or 0, name in _COUNTS_ITEMS
            )
            if category in _LAUNCHES:
                # The middle of a call is inside its range however the two were rounded.
                timeline.launch(thread, start + ns // 2, link, shape)
            elif category == "kernel":
                timeline.work(Kind.KERNEL, name, device, shape, start, ns, link)
            else:
                size = gpu.copy_size(args.bytes)
                timeline.work(Kind.COPY, gpu.direction(name), device, size, start, ns, link)


def _ns(microseconds: float) -> int:
    # Multiplying an epoch time as a float would cost it its last digits.
    whole = int(microseconds)
    return whole * 1000 + round((microseconds - whole) * 1000)


@lru_cache(4096)
def _inputs(text: bytes) -> Dimensions:
    """`in1.0` is the first axis of an operator's second input. A list's tensors run together."""
    inputs = decode(text, object)
    named = (
        (f"in{place}.{axis}", round_dimension(size))
        for place, sizes in enumerate(inputs if isinstance(inputs, list) else ())
        for axis, size in enumerate(_flat(sizes))
    )
    return tuple(islice(named, MAX_DIMENSIONS))


def _flat(sizes: object) -> Iterator[int]:
    if isinstance(sizes, list):
        for each in sizes:
            yield from _flat(each)
    elif size := _SIZE.fullmatch(str(sizes)):
        yield int(size[1])
