"""What the servers share: a folder, a port, a process, and certificates."""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["CULVERT_CACHE"])
START_SECONDS = 120


def environment(name: str) -> Path:
    """The prefix of the conda environment that environments/NAME.yml describes."""
    command = [ROOT / "scripts" / "environment.sh", ROOT / "environments" / f"{name}.yml"]
    return Path(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def as_ordinary_user(command: Sequence[str | Path]) -> list[str | Path]:
    """Servers refuse to run as root. The capability lets them read their own programs in root's cache folder."""
    if os.geteuid() != 0:
        return list(command)
    user = pwd.getpwnam("nobody")
    identity = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", "--securebits=+no_setuid_fixup"]
    return ["setpriv", *identity, *reading, *command]


def run(command: Sequence[str | Path], **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, timeout=3600, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr.decode(errors='replace')}")
    return bytes(result.stdout).decode()


def install_from_debian(*packages: str) -> None:
    apt = ["flock", "/tmp", *([] if os.geteuid() == 0 else ["sudo"]), "apt-get", "--quiet", "--yes"]
    run([*apt, "update"])
    run([*apt, "--no-install-recommends", "install", *packages])


@contextmanager
def installing(name: str) -> Iterator[Path]:
    """A folder of the cache, which no other process fills meanwhile."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def unpacked_from_debian(package: str) -> Path:
    """The folder of a package's files. Installing it would start its service."""
    with installing(package) as folder:
        if not (folder / ".complete").exists():
            install_from_debian()  # for the lists of packages
            folder.mkdir(exist_ok=True)
            run(["apt-get", "download", package], cwd=folder)
            run(["dpkg", "--extract", next(folder.glob("*.deb")), folder])
            (folder / ".complete").touch()
    return folder


def make_certificate(folder: Path, name: str) -> Path:
    """A self-signed certificate for `localhost`, which so is its own authority. The key lies beside it."""
    certificate = folder / f"{name}.crt"
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", str(certificate.with_suffix(".key"))]
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost"]
    run(["openssl", "req", "-x509", "-days", "2", *key, *subject, "-out", certificate])
    return certificate


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Service(ABC):
    """A process with a folder of its own, for the length of a `with` block."""

    def __init__(self, name: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"culvert-{name}-"))
        self.log = self.folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    def initialise(self) -> None:  # noqa: B027
        """Makes the data folder, if starting does not."""

    @abstractmethod
    def start(self) -> None: ...

    def failure(self) -> RuntimeError:
        return RuntimeError(f"the server does not answer:\n{self.log.read_text(errors='replace')[-3000:]}")

    def await_answer(self, ask: Callable[[], object]) -> None:
        """Returns once `ask` raises no RuntimeError."""
        deadline = time.monotonic() + START_SECONDS
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            try:
                ask()
                return
            except RuntimeError:
                time.sleep(0.1)
        raise self.failure()

    def crash(self) -> None:
        """Ends the server without a clean shutdown."""
        if self.process is not None and self.process.returncode is None:
            self.process.send_signal(self.crash_signal())
            self.process.communicate(timeout=START_SECONDS)

    def crash_signal(self) -> signal.Signals:
        return signal.SIGKILL

    def __enter__(self) -> Self:
        try:
            self.initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)


class Server(Service):
    """A database that is asked in SQL."""

    scheme: str
    user = "etl"
    password = "s3cr3t p@ss/wörd"

    def __init__(self, *, tls: bool = True, settings: Sequence[str] = ()) -> None:
        super().__init__(self.scheme)
        self.certificate = make_certificate(self.folder, "server") if tls else None
        self.settings = list(settings)
        self.port = free_port()
        if os.geteuid() == 0:
            for path in [self.folder, *self.folder.iterdir()]:
                shutil.chown(path, "nobody")

    @abstractmethod
    def server_command(self) -> list[str | Path]: ...

    @abstractmethod
    def client_command(self, database: str) -> list[str | Path]:
        """The server's own client, which reads SQL and prints rows with tabs between values."""

    def client_environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "PGPASSWORD": self.password,
            "MYSQL_PWD": self.password,
            "PGTZ": "UTC",
            "PGDATESTYLE": "ISO",
        }

    def sql(self, database: str, text: str) -> list[list[str]]:
        # Setting up TLS is most of a short call's work.
        variables = self.client_environment() | {"PGSSLMODE": "disable", "SSL_CERT_FILE": os.devnull}
        output = run(self.client_command(database), input=text.encode(), env=variables)
        return [line.split("\t") for line in output.split("\n")[:-1]]

    def url(self, database: str, host: str = "127.0.0.1") -> str:
        return f"{self.scheme}://{self.user}:{quote(self.password, safe='')}@{host}:{self.port}/{database}"

    def start(self) -> None:
        with self.log.open("ab") as output:
            command = as_ordinary_user(self.server_command())
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)
        self.await_answer(lambda: self.sql("", "SELECT 1"))

    def crash_signal(self) -> signal.Signals:
        return signal.SIGQUIT if self.scheme == "postgres" else signal.SIGKILL
