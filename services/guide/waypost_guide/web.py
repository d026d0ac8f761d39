"""The one HTTP server."""

import socket
import threading
from contextlib import ExitStack

import uvicorn
from starlette.applications import Starlette

from waypost.catalog_mirror import CatalogMirror
from waypost_guide.ab.assignment import Experiments
from waypost_guide.access import Keys
from waypost_guide.gateway import rpcs, senders
from waypost_guide.pages.routes import Pages
from waypost_guide.settings import GuideSettings
from waypost_runtime.errors import failed_precondition
from waypost_runtime.node import Node


class WebServer:
    def __init__(
        self, node: Node, settings: GuideSettings, keys: Keys, catalog: CatalogMirror, experiments: Experiments
    ) -> None:
        self.keys, self._node, self._settings = keys, node, settings
        self._pages, self._opened = Pages(node, keys, catalog, experiments), ExitStack()
        self._opened.callback(self._pages.close)
        self._socket: socket.socket | None = None

    @property
    def url(self) -> str:
        host, port = self._node.settings.host, self._socket.getsockname()[1] if self._socket else self._settings.port
        return (self._settings.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")

    def listen(self) -> None:
        host, port = self._node.settings.host, self._settings.port
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError:
            raise failed_precondition(f"cannot serve the pages on {host}:{port}; set WAYPOST_GUIDE_PORT") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = self._opened.enter_context(listener)

    def serve(self, stopping: threading.Event) -> None:
        assert self._socket
        node = self._node
        routes = [*self._pages.routes(), *senders.routes(node, self.keys), *rpcs.routes(node, self.keys)]
        config = uvicorn.Config(
            Starlette(routes=routes),
            log_config=None,
            log_level="warning",
            access_log=False,  # A path holds a link's token, and a query a learner's words.
            limit_concurrency=node.settings.max_concurrent_calls,
            timeout_graceful_shutdown=round(node.settings.shutdown_grace_seconds),
        )
        server = uvicorn.Server(config)

        def stop() -> None:
            stopping.wait()
            server.should_exit = True

        threading.Thread(target=stop, daemon=True).start()
        server.run([self._socket.dup()])

    def close(self) -> None:
        self._opened.close()
