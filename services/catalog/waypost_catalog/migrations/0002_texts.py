"""Long texts get a column of their own, so that listing the catalogue without them never reads them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_column("catalog_items", "size")
    # A deleted prerequisite or objective keeps a body, which names it to readers.
    op.add_column("catalog_items", sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE catalog_items SET deleted = TRUE WHERE body IS NULL")
    # Protobuf reads body and texts, end to end, as the whole message.
    op.add_column("catalog_items", sa.Column("texts", sa.LargeBinary))
