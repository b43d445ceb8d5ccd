"""What a benchmark job is. Each module of `bench` whose name ends in `_jobs` lists some in its `JOBS`."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.stage import Digest, Stage
from servers.server import ROOT

CULVERT = str(ROOT / "build" / "bin" / "culvert")

# Prints its own time, so that starting Python is not counted against DuckDB.
DUCKDB_TIMER = """
import duckdb, sys, time
duckdb.sql("SET enable_progress_bar = false")
start = time.perf_counter()
duckdb.sql(sys.argv[1])
print(time.perf_counter() - start)
"""


@dataclass
class Contest:
    arguments: list[str]  # all of culvert's, the command included
    rival_name: str
    rival_command: str  # for bash; if it prints a number, that is its time in seconds
    reset: Callable[[], None]
    digest: Callable[[], Digest]
    environment: dict[str, str] | None = None
    output_file: Path | None = None
    rival_has_output: bool = True
    expected_digest: Callable[[], Digest] | None = None  # by default that of the whole workload
    rival_digest: Callable[[], Digest] | None = None  # if the rival's output lies elsewhere
    max_megabytes: int | None = None  # a goal for culvert's peak memory


# By name: how to set the job up, and the least ratio of culvert's rate to the rival's that the project aims for.
type Jobs = dict[str, tuple[Callable[[Stage], Contest], float]]
# By name: what has no rival, and describes its own figures.
type Measures = dict[str, Callable[[Stage], str]]


def culvert_command(*arguments: str | Path) -> str:
    """culvert itself as a rival."""
    return shlex.join([CULVERT, *map(str, arguments)])


def duckdb_command(sql: str) -> str:
    return shlex.join([sys.executable, "-c", DUCKDB_TIMER, sql])
