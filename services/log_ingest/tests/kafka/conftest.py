import json
import uuid
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer

from waypost_runtime.server import running


class Stream:
    """A topic of its own, and a server that consumes it into `log`."""

    def __init__(self, kafka, postgres, open_log, monkeypatch, stack):
        self.topic, self.group = kafka.new_topic(2), uuid.uuid4().hex
        self.database_url = postgres.new_database()
        self._kafka, self._open_log, self._monkeypatch, self._stack = kafka, open_log, monkeypatch, stack

    def start(self, **settings):
        defaults = {"brokers": self._kafka.address, "topics": self.topic, "group": self.group}
        for name, value in (defaults | settings).items():
            self._monkeypatch.setenv(f"WAYPOST_KAFKA_{name.upper()}", str(value))
        self.log = self._open_log(database_url=self.database_url)
        self.server = self._stack.enter_context(running(self.log.node))
        return self.log

    def stop(self):
        self._stack.close()

    def send(self, *values, topic=None, partition=0, timestamp=None, **options):
        with closing(KafkaProducer(bootstrap_servers=self._kafka.address, linger_ms=1000, **options)) as producer:
            sent = [
                producer.send(topic or self.topic, self.encoded(value), b"key", None, partition, timestamp)
                for value in values
            ]
        assert all(each.succeeded() for each in sent)

    def wait(self, topic=None):
        self._kafka.wait_until_consumed(self.group, topic or self.topic)

    @staticmethod
    def encoded(value):
        if isinstance(value, dict | list):
            return json.dumps(value).encode()
        return value if value is None or isinstance(value, bytes) else value.SerializeToString()


@pytest.fixture
def stream(kafka, postgres, open_log, monkeypatch):
    with ExitStack() as stack:
        yield Stream(kafka, postgres, open_log, monkeypatch, stack)
