"""Iceberg's and Paimon's own implementations. Each starts in the background, and the first call waits for it."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from servers.java import SMALL_SERVER, class_path, java_program
from servers.server import Service, environment, free_port

HERE = Path(__file__).parent


def spark_settings(iceberg: Mapping[str, Mapping[str, str]], paimon: Path) -> dict[str, str]:
    """For a Spark with these catalogs of Iceberg's, by name, and one called `paimon`."""
    extensions = [
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions",
    ]
    settings = {
        "spark.driver.extraClassPath": class_path(HERE / "lake_formats" / "pom.xml"),
        "spark.sql.extensions": ",".join(extensions),
        "spark.sql.catalog.paimon": "org.apache.paimon.spark.SparkCatalog",
        "spark.sql.catalog.paimon.warehouse": paimon.as_uri(),
        "spark.sql.catalog.paimon.cache-enabled": "false",
    }
    for name, catalog in iceberg.items():
        settings[f"spark.sql.catalog.{name}"] = "org.apache.iceberg.spark.SparkCatalog"
        for key, value in {"cache-enabled": "false", **catalog}.items():
            settings[f"spark.sql.catalog.{name}.{key}"] = value
    return settings


class Dialogue(Service):
    """A program that answers each line with a line of JSON, or with an error's text as a JSON string."""

    def launch(self, command: Sequence[str | Path]) -> None:
        with self.log.open("ab") as output:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=output, cwd=self.folder)

    def listen(self) -> Any:
        assert self.process and self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise self.failure()
        if isinstance(answer := json.loads(line), str):
            raise RuntimeError(answer)
        return answer

    def ask(self, line: str) -> Any:
        assert self.process and self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        return self.listen()


class PyIceberg(Dialogue):
    def __init__(self) -> None:
        super().__init__("pyiceberg")

    def start(self) -> None:
        self.launch([environment("lakes") / "bin" / "python", HERE / "pyiceberg_session" / "main.py"])

    def scan(self, metadata_file: str, where: str = "true", settings: Mapping[str, str] | None = None) -> Any:
        """The `rows`, and the number of `files` that it had to read."""
        return self.ask(json.dumps({"file": metadata_file, "where": where, "settings": settings or {}}))

    def append(self, uri: str, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        self.ask(json.dumps({"uri": uri, "table": table, "append": rows}))


class RestCatalog(Dialogue):
    def __init__(self) -> None:
        super().__init__("iceberg-rest")
        self.port = free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.is_ready = False

    def start(self) -> None:
        sources = HERE / "iceberg_rest"
        options = [*SMALL_SERVER, "-cp", class_path(sources / "pom.xml")]
        java = java_program("javac").with_name("java")
        self.launch([java, *options, sources / "Catalog.java", self.folder, str(self.port)])

    def wait(self) -> None:
        if not self.is_ready:
            self.listen()
        self.is_ready = True

    def commit_equality_deletes(self, table: str, file: Path, field_id: int) -> None:
        self.ask(f"{table} {file} {field_id}")
