"""A real Apache Kafka broker on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from waypost_testing.processes import MissingProgramError, docker_answers, free_port, wait_until

VERSION = "4.4.0"
IMAGE = f"apache/kafka:{VERSION}"
USER, PASSWORD = "waypost", "for-tests-only"

_PROTOCOLS = {"OPEN": "PLAINTEXT", "TLS": "SSL", "SASL": "SASL_SSL", "CONTROLLER": "PLAINTEXT"}
_JARS = (("org.apache.kafka", "kafka_2.13", VERSION), ("org.slf4j", "slf4j-simple", "1.7.36"))


class Kafka:
    """`stop` and `start` make an outage; the ports and the data stay.

    `address` is open. `tls_address` wants a client certificate, and `sasl_address` wants USER and PASSWORD over TLS.
    One self-signed `certificate`, with its `key`, serves as authority, broker and client.
    """

    def __init__(self, folder: Path) -> None:
        self.ports = {listener: free_port() for listener in _PROTOCOLS}
        self.address, self.tls_address, self.sasl_address, _ = (f"127.0.0.1:{port}" for port in self.ports.values())
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        command = [_program("openssl"), *request.split(), "-out", str(self.certificate), "-keyout", str(self.key)]
        subprocess.run(command, check=True, capture_output=True)

    def admin(self) -> "closing[Any]":
        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def new_topic(self, partitions: int = 4) -> str:
        name = f"test-{uuid.uuid4().hex}"
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1}}, wait_for_metadata=True)
        return name

    def wait_until_consumed(self, group: str, topic: str) -> None:
        """Until the group has committed the offsets of all that the topic holds."""

        def is_consumed() -> bool:
            try:
                [description] = admin.describe_topics([topic])
                partitions = [TopicPartition(topic, each["partition_index"]) for each in description["partitions"]]
                ends = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
                committed = {each: at.offset for each, at in admin.list_group_offsets(group)[group].items()}
            except KafkaError:  # The group's coordinator is still loading.
                return False
            return bool(ends) and all(committed.get(each, 0) == end.offset for each, end in ends.items())

        with self.admin() as admin:
            wait_until(is_consumed, f"{group} to consume {topic}", 180)

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        """Without warning, as in a crash."""
        raise NotImplementedError

    def wait_until_ready(self) -> None:
        wait_until(self._answers, "Kafka to start", 180)

    def _answers(self) -> bool:
        try:
            socket.create_connection(("127.0.0.1", self.ports["OPEN"])).close()
            with self.admin() as admin:
                return bool(admin.describe_cluster()["brokers"])
        except (OSError, KafkaError):
            return False

    def _properties(self, host: str) -> dict[str, object]:
        certificate, key = (path.read_text().replace("\n", " ") for path in (self.certificate, self.key))
        login = "org.apache.kafka.common.security.{} required {};".format
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": ",".join(f"{name}://{host}:{port}" for name, port in self.ports.items()),
            "advertised.listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "listener.security.protocol.map": ",".join(map(":".join, _PROTOCOLS.items())),
            "inter.broker.listener.name": "OPEN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": key,
            "ssl.keystore.certificate.chain": certificate,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.certificates": certificate,
            "listener.name.tls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": login("plain.PlainLoginModule", f'user_{USER}="{PASSWORD}"'),
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": login("scram.ScramLoginModule", ""),
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.retention.ms": -1,  # Tests send records with old timestamps.
        }


class LocalKafka(Kafka):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.data, self.log = folder / "data", folder / "log"
        self.process: subprocess.Popen[bytes] | None = None
        self._file = folder / "server.properties"
        properties = self._properties("127.0.0.1") | {"log.dirs": self.data}
        self._file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        # The quick compiler and the simple collector halve the start-up time on few cores.
        self._java = [_program("java"), "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        self._java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_jars()}/*"]
        formatting = ["kafka.tools.StorageTool", "format", "--cluster-id=waypost-test-cluster-00", f"-c{self._file}"]
        subprocess.run([*self._java, *formatting], check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", str(self._file)], stdout=log, stderr=log)
        self.wait_until_ready()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _answers(self) -> bool:
        if self.process and self.process.poll() is not None:
            raise RuntimeError(f"Kafka ended:\n{self.log.read_text()[-3000:]}")
        return super()._answers()


class ContainerKafka(Kafka):
    def __init__(self, folder: Path) -> None:
        from testcontainers.core.container import DockerContainer

        super().__init__(folder)
        self.container: Any = DockerContainer(IMAGE)
        for name, value in self._properties("0.0.0.0").items():
            self.container.with_env(f"KAFKA_{name.replace('-', '___').replace('.', '_').upper()}", str(value))
        for port in self.ports.values():
            self.container.with_bind_ports(port, ("127.0.0.1", port))  # type: ignore[arg-type]

    def start(self) -> None:
        self.container.get_wrapped_container().start()
        self.wait_until_ready()

    def stop(self) -> None:
        self.container.get_wrapped_container().stop(timeout=0)


@contextmanager
def running_kafka() -> Iterator[Kafka]:
    """In a container where a Docker engine answers, otherwise as a local process."""
    with tempfile.TemporaryDirectory(prefix="waypost-kafka-") as folder:
        if docker_answers():
            contained = ContainerKafka(Path(folder))
            with contained.container:
                contained.wait_until_ready()
                yield contained
            return
        local = LocalKafka(Path(folder))
        try:
            local.start()
            yield local
        finally:
            local.stop()


def _program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise MissingProgramError(f"{name}, which the Kafka broker for tests needs, is missing")


def _jars() -> Path:
    """Fetched by Maven on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waypost"
    cache.mkdir(parents=True, exist_ok=True)
    jars = cache / f"kafka-{VERSION}"
    with FileLock(cache / "kafka.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
        if not jars.exists():
            names = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
            needs = "".join(f"<dependency>{names(*jar)}</dependency>" for jar in _JARS)
            project = f"<modelVersion>4.0.0</modelVersion>{names('waypost', 'kafka', 0)}"
            Path(scratch, "pom.xml").write_text(f"<project>{project}<dependencies>{needs}</dependencies></project>")
            command = [_program("mvn"), "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            result = subprocess.run(command, check=False, cwd=scratch, capture_output=True, text=True)
            if result.returncode:
                raise MissingProgramError(f"Maven could not fetch Kafka {VERSION}: {result.stdout[:500]}")
            Path(scratch, "jars").rename(jars)
    return jars
