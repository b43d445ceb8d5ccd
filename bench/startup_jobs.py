"""Ten rows of CSV into Parquet, timed from a process's start to its end: the package beside DuckDB's program and Spark."""

import shutil
import statistics
import time
from pathlib import Path

import duckdb

from bench.contest import Jobs, Probes
from bench.stage import Stage
from servers.java import java_program
from servers.server import ROOT, environment, run
from servers.spark import LOCAL

SPARK = """
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().read.csv("ten.csv", header=True, inferSchema=True).write.parquet("out/ten.parquet")
"""


def measure(folder: Path, command: list[str | Path], rounds: int) -> str:
    seconds, peaks = [], []
    for _ in range(rounds):
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        start = time.perf_counter()
        run(["time", "-f", "%M", "-o", "peak", *command], cwd=folder)
        seconds.append(time.perf_counter() - start)
        peaks.append(int((folder / "peak").read_text()) * 1024 / 1e6)
    files = [str(path) for path in (folder / "out").rglob("*.parquet") if path.is_file()]
    if duckdb.execute("SELECT count(*), sum(id) FROM read_parquet(?)", [files]).fetchall() != [(10, 45)]:
        raise SystemExit(f"the output of {command[0]} differs from the source")
    return f"{statistics.median(seconds):.3f} s {max(peaks):.0f} MB"


def startup(stage: Stage) -> str:
    run([ROOT / "dev", "package", "tree"])
    (stage.scratch / "ten.csv").write_text("id,name\n" + "".join(f"{number},row {number}\n" for number in range(10)))
    (stage.scratch / "ten.py").write_text(SPARK)
    spark = environment("spark")
    home = next(spark.glob("lib/python3.*/site-packages/pyspark"))
    variables = [f"JAVA_HOME={java_program('javac').resolve().parent.parent}", f"SPARK_HOME={home}"]
    variables += [f"PYSPARK_PYTHON={spark}/bin/python", "SPARK_LOCAL_IP=127.0.0.1"]
    settings = [word for key, value in LOCAL.items() for word in ("--conf", f"{key}={value}")]
    rivals: dict[str, tuple[list[str | Path], int]] = {
        "culvert": ([ROOT / "build/package/bin/culvert", "copy", "ten.csv", "out/ten.parquet"], 21),
        "DuckDB": ([environment("duckdb") / "bin/duckdb", "-c", "COPY (FROM 'ten.csv') TO 'out/ten.parquet'"], 21),
        "Spark": (["env", *variables, home / "bin/spark-submit", *settings, "ten.py"], 3),
    }
    return "   ".join(f"{name} {measure(stage.scratch, *rival)}" for name, rival in rivals.items())


JOBS: Jobs = {}
PROBES: Probes = {"startup": startup}
