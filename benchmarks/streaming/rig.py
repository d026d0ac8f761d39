"""The servers and processes that both benchmarks use."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from waypost_testing.kafka import LocalKafka, running_kafka
from waypost_testing.postgres import LocalPostgres, running_postgres
from waypost_testing.processes import wait_until

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PEERS = ROOT / ".tools" / "quix"
PARTITIONS = 6


@contextmanager
def servers() -> Iterator[tuple[LocalKafka, LocalPostgres]]:
    """Local processes, so that their CPU time can be read."""
    os.environ["WAYPOST_TEST_SERVERS"] = "local"
    with running_kafka() as kafka, running_postgres() as postgres:
        yield kafka, postgres


def peer_python(script: str, *arguments: object) -> list[object]:
    if not PEERS.exists():
        subprocess.run(["uv", "venv", "--python=3.11", PEERS], check=True)
        packages = ["quixstreams==3.28.1", "psycopg[binary]", "protobuf>=7.37"]
        subprocess.run(["uv", "pip", "install", f"--python={PEERS}", *packages], check=True)
    return ["env", f"PYTHONPATH={ROOT / 'libs' / 'client'}", PEERS / "bin" / "python", HERE / script, *arguments]


@contextmanager
def started(command: list[object], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Server:
    def __init__(self, pid: int, addresses: dict[str, str]) -> None:
        self.pid, self.address, self._metrics = pid, addresses["grpc"], addresses["metrics"]

    def metric(self, name: str) -> float:
        with urlopen(f"http://{self._metrics}/metrics?name[]={name}") as response:
            return sum(float(line.split()[-1]) for line in response if line.startswith(name.encode()))


@contextmanager
def waypost(arguments: list[str], log: Path, **settings: object) -> Iterator[Server]:
    settings |= {"port": 0, "metrics_port": 0}
    environment = os.environ | {f"WAYPOST_{name.upper()}": str(value) for name, value in settings.items()}
    with log.open("w") as file, started([sys.executable, "-m", *arguments], env=environment, stderr=file) as process:

        def announcement() -> str | None:
            if process.poll() is not None:
                sys.exit(log.read_text())
            return next((line for line in log.read_text().split("\n")[:-1] if '"serving"' in line), None)

        wait_until(announcement, "the server")
        yield Server(process.pid, json.loads(announcement()))


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or ended."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if pid in (int(path.parent.name), int(fields[1])):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_gigabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def postgres_pid(postgres: LocalPostgres) -> int:
    return int((postgres.data / "postmaster.pid").read_text().split()[0])
