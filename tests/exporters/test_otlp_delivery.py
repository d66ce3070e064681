"""Headers, TLS, and collectors that are dead, slow or unwilling."""

import logging
import random
import subprocess
import sys

import pytest

from tests.exporters.collectors import collector, identity
from tests.exporters.fixtures import LAUNCHES, Source, exporting, get, launches, served
from tests.support.services import free_port, points_in, wait_for


@pytest.fixture
def impatient(monkeypatch):
    """Shorter than the SDK's first back-off, so that it does not retry."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "700")


def total(requests):
    """As a receiver that drops exact duplicates would count."""
    distinct = {request.SerializeToString(): request for request in requests}
    return sum(each.value for each in points_in(list(distinct.values()), LAUNCHES.name))


def snapshot_taken(source):
    calls = source.calls
    wait_for(lambda: source.calls > calls + 1)


def test_headers_and_compression(protocol, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "general=1")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "Authorization=Basic%20YQ==, x-org=7")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "gzip")
    with collector(protocol) as peer, exporting(Source(launches(a=1)), peer.endpoint, protocol):
        pass
    [call] = peer.calls
    assert {"authorization": "Basic YQ==", "x-org": "7"}.items() <= call.headers.items()
    assert "general" not in call.headers
    assert protocol == "grpc" or call.headers["content-encoding"] == "gzip"


@pytest.mark.parametrize("fault", [None, "untrusted server", "no client certificate"])
def test_mutual_tls(protocol, fault, tmp_path, monkeypatch, request):
    server, client = identity(tmp_path, "server"), identity(tmp_path, "client")
    trusted = client if fault == "untrusted server" else server
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(trusted.certificate))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(client.certificate))
    if fault != "no client certificate":
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", str(client.certificate))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_CLIENT_KEY", str(client.key))
    if fault:
        request.getfixturevalue("impatient")
    with (
        collector(protocol, tls=(server, client)) as peer,
        exporting(Source(launches(a=3)), peer.endpoint, protocol) as exporter,
    ):
        pass
    assert (exporter.failures, total(peer.requests())) == ((1, 0) if fault else (0, 3))


@pytest.mark.parametrize("temporality", ["cumulative", "delta"])
def test_a_dead_collector_is_logged_once_and_catches_up(protocol, temporality, caplog, monkeypatch):
    # The SDK does not retry if its back-off, times this jitter, would outlast the timeout.
    monkeypatch.setattr(random, "uniform", lambda *_: 1000)
    caplog.set_level(logging.INFO)
    source, port = Source(launches(a=5)), free_port()
    with exporting(source, f"http://127.0.0.1:{port}", protocol, temporality, 0.02) as exporter:
        wait_for(lambda: exporter.failures >= 3)
        source.set(launches(a=9))
        snapshot_taken(source)
        with collector(protocol, port=port) as peer:
            wait_for(peer.requests)
            exporter.close(30)
    assert total(peer.requests()[0 if temporality == "delta" else -1 :]) == 9
    failed, recovered = caplog.records
    assert f"127.0.0.1:{port} failed" in failed.message
    assert "refused" in failed.message
    assert "works again" in recovered.message


def test_a_passing_error_is_retried_at_once(protocol):
    with (
        collector(protocol, "unavailable") as peer,
        exporting(Source(launches(a=5)), peer.endpoint, protocol, "delta", 0.02) as exporter,
    ):
        wait_for(lambda: peer.calls)
        peer.mode = "accept"
    assert (exporter.failures, total(peer.requests())) == (0, 5)


@pytest.mark.parametrize("mode", ["refuse", "redirect"])
def test_refused_deltas_are_kept_even_for_series_that_end(protocol, mode):
    source = Source(launches(a=5, gone=30))
    with (
        collector(protocol, mode) as peer,
        exporting(source, peer.endpoint, protocol, "delta", 0.02) as exporter,
    ):
        wait_for(lambda: exporter.failures)
        source.set(launches(created_ns=2, a=100))
        snapshot_taken(source)
        peer.mode = "accept"
    points = points_in(peer.requests(), LAUNCHES.name)
    assert [(each.labels["kernel"], each.value) for each in points] == [("a", 105), ("gone", 30)]


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("then", ["accept", "refuse"])
def test_an_unanswered_delta_is_repeated_unchanged(protocol, then):
    source = Source(launches(a=5))
    with (
        collector(protocol, "stall") as peer,
        exporting(source, peer.endpoint, protocol, "delta", 0.02) as exporter,
    ):
        wait_for(lambda: peer.calls)
        source.set(launches(a=8))
        wait_for(lambda: exporter.failures)
        peer.mode = then
        wait_for(lambda: peer.requests(then))
        peer.mode = "accept"
        # The last export has only one short try.
        wait_for(lambda: total(peer.requests()) >= 8)
    assert peer.requests(then)[0] == peer.requests("stall")[0]
    assert total(peer.requests()) == 8


def test_a_partial_rejection_is_counted_and_not_repeated(protocol, caplog):
    source = Source(launches(a=5))
    with (
        collector(protocol, "partial") as peer,
        exporting(source, peer.endpoint, protocol, "delta", 0.02) as exporter,
    ):
        snapshot_taken(source)
    assert (exporter.failures, len(peer.calls)) == (1, 1)
    assert "1 points rejected: too old" in caplog.text


def test_a_failing_snapshot_does_not_end_the_exports(caplog):
    results = [[launches(a=5)]]
    with (
        collector("http/protobuf") as peer,
        exporting(results.pop, peer.endpoint, "http/protobuf", interval=0.02) as exporter,
    ):
        wait_for(lambda: exporter.failures)
        results.append([launches(a=6)])
        wait_for(lambda: total(peer.requests()) == 11)
    assert "IndexError" in caplog.text


def test_a_stalled_collector_holds_up_neither_a_scrape_nor_close(protocol, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0")
    source = Source(launches(a=5))
    with (
        collector(protocol, "stall") as peer,
        served(source) as server,
        exporting(source, peer.endpoint, protocol, interval=0.02) as exporter,
    ):
        wait_for(lambda: peer.calls)
        assert get(server).status == 200
        exporter.close(0.1)
        assert exporter.failures == 1
    assert "gave up the final export" in caplog.text


PROGRAM = """
import sys
from warpwatch_exporters.model import Family, Metric, Point
from warpwatch_exporters.otlp import OtlpExporter, configured

def loaded():
    return sorted({"grpc", "opentelemetry", "requests"} & set(sys.modules))

assert configured(sys.argv[1])
print(loaded())
exporter = OtlpExporter(
    lambda: [Family(Metric("up", "gauge", "Up."), [Point((), 1)])],
    endpoint=sys.argv[1], protocol=sys.argv[2], interval=None, temporality=None, version="1",
)
exporter.start()
exporter.close(1)
print(loaded())
"""


def test_a_process_loads_one_transport_and_exits_in_mid_request(protocol, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0")
    with collector(protocol, "stall") as peer:
        command = [sys.executable, "-c", PROGRAM, peer.endpoint, protocol]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    expected = ["grpc", "opentelemetry"] if protocol == "grpc" else ["opentelemetry", "requests"]
    assert result.stdout.splitlines() == ["[]", str(expected)]
    assert "Traceback" not in result.stderr
