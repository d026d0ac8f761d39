"""A pytest plugin that every test loads."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pytest

from waypost_runtime.node import Builder, Node
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.commands import Command
from waypost_testing.processes import MissingProgramError

if TYPE_CHECKING:
    from waypost_testing.kafka import Kafka
    from waypost_testing.postgres import Postgres

Server = TypeVar("Server")


@contextmanager
def started_or_skipped(server: AbstractContextManager[Server]) -> Iterator[Server]:
    with ExitStack() as stack:
        try:
            started = stack.enter_context(server)
        except MissingProgramError as missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
        yield started


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Every test has a home of its own, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith("WAYPOST_") and not name.startswith("WAYPOST_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WAYPOST_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WAYPOST_PORT", "0")
    monkeypatch.setenv("WAYPOST_METRICS_PORT", "0")
    monkeypatch.setenv("WAYPOST_GUIDE_PORT", "0")
    return tmp_path / "home"


@pytest.fixture
def waypost(capsys: pytest.CaptureFixture[str]) -> Command:
    return Command(capsys)


@pytest.fixture
def open_node() -> Iterator[Callable[..., Node]]:
    """open_node(catalog=build, ...) gives a node in the test's home that serves those services."""
    with ExitStack() as nodes:

        def open_with(**builders: Builder) -> Node:
            return nodes.enter_context(Node(RuntimeSettings(), builders, served=list(builders)))

        yield open_with


@pytest.fixture(scope="session")
def postgres() -> Iterator["Postgres"]:
    from waypost_testing.postgres import running_postgres

    with started_or_skipped(running_postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def kafka() -> Iterator["Kafka"]:
    from waypost_testing.kafka import running_kafka

    with started_or_skipped(running_kafka()) as broker:
        yield broker


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.sqlite"
    url: str = request.getfixturevalue("postgres").new_database()
    return url
