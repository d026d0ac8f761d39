from collections import defaultdict
from dataclasses import dataclass, field

from waypost_log_ingest.events import Reject


@dataclass
class Receipt:
    """What became of a batch."""

    recorded: int = 0
    rejects: list[Reject] = field(default_factory=list)
    blocked_lines: list[int] = field(default_factory=list)
    expired_lines: list[int] = field(default_factory=list)
    content_ids: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By column."""
    revisions: list[int] = field(default_factory=list)
    """Those that left viewings to settle."""
