import gzip
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.exporters.fixtures import Source, get, launches, served
from tests.support.services import wait_for
from warpwatch_exporters.model import Family, Metric, Point
from warpwatch_exporters.prometheus import MetricsServer, listener
from warpwatch_exporters.prometheus.formats import FORMATS, Encoder
from warpwatch_exporters.prometheus.listener import MAX_CONNECTIONS, MAX_REQUEST_BYTES
from warpwatch_exporters.prometheus.server import MAX_SCRAPES

HEALTHY = {"/healthz": lambda: None}


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def handlers():
    return sum(thread.name == "metrics" for thread in threading.enumerate())


def test_paths_and_methods():
    with served(Source(), HEALTHY | {"/readyz": lambda: "no directory"}) as server:
        assert get(server, "/healthz?verbose").status == 200
        unready = get(server, "/readyz")
        assert (unready.status, unready.body) == (503, b"no directory\n")
        index = get(server, "/")
        assert (index.status, index.body) == (
            200,
            b"Warpwatch serves /metrics, /healthz, /readyz\n",
        )
        assert get(server, "/other").status == 404
        assert get(server, method="POST").status == 405
        with connect(server) as client:
            client.sendall(b"HEAD /healthz HTTP/1.0\n\n")
            assert client.makefile("rb").read().endswith(b"close\r\n\r\n")


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with served(Source(launches(a=1)), host="[::1]") as server:
        assert b'kernel="a"' in get(server, host="::1").body


def test_the_port_is_held_from_construction_to_close():
    first = MetricsServer("127.0.0.1", 0, Source(), {})
    with pytest.raises(OSError, match="in use"):
        MetricsServer("127.0.0.1", first.port, Source(), {})
    first.close()
    second = MetricsServer("127.0.0.1", first.port, Source(), {})
    second.start()
    assert get(second).status == 200
    second.close()
    second.close()
    MetricsServer("127.0.0.1", first.port, Source(), {}).close()
    with pytest.raises(OSError, match="70000"):
        MetricsServer("127.0.0.1", 70000, Source(), {})


@pytest.mark.parametrize("path", ["/metrics", "/healthz"])
def test_a_failure_is_a_500_and_one_log_line(path, caplog, capfd):
    def broken():
        raise RuntimeError("no\nsnapshot")

    with served(broken, {"/healthz": broken}) as server:
        assert [get(server, path).status for _ in range(3)] == [500] * 3
    assert caplog.messages == [f"GET {path} failed: RuntimeError: no snapshot"]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "sent",
    [b"\xff\x00 what\r\n\r\n", b"GET / HTTP/1.1\r\nA: ".ljust(MAX_REQUEST_BYTES, b"a")],
    ids=["garbled", "oversized"],
)
def test_a_bad_request(sent):
    with served(Source()) as server, connect(server) as client:
        client.sendall(sent)
        assert client.recv(12) == b"HTTP/1.1 400"


def test_a_request_that_never_ends_is_dropped(monkeypatch):
    monkeypatch.setattr(listener, "READ_SECONDS", 0.2)
    with served(Source()) as server, connect(server) as client:
        client.sendall(b"GET /metr")
        assert client.recv(1) == b""


def test_silent_clients_hold_up_nobody(monkeypatch):
    monkeypatch.setattr(listener, "READ_SECONDS", 600)
    with served(Source(launches(a=1)), HEALTHY) as server, ExitStack() as clients:
        for _ in range(3 * MAX_CONNECTIONS):
            clients.enter_context(connect(server)).sendall(b"GET /metr")
        assert get(server).status == get(server, "/healthz").status == 200
        wait_for(lambda: handlers() <= MAX_CONNECTIONS)
        server.close()
        wait_for(lambda: handlers() == 0)


def test_clients_that_do_not_read_hold_up_nobody(monkeypatch):
    monkeypatch.setattr(listener, "WRITE_SECONDS", 600)
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", 4)
    more_than_socket_buffers = launches(**{"k" * (12 << 20): 1})
    with served(Source(more_than_socket_buffers), HEALTHY) as server, ExitStack() as clients:
        for _ in range(8):
            client = clients.enter_context(connect(server))
            client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
        assert len(get(server).body) > 12 << 20
        assert get(server, "/healthz").status == 200
        wait_for(lambda: 0 < handlers() <= 4)


def test_a_stuck_snapshot_leaves_the_probes_answering():
    release = threading.Event()

    def stuck():
        release.wait()
        return []

    total = MAX_SCRAPES + 8
    with served(stuck, HEALTHY) as server, ThreadPoolExecutor(total) as pool:
        try:
            scrapes = [pool.submit(get, server) for _ in range(total)]
            wait_for(lambda: sum(each.done() for each in scrapes) >= 8)
            assert get(server, "/healthz").status == 200
        finally:
            release.set()
        statuses = sorted(each.result().status for each in scrapes)
    assert statuses == [200] * MAX_SCRAPES + [503] * 8


@pytest.mark.parametrize("chosen", FORMATS, ids=lambda each: each.content_type[:24])
def test_reused_bytes_are_those_of_a_fresh_encoding(chosen):
    def family(name, value):
        return Family(Metric(name, "counter", "Help."), [Point((), value)])

    encoder, kept = Encoder(), family("a_total", 1)
    for value in range(5):
        for each in (chosen, chosen, FORMATS[value % 3]):
            families = [kept, family("b_total", value)]
            assert encoder.encode(each, families) == each.encode(families)
            packed = encoder.encode(each, families[:: (-1) ** value], gzip=True)
            first_member = zlib.decompress(packed, wbits=16 + zlib.MAX_WBITS)
            assert (
                first_member == gzip.decompress(packed) == each.encode(families[:: (-1) ** value])
            )
