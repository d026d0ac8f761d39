"""Each course and video is one row that holds its protobuf message."""

import sqlalchemy as sa
from alembic import op

from waypost_storage.columns import ID

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "catalog_items",
        sa.Column("kind", ID, primary_key=True),
        sa.Column("item_id", ID, primary_key=True),
        # Rises with every change, and is the cursor of ListChanges.
        sa.Column("revision", sa.BigInteger, nullable=False, unique=True),
        # Null once deleted: the row stays, to tell readers so.
        sa.Column("body", sa.LargeBinary),
        sa.Column("size", sa.Integer, nullable=False),
    )
