"""Real Prometheus, VictoriaMetrics and rotel servers for tests, on loopback only."""

import gzip
import importlib.util
import json
import os
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
)

T = TypeVar("T")

TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "bin"
_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
_claims: list[socket.socket] = []


def free_port() -> int:
    """It stays free: the kernel hands out higher ones, and other test processes see the claim."""
    for port in range(23000, 32768):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0warpwatch-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    pytest.fail("no port is free")


def wait_for(condition: Callable[[], T], timeout: float = 30) -> T:
    """Polls until `condition` returns something true, and returns that. OSError means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            pytest.fail(f"still {last!r} after {timeout} s")
        time.sleep(0.05)


def promtool_check(text: str | bytes) -> None:
    """Fails unless `promtool check metrics` has nothing to say about an exposition."""
    result = subprocess.run(
        [_part(TOOLS / "promtool"), "check", "metrics"],
        input=text.encode() if isinstance(text, str) else text,
        capture_output=True,
        timeout=60,
    )
    complaint = (result.stdout + result.stderr).decode(errors="replace")
    if result.returncode or complaint:
        raise AssertionError(f"promtool exited with {result.returncode}: {complaint}")


@dataclass(frozen=True)
class Sample:
    labels: dict[str, str]
    value: float


@dataclass(frozen=True)
class Store:
    """A server that answers PromQL."""

    url: str
    otlp_endpoint: str | None = None
    """The base URL for http/protobuf. Debian builds Prometheus without an OTLP receiver."""
    flush_path: str | None = None

    def query(self, promql: str) -> list[Sample]:
        """Evaluates an instant query whose result is a vector of floats."""
        if self.flush_path:
            _get(self.url + self.flush_path)
        try:
            body = _get(f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': promql})}")
        except urllib.error.HTTPError as error:
            pytest.fail(f"{promql}: {error.read().decode()}")
        rows = json.loads(body)["data"]["result"]
        return [Sample(row["metric"], float(row["value"][1])) for row in rows]

    def value(self, promql: str) -> float | None:
        """The value of a query that has at most one result."""
        samples = self.query(promql)
        assert len(samples) <= 1, samples
        return samples[0].value if samples else None


@contextmanager
def prometheus(
    tmp_path: Path, target: str, native: bool = False, interval: str = "3s"
) -> Iterator[Store]:
    """Yields after the first attempt to scrape `target` (HOST:PORT), which takes about 7 s.

    A scrape that outlasts the interval fails, and loses the zero of each new series.
    """
    address = f"127.0.0.1:{free_port()}"
    home = _home(tmp_path, "prometheus", address)
    job = {
        "job_name": "warpwatch",
        "scrape_interval": interval,
        "scrape_classic_histograms": True,
        "static_configs": [{"targets": [target]}],
    }
    (home / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
    command = [
        _part(TOOLS / "prometheus"),
        f"--config.file={home}/config.yml",
        f"--storage.tsdb.path={home}/data",
        f"--web.listen-address={address}",
        *(["--enable-feature=native-histograms"] if native else []),
    ]
    store = Store(f"http://{address}")
    with _running(command, home, lambda: _get(f"{store.url}/-/ready") and store.query("up")):
        yield store


@contextmanager
def victoriametrics(tmp_path: Path) -> Iterator[Store]:
    address = f"127.0.0.1:{free_port()}"
    home = _home(tmp_path, "victoriametrics", address)
    command = [
        _part(TOOLS / "victoria-metrics"),
        f"-httpListenAddr={address}",
        f"-storageDataPath={home}/data",
        "-search.latencyOffset=1ms",
        "-search.disableCache",
        "-memory.allowedBytes=256MiB",
    ]
    url = f"http://{address}"
    with _running(command, home, lambda: _get(f"{url}/health")):
        yield Store(url, f"{url}/opentelemetry", "/internal/force_flush")


@dataclass(frozen=True)
class Received:
    """One OTLP data point. `point` and `metric` are the protobuf messages."""

    labels: dict[str, str]
    resource: dict[str, str]
    point: Any
    metric: Any

    @property
    def value(self) -> float:
        """A counter's or gauge's value, or a histogram's count."""
        if self.metric.HasField("exponential_histogram"):
            return self.point.count
        return getattr(self.point, self.point.WhichOneof("value"))


