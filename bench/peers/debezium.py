"""Debezium's embedded engine, which writes each inserted row as a line. The start of its JVM is not counted."""

import shlex
from pathlib import Path

import duckdb

from bench.contest import Rival
from bench.stage import COLUMNS, Digest, Stage, file_digest
from servers import Postgres, Server
from servers.java import class_path, java_program

SETTINGS = {
    "name": "bench",
    "topic.prefix": "bench",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "database.hostname": "127.0.0.1",
    # With the defaults it spends most of its time waiting between polls.
    "poll.interval.ms": 5,
    "max.batch.size": 8192,
    "max.queue.size": 32768,
}
MYSQL = {
    "connector.class": "io.debezium.connector.mysql.MySqlConnector",
    "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
    "database.ssl.mode": "disabled",
    "database.allowPublicKeyRetrieval": "true",
    "database.server.id": 4242,
    "table.include.list": "source.orders",
    "include.schema.changes": "false",
    "snapshot.mode": "never",
}
POSTGRES = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.dbname": "source",
    "plugin.name": "pgoutput",
    "slot.name": "bench",
    "publication.name": "bench",
    "table.include.list": "public.orders",
    "snapshot.mode": "no_data",
}


def debezium(stage: Stage, server: Server) -> Rival:
    lines, typed = stage.scratch / "debezium.tsv", stage.scratch / "debezium.parquet"

    def digest() -> Digest:
        columns = COLUMNS | {"ship_date": "int", "created_at": "bigint"}
        times = "DATE '1970-01-01' + ship_date AS ship_date, make_timestamp(created_at) AS created_at"
        rows = f"read_csv('{lines}', delim = '\t', header = false, nullstr = 'null', columns = {columns})"
        duckdb.sql(f"COPY (SELECT * REPLACE ({times}) FROM {rows}) TO '{typed}'")
        return file_digest(typed)

    login = {"database.port": server.port, "database.user": server.user}
    settings = SETTINGS | login | (POSTGRES if isinstance(server, Postgres) else MYSQL)
    sources = Path(__file__).parent / "debezium_engine"
    java = [str(java_program("javac").with_name("java")), "-Xmx1g", "-cp", class_path(sources / "pom.xml")]
    arguments = [str(lines), str(stage.rows), *(f"{name}={value}" for name, value in settings.items())]
    return Rival("Debezium", shlex.join([*java, str(sources / "Drain.java"), *arguments]), digest=digest)
