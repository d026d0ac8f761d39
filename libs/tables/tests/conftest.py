from types import SimpleNamespace

import polars as pl
import pytest

from waypost_tables.options import ReadOptions
from waypost_tables.reading import open_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads a path, or text or bytes saved as a file, to the end."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, name="table.csv", **options):
        path = content
        if isinstance(content, str | bytes):
            path = folder / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(path, ReadOptions(**options))
        batches = list(table.batches())
        frame = pl.concat(batch.frame for batch in batches)
        return SimpleNamespace(
            kind=table.kind,
            frame=frame,
            rows=frame.drop("line").rows(),
            lines=frame["line"].to_list(),
            rejects=[reject for batch in batches for reject in batch.rejects],
            batches=len(batches),
        )

    return read
