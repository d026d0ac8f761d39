"""Runs the `waypost` command in the test's process."""

import csv
import io
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pytest


@dataclass(frozen=True)
class Command:
    capsys: pytest.CaptureFixture[str]

    def __call__(self, *arguments: object, status: int = 0) -> Any:
        """Checks the exit status, and returns what was printed. The test's BUILD file must name services/cli."""
        main = import_module("waypost_cli.main").main  # pants: no-infer-dep
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        printed = self.capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        return printed

    def rows(self, *arguments: object, status: int = 0) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self(*arguments, "--output", "csv", status=status).out)))
