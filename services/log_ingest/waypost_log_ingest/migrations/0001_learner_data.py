"""Times are Unix milliseconds. A row's `revision` is that of the transaction which wrote it."""

import secrets

import sqlalchemy as sa
from alembic import op

from waypost_storage.columns import ID, ROW_NUMBER

revision = "0001"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "log_state",
        sa.Column("revision", sa.BigInteger, nullable=False),
        # Cursors from before this revision are void, because rows were deleted or moved.
        sa.Column("reset_revision", sa.BigInteger, nullable=False),
        sa.Column("swept", sa.BigInteger, nullable=False),
        # Keys the hashes of erased ids, and pseudonyms.
        sa.Column("secret", sa.LargeBinary, nullable=False),
    )
    op.bulk_insert(state, [{"revision": 0, "reset_revision": 0, "swept": 0, "secret": secrets.token_bytes(32)}])
    op.create_table(
        "viewings",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        sa.Column("learner_id", ID, nullable=False),
        sa.Column("video_id", ID, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        # Joined under another of the learner's ids, so not with the rest.
        sa.Column("moved", sa.Boolean, nullable=False),
        # False for signals that show no playback yet, such as a lone pause.
        sa.Column("watched", sa.Boolean, nullable=False),
        sa.Column("course_id", ID),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("end", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("estimated_seconds", sa.Double, nullable=False),
        # Where a play that was never closed began; -1 if that is unknown.
        sa.Column("last_position", sa.Double, nullable=False),
        sa.Column("duration", sa.Double, nullable=False),
        sa.Column("received", sa.BigInteger, nullable=False),
        sa.Column("spans", sa.LargeBinary, nullable=False),
        sa.Column("sender_ids", sa.LargeBinary),
        sa.Column("signals", sa.LargeBinary, nullable=False),
        sa.Index("viewings_by_learner", "learner_id", "revision"),
    )
    op.create_table(
        "unsettled",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        # A JSON list of the learners whose viewings that revision added to.
        sa.Column("learner_ids", sa.Text, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        sa.Column("learner_id", ID, nullable=False),
        sa.Column("identity", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("received", sa.BigInteger, nullable=False),
        # It replaced an earlier form of the same event.
        sa.Column("corrected", sa.Boolean),
        sa.Column("kind", ID, nullable=False),
        *(sa.Column(name, ID) for name in ("video_id", "question_id", "course_id", "event_id", "activity", "role")),
        *(sa.Column(name, sa.BigInteger) for name in ("time", "start", "end", "count")),
        *(sa.Column(name, sa.Double) for name in ("seconds", "watch_percentage", "correct")),
        *(sa.Column(name, sa.Boolean) for name in ("passed", "dropped")),
        sa.Column("text", sa.Text),
        # The kind stands first, so that an export reads only its own table's rows.
        sa.Index("events_by_identity", "kind", "learner_id", "identity", unique=True),
        sa.Index("events_by_learner", "learner_id", "revision"),
    )
    op.create_table(
        "aliases",
        sa.Column("alias", ID, primary_key=True),
        # Never itself an alias.
        sa.Column("learner_id", ID, nullable=False, index=True),
        sa.Column("received", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "erasures",
        sa.Column("id_hash", ID, primary_key=True),
        # The same for all of one person's ids.
        sa.Column("person", ID, nullable=False, index=True),
    )
    op.create_table(
        "dead_letters",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        sa.Column("identity", ID, nullable=False, unique=True),
        sa.Column("line", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("origin", "source", "cause", "payload")),
        *(sa.Column(name, ID, nullable=False, index=True) for name in ("learner_id", "alias")),
        sa.Column("received", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
