import uuid
from contextlib import closing
from functools import partial
from urllib.request import urlopen

import psycopg
from kafka import KafkaProducer
from prometheus_client import REGISTRY

from waypost.log_ingest.v1.event_pb2 import EventBatch
from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest, ReplayDeadLettersRequest
from waypost.producer import EventProducer
from waypost_log_ingest import batch_write
from waypost_log_ingest.kafka import consumer, decoding
from waypost_log_ingest.kafka.fetching import BatchConsumer
from waypost_testing.processes import free_port, wait_until

NOON = 1_772_452_800_000


def questions(log, learner_id="ann"):
    return sorted(event.question_id for event in log.history(learner_id).events)


def letters(log):
    return sorted((letter.origin.rpartition("/")[2], letter.line, letter.cause) for letter in log.dead_letters())


def read_again(stream, **settings):
    """As a new group, from the start of the topic."""
    stream.stop()
    stream.group = uuid.uuid4().hex
    log = stream.start(**settings)
    stream.wait()
    return log


def test_every_encoding_and_compression_joins_into_one_viewing(stream):
    log = stream.start()
    beats = log.beats(0, range(0, 40, 5))
    for beat, codec in zip(beats, [None, "gzip", "snappy", "lz4", "zstd"], strict=False):
        stream.send(*[beat] * 20, compression_type=codec)
    row = {"learner_id": "ann", "video_id": "v", "time": "2026-03-02T09:00:40Z", "position": 40}
    stream.send(EventBatch(events=beats[5:]), row, partition=1)
    stream.send(b"\xef\xbb\xbf\n" + stream.encoded([row | {"time": "2026-03-02T09:00:45Z", "position": 45}]))
    stream.wait()
    assert [viewing.seconds for viewing in log.history().viewings] == [45]
    assert not log.dead_letters()


def test_bad_records_become_dead_letters_once_and_the_rest_is_stored(stream):
    log = stream.start()
    mixed = EventBatch(events=[log.answer(1, "b"), log.answer(2, "x", correct=7)])
    huge = b"{" + b" " * decoding.MAX_RECORD_BYTES
    options = {"compression_type": "zstd", "max_request_size": 2**24}
    stream.send(log.answer(0, "a"), b"\x00\xff", None, b"{]", mixed, huge, log.answer(3, "c"), partition=1, **options)
    stream.wait()
    assert questions(log) == ["a", "b", "c"]
    found = letters(log)
    assert [letter[:2] for letter in found] == [("1", offset) for offset in range(1, 6)]
    for (*_, cause), word in zip(found, ["protobuf", "no value", "JSON", "correct", "8,388,608"], strict=True):
        assert word in cause
    assert log.dead_letters()[0].origin == f"kafka:{stream.topic}/1"
    with urlopen(f"http://{stream.server.metrics_address}/metrics") as response:
        metrics = response.read().decode()
    for name, count in {"records": 7, "events": 3, "rejects": 5}.items():
        assert f'waypost_kafka_{name}_total{{topic="{stream.topic}"}} {count}.0' in metrics
    assert letters(read_again(stream)) == found


def test_a_record_that_brings_about_a_fault_is_set_aside_alone(stream, monkeypatch):
    def failing(function, is_poisoned):
        def fail_on_poison(*arguments):
            if is_poisoned(*arguments):
                raise ZeroDivisionError("ann@example.org")
            return function(*arguments)

        return fail_on_poison

    log = stream.start()
    with monkeypatch.context() as faults:
        store = failing(batch_write.store_events, lambda _, events, revision: "unstorable" in events["question_id"])
        decode = failing(decoding._decode, lambda records: 1 in records.places)
        faults.setattr(batch_write, "store_events", store)
        faults.setattr(decoding, "_decode", decode)
        stream.send(*(log.answer(0, name) for name in ["a", "undecodable", "b", "unstorable", "c"]))
        stream.wait()
    assert questions(log) == ["a", "b", "c"]
    assert letters(log) == [
        ("0", 1, "decoding it failed with ZeroDivisionError"),
        ("0", 3, "storing it failed with ZeroDivisionError"),
    ]
    log.stub.ReplayDeadLetters(ReplayDeadLettersRequest(ids=[letter.id for letter in log.dead_letters()]))
    assert questions(log) == ["a", "b", "c", "unstorable"]


def test_records_wait_and_show_as_lag_while_the_database_refuses_them(stream):
    log = stream.start()
    with psycopg.connect(stream.database_url, autocommit=True) as connection:
        connection.execute("ALTER TABLE events RENAME TO elsewhere")
        stream.send(log.answer(0, "a"), log.answer(0, "b"))
        labels = {"topic": stream.topic, "partition": "0"}
        retries = REGISTRY.get_sample_value("waypost_kafka_store_retries_total")
        wait_until(lambda: REGISTRY.get_sample_value("waypost_kafka_store_retries_total") > retries + 1, "retries")
        wait_until(lambda: REGISTRY.get_sample_value("waypost_kafka_lag", labels) == 2, "lag")
        stream.stop()  # Nothing is committed, so the next server reads them.
        connection.execute("ALTER TABLE elsewhere RENAME TO events")
    log = stream.start()
    wait_until(lambda: REGISTRY.get_sample_value("waypost_kafka_lag", labels) == 0, "no lag")
    assert (questions(log), log.dead_letters()) == (["a", "b"], [])


