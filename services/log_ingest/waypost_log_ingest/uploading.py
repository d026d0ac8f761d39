"""The sending side of an import: reads a file and streams it to the service."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import grpc

from waypost.log_ingest.v1.log_ingest_pb2 import DeadLetter, ImportEventsRequest, ImportEventsResponse, UntimedPolicy
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_log_ingest.arrow import to_messages
from waypost_log_ingest.dead_letters import MAX_PAYLOAD_CHARACTERS
from waypost_log_ingest.events import Decoded
from waypost_log_ingest.read_ahead import read_ahead

_MESSAGE_BYTES = 4 * 2**20  # Larger messages are slower: each copy of one takes fresh memory from the system.
_MESSAGE_REJECTS = 100


def upload(
    channel: grpc.Channel, path: Path, parts: Iterable[Decoded], source: str, untimed: str, keep_after: int | None
) -> tuple[ImportEventsResponse, Counter[str]]:
    """Also returns how many events of each unused type the file held."""
    ignored: Counter[str] = Counter()
    failures: list[Exception] = []

    def requests() -> Iterator[ImportEventsRequest]:
        policy = "UNSPECIFIED" if untimed == "refuse" else untimed.upper()
        yield ImportEventsRequest(
            file=os.fsencode(path).decode(errors="replace"),
            source=source,
            keep_after_revision=keep_after,
            untimed_policy=UntimedPolicy.Value(f"UNTIMED_POLICY_{policy}"),
        )
        try:
            for part in read_ahead(parts):
                ignored.update(part.ignored)
                if part.events.height:
                    for message in to_messages(part.events, _MESSAGE_BYTES, portable=False):
                        yield ImportEventsRequest(arrow=message)
                for start in range(0, len(part.rejects), _MESSAGE_REJECTS):
                    rejects = part.rejects[start : start + _MESSAGE_REJECTS]
                    yield ImportEventsRequest(
                        rejects=[
                            DeadLetter(
                                line=reject.line,
                                cause=reject.cause,
                                payload=reject.payload if len(reject.payload) <= MAX_PAYLOAD_CHARACTERS else "",
                                learner_id=reject.learner_id,
                                alias=reject.alias,
                            )
                            for reject in rejects
                        ]
                    )
        except Exception as failure:
            failures.append(failure)
            raise

    try:
        return LogIngestServiceStub(channel).ImportEvents(requests()), ignored
    except grpc.RpcError:
        if failures:  # gRPC cancels the call and hides the reason when the file cannot be read to its end.
            raise failures[0] from None
        raise
