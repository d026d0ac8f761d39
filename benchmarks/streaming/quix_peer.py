"""Heartbeats to viewings in PostgreSQL with Quix Streams, in two ways.

`window` uses its session windows. `sink` keeps no state: a sink joins what each checkpoint holds, and a view joins
those pieces when they are read. Both keep only a viewing's start and end, and trust the order of arrival.
"""

import sys

import psycopg
from quixstreams import Application
from quixstreams.dataframe.windows import Count
from quixstreams.models import Deserializer
from quixstreams.sinks import BaseSink

from waypost.log_ingest.v1.event_pb2 import Event

GAP_MILLIS = 15_000
PIECES = f"""
CREATE TABLE pieces (learner_id text, video_id text, start bigint, "end" bigint);
CREATE INDEX ON pieces (learner_id);
CREATE VIEW viewings AS SELECT learner_id, video_id, min(start) AS start, max("end") AS "end" FROM (
    SELECT *, count(*) FILTER (WHERE begins) OVER (PARTITION BY learner_id, video_id ORDER BY start) AS number FROM (
        SELECT *, start - lag("end") OVER (PARTITION BY learner_id, video_id ORDER BY start) > {GAP_MILLIS} AS begins
        FROM pieces) AS marked) AS numbered GROUP BY learner_id, video_id, number
"""
VIEWINGS = """
CREATE TABLE viewings (learner_id text, video_id text, start bigint, "end" bigint, UNIQUE (learner_id, video_id, start))
"""


class EventDeserializer(Deserializer):
    """The stock ProtobufDeserializer also makes a dict of each message, which is much slower."""

    def __call__(self, value, ctx):
        return Event.FromString(value)


def event_millis(event, *_):
    time = event.event_time
    return time.seconds * 1000 + time.nanos // 1_000_000


class PostgresSink(BaseSink):
    def __init__(self, url, schema):
        super().__init__()
        self.connection = psycopg.connect(url, autocommit=True)
        self.connection.execute(schema)


class WindowSink(PostgresSink):
    def __init__(self, url):
        super().__init__(url, VIEWINGS)
        self.ends = {}

    def add(self, value, key, **_):
        self.ends[key, value["start"]] = value["end"] - 1

    def flush(self):
        rows = [(*key.decode().split(), start, end) for (key, start), end in self.ends.items()]
        if rows:
            self.connection.execute(
                "INSERT INTO viewings SELECT * FROM unnest(%b::text[], %b::text[], %b::bigint[], %b::bigint[])"
                ' ON CONFLICT (learner_id, video_id, start) DO UPDATE SET "end" = excluded."end"',
                list(map(list, zip(*rows, strict=True))),
            )
        self.ends.clear()


class JoiningSink(PostgresSink):
    def __init__(self, url):
        super().__init__(url, PIECES)
        self.pieces, self.newest = [], {}

    def add(self, value, key, **_):
        time, piece = event_millis(value), self.newest.get(key)
        if piece and time - piece[3] <= GAP_MILLIS:
            piece[3] = time
        else:
            self.newest[key] = piece = [value.learner_id, value.video_id, time, time]
            self.pieces.append(piece)

    def flush(self):
        with self.connection.cursor().copy("COPY pieces FROM STDIN") as copy:
            for piece in self.pieces:
                copy.write_row(piece)
        self.pieces, self.newest = [], {}


def main():
    way, brokers, topic_name, group, url, folder = sys.argv[1:]
    app = Application(brokers, consumer_group=group, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR")
    if way == "window":
        topic = app.topic(topic_name, value_deserializer=EventDeserializer(), timestamp_extractor=event_millis)
        app.dataframe(topic).session_window(GAP_MILLIS).agg(beats=Count()).current().sink(WindowSink(url))
    else:
        app.dataframe(app.topic(topic_name, value_deserializer=EventDeserializer())).sink(JoiningSink(url))
    app.run()


if __name__ == "__main__":
    main()
