"""Names that are slow to demangle hold up their own process, and no other."""

import pytest

from tests.importers.files import totals
from tests.support.producer import produce, producer
from warpwatch.capture import layout, tables
from warpwatch.capture.collector import Collector
from warpwatch.capture.directory import Directory
from warpwatch.profile.ranges import RangeRules

LAUNCHES = [f"kernels _Z2k{n}v 10 2 1000 1" for n in range(3)]


@pytest.fixture
def collector(tmp_path, monkeypatch):
    """It has time for one name in each drain of a process."""
    monkeypatch.setattr(tables, "NAMING_SECONDS", 1e-9)
    monkeypatch.setattr(tables, "LAST_NAMING_SECONDS", 1e-9)
    directory = Directory(tmp_path, 3 << 20, layout.Control())
    collector = Collector(directory, RangeRules(), 1000)
    yield collector
    collector.close()
    directory.close()


def test_records_wait_for_their_names_and_are_counted_once(collector, tmp_path):
    with producer(tmp_path) as slow, producer(tmp_path) as other:
        slow.do(LAUNCHES[0])
        collector.poll()
        slow.do(*LAUNCHES)
        other.do("kernels plain 1 1 7 1")
        collector.poll()
        assert totals(collector.decoder.profile) == {"k0()": (10, 10_000), "plain": (1, 7)}
        collector.poll()
        collector.poll()
    assert totals(collector.decoder.profile) == {
        "k0()": (20, 20_000),
        "k1()": (10, 10_000),
        "k2()": (10, 10_000),
        "plain": (1, 7),
    }


def test_an_ended_process_is_read_whole_and_its_last_kernels_are_other(collector, tmp_path):
    produce(tmp_path, *LAUNCHES)
    collector.poll()
    assert totals(collector.decoder.profile) == {"k0()": (10, 10_000), "other": (20, 20_000)}