def test_untimed_events_take_the_time_of_their_record_however_often_it_is_read(stream):
    log = stream.start()
    twice = EventBatch(events=[log.answer(None), log.answer(None)])
    stream.send(twice, twice, timestamp=NOON)
    stream.send({"learner_id": "ann", "question_id": "q", "correct": 1}, timestamp=NOON + 1)
    stream.wait()
    events = list(log.history().events)
    assert [event.event_time.ToMilliseconds() for event in events] == [NOON, NOON, NOON + 1]
    assert list(read_again(stream, batch_bytes=1).history().events) == events


def test_an_erased_learner_stays_erased_when_the_topic_is_read_again(stream, kafka):
    log = stream.start()
    with EventProducer(kafka.address, stream.topic) as producer:
        producer.send_many([*log.beats(0, [0, 5]), log.answer(0, correct=7), log.answer(0, learner_id="bob")])
        producer.send(log.event("alias", 0, alias="3"))
        producer.send(log.answer(1, learner_id="3"))
    stream.wait()
    assert (len(log.history().viewings), len(log.dead_letters()), questions(log)) == (1, 1, ["q"])
    log.stub.EraseLearner(EraseLearnerRequest(learner_id="ann"))
    log = read_again(stream)
    assert (log.table().height, log.dead_letters()) == (0, [])
    assert log.table("answers")["learner_id"].to_list() == ["bob"]


def test_each_topic_has_its_source(stream, kafka):
    other = kafka.new_topic(1)
    log = stream.start(topics=f"{stream.topic}, {other}=moodle")
    stream.send(log.answer(0, "a"))
    stream.send(log.answer(0, "b"), topic=other)
    stream.wait()
    stream.wait(other)
    assert (questions(log), questions(log, "moodle:ann")) == (["a"], ["b"])


def test_an_aborted_transaction_is_not_stored(stream, kafka):
    log = stream.start()
    with closing(KafkaProducer(bootstrap_servers=kafka.address, transactional_id=stream.group)) as producer:
        producer.init_transactions()
        for name in ("a", "aborted", "b"):
            producer.begin_transaction()
            producer.send(stream.topic, log.answer(0, name).SerializeToString(), partition=0).get()
            producer.abort_transaction() if name == "aborted" else producer.commit_transaction()
    wait_until(lambda: "b" in questions(log), "the last transaction")
    stream.wait()
    assert (questions(log), log.dead_letters()) == (["a", "b"], [])


def test_calls_are_served_while_no_broker_answers(stream):
    log = stream.start(brokers=f"127.0.0.1:{free_port()}")
    errors = REGISTRY.get_sample_value("waypost_kafka_errors_total")
    wait_until(lambda: REGISTRY.get_sample_value("waypost_kafka_errors_total") > errors, "a failed attempt")
    assert log.record(log.answer(0)) == ["recorded"]
    assert not stream.server.stopping.is_set()


def test_a_topic_made_later_is_joined_even_if_a_poll_times_out_during_the_join(kafka):
    topic = uuid.uuid4().hex
    options = {"group_id": topic, "metadata_max_age_ms": 200, "allow_auto_create_topics": False}
    with closing(BatchConsumer(bootstrap_servers=kafka.address, **options)) as client:
        client.subscribe([topic])
        wait_until(lambda: client.poll(500) or client._coordinator.stable(), "an empty assignment")
        with kafka.admin() as admin:
            admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
        wait_until(lambda: client.poll(0) or client._coordinator.rejoining or client.assignment(), "a join")
        wait_until(lambda: client._coordinator._join_task is None or client._coordinator._join_task.is_done, "it")
        wait_until(lambda: client.poll(500) or client.assignment(), "the partition")


def test_a_consumer_that_left_its_group_during_a_long_outage_comes_back(stream, monkeypatch, caplog):
    monkeypatch.setattr(consumer, "BatchConsumer", partial(BatchConsumer, max_poll_interval_ms=2500))
    log = stream.start(batch_bytes=1, session_seconds=2)
    with psycopg.connect(stream.database_url) as blocker:
        blocker.execute("LOCK TABLE events")
        stream.send(log.answer(0, "a"))
        wait_until(lambda: blocker.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone(), "the first write")
        stream.send(log.answer(0, "b"))
        wait_until(lambda: "poll timeout has expired" in caplog.text, "it to leave")
        stream.send(log.answer(0, "c"))
    stream.wait()
    assert questions(log) == ["a", "b", "c"]
