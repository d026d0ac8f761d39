"""Brings a database to its newest schema with Alembic. A migration is a file <revision>_<subject>.py."""

from pathlib import Path

import sqlalchemy

from waypost_runtime.errors import failed_precondition
from waypost_storage.engines import Engine


def upgrade(engine: Engine, name: str, migrations: Path) -> None:
    revisions = sorted(path.name.partition("_")[0] for path in migrations.glob("[0-9]*.py"))
    version_table = f"{name}_schema_version"
    with engine.pool.connect() as connection:
        if sqlalchemy.inspect(connection).has_table(version_table):
            stored = connection.exec_driver_sql(f"SELECT version_num FROM {version_table}").scalar()
            if stored == revisions[-1]:
                return
            if stored not in revisions:
                raise failed_precondition(f"the {name} database has schema {stored}, from a newer Waypost")

        # Slow to import, and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection, "version_table": version_table})
        config.set_main_option("path_separator", "newline")
        for option, folder in (("script_location", Path(__file__).parent), ("version_locations", migrations)):
            config.set_main_option(option, str(folder).replace("%", "%%"))
        connection.exec_driver_sql(engine.begin_writing)
        command.upgrade(config, "head")
        connection.commit()
