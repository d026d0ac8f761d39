"""What the benchmarks share: whole commands, a real server, and peers in environments of their own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import grpc
import numpy as np

from waypost.client import Client
from waypost_testing.processes import free_port

_TOOLS = Path(__file__).resolve().parents[3] / ".tools"
_WARM_UP_SHARE = 0.1

Item = TypeVar("Item")


class Run(NamedTuple):
    output: str
    seconds: float  # from the start of the process
    gigabytes: float  # at the peak


def run(*command: object) -> Run:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Run(output, time.perf_counter() - started, usage.ru_maxrss / 2**20)


@dataclass(frozen=True)
class Home:
    """Called, it runs `waypost` there."""

    folder: Path

    @classmethod
    @contextmanager
    def fresh(cls) -> Iterator[Self]:
        """With the default encoder, whose download and export are set-up."""
        for name in [name for name in os.environ if name.startswith("WAYPOST_")]:
            del os.environ[name]
        with tempfile.TemporaryDirectory() as folder:
            home = cls(Path(folder))
            home("encoder", "publish")
            yield home

    def __call__(self, *arguments: object) -> Run:
        return run(sys.executable, "-m", "waypost_cli", "--home", self.folder, *arguments)

    def score(self, shared: Path, task: str, rows: str, truth: Path) -> dict[str, float]:
        """By the score.py in `shared`."""
        (file := self.folder / "rows.csv").write_text(rows, encoding="utf-8")
        return dict(json.loads(run(sys.executable, shared / "score.py", task, file, truth).output))

    @contextmanager
    def serving(self) -> Iterator[Client]:
        port, os.environ["WAYPOST_GUIDE_PORT"] = free_port(), "0"
        command = [sys.executable, "-m", "waypost_cli", "serve", f"--home={self.folder}", f"--port={port}"]
        with subprocess.Popen([*command, "--metrics-port=0"]) as server, Client(f"127.0.0.1:{port}", 120) as client:
            try:
                with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
                    grpc.channel_ready_future(channel).result(timeout=120)
                yield client
            finally:
                server.terminate()


def timed(call: Callable[[], Item]) -> tuple[Item, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def latency(call: Callable[[Any], object], items: Iterable[Any]) -> dict[str, float]:
    """The first tenth of the calls are a warm-up."""
    seconds = [timed(lambda: call(item))[1] for item in items]  # noqa: B023 (It is called at once.)
    p50, p99 = np.percentile(seconds[int(len(seconds) * _WARM_UP_SHARE) :], [50, 99]) * 1000
    return {"p50_ms": float(p50), "p99_ms": float(p99)}


def peer(name: str, *packages: str, without_dependencies: str = "") -> Path:
    """The Python of .tools/<name>, into which uv installs the packages."""
    python = _TOOLS / name / "bin/python"
    if not python.exists():
        run("uv", "venv", "--quiet", "--python", "3.11", _TOOLS / name)
    run("uv", "pip", "install", "--quiet", "--python", python, *packages)
    if without_dependencies:
        run("uv", "pip", "install", "--quiet", "--python", python, "--no-deps", without_dependencies)
    return python


def report(title: str, **figures: float) -> None:
    shown = (f"{name} {value:,.0f}" if value >= 1000 else f"{name} {value:.4g}" for name, value in figures.items())
    print(f"{title}: {', '.join(shown)}", flush=True)


def text_peer_seconds(home: Home, job: str, model: str, texts: list[str], layers: int = 0) -> float:
    """See benchmarks/text_peers.py. The results of `embed` are left in the home as vectors.npy."""
    (file := home.folder / "texts.json").write_text(json.dumps(texts), encoding="ascii")
    python, script = peer("text", "sentence-transformers", "keybert"), _TOOLS.with_name("benchmarks") / "text_peers.py"
    return float(
        run(python, script, job, model, layers, file, *[home.folder / "vectors.npy"] * (job == "embed")).output
    )
