import gzip
import resource
import struct

import pytest

from tests.stored.write import STORED
from tests.support.producer import memory_mib
from warpwatch.capture import layout

SEGMENT = gzip.decompress((STORED / "0.1.0.wws.gz").read_bytes())
HEADER = layout.Header(*layout.HEADER.unpack_from(SEGMENT))
GIB = 2**30


def spread_out(path, buffers, longest_string=0):
    """The stored segment in a sparse file of a terabyte, with every other buffer full of zeros."""
    header = HEADER._replace(
        buffers=buffers,
        string_bytes=2**32 - 1,
        tails_offset=GIB,
        heads_offset=8 * GIB,
        strings_offset=512 * GIB,
        records_offset=520 * GIB,
    )
    heads = bytearray(b"\x80".ljust(layout.HEAD_STRIDE, b"\0") * layout.MAX_BUFFERS)
    heads[:128] = SEGMENT[HEADER.heads_offset : HEADER.heads_offset + 128]
    parts = {
        0: layout.HEADER.pack(*header) + SEGMENT[layout.HEADER.size : layout.HEADER_BYTES],
        header.heads_offset: heads,
        header.strings_offset: SEGMENT[HEADER.strings_offset : HEADER.records_offset],
        header.records_offset: SEGMENT[HEADER.records_offset :],
    }
    if longest_string:
        first_kernel = header.strings_offset + 512 * 1024
        parts[first_kernel] = layout.STRING.pack(longest_string, 0)
    with path.with_suffix(".partial").open("wb") as file:
        file.truncate(1024 * GIB)
        for offset, content in parts.items():
            file.seek(offset)
            file.write(content)
    path.with_suffix(".partial").rename(path)


def test_huge_sparse_segments_cost_an_agent_no_memory(agent):
    agent.metrics()
    cap = int(memory_mib(agent.process.pid, "VmSize") + 100) << 20
    resource.prlimit(agent.process.pid, resource.RLIMIT_AS, (cap, cap))
    spread_out(agent.directory / "most-buffers.wws", layout.MAX_BUFFERS)
    spread_out(agent.directory / "too-many-buffers.wws", 2**25)
    spread_out(agent.directory / "long-name.wws", 2, longest_string=2**31)
    metrics = agent.metrics()
    assert metrics.by("kernel_launches_total", "kernel") == {"gemm": 100, "résidu": 80}
    assert metrics.total("records_dropped_total", reason="damaged") == 100
    assert "'too-many-buffers.wws': it is cut short, or its header" in agent.log.read_text()


def test_figures_that_would_overflow_are_counted_as_damaged(agent):
    garbled = bytearray(SEGMENT)
    records = range(HEADER.records_offset, len(SEGMENT), layout.RECORD_BYTES)
    kernel, copy = (next(at for at in records if SEGMENT[at] == kind) for kind in (1, 2))
    struct.pack_into("<QI", garbled, kernel + 40, 2**53 - 1, layout.MAX_WEIGHT)
    struct.pack_into("<Q", garbled, copy + 8, 2**63)
    (agent.directory / "partial").write_bytes(garbled)
    (agent.directory / "partial").rename(agent.directory / "a.wws")
    metrics = agent.metrics()
    assert metrics.total("records_dropped_total", reason="damaged") == 2
    assert metrics.total("kernel_busy_seconds_total") == pytest.approx(99 * 20e-6 + 40 * 5e-6)


@pytest.mark.parametrize("acknowledged", [2**63 - 1, -(2**63)])
def test_counters_that_no_process_could_reach_are_not_believed(agent, acknowledged):
    garbled = bytearray(SEGMENT)
    struct.pack_into("<q", garbled, layout.ACKNOWLEDGED_OFFSET, acknowledged)
    (agent.directory / "partial").write_bytes(garbled)
    (agent.directory / "partial").rename(agent.directory / "a.wws")
    assert agent.metrics().total("records_dropped_total", reason="unfinished") == 0
    assert "its counters are damaged" in agent.log.read_text()
