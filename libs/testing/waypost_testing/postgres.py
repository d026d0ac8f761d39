"""A real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from waypost_testing.processes import MissingProgramError, docker_answers, free_port, wait_until

IMAGE = "postgres:17"


class Postgres:
    """`stop` and `start` make an outage; the port and the data stay."""

    def __init__(self) -> None:
        self.port = free_port()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        """Without a checkpoint, as in a crash."""
        raise NotImplementedError

    def wait_until_ready(self) -> None:
        wait_until(lambda: psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK, "PostgreSQL to start")


class LocalPostgres(Postgres):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.data = folder / "data"
        self._programs = _programs()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", f"--log={self.data}/log", f"--options={options}")

    def stop(self) -> None:
        if (self.data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._programs / program), f"--pgdata={self.data}", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)


class ContainerPostgres(Postgres):
    def __init__(self) -> None:
        from testcontainers.core.container import DockerContainer

        super().__init__()
        self.container: Any = DockerContainer(IMAGE).with_env("POSTGRES_HOST_AUTH_METHOD", "trust")
        self.container.with_bind_ports(5432, ("127.0.0.1", self.port))  # type: ignore[arg-type]

    def start(self) -> None:
        self.container.get_wrapped_container().start()
        self.wait_until_ready()

    def stop(self) -> None:
        self.container.get_wrapped_container().stop(timeout=0)


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    """In a container where a Docker engine answers, otherwise as local processes."""
    if docker_answers():
        contained = ContainerPostgres()
        with contained.container:
            contained.wait_until_ready()
            yield contained
        return
    # Not under TMPDIR, which the server's user may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="waypost-postgres-", dir="/tmp") as folder:
        local = LocalPostgres(Path(folder))
        try:
            local.start()
            yield local
        finally:
            local.stop()


def _programs() -> Path:
    found = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
    if not found:
        raise MissingProgramError("PostgreSQL's initdb (or a Docker engine) is missing")
    return Path(found).resolve().parent
