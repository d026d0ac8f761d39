"""A row for each stored vector."""

import sqlalchemy as sa
from alembic import op

from waypost_storage.columns import ID

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "embedding_vectors",
        # Of the encoder's files, the token limit and the text.
        sa.Column("digest", ID, primary_key=True),
        # Little-endian 32-bit floats.
        sa.Column("vector", sa.LargeBinary, nullable=False),
        # Rises with every row, so that the oldest can go.
        sa.Column("serial", sa.BigInteger, nullable=False, unique=True),
    )
