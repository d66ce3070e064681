"""The /metrics endpoint and the probes beside it."""

import hmac
import logging
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from http import HTTPStatus

from warpwatch_exporters.complaints import Complaints, describe
from warpwatch_exporters.model import Collect
from warpwatch_exporters.prometheus.formats import Encoder, accepts_gzip, choose_format
from warpwatch_exporters.prometheus.listener import (
    MAX_CONNECTIONS,
    Listener,
    Request,
    Response,
    one_line,
)
from warpwatch_exporters.prometheus.scrapers import Scrapers

MAX_SCRAPES = MAX_CONNECTIONS // 2
"""Scrapes that wait for a stuck snapshot must leave connections for the probes."""
QUEUE_SECONDS = 10.0

log = logging.getLogger(__name__)


class MetricsServer:
    """Binds at once, or raises OSError. A probe returns None if all is well, or else the reason.

    Probes need neither TLS nor the token.
    """

    def __init__(
        self,
        host: str,
        port: int,
        collect: Collect,
        probes: Mapping[str, Callable[[], str | None]],
        *,
        tls: ssl.SSLContext | None = None,
        token: str | None = None,
    ) -> None:
        self._tls, self._token = tls, token
        self._collect = collect
        self._probes = dict(probes)
        self._complaints = {path: Complaints(log, f"GET {path}") for path in ("/metrics", *probes)}
        self._scrapers = Scrapers()
        self._encoder = Encoder()
        self._queue = threading.Semaphore(MAX_SCRAPES)
        self._turn = threading.Lock()
        self._listener = Listener(host, port, self._respond, tls)

    @property
    def port(self) -> int:
        return self._listener.port

    def start(self) -> None:
        self._listener.start()

    def close(self) -> None:
        self._listener.close()

    def _respond(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            refusal = one_line(HTTPStatus.METHOD_NOT_ALLOWED, "use GET")
            return replace(refusal, headers={"Allow": "GET, HEAD"})
        if request.path not in self._complaints:
            status = HTTPStatus.OK if request.path == "/" else HTTPStatus.NOT_FOUND
            return one_line(status, "Warpwatch serves " + ", ".join(self._complaints))
        try:
            if request.path == "/metrics":
                return self._refusal(request) or self._scrape_in_turn(request)
            if (reason := self._probes[request.path]()) is None:
                return one_line(HTTPStatus.OK, "ok")
            return one_line(HTTPStatus.SERVICE_UNAVAILABLE, reason)
        except Exception as error:
            self._complaints[request.path].failed(describe(error))
            return one_line(HTTPStatus.INTERNAL_SERVER_ERROR, "failed: see the agent's log")

    def _refusal(self, request: Request) -> Response | None:
        if self._tls and not request.encrypted:
            return one_line(HTTPStatus.BAD_REQUEST, "use https")
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not self._token or (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self._token.encode())
        ):
            return None
        reason = "the token is wrong" if given else "a bearer token is needed"
        return replace(
            one_line(HTTPStatus.UNAUTHORIZED, reason), headers={"WWW-Authenticate": "Bearer"}
        )

    def _scrape_in_turn(self, request: Request) -> Response:
        # One at a time, so that snapshots are shown in the order they were taken, and only one
        # is being encoded. The turn ends before the client is written to.
        busy = one_line(HTTPStatus.SERVICE_UNAVAILABLE, "busy with other scrapes")
        if not self._queue.acquire(blocking=False):
            return busy
        try:
            if not self._turn.acquire(timeout=QUEUE_SECONDS):
                return busy
            try:
                return self._scrape(request)
            finally:
                self._turn.release()
        finally:
            self._queue.release()

    def _scrape(self, request: Request) -> Response:
        chosen = choose_format(request.headers.get("accept", ""))
        families, undo = self._collect(), None
        if request.method == "GET" and "x-prometheus-scrape-timeout-seconds" in request.headers:
            scraper = (request.client, request.headers.get("user-agent", ""))
            families, undo = self._scrapers.show(scraper, families)
        gzip = accepts_gzip(request.headers.get("accept-encoding", ""))
        try:
            body = self._encoder.encode(chosen, families, gzip)
        except Exception:
            if undo:
                undo()
            raise
        headers = {"Vary": "Accept, Accept-Encoding"}
        if gzip:
            headers["Content-Encoding"] = "gzip"
        return Response(HTTPStatus.OK, body, chosen.content_type, headers, undo)
