"""A service's database: SQLite in its home, or the PostgreSQL that a URL names."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy
from pydantic import SecretStr

from waypost_runtime.errors import data_loss, failed_precondition, invalid_argument, unavailable
from waypost_runtime.node import Node
from waypost_storage.engines import Engine, Postgres, Sqlite
from waypost_storage.migrations import upgrade


def frame_of(rows: Sequence[Sequence[Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    # Not strict, because SQLite gives booleans as integers.
    return pl.DataFrame(rows, dict(schema), orient="row", strict=False)


class Transaction:
    """Runs SQL that both databases accept, with :named parameters. `column = ANY(:name)` matches a list."""

    def __init__(self, engine: Engine, connection: Any) -> None:
        self._engine = engine
        self._connection = connection

    def rows(self, sql: str, **parameters: object) -> list[Any]:
        rows: list[Any] = self._engine.execute(self._connection, sql, parameters).fetchall()
        return rows

    def value(self, sql: str, **parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, **parameters)
        return rows[0][0] if rows else None

    def frame(self, sql: str, schema: Mapping[str, Any], **parameters: object) -> pl.DataFrame:
        return frame_of(self.rows(sql, **parameters), schema)

    def change(self, sql: str, **parameters: object) -> int:
        """Returns how many rows were changed."""
        count: int = self._engine.execute(self._connection, sql, parameters).rowcount
        return count

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        """Appends in bulk and in order. Times must be integers."""
        if rows.height:
            self._engine.insert(self._connection, table, rows)

    def upsert(self, table: str, rows: pl.DataFrame, on_conflict: str) -> None:
        """Like insert, with an ON CONFLICT clause that no two of the rows meet on."""
        if rows.height:
            self._engine.insert(self._connection, table, rows, f"ON CONFLICT {on_conflict}")


class Database:
    def __init__(self, name: str, url: str, migrations: Path) -> None:
        self._name = name
        self._writer = threading.Lock()
        self._engine = _engine_for(name, url)
        with self._translated_errors():
            upgrade(self._engine, name, migrations)

    @classmethod
    def of_service(cls, node: Node, name: str, url: SecretStr | None, migrations: Path) -> "Database":
        return cls(name, url.get_secret_value() if url else f"sqlite:///{node.home / name}.sqlite", migrations)

    def reading(self) -> AbstractContextManager[Transaction]:
        """Sees one moment's data throughout, and waits for no writer."""
        return self._transaction(self._engine.begin_reading)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Writers take turns, across processes too. What they commit is durable."""
        # Threads queue here: SQLite would make them poll, and PostgreSQL would take a connection for each.
        with self._writer, self._transaction(self._engine.begin_writing) as transaction:
            yield transaction

    def overwrite_deleted(self) -> None:
        """Clears deleted rows out of the files, as far as the database allows."""
        with self._transaction(None) as transaction:
            for sql in self._engine.overwrite_deleted:
                transaction.rows(sql)

    def close(self) -> None:
        self._engine.pool.dispose()

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Transaction]:
        # SQLAlchemy pools connections and runs migrations. Its statement layer would triple the time of a small read.
        with self._translated_errors():
            pooled = self._engine.pool.raw_connection()
            connection: Any = pooled.driver_connection
            try:
                if begin:
                    connection.execute(begin)
                yield Transaction(self._engine, connection)
                connection.commit()
            except self._engine.driver.OperationalError:
                pooled.invalidate()
                self._engine.pool.dispose()  # After an outage the idle connections are dead too.
                raise
            finally:
                pooled.close()  # Rolls back what was not committed.

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        driver = self._engine.driver
        try:
            yield
        except (driver.Error, sqlalchemy.exc.DBAPIError, sqlalchemy.exc.TimeoutError) as wrapped:
            error = getattr(wrapped, "orig", wrapped)
            cause = str(error).partition("\n")[0]
            if isinstance(error, driver.OperationalError | sqlalchemy.exc.TimeoutError):
                raise unavailable(f"the {self._name} database is not available: {cause}") from error
            if isinstance(error, driver.DataError):
                raise invalid_argument(cause) from error
            if type(error) is driver.DatabaseError:
                raise data_loss(f"the {self._name} database is damaged: {cause}") from error
            raise


def _engine_for(name: str, url: str) -> Engine:
    match url.partition("://"):
        case "sqlite", _, path:
            return Sqlite(Path(path.removeprefix("/")))
        case "postgresql" | "postgres", _, _:
            return Postgres(url, name)
    raise failed_precondition(f"the {name} database's URL must start with postgresql:// or sqlite:///")
