"""Serve the page from a thread of its own."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from typing import Any, Self

from bokeh.application import Application
from bokeh.application.handlers.function import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.checking import checked_number
from streamlsq.dashboard.page import Page
from streamlsq.dashboard.recorder import Recorder

_POLL_SECONDS = 0.05


class Dashboard:
    """A live page for a fit or a group. It serves from the moment it is made until `close`.

    Rows fed through `update_many` are all drawn and all pass the alarm. A fit that is fed
    directly is sampled 20 times a second instead. Neither way waits for a browser.

    Parameters
    ----------
    fit : LeastSquares or GroupedLeastSquares
    name : str
        What y is.
    limit : float, optional
        Show when y reaches this level.
    host : str, default loopback
        The page has no password, so mind who can reach it.
    port : int, default 0
        0 picks a free one; see `url`.

    Examples
    --------
    >>> fit = LeastSquares(halflife=100)
    >>> with Dashboard(fit, name="level") as board:
    ...     board.update_many([0, 1, 2], [1, 3, 5])
    ...     board.url.startswith("http://127.0.0.1:")
    True
    """

    def __init__(
        self,
        fit: LeastSquares | GroupedLeastSquares,
        *,
        name: str = "y",
        limit: float | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        if not isinstance(fit, LeastSquares | GroupedLeastSquares):
            raise TypeError(f"fit must be a LeastSquares or a group, got {type(fit).__name__}")
        self._recorder, self._name = Recorder(fit), name
        self._limit = None if limit is None else checked_number("limit", limit, -1e100)
        self._closed = threading.Event()
        started: Future[int] = Future()
        serving = self._serve(host, port, started)
        self._thread = threading.Thread(target=asyncio.run, args=(serving,), daemon=True)
        self._thread.start()
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{started.result()}/"

    async def _serve(self, host: str, port: int, started: Future[int]) -> None:
        try:
            server = self._listen(host, port)
        except OSError as error:
            started.set_exception(
                OSError(f"cannot serve on {host}:{port}: {error.strerror or error}")
            )
            return
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(server.port)
        while not self._closed.is_set():
            self._recorder.poll()
            await asyncio.sleep(_POLL_SECONDS)
        server.stop()

    def _listen(self, host: str, port: int) -> Any:
        sockets = bind_sockets(port, host)
        port = sockets[0].getsockname()[1]
        # Other sites that a browser has open may not connect, whatever their names resolve to.
        hosts = {host, "localhost", "127.0.0.1"}
        if host in ("0.0.0.0", "::"):
            hosts |= {socket.gethostname(), socket.getfqdn()}
        application = BokehTornado(
            {"/": Application(FunctionHandler(self._open_page))},
            extra_websocket_origins=[f"{name}:{port}" for name in hosts if ":" not in name],
            unused_session_lifetime_milliseconds=5000,
            check_unused_sessions_milliseconds=2000,
        )
        http = HTTPServer(application)
        http.add_sockets(sockets)
        server = BaseServer(IOLoop.current(), application, http)
        server.start()
        return server

    def _open_page(self, document: Any) -> None:
        Page(document, self._recorder, self._name, self._limit)

    def update_many(self, *rows: Any, weights: Any = None, times: Any = None) -> None:
        """The fit's own `update_many`, which also records the rows for the page."""
        self._recorder.update_many(*rows, weights=weights, times=times)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