def points_in(requests: Sequence[ExportMetricsServiceRequest], name: str) -> list[Received]:
    """Every point of one metric, in order of arrival."""
    return [
        Received(_strings(point.attributes), _strings(source.resource.attributes), point, metric)
        for request in list(requests)
        for source in request.resource_metrics
        for scope in source.scope_metrics
        for metric in scope.metrics
        if metric.name == name
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    ]


@dataclass(frozen=True)
class Rotel:
    grpc_endpoint: str
    http_endpoint: str
    requests: list[ExportMetricsServiceRequest] = field(default_factory=list)
    """What rotel accepted and passed on. It arrives a moment after the export returns."""

    def endpoint(self, protocol: str) -> str:
        return {"grpc": self.grpc_endpoint, "http/protobuf": self.http_endpoint}[protocol]

    def points(self, name: str) -> list[Received]:
        return points_in(self.requests, name)

    def latest(self, name: str) -> list[Received]:
        """The newest point of each series of one metric."""
        by_time = sorted(self.points(name), key=lambda each: each.point.time_unix_nano)
        return list({frozenset(each.labels.items()): each for each in by_time}.values())


@contextmanager
def rotel(tmp_path: Path) -> Iterator[Rotel]:
    package = importlib.util.find_spec("rotel")
    if package is None or package.origin is None:
        pytest.fail("rotel is missing: `make test` installs it", pytrace=False)
    program = _part(Path(package.origin).with_name("rotel-agent"))
    grpc_port, http_port = free_port(), free_port()
    receiver = Rotel(f"http://127.0.0.1:{grpc_port}", f"http://127.0.0.1:{http_port}")

    class Sink(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            receiver.requests.append(ExportMetricsServiceRequest.FromString(body))
            self.send_response(200)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    def listening() -> bool:
        for port in (grpc_port, http_port):
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
        return True

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Sink)) as sink_port:
        command = [
            program,
            "start",
            f"--otlp-grpc-endpoint=127.0.0.1:{grpc_port}",
            f"--otlp-http-endpoint=127.0.0.1:{http_port}",
            "--exporter=otlp",
            f"--otlp-exporter-endpoint=http://127.0.0.1:{sink_port}",
            "--otlp-exporter-protocol=http",
            "--batch-timeout=20ms",
        ]
        with _running(command, _home(tmp_path, "rotel", f":{grpc_port}"), listening):
            yield receiver


@contextmanager
def serving(server: ThreadingHTTPServer) -> Iterator[int]:
    """Runs an HTTP server in this process, and yields its port."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def _running(command: list[str], home: Path, ready: Callable[[], object]) -> Iterator[None]:
    log = home / "log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=home,
            env={"PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        wait_for(lambda: process.poll() is not None or ready(), timeout=60)
        if process.poll() is not None:
            pytest.fail(f"{command[0]} exited with {process.returncode}:\n{log.read_text()}")
        yield
    finally:
        process.kill()
        process.wait()


def _part(path: Path) -> str:
    if not path.is_file():
        pytest.fail(f"{path} is missing: `make test` installs it", pytrace=False)
    return str(path)


def _home(tmp_path: Path, name: str, address: str) -> Path:
    home = tmp_path / f"{name}-{address.rpartition(':')[2]}"
    home.mkdir()
    return home


def _get(url: str) -> bytes:
    with _open(url, timeout=30) as response:
        return response.read()


def _strings(attributes: Any) -> dict[str, str]:
    return {each.key: each.value.string_value for each in attributes}
