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


def test_a_device_whose_first_batch_had_to_wait_is_still_busy(collector, tmp_path):
    with producer(tmp_path) as slow:
        slow.do("push step", "pop")
        collector.poll(aggregate=False)
        slow.do("kernels long 1 1 1000000000 1", *LAUNCHES)
        for _ in range(4):
            collector.poll()
    assert collector.devices.by_id["gpu0"].busy.seconds()[0] == pytest.approx(1, rel=1e-4)


def test_names_past_a_processs_room_are_other(collector, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "LAST_NAMING_SECONDS", 60)
    monkeypatch.setattr(tables, "MAX_NAME_CHARACTERS", len("k0()k1()"))
    for _ in range(2):
        produce(tmp_path, *LAUNCHES)
        collector.poll()
    expected = dict.fromkeys(("k0()", "k1()", "other"), (20, 20_000))
    assert totals(collector.decoder.profile) == expected


def test_the_names_that_processes_share_have_a_fixed_room(monkeypatch):
    asked = []
    monkeypatch.setattr(tables, "demangle", lambda name: asked.append(name) or name * 1000)
    names = tables.SharedNames()
    first = names.of(b"_Z0")
    assert names.of(b"_Z0") is first
    for number in range(1, 1000):
        names.of(b"_Z%d" % number)
    names.of(b"_Z999")
    assert len(asked) == 1000
    assert names.of(b"_Z0") == first
    assert len(asked) == 1001
