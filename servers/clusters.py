"""Standalone Flink and Spark clusters on loopback, each a master and two workers in processes of their own."""

import json
import os
import signal
import subprocess
import urllib.request
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

from servers.java import SHORT_LIVED, java_program
from servers.server import START_SECONDS, Service, environment, free_port

QUICK_TO_START = " ".join(SHORT_LIVED)


def python_package(variable: str, name: str, package: str) -> Path:
    """The variable points the same tests at another release."""
    return Path(os.environ.get(variable) or next(environment(name).glob(f"lib/python3.*/site-packages/{package}")))


class Cluster(Service):
    def __init__(self, name: str, home: Path, variables: dict[str, str] | None, *, is_quick: bool) -> None:
        super().__init__(name)
        self.name = name
        self.home = home
        self.java_options = QUICK_TO_START if is_quick else ""
        self.port = free_port()
        self.web_port = free_port()
        self.workers: list[subprocess.Popen[bytes]] = []
        # What a client needs, too.
        self.variables = {
            "JAVA_HOME": str(java_program("javac").resolve().parent.parent),
            f"{name.upper()}_HOME": str(home),
            f"{name.upper()}_CONF_DIR": str(self.folder),
            **(variables or {}),
        }

    def launch(self, log: str, *command: str | Path) -> subprocess.Popen[bytes]:
        with (self.folder / log).open("ab") as output:
            variables = os.environ | self.variables
            return subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.folder, env=variables, start_new_session=True
            )

    def ask(self, path: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.web_port}/{path}", data, method=method)
        try:
            with urllib.request.urlopen(request, timeout=START_SECONDS) as reply:
                return json.load(reply)
        except (OSError, ValueError) as error:
            raise RuntimeError(error) from error

    @abstractmethod
    def start_master(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def start_worker(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def count_workers(self) -> int: ...

    def start(self) -> None:
        self.process = self.start_master()
        self.await_answer(self.count_workers)
        self.fill()

    def fill(self) -> None:
        """Replaces the workers that were killed."""
        self.workers += [self.start_worker() for _ in range(2 - len(self.workers))]

        def require_both() -> None:
            if self.count_workers() != 2:
                raise RuntimeError("a worker is missing")

        self.await_answer(require_both)

    def kill_worker(self) -> None:
        """With its children."""
        worker = self.workers.pop(0)
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait(START_SECONDS)

    def crash(self) -> None:
        while self.workers:
            self.kill_worker()
        super().crash()


class Flink(Cluster):
    """Each TaskManager has two slots, so one alone can run a job. What jobs print is in `workers.log`."""

    def __init__(self, variables: dict[str, str] | None = None, *, is_quick: bool = True) -> None:
        super().__init__(
            "flink", python_package("CULVERT_TEST_FLINK", "flink", "pyflink"), variables, is_quick=is_quick
        )
        self.variables |= {"FLINK_LOG_DIR": str(self.folder), "FLINK_PID_DIR": str(self.folder)}

    def initialise(self) -> None:
        lines = (self.home / "conf" / "config.yaml").read_text().splitlines()
        opens = next(line.split("all:")[1] for line in lines if "--add-opens" in line)
        settings = {
            "env.java.opts.all": f"{opens} {self.java_options} -Djava.io.tmpdir={self.folder}",
            "jobmanager.rpc.port": self.port,
            "rest.port": self.web_port,
            **{f"{part}.bind-host": "127.0.0.1" for part in ("jobmanager", "taskmanager")},
            **dict.fromkeys(("jobmanager.rpc.address", "taskmanager.host", "rest.address"), "127.0.0.1"),
            "rest.bind-address": "127.0.0.1",
            "jobmanager.memory.process.size": "1200m",
            "taskmanager.memory.process.size": "1400m",
            "taskmanager.numberOfTaskSlots": 2,
            "taskmanager.load-balance.mode": "SLOTS",
            "parallelism.default": 2,
            "heartbeat.interval": "1s",
            "heartbeat.rpc-failure-threshold": 1,
            "metrics.fetcher.update-interval": "200ms",
            "web.refresh-interval": "200ms",
        }
        (self.folder / "config.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
        for name in ("log4j-cli.properties", "log4j-console.properties"):
            (self.folder / name).write_bytes((self.home / "conf" / name).read_bytes())

    def start_master(self) -> subprocess.Popen[bytes]:
        return self.launch("server.log", self.home / "bin" / "jobmanager.sh", "start-foreground")

    def start_worker(self) -> subprocess.Popen[bytes]:
        return self.launch("workers.log", self.home / "bin" / "taskmanager.sh", "start-foreground")

    def count_workers(self) -> int:
        return len(self.ask("taskmanagers")["taskmanagers"])


class SparkCluster(Cluster):
    """Each worker has one core. A job begins once it has both."""

    def __init__(self, variables: dict[str, str] | None = None, *, is_quick: bool = True) -> None:
        super().__init__(
            "spark", python_package("CULVERT_TEST_SPARK", "spark", "pyspark"), variables, is_quick=is_quick
        )
        self.python = environment("spark") / "bin" / "python"
        self.variables |= {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_DAEMON_JAVA_OPTS": QUICK_TO_START,
            "PYSPARK_PYTHON": str(self.python),
        }
        self.url = f"spark://127.0.0.1:{self.port}"

    def initialise(self) -> None:
        options = f"{self.java_options} -Djava.io.tmpdir={self.folder}"
        settings = {
            "spark.master": self.url,
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.cores.max": 2,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            **{f"spark.{part}.extraJavaOptions": options for part in ("driver", "executor")},
        }
        (self.folder / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))

    def start_master(self) -> subprocess.Popen[bytes]:
        ports = ["--port", str(self.port), "--webui-port", str(self.web_port)]
        return self._launch("server.log", "master.Master", *ports)

    def start_worker(self) -> subprocess.Popen[bytes]:
        room = ["--cores", "1", "--memory", "2g", "--work-dir", str(self.folder / "work")]
        return self._launch("workers.log", "worker.Worker", "--webui-port", str(free_port()), *room, self.url)

    def _launch(self, log: str, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        program = self.home / "bin" / "spark-class"
        return self.launch(log, program, f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1", *arguments)

    def count_workers(self) -> int:
        return int(self.ask("json/")["aliveworkers"])
