from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError
from typer.testing import CliRunner

from waypost.log_ingest.v1.event_pb2 import Event, EventBatch
from waypost.producer import EventProducer
from waypost_log_ingest.kafka.commands import app

FILES = {
    "heartbeats.csv": "learner_id,video_id,time,position,rate\n"
    + "".join(f"00{n % 7},v{n % 2},{1_772_442_000.001 + n},{n}.1,1\n" for n in range(300)),
    "answers.csv": "learner_id,question_id,time,correct\n" + "ann,q,2026-03-02,0\n" * 3 + "ann,r,2026-03-02,0.1\n",
    "activity.csv": "learner_id,course_id,time,kind,count,text\nann,c,2026-03-02,comment,2,Grüße an a@example.org\n",
    "enrolments.jsonl": '{"kind":"enrolment","learner_id":"ann","course_id":"c","time":"2026-01-01",'
    '"start":"1969-07-20T20:17:40.5Z","passed":false}\n{"alias":"003","learner_id":"ann"}\n',
}


def replay(stream, kafka, path):
    return CliRunner().invoke(app, [str(path), "--brokers", kafka.address, "--topic", stream.topic])


def stored(log):
    return [log.table(name).rows() for name in ("viewings", "answers", "activity", "enrolments")]


def test_replaying_a_file_stores_what_importing_it_does(stream, kafka, open_log):
    imported = open_log()
    log = stream.start()
    for name, text in FILES.items():
        assert imported.import_text(text, name=name) == 0
        assert replay(stream, kafka, imported.folder / name).exit_code == 0
    stream.wait()
    assert stored(log) == stored(imported)
    assert [len(rows) for rows in stored(log)] == [14, 4, 1, 1]
    for name, text in FILES.items():
        log.import_text(text, name=name)
    assert stored(log) == stored(imported)


def test_bad_and_untimed_rows_are_named_and_the_others_sent(stream, kafka, tmp_path):
    (tmp_path / "a.csv").write_text("learner_id,question_id,time,correct\nann,a,2026-03-02,1\nann,b,2026-03-02,x\n")
    (tmp_path / "b.csv").write_text("learner_id,question_id,correct\nann,c,1\n")
    bad, untimed = (replay(stream, kafka, tmp_path / name) for name in ("a.csv", "b.csv"))
    assert (bad.exit_code, untimed.exit_code) == (1, 1)
    assert "line 3: correct" in bad.stderr
    assert "line 2: it has no time" in untimed.stderr
    log = stream.start()
    stream.wait()
    assert [event.question_id for event in log.history().events] == ["a"]


def test_a_learner_keeps_one_partition_whether_sent_alone_or_in_batches(kafka):
    topic = kafka.new_topic(5)
    events = [Event(kind="EVENT_KIND_ACTIVITY", learner_id=f"é{n}", text="x" * 200_000) for n in range(30)]
    with EventProducer(kafka.address, topic) as producer:
        producer.send_many(events)
        for event in events:
            producer.send(event)
    places = []
    with closing(KafkaConsumer(bootstrap_servers=kafka.address, auto_offset_reset="earliest")) as consumer:
        consumer.assign([TopicPartition(topic, partition) for partition in range(5)])
        while len(places) < 60:
            record = next(consumer)
            found = [Event.FromString(record.value)] if record.key else EventBatch.FromString(record.value).events
            places += [(event.learner_id, record.partition) for event in found]
    assert len(set(places)) == 30


def test_a_record_that_the_broker_refuses_is_an_error(kafka):
    producer = EventProducer(kafka.address, kafka.new_topic(1), max_request_size=2**22)
    producer.send(Event(learner_id="ann", text="x" * 2**21))
    with pytest.raises(KafkaError, match="TooLarge"):
        producer.close()
