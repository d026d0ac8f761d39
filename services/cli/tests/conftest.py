import csv
import io

import pytest

from waypost_cli.main import main


@pytest.fixture
def waypost(capsys):
    """Runs a command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        return printed

    run.rows = lambda *arguments: list(csv.DictReader(io.StringIO(run(*arguments, "--output", "csv").out)))
    return run
