import json
import struct
import zlib

import pytest

from tests.importers.files import write
from tests.limits.capped import capped, refusal
from tests.profile.events import KEYS, aggregate
from tests.profile.test_file import framed
from tests.support.agent import running_agent
from warpwatch.profile import file
from warpwatch.profile.messages import to_message
from warpwatch.v1.profile_pb2 import Profile


def bomb(unit, mib):
    """Its blocks do not depend on each other, so one is repeated and not compressed again."""
    packer, block, checksum = zlib.compressobj(), unit * (2**20 // len(unit)), 1
    first = packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH)
    for _ in range(mib):
        checksum = zlib.adler32(block, checksum)
    body = first + first[2:] * (mib - 1) + packer.flush()[:-4] + checksum.to_bytes(4)
    return struct.pack("<8sIQ", file.MAGIC, 1, len(body)) + body


def serialised(**fields):
    return Profile(**fields).SerializeToString()


BOMBS = {
    "limit of 256 MiB": lambda: bomb(b"\0", 1000),
    "limit of 2,000,000 keys": lambda: bomb(serialised(entries=[{}]), 255),
    "limit of 2,000,000 keys or names": lambda: bomb(serialised(strings=[""]), 255),
    "limit of 1 MiB in one key or name": lambda: framed(serialised(strings=["k" * 2**24])),
    "limit of 4 MiB of environment": lambda: bomb(
        serialised(environment={"a": {"values": [""] * 10_000}}), 255
    ),
    "do not add up": lambda: bomb(serialised(entries=[{"dimensions": [{}] * 100_000}]), 255),
}


@pytest.mark.parametrize("cause", BOMBS)
def test_a_small_file_that_would_fill_memory_is_refused(tmp_path, cause):
    assert cause in refusal("show", write(tmp_path, BOMBS[cause]()))


def test_a_baseline_has_the_same_limits(tmp_path):
    baseline = write(tmp_path, BOMBS["limit of 256 MiB"]())
    flags = ("--dir", tmp_path / "segments", "--listen", "127.0.0.1:0", "--baseline", baseline)
    assert "limit of 256 MiB" in refusal("agent", *flags)


@pytest.fixture
def huge(tmp_path):
    """2**62 launches of a nanosecond, in a few bytes."""
    message = to_message(aggregate([(KEYS[0], 0, 1, 1)]))
    (entry,) = message.entries
    entry.samples = entry.window_events[0] = entry.window_ns[0] = entry.bucket_events[0] = 2**62
    return write(tmp_path, framed(message.SerializeToString()))


def test_huge_counts_take_no_memory(huge):
    assert json.loads(capped("show", "--json", huge).stdout)["launches"] == 2**62
    assert json.loads(capped("diff", "--json", huge, huge).stdout)["seconds"]["speed"] == 0


def test_huge_counts_serve_as_a_baseline(huge, tmp_path):
    with running_agent(tmp_path, "--baseline", huge) as agent:
        assert agent.metrics().by("baseline_info", "source") == {"file": 1}


def test_totals_that_would_overflow_are_not_added(huge, tmp_path):
    again = write(tmp_path, huge.read_bytes(), "again")
    assert "more than a profile holds" in refusal("show", tmp_path)
    assert "more than a profile holds" in refusal("merge", huge, again, "-o", tmp_path / "a.wwp")
