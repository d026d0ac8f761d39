from concurrent.futures import ThreadPoolExecutor

import grpc
import polars as pl
import pytest

from waypost_runtime.errors import ServiceError
from waypost_storage.database import Database

FIRST = "CREATE TABLE notes (name text PRIMARY KEY, amount bigint, body bytea)"


@pytest.fixture
def open_database(database_url, tmp_path):
    """Opens the database with one migration for each list of statements."""
    opened = []

    def open_with(*migrations):
        folder = tmp_path / f"migrations {len(opened)}%"
        folder.mkdir()
        opened.append(None)
        for number, statements in enumerate(migrations, 1):
            previous = f"'000{number - 1}'" if number > 1 else None
            (folder / f"000{number}_step.py").write_text(
                f"from alembic import op\nrevision = '000{number}'\ndown_revision = {previous}\n"
                f"def upgrade():\n    for sql in {statements!r}:\n        op.execute(sql)\n"
            )
        opened.append(Database("notes", database_url, folder))
        return opened[-1]

    yield open_with
    for database in filter(None, opened):
        database.close()


def notes(database):
    with database.reading() as transaction:
        return transaction.rows("SELECT * FROM notes ORDER BY name")


def test_bulk_writes_keep_every_value(open_database):
    database = open_database([FIRST])
    rows = [("", None, b""), ("a", 2**62, b'\0\xff",\n'), ("b", -1, None)]
    with database.writing() as transaction:
        transaction.insert("notes", pl.DataFrame(rows, ["name", "amount", "body"], orient="row"))
        transaction.upsert("notes", pl.DataFrame({"name": ["a", "c"], "body": [b"lost", b"\\"]}), "DO NOTHING")
        assert transaction.rows("SELECT amount FROM notes WHERE name = ANY(:names)", names=["b", "z"]) == [(-1,)]
        assert transaction.rows("SELECT amount FROM notes WHERE name = ANY(:names)", names=[]) == []
    assert notes(database) == [*rows, ("c", None, b"\\")]


def test_a_failed_transaction_leaves_nothing(open_database):
    database = open_database([FIRST])

    def write_and_fail():
        with database.writing() as transaction:
            transaction.upsert("notes", pl.DataFrame({"name": ["a"]}), "DO NOTHING")
            raise KeyError

    with pytest.raises(KeyError):
        write_and_fail()
    assert notes(database) == []


def test_writers_take_turns_and_a_reader_keeps_its_moment(open_database):
    database = open_database([FIRST, "INSERT INTO notes VALUES ('n', 0, NULL)"])

    def add_one(_):
        with database.writing() as transaction:
            transaction.change("UPDATE notes SET amount = :new", new=transaction.value("SELECT amount FROM notes") + 1)

    with database.reading() as reader, ThreadPoolExecutor(4) as pool:
        assert reader.value("SELECT amount FROM notes") == 0
        list(pool.map(add_one, range(40)))
        assert reader.value("SELECT amount FROM notes") == 0
    assert notes(database) == [("n", 40, None)]


def test_migrations_keep_data_and_apply_whole_or_not_at_all(open_database):
    first, second = [FIRST, "INSERT INTO notes (name) VALUES ('kept')"], ["ALTER TABLE notes ADD colour text"]
    open_database(first)
    with pytest.raises(Exception, match="nowhere"):
        open_database(first, [*second, "DELETE FROM nowhere"])
    assert notes(open_database(first)) == [("kept", None, None)]
    assert notes(open_database(first, second)) == [("kept", None, None, None)]
    with pytest.raises(ServiceError, match="newer Waypost"):
        open_database(first)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(ServiceError, match="notes database is damaged") as failure:
        Database("notes", f"sqlite:///{tmp_path}/notes.sqlite", tmp_path)
    assert failure.value.code() == grpc.StatusCode.DATA_LOSS
