"""All that differs between SQLite and PostgreSQL."""

import io
import json
import re
import sqlite3
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy
from filelock import FileLock

_LOCK_WAIT_SECONDS = 120
_POOL = {"pool_size": 8, "max_overflow": 24, "pool_use_lifo": True}


def _column_list(rows: pl.DataFrame) -> str:
    return ", ".join(f'"{column}"' for column in rows.columns)


class Sqlite:
    driver: Any = sqlite3
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"
    overwrite_deleted: tuple[str, ...] = ("PRAGMA wal_checkpoint(TRUNCATE)",)

    def __init__(self, path: Path) -> None:
        self._path = path
        self.pool = sqlalchemy.create_engine(
            "sqlite://", creator=self._connect, poolclass=sqlalchemy.QueuePool, **_POOL
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.executescript(
            """
            PRAGMA page_size = 16384;
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = ON;
            PRAGMA cache_size = -65536;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = 268435456;
            """
        )
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # SQLite refuses at once, without waiting, when two processes switch a new file together.
            with FileLock(self._path.with_suffix(".lock")):
                connection.execute("PRAGMA journal_mode = WAL")
        return connection

    @staticmethod
    @lru_cache(maxsize=512)
    def _translate(sql: str) -> str:
        return re.sub(r"= ANY\((:\w+)\)", r"IN (SELECT value FROM json_each(\1))", sql)

    def execute(self, connection: Any, sql: str, parameters: Mapping[str, object]) -> Any:
        values = {name: json.dumps(value) if isinstance(value, list) else value for name, value in parameters.items()}
        return connection.execute(self._translate(sql), values)

    def insert(self, connection: Any, table: str, rows: pl.DataFrame, on_conflict: str = "") -> None:
        sql = f"INSERT INTO {table} ({_column_list(rows)}) VALUES ({', '.join('?' * rows.width)}) {on_conflict}"
        for part in rows.iter_slices(50_000):
            connection.executemany(sql, zip(*(column.to_list() for column in part), strict=True))


class Postgres:
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    overwrite_deleted: tuple[str, ...] = ()

    def __init__(self, url: str, name: str) -> None:
        import psycopg  # Slow to import, and embedded use never needs it.

        self.driver: Any = psycopg
        self.begin_writing = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{_LOCK_WAIT_SECONDS}s'; "
            # A writer that vanishes without closing its connection must not hold the turn for ever.
            f"SET LOCAL idle_in_transaction_session_timeout = '{_LOCK_WAIT_SECONDS}s'; "
            f"SELECT pg_advisory_xact_lock({zlib.crc32(name.encode())})"
        )
        self.pool = sqlalchemy.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(
                url,
                autocommit=True,
                connect_timeout=10,
                tcp_user_timeout=60_000,
                client_encoding="utf8",
                # A plan that was prepared while a table was small would keep scanning all of it.
                prepare_threshold=None,
            ),
            **_POOL,
        )

    @staticmethod
    @lru_cache(maxsize=512)
    def _translate(sql: str) -> str:
        return re.sub(r":(\w+)", r"%(\1)s", sql)

    def execute(self, connection: Any, sql: str, parameters: Mapping[str, object]) -> Any:
        return connection.execute(self._translate(sql), parameters, binary=True)

    def insert(self, connection: Any, table: str, rows: pl.DataFrame, on_conflict: str = "") -> None:
        as_text = rows.with_columns(
            pl.format("\\x{}", pl.col(name).bin.encode("hex")).alias(name)
            for name, dtype in rows.schema.items()
            if dtype == pl.Binary
        )
        columns = _column_list(rows)
        for part in as_text.iter_slices(20_000):
            if on_conflict:  # COPY has no such clause.
                source = f"SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s::json)"
                connection.execute(f"INSERT INTO {table} ({columns}) {source} {on_conflict}", [part.write_json()])
                continue
            buffer = io.BytesIO()
            part.write_csv(buffer, include_header=False)
            with connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT csv)") as copy:
                copy.write(buffer.getbuffer())


Engine = Sqlite | Postgres
