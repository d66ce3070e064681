import gzip
from types import SimpleNamespace

import prometheus_client
import pytest
from prometheus_client.openmetrics import exposition
from prometheus_client.openmetrics import parser as openmetrics_parser
from prometheus_client.parser import text_string_to_metric_families

from tests.exporters.fixtures import (
    AWKWARD,
    DURATION,
    SECONDS,
    Source,
    durations,
    everything,
    get,
    launches,
    served,
)
from tests.support.services import promtool_check
from warpwatch_exporters.prometheus import text as text_formats

TEXT, OPENMETRICS = "text/plain", "application/openmetrics-text"
PROTOBUF = "application/vnd.google.protobuf"
DELIMITED = f"{PROTOBUF};proto=io.prometheus.client.MetricFamily;encoding=delimited"


@pytest.fixture(scope="module")
def server():
    with served(Source(*everything())) as running:
        yield running


def test_promtool_has_no_complaint(server):
    body = get(server).body
    promtool_check(body)
    with pytest.raises(AssertionError, match="_total"):
        promtool_check(body.replace(b"ww_launches_total", b"ww_launches"))


@pytest.mark.parametrize(
    ("accept", "parse"),
    [
        (TEXT, text_string_to_metric_families),
        (OPENMETRICS, openmetrics_parser.text_string_to_metric_families),
    ],
)
def test_a_point_costs_exactly_its_series(server, accept, parse):
    text = get(server, headers={"Accept": accept}).body.decode()
    samples = [sample for family in parse(text) for sample in family.samples]
    assert len(samples) == sum(f.metric.series_per_point * len(f.points) for f in everything())
    assert 'ww_launches_total{kernel="gemm"} ' in text
    buckets = {
        float(sample.labels["le"]): sample.value
        for sample in samples
        if sample.name.endswith("_bucket") and sample.labels["kernel"] == "gemm"
    }
    bounds = [2.0**e for e in DURATION.bounds] + [float("inf")]
    assert buckets == {bound: sum(each <= bound for each in SECONDS) for bound in bounds}


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", TEXT),
        ("*/*", TEXT),
        ("application/json", TEXT),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", TEXT),
        (f"{OPENMETRICS},{TEXT}", OPENMETRICS),
        (f"{OPENMETRICS};q=0.3,{TEXT};q=0.4", TEXT),
        (f"{TEXT};q=0.3, {OPENMETRICS}; version=1.0.0; Q=0.4", OPENMETRICS),
        (f"{OPENMETRICS};q=0", TEXT),
        (f"{TEXT};q=0,*/*", OPENMETRICS),
        (f"{OPENMETRICS};q=high,{DELIMITED};q=nan", TEXT),
        (f"{OPENMETRICS};version=2.0.0,{TEXT};version=0.0.4;q=0.1", TEXT),
        (f"{OPENMETRICS};version=1.0.0;escaping=allow-utf-8;q=0.5,*/*;q=0.2", OPENMETRICS),
        (f"{DELIMITED};q=0.5,{OPENMETRICS};version=1.0.0;q=0.4,*/*;q=0.1", PROTOBUF),
        (f"{DELIMITED};q=0.2,{OPENMETRICS};version=1.0.0;q=0.4", OPENMETRICS),
        (DELIMITED.replace("delimited", "text"), TEXT),
    ],
)
def test_negotiation(server, accept, expected):
    assert get(server, headers={"Accept": accept}).headers.get_content_type() == expected


@pytest.mark.parametrize(
    ("encodings", "compressed"),
    [("gzip", True), ("br, GZIP;q=0.5", True), ("*", True), ("gzip;q=0, *", False), ("br", False)],
)
def test_gzip(server, encodings, compressed):
    reply = get(server, headers={"Accept-Encoding": encodings})
    assert reply.headers["Content-Encoding"] == ("gzip" if compressed else None)
    assert (gzip.decompress(reply.body) if compressed else reply.body) == get(server).body


@pytest.mark.parametrize(
    ("encode", "generate"),
    [
        (text_formats.plain, prometheus_client.generate_latest),
        (text_formats.openmetrics, exposition.generate_latest),
    ],
)
def test_series_that_come_and_go_are_written_as_the_library_would(encode, generate):
    names = [*AWKWARD, "a\u2028b\x85 c"]
    for turn in range(len(names)):
        values = {name: 10**turn + at for at, name in enumerate(names[turn : turn + 3][::-1])}
        expected = prometheus_client.Metric("ww_launches", "Launches.", "counter")
        for name, value in values.items():
            expected.add_sample("ww_launches_total", {"kernel": AWKWARD.get(name, name)}, value)
        registry = SimpleNamespace(collect=[expected].copy)
        assert encode([launches(**values)]) == generate(registry)

        body = encode([durations(**{name: [1.0] * (n % 7) for name, n in values.items()})])
        samples = next(iter(text_string_to_metric_families(body.decode()))).samples
        sums = {each.labels["kernel"]: each.value for each in samples if each.name.endswith("_sum")}
        assert sums == {AWKWARD.get(name, name): n % 7 for name, n in values.items()}
