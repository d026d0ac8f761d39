"""A kafka-python consumer whose `poll` gives whole record batches.

The library would build an object for each record, which costs several times more than storing the event. This is the
only file that relies on its internals.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher

REQUEST_MILLIS = 5000


class Batch(NamedTuple):
    """Records as their producer sent them."""

    topic: str
    partition: int
    wanted_offset: int  # Records before it were not asked for.
    offset: int  # Of the last record.
    content: Any  # The library's DefaultRecordBatch; None if it holds nothing to store or is damaged.
    body: bytes = b""  # The records, perhaps compressed.
    damaged: bool = False


class BatchConsumer(KafkaConsumer):  # type: ignore[misc]
    """Checks checksums, and leaves out what an aborted transaction wrote."""

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(isolation_level="read_committed", **options)
        except Exception:
            if hasattr(self, "_client"):  # The library would leave its thread and sockets behind.
                self._client.close()
            raise
        self._fetcher.PartitionRecords = partial(_PartitionBatches, {})

    def _poll_once(self, *arguments: Any, **options: Any) -> Any:
        # If a poll times out during a join that new metadata began, kafka-python 3.0.13 forgets it and idles for good.
        if self._coordinator.rejoining:
            self._coordinator.request_rejoin()
        return super()._poll_once(*arguments, **options)

    def positions(self) -> dict[TopicPartition, int]:
        """The next offset to be polled, where it is known. Unlike `position`, it never waits."""
        states = list(self._subscription.assignment.items())
        return {partition: position.offset for partition, state in states if (position := state.position)}

    def is_behind(self) -> bool:
        """Whether the last responses left records on the brokers."""
        states = list(self._subscription.assignment.values())
        return any((position := state.position) and position.offset < (state.highwater or 0) for state in states)

    def close(self) -> None:
        super().close(autocommit=False, timeout_ms=REQUEST_MILLIS)


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch response."""

    next_fetch_offset: int

    def __init__(self, last_damaged: dict[Any, int], *arguments: Any, **options: Any) -> None:
        self._last_damaged = last_damaged
        super().__init__(*arguments, **options)

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Iterator[Batch]:
        topic, number = partition
        for batch in batches:
            wanted = max(self.next_fetch_offset, batch.base_offset)
            if batch.magic != 2 or not batch.validate_crc():
                if self._last_damaged.get(partition) != batch.base_offset:
                    self._last_damaged[partition] = batch.base_offset
                    break  # It is fetched again, in case the damage happened on the way.
                # Its length in records is not to be trusted, so only one offset is passed.
                self.next_fetch_offset = wanted + 1
                yield Batch(topic, number, batch.base_offset, wanted, None, damaged=True)
                continue
            self.leader_epoch, self.next_fetch_offset = batch.leader_epoch, batch.next_offset
            if batch.is_transactional and self._is_void(batch):
                yield Batch(topic, number, wanted, batch.last_offset, None)
            else:
                body = bytes(memoryview(batch._buffer)[batch.HEADER_STRUCT.size :])
                yield Batch(topic, number, wanted, batch.last_offset, batch, body)
        self.drain()

    def _is_void(self, batch: Any) -> bool:
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch and batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return bool(batch.is_control_batch or self._is_batch_aborted(batch))
