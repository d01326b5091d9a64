"""The viewer: the report's page on this machine's loopback, with any case drawn when it is asked for."""

import asyncio
import os
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from html import escape
from typing import Any, Self

from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler

from vitruv.errors import SetupError
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.panels import Detail
from vitruv.report.cases import Cases, Places
from vitruv.report.page import as_json, page_content, rendered

LOOPBACK = "127.0.0.1"
OWN_NAMES = (LOOPBACK, "localhost", "[::1]")
"""With any port, since a tunnel may use another. Any other name is a site that has pointed its own at this machine."""
DETAIL = Detail(frames=40, vertices=1600, points=400, pixels=900, is_fine=True)
CASES_REMEMBERED = 24
LARGEST_REQUEST = 16_384


class Viewer:
    """A running viewer. Open `url` in a browser. It serves from a thread of its own, until `close` or Python's end."""

    def __init__(self, comparison: Comparison, places: Places, port: int = 0) -> None:
        with ExitStack() as cleanup:
            listener = cleanup.enter_context(_listening(port))
            cases = Cases(comparison, places, DETAIL, cleanup, restricted=True)
            page = "".join(rendered(page_content(comparison, cases), None)).encode()
            cases.warn()

            @lru_cache(CASES_REMEMBERED)
            def case(position: int, metric: str | None, seed: str | None) -> bytes:
                return as_json(cases.case(position, metric, seed)).encode()

            drawing = ThreadPoolExecutor(2)
            cleanup.callback(drawing.shutdown, cancel_futures=True)
            for position in cases.most_telling()[:1]:  # a first drawing loads kernels and models
                drawing.submit(cases.case, position)
            self._cleanup = cleanup.pop_all()

        token = secrets.token_urlsafe(24)
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/{token}/"
        application = Application(
            [(r"/([^/]*)/", _Page, {"page": page}), (r"/([^/]*)/case/([0-9]{1,9})", _Case, {"case": case})],
            default_handler_class=_Guarded,
            log_function=lambda handler: None,  # an address holds the token
            token=token,
            cases=len(comparison.runs[0].cases),
            drawing=drawing,
        )
        self._closing = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(application, listener)], daemon=True)
        self._thread.start()

    async def _serve(self, application: Application, listener: socket.socket) -> None:
        server = HTTPServer(application, max_header_size=LARGEST_REQUEST, max_body_size=LARGEST_REQUEST)
        listener.setblocking(False)
        server.add_sockets([listener])
        while not self._closing.is_set():
            await asyncio.sleep(0.1)
        server.stop()
        await server.close_all_connections()

    def wait(self) -> None:
        """Block until it is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The viewer is at {self.url}"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.url)}" target="_blank" rel="noreferrer">Open the viewer</a>'


def _listening(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise SetupError(f"--port is {port}. Give a number up to 65535, or leave it out to get a free one.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise SetupError(f"--port {port} cannot be used: {why}. Leave it out to get a free one.") from None


class _Guarded(RequestHandler):
    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "DENY")

    def compute_etag(self) -> None:
        return None

    def prepare(self) -> None:
        if "Host" not in self.request.headers or self.request.host_name not in OWN_NAMES:
            raise HTTPError(403)
        token = self.path_args[0] if self.path_args else ""
        if not secrets.compare_digest(token.encode(), self.settings["token"].encode()):
            raise HTTPError(404)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        self.set_header("Content-Type", "text/plain")
        self.finish("Open the whole address that `vitruv view` printed.\n")

    def log_exception(self, kind: Any, value: BaseException | None, traceback: Any) -> None:
        """Tornado would log the address, which holds the token."""


class _Page(_Guarded):
    def initialize(self, page: bytes) -> None:
        self._page = page

    def get(self, token: str) -> None:
        self.write(self._page)


class _Case(_Guarded):
    def initialize(self, case: Callable[[int, str | None, str | None], bytes]) -> None:
        self._case = case

    async def get(self, token: str, position: str) -> None:
        if int(position) >= self.settings["cases"]:
            raise HTTPError(404)
        asked = int(position), self.get_query_argument("metric", None), self.get_query_argument("seed", None)
        self.set_header("Content-Type", "application/json")
        self.write(await asyncio.wrap_future(self.settings["drawing"].submit(self._case, *asked)))
