"""MinIO and HDFS, each with its makers' own client. Paths here are relative to the bucket or the root."""

import base64
import json
import os
import subprocess
from abc import abstractmethod
from pathlib import Path

from servers.java import SMALL_SERVER, class_path, java_program
from servers.server import Service, environment, free_port, run


class FileStore(Service):
    def __init__(self) -> None:
        super().__init__("store")

    @abstractmethod
    def url(self, path: str) -> str: ...

    @abstractmethod
    def put(self, path: str, content: bytes) -> None: ...

    @abstractmethod
    def get(self, path: str) -> bytes: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The files below a folder, hidden ones included, relative to it and in order."""


class Minio(FileStore):
    bucket = "lake"
    access_key = "etl-user"
    secret_key = "s3cr3tKeyOfTheStore"

    def __init__(self) -> None:
        super().__init__()
        self.programs = environment("minio") / "bin"
        self.address = f"127.0.0.1:{free_port()}"
        self.endpoint = f"http://{self.address}"

    def client(self, *arguments: str | Path, content: bytes = b"") -> str:
        """Runs `mc`, which knows this server as `store`."""
        alias = {"MC_HOST_store": f"http://{self.access_key}:{self.secret_key}@{self.address}"}
        command: list[str | Path] = [self.programs / "mc", "--config-dir", self.folder / "client", *arguments]
        return run(command, input=content, env={**os.environ, **alias})

    def start(self) -> None:
        keys = {"MINIO_ROOT_USER": self.access_key, "MINIO_ROOT_PASSWORD": self.secret_key}
        settings = {**os.environ, **keys, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "HOME": str(self.folder)}
        command = [str(self.programs / "minio"), "server", "--quiet", "--address", self.address, "data"]
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder, env=settings)
        self.await_answer(lambda: self.client("mb", "--ignore-existing", self.target("")))

    def environment(self) -> dict[str, str]:
        """What leads an S3 client here."""
        keys = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        return {"AWS_ENDPOINT_URL_S3": self.endpoint, **keys}

    def target(self, path: str) -> str:
        """A path as `mc` takes it."""
        return f"store/{self.bucket}/{path}"

    def url(self, path: str) -> str:
        return f"s3://{self.bucket}/{path}"

    def put(self, path: str, content: bytes) -> None:
        (self.folder / "transfer").write_bytes(content)
        self.client("cp", self.folder / "transfer", self.target(path))

    def get(self, path: str) -> bytes:
        self.client("cp", self.target(path), self.folder / "transfer")
        return (self.folder / "transfer").read_bytes()

    def names(self, folder: str) -> list[str]:
        lines = self.client("ls", "--json", "--recursive", self.target(f"{folder}/")).splitlines()
        return sorted(json.loads(line)["key"] for line in lines)

    def open_uploads(self, folder: str) -> list[str]:
        """The keys of multipart uploads that were neither completed nor aborted."""
        lines = self.client("ls", "--json", "--recursive", "--incomplete", self.target("")).splitlines()
        return [key for line in lines if (key := json.loads(line)["key"]).startswith(f"{folder}/")]


class Hdfs(FileStore):
    """Hadoop's minicluster: a real name node and data node in one Java process."""

    def start(self) -> None:
        sources = Path(__file__).parent / "hdfs_cluster"
        java = java_program("javac").with_name("java")
        options = [*SMALL_SERVER, "-cp", class_path(sources / "pom.xml")]
        command = [str(java), *options, str(sources / "Cluster.java"), str(self.folder / "data")]
        with self.log.open("ab") as output:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=output, cwd=self.folder)
        self.port, self.web_port = map(int, self._answer().split("\t"))

    def _answer(self) -> str:
        assert self.process and self.process.stdout
        line: bytes = self.process.stdout.readline()
        if not line:
            raise self.failure()
        return line.decode().removesuffix("\n")

    def _ask(self, action: str, path: str, content: bytes = b"") -> str:
        assert self.process and self.process.stdin
        self.process.stdin.write(f"{action}\t/{path}\t".encode() + base64.b64encode(content) + b"\n")
        self.process.stdin.flush()
        return self._answer()

    def url(self, path: str) -> str:
        return f"webhdfs://127.0.0.1:{self.web_port}/{path}"

    def put(self, path: str, content: bytes) -> None:
        self._ask("put", path, content)

    def append(self, path: str, content: bytes) -> None:
        self._ask("append", path, content)

    def get(self, path: str) -> bytes:
        return base64.b64decode(self._ask("get", path))

    def names(self, folder: str) -> list[str]:
        return sorted(name.removeprefix(f"/{folder}/") for name in self._ask("list", folder).split("\t") if name)
