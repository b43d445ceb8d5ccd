"""A Kafka broker in KRaft mode, with Kafka's own Java clients; see kafka_broker/Broker.java."""

import base64
import json
import socket
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from servers.java import SMALL_SERVER, class_path, java_program
from servers.server import Service, make_certificate

SOURCES = Path(__file__).parent / "kafka_broker"
# By listener. MUTUAL asks for a client certificate, and RELAYED sends its clients to `relay_host`.
PROTOCOLS = {
    "PLAIN": "PLAINTEXT",
    "RELAYED": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "SASL": "SASL_PLAINTEXT",
    "BOTH": "SASL_SSL",
    "MUTUAL": "SSL",
}


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    partition: int | None = None
    timestamp: int | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    offset: int = -1


def encode(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


class Kafka(Service):
    user = "etl"
    password = "s3cr3t-pass"
    relay_host = "127.0.0.9"

    def __init__(self, java_options: Iterable[str] = SMALL_SERVER) -> None:
        super().__init__("kafka")
        self.java_options = list(java_options)
        self.certificate = make_certificate(self.folder, "server")
        self.client_certificate = make_certificate(self.folder, "client")
        with ExitStack() as probes:
            sockets = {name: probes.enter_context(socket.create_server(("127.0.0.1", 0))) for name in PROTOCOLS}
            self.ports: dict[str, int] = {name: probe.getsockname()[1] for name, probe in sockets.items()}
        self.address = f"127.0.0.1:{self.ports['PLAIN']}"

    def _settings(self) -> dict[str, object]:
        keys = self.folder / "server.pem"
        keys.write_text(self.certificate.with_suffix(".key").read_text() + self.certificate.read_text())
        hosts = {name: "localhost" if "SSL" in protocol else "127.0.0.1" for name, protocol in PROTOCOLS.items()}
        hosts["RELAYED"] = self.relay_host
        modules = {
            "plain": f'plain.PlainLoginModule required user_{self.user}="{self.password}";',
            "scram-sha-512": "scram.ScramLoginModule required;",
        }
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "advertised.listeners": ",".join(f"{name}://{hosts[name]}:{port}" for name, port in self.ports.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in PROTOCOLS.items()),
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"org.apache.kafka.common.security.{module}"
                for listener in ("sasl", "both")
                for mechanism, module in modules.items()
            },
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keys,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.client_certificate,
            "listener.name.mutual.ssl.client.auth": "required",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "num.network.threads": 1,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.segment.delete.delay.ms": 200,  # at 0 the broker looks for such work without a pause
            # A broker that has crashed may come back only once its old session has ended.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 300,
        }

    def start(self) -> None:
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self._settings().items()))
        java = [str(java_program("javac").with_name("java")), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        program = ["-cp", class_path(SOURCES / "pom.xml"), str(SOURCES / "Broker.java")]
        scram_user = f"SCRAM-SHA-512=[name={self.user},password={self.password}]"
        command = [*java, *self.java_options, *program, str(properties), self.address, scram_user]
        with self.log.open("ab") as output:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=output, cwd=self.folder)
        self._answer()

    def _answer(self) -> Any:
        assert self.process and self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise self.failure()
        answer = json.loads(line)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def ask(self, action: str, **arguments: object) -> Any:
        assert self.process and self.process.stdin
        self.process.stdin.write(json.dumps({"action": action, **arguments}).encode() + b"\n")
        self.process.stdin.flush()
        return self._answer()

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def create(self, topic: str, partitions: int = 1, settings: Mapping[str, object] | None = None) -> None:
        self.ask("create", topic=topic, partitions=partitions, settings=settings or {})

    def send(self, topic: str, records: Iterable[Record], transaction: str = "") -> None:
        """A transaction stays open until the action `end`."""
        items = [
            record._asdict()
            | {"value": encode(record.value), "key": encode(record.key)}
            | {"headers": [(name, encode(value)) for name, value in record.headers]}
            for record in records
        ]
        self.ask("send", topic=topic, records=items, transaction=transaction)

    def read(self, topic: str, isolation: str = "read_committed") -> list[Record]:
        """In the order of partitions and offsets."""
        rows = sorted(self.ask("read", topic=topic, isolation=isolation), key=lambda row: (row[2], row[5]))
        return [
            Record(decode(value), decode(key), partition, time, tuple((n, decode(v)) for n, v in headers), offset)
            for value, key, partition, time, headers, offset in rows
        ]
