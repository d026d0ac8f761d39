"""Alembic runs this file, by its name, inside the transaction that `migrations.upgrade` opened."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
