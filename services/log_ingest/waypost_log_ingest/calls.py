"""Events sent in a call, where each one gets an answer."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import polars as pl

from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost_log_ingest.events import Decoded, column, now_millis
from waypost_log_ingest.formats.documents import decode_documents
from waypost_log_ingest.formats.protobuf import decode_events
from waypost_log_ingest.identity import RepeatCounter
from waypost_log_ingest.recorder import Recorder, check_source, stamp_missing_times

MAX_EVENTS = 50_000

_RECORDED = pb.EventResult(disposition=pb.DISPOSITION_RECORDED)
_BLOCKED = pb.EventResult(disposition=pb.DISPOSITION_BLOCKED)
_UNUSED = pb.EventResult(disposition=pb.DISPOSITION_IGNORED, cause="Waypost has no use for this type of event")
_EXPIRED = pb.EventResult(disposition=pb.DISPOSITION_IGNORED, cause="it is older than the retention period")


@dataclass
class _Call:
    request: pb.RecordEventsRequest
    results: Future[list[pb.EventResult]] = field(default_factory=Future)


class CallRecorder:
    """Calls that arrive while one is being stored are stored together, since a batch costs about as much as one."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting: deque[_Call] = deque()
        self._storing = threading.Lock()

    def record(self, request: pb.RecordEventsRequest) -> list[pb.EventResult]:
        check_source(request.source)
        call = _Call(request)
        self._waiting.append(call)
        with self._storing:
            while not call.results.done():
                self._store(self._next_group())
        return call.results.result()

    def _next_group(self) -> list[_Call]:
        group = [self._waiting.popleft()]
        size = size_of(group[0].request)
        while self._waiting and self._waiting[0].request.source == group[0].request.source:
            if (size := size + size_of(self._waiting[0].request)) > MAX_EVENTS:
                break
            group.append(self._waiting.popleft())
        return group

    def _store(self, group: list[_Call]) -> None:
        try:
            for call, results in zip(group, self._results([call.request for call in group]), strict=True):
                call.results.set_result(results)
        except BaseException as error:
            for call in group:
                call.results.set_exception(error)

    def _results(self, requests: Sequence[pb.RecordEventsRequest]) -> list[list[pb.EventResult]]:
        # Lines run through all the requests' events, and then through their documents.
        events = [event for request in requests for event in request.events]
        documents = [document.encode() for request in requests for document in request.documents]
        sizes = [len(request.events) for request in requests] + [len(request.documents) for request in requests]
        starts = [0, *accumulate(sizes)]

        def locate(line: int) -> tuple[str, int]:
            part = bisect_right(starts, line) - 1
            return "grpc", line - starts[part] + (sizes[part - len(requests)] if part >= len(requests) else 0)

        parts = [decode_events(events)] if events else []
        decoded = Decoded.merge([*parts, decode_documents(documents, len(events))] if documents else parts)
        receipt = self._recorder.record(_stamped(decoded, now_millis()), locate, requests[0].source)

        results = [_UNUSED] * starts[-1]
        stored = decoded.events["line"].to_list()
        for lines, result in (
            (stored, _RECORDED),
            (receipt.expired_lines, _EXPIRED),
            (receipt.blocked_lines, _BLOCKED),
        ):
            for line in lines:
                results[line] = result
        for reject in receipt.rejects:
            results[reject.line] = pb.EventResult(disposition=pb.DISPOSITION_REJECTED, cause=reject.cause)
        by_part = [results[start:end] for start, end in pairwise(starts)]
        return [by_part[index] + by_part[len(requests) + index] for index in range(len(requests))]


def size_of(request: pb.RecordEventsRequest) -> int:
    return len(request.events) + len(request.documents)


def _stamped(decoded: Decoded, now: int) -> Decoded:
    """Events without a time all get the same one, so identical ones among them are counted as in a file."""
    events = decoded.events
    if "time" in events.columns and not events["time"].has_nulls():
        return decoded
    untimed = column(events, "time").is_null()
    stamped = stamp_missing_times(events.filter(untimed), now)
    if stamped.height > 1:
        stamped = RepeatCounter().label(stamped)
    return Decoded(pl.concat([events.remove(untimed), stamped], how="diagonal"), decoded.rejects, decoded.ignored)
