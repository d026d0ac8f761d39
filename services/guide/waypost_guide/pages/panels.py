"""A page's parts are worked out side by side. One that fails or is slow says so, and the rest are shown."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import grpc
from cachetools import TTLCache

from waypost_runtime.deadlines import deadline_in

_PATIENCE_SECONDS, _DEADLINE_SECONDS = 0.7, 120
_KEPT_SECONDS, _KEPT_PANELS = 600, 512
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Panel:
    value: Any = None
    pending: bool = False
    failure: str = ""


@dataclass(frozen=True)
class _Work:
    future: Future[Panel]
    started: float
    earlier: Panel | None
    shown: threading.Event


class Panels:
    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(16, "panels")
        self._work: TTLCache[Hashable, _Work] = TTLCache(_KEPT_PANELS, _KEPT_SECONDS)
        self._lock = threading.Lock()

    def get(self, key: Hashable, makers: Mapping[str, Callable[[], Any]], fresh_seconds: float) -> dict[str, Panel]:
        """A panel is reused while it is fresh, and shown while it is being renewed. One that was slow is shown once."""
        works = {name: self._started((key, name), maker, fresh_seconds) for name, maker in makers.items()}
        wait([work.future for work in works.values()], _PATIENCE_SECONDS)
        panels = {}
        for name, work in works.items():
            panels[name] = work.earlier or Panel(pending=True)
            if work.future.done():
                panels[name] = work.future.result()
                work.shown.set()
        return panels

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def _started(self, key: Hashable, maker: Callable[[], Any], fresh_seconds: float) -> _Work:
        with self._lock:
            work, earlier = self._work.get(key), None
            if work and work.future.done():
                last, age = work.future.result(), time.monotonic() - work.started
                usable = age < fresh_seconds and not last.failure
                if not usable and (work.shown.is_set() or age > _DEADLINE_SECONDS):
                    work, earlier = None, last if fresh_seconds and not last.failure else None
            if work is None:
                work = _Work(self._workers.submit(_made, maker), time.monotonic(), earlier, threading.Event())
                self._work[key] = work
            return work


def _made(maker: Callable[[], Any]) -> Panel:
    try:
        with deadline_in(_DEADLINE_SECONDS):
            return Panel(maker())
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.NOT_FOUND:
            return Panel()
        _log.warning("a panel is not shown", extra={"code": error.code().name})
        too_large = error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        return Panel(failure="There is too much to show here." if too_large else "This part is not available just now.")
