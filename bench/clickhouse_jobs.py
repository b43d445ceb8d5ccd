"""Parquet into ClickHouse's current engine, beside a ready-made request and Spark, and the processor time it takes."""

import os
import resource
import shlex
import statistics
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import duckdb

from bench.contest import CULVERT, Contest, Jobs, Probes, Rival
from bench.stage import Digest, Stage, file_digest
from servers.clickhouse import ClickHouse
from servers.java import class_path
from servers.server import run
from servers.spark import spark_command

ORDERS = """CREATE TABLE orders (
  id Int64, customer_id Int32, quantity Int16, amount Decimal(12, 2), discount Float64, status String, email String,
  city String, note Nullable(String), is_gift Bool, ship_date Date32, created_at DateTime64(6, 'UTC'))
ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 10000"""
TYPED = "customer_id::INT AS customer_id, quantity::SMALLINT AS quantity, amount::DECIMAL(12, 2) AS amount"


@cache
def prepare(stage: Stage) -> tuple[ClickHouse, Path]:
    """The server, and the rows as DuckDB writes them to Parquet."""
    file = stage.scratch / "for-clickhouse.parquet"
    duckdb.sql(f"COPY (SELECT * REPLACE ({TYPED}) FROM read_csv('{stage.csv}')) TO '{file}'")
    return stage.cleanup.enter_context(ClickHouse()), file


def reset(server: ClickHouse) -> None:
    server.sql("", f"DROP TABLE IF EXISTS orders SYNC; {ORDERS}")


def digest(stage: Stage) -> Digest:
    stored = stage.scratch / "stored.parquet"
    query = b"SELECT * REPLACE toString(created_at) AS created_at FROM orders"
    stored.write_bytes(prepare(stage)[0].post("", query, default_format="Parquet"))
    return file_digest(stored)


def loading(stage: Stage) -> list[str]:
    server, file = prepare(stage)
    return ["copy", str(file), server.url("default"), "--to-table", "orders"]


def contest(stage: Stage, rival_name: str, rival: list[str]) -> Contest:
    return Contest(
        loading(stage), Rival(rival_name, shlex.join(rival)), lambda: reset(prepare(stage)[0]), lambda: digest(stage)
    )


def beside_post(stage: Stage) -> Contest:
    """The body is the server's own output of the rows in the format Native."""
    server, _ = prepare(stage)
    reset(server)
    run([CULVERT, *loading(stage)], cwd=stage.scratch)
    body = stage.scratch / "orders.native"
    body.write_bytes(server.post("", b"SELECT * FROM orders ORDER BY id", default_format="Native"))
    query = urlencode({"query": "INSERT INTO orders FORMAT Native", "async_insert": 0})
    request = ["-X", "POST", "-H", "Expect:", "-T", str(body), f"http://127.0.0.1:{server.port}/?{query}"]
    return contest(stage, "a ready-made body", ["curl", "-fsS", "-u", f"{server.user}:{server.password}", *request])


def beside_spark(stage: Stage) -> Contest:
    """Spark's start is not counted."""
    server, file = prepare(stage)
    options = {
        "url": f"jdbc:clickhouse://127.0.0.1:{server.port}/default?compress=0",
        "driver": "com.clickhouse.jdbc.ClickHouseDriver",
        "user": server.user,
        "password": server.password,
        "dbtable": "orders",
        "batchsize": "100000",
        "isolationLevel": "NONE",
    }
    listed = ", ".join(f"{name} '{value}'" for name, value in options.items())
    jars = class_path(Path(__file__).parent / "clickhouse_jdbc" / "pom.xml")
    statements = [
        f"CREATE TEMPORARY VIEW t USING jdbc OPTIONS ({listed})",
        f"INSERT INTO t SELECT * FROM parquet.`{file}`",
    ]
    settings = {
        "spark.driver.extraClassPath": jars,
        "spark.driver.memory": "4g",
        "spark.sql.legacy.charVarcharAsString": "true",  # the driver calls a String VARCHAR(0)
    }
    return contest(stage, "Spark JDBC", spark_command(settings, statements))


def processor_seconds(stage: Stage, arguments: list[str]) -> tuple[float, float]:
    """Of culvert, and of the server until its merges have ended."""
    server, _ = prepare(stage)

    def so_far() -> tuple[float, float]:
        assert server.process
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        ticks = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return children.ru_utime + children.ru_stime, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    before = so_far()
    run([CULVERT, *arguments], cwd=stage.scratch)
    deadline = time.monotonic() + 600
    while server.sql("", "SELECT count() FROM system.merges") != [["0"]] and time.monotonic() < deadline:
        time.sleep(0.2)
    after = so_far()
    return after[0] - before[0], after[1] - before[1]


def cores(stage: Stage) -> str:
    """Medians of three runs, as seconds of one core for a million rows."""
    server, _ = prepare(stage)
    export = ["copy", server.url("default"), "exported.parquet", "--table", "orders", "--mode", "replace"]
    jobs = {codec: [*loading(stage), "--to-option", f"compression={codec}"] for codec in ("none", "lz4", "zstd")}
    lines = []
    for name, arguments in (jobs | {"export": export}).items():
        times = []
        for _ in range(3):
            if name in jobs:
                reset(server)
            times.append(processor_seconds(stage, arguments))
        ours, theirs = (statistics.median(side) * 1e6 / stage.rows for side in zip(*times, strict=True))
        lines.append(f"{name}: culvert {ours:.2f} s, server {theirs:.2f} s")
    return "; ".join(lines)


JOBS: Jobs = {"clickhouse-post": (beside_post, 0.7), "clickhouse-spark": (beside_spark, 4.0)}
PROBES: Probes = {"clickhouse-cores": cores}
