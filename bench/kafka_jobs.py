"""JSON from a topic into Parquet beside Spark, and Parquet into a topic as JSON beside kcat with ready-made lines."""

import shlex
import shutil
from functools import cache
from pathlib import Path

import duckdb

from bench.contest import Contest, Jobs, Rival
from bench.stage import COLUMNS, Digest, Stage, file_digest
from servers.java import class_path
from servers.kafka import Kafka
from servers.server import install_from_debian, run
from servers.spark import spark_command

PARTITIONS = 4


@cache
def prepare(stage: Stage) -> tuple[Kafka, Path, Path]:
    """The broker, and the rows as DuckDB writes them to Parquet and to JSON Lines."""
    if not shutil.which("kcat"):
        install_from_debian("kcat")
    files = stage.scratch / "for-kafka.parquet", stage.scratch / "for-kafka.jsonl"
    for file in files:
        duckdb.sql(f"COPY (FROM read_csv('{stage.csv}', types = {COLUMNS})) TO '{file}'")
    return stage.cleanup.enter_context(Kafka(["-Xmx1g"])), *files


def sending_lines(stage: Stage, topic: str) -> list[str]:
    broker, _, lines = prepare(stage)
    return ["kcat", "-P", "-b", broker.address, "-t", topic, "-l", str(lines)]


def to_parquet(stage: Stage) -> Contest:
    """Spark's start is not counted."""
    broker, _, _ = prepare(stage)
    broker.create("source", PARTITIONS)
    run(sending_lines(stage, "source"))
    folder = stage.scratch / "from-kafka"
    fields = ", ".join(f'{name}: "{kind}"' for name, kind in COLUMNS.items())
    schema = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    statements = [
        f"CREATE TEMPORARY VIEW t USING kafka OPTIONS (kafka.bootstrap.servers '{broker.address}', subscribe 'source')",
        f"INSERT OVERWRITE DIRECTORY '{folder}' USING parquet "
        f"SELECT row.* FROM (SELECT from_json(string(value), '{schema}') AS row FROM t)",
    ]
    jars = class_path(Path(__file__).parent / "spark_kafka" / "pom.xml")
    options = ["--format", "parquet", "--from-option", f"schema={{fields: {{{fields}}}}}"]
    return Contest(
        ["copy", broker.url("source"), f"{folder}/", *options],
        Rival(
            "Spark",
            shlex.join(spark_command({"spark.driver.extraClassPath": jars, "spark.driver.memory": "4g"}, statements)),
        ),
        lambda: shutil.rmtree(folder, ignore_errors=True),
        lambda: file_digest(folder / "*.parquet"),
    )


def into_topic(stage: Stage, semantics: str) -> Contest:
    broker, file, _ = prepare(stage)

    def reset() -> None:
        if "target" in broker.ask("topics"):
            broker.ask("delete", topic="target")
        broker.create("target", PARTITIONS)

    def digest() -> Digest:
        stored = stage.scratch / "stored.jsonl"
        run(["bash", "-c", f"kcat -C -e -q -b {broker.address} -t target > {shlex.quote(str(stored))}"])
        return file_digest(stored)

    arguments = ["copy", str(file), broker.url("target"), "--to-option", f"semantics={semantics}"]
    return Contest(arguments, Rival("kcat", shlex.join(sending_lines(stage, "target"))), reset, digest)


JOBS: Jobs = {
    "kafka-parquet": (to_parquet, 3.0),
    "kafka-at-least": (lambda stage: into_topic(stage, "AT_LEAST_ONCE"), 0.8),
    "kafka-exactly": (lambda stage: into_topic(stage, "EXACTLY_ONCE"), 0.8),
}
