"""Spark in local mode: a session that answers SQL for tests, and a command that runs SQL for benchmarks."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from servers.java import SHORT_LIVED, java_program
from servers.server import START_SECONDS, environment

LOCAL = {
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
}
# Starting takes most of the time where tables are tiny.
QUICK_TO_START = {
    "spark.driver.extraJavaOptions": " ".join([*SHORT_LIVED, "-Duser.timezone=UTC"]),
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
}


def spark_command(settings: Mapping[str, str] | None = None, statements: Sequence[str] = ()) -> list[str]:
    """Runs the statements, and prints the seconds that the last one took. Without any, it is the session of `Spark`.

    Jars, such as those of `class_path`, go into the setting `spark.driver.extraClassPath`.
    """
    python = environment("spark") / "bin" / "python"
    java_home = java_program("javac").resolve().parent.parent
    variables = [f"JAVA_HOME={java_home}", f"PYSPARK_PYTHON={python}", "SPARK_LOCAL_IP=127.0.0.1", "TZ=UTC"]
    script = Path(__file__).parent / "spark_session" / "main.py"
    return ["env", *variables, str(python), str(script), json.dumps(LOCAL | dict(settings or {})), *statements]


class Spark:
    """It starts in the background; the first call of `sql` waits for it."""

    def __init__(self, settings: Mapping[str, str] | None = None) -> None:
        command = spark_command(QUICK_TO_START | dict(settings or {}))
        self.folder = Path(tempfile.mkdtemp(prefix="culvert-spark-"))
        self.log = self.folder / "server.log"
        variables = {**os.environ, "SPARK_LOCAL_DIRS": str(self.folder)}
        with self.log.open("ab") as output:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=output, cwd=self.folder, env=variables, text=True
            )

    def sql(self, *statements: str) -> list[list[Any]]:
        """The last one's rows. Bytes come as hexadecimal digits, structs as lists, and what else JSON lacks as text."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps(statements), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"Spark has ended:\n{self.log.read_text(errors='replace')[-3000:]}")
        answer = json.loads(line)
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return list(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()  # its Java process ends with it
        self.process.communicate(timeout=START_SECONDS)
        shutil.rmtree(self.folder, ignore_errors=True)
