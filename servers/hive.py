"""Hive's own metastore, on Derby in memory."""

import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from servers.java import SMALL_SERVER, class_path, java_program
from servers.server import Service, free_port

PROJECT = Path(__file__).parent / "hive_metastore" / "pom.xml"


def site_file(settings: Mapping[str, object]) -> str:
    """Settings as Hadoop and Hive keep them."""
    lines = [
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in settings.items()
    ]
    return f"<configuration>\n{''.join(lines)}</configuration>\n"


class Metastore(Service):
    main = "org.apache.hadoop.hive.metastore.HiveMetaStore"

    def __init__(self, settings: Mapping[str, str] | None = None, project: Path = PROJECT) -> None:
        super().__init__("metastore")
        self.warehouse = self.folder / "warehouse"
        self.project = project
        self.port = free_port()
        self.uri = f"thrift://127.0.0.1:{self.port}"
        (self.folder / "bucket").mkdir()
        self.settings = {
            "metastore.thrift.bind.host": "127.0.0.1",
            "metastore.warehouse.dir": self.warehouse.as_uri(),
            "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "datanucleus.schema.autoCreateAll": "true",
            "metastore.schema.verification": "false",
            # Its defaults for these need Hive's query engine, or the tables of its transactions.
            "metastore.expression.proxy": "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
            "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
            "metastore.housekeeping.leader.hostname": "nobody",
            "metastore.try.direct.sql": "false",
            # It only makes folders for tables. Those of the bucket `lake` go to a local one, which spares the AWS SDK.
            "fs.s3a.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
            "fs.viewfs.overload.scheme.target.file.impl": "org.apache.hadoop.fs.LocalFileSystem",
            "fs.viewfs.mounttable.lake.linkFallback": (self.folder / "bucket").as_uri(),
            **(settings or {}),
        }

    def url(self, database: str) -> str:
        return f"hive://127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        for name in ("metastore-site.xml", "core-site.xml"):
            (self.folder / name).write_text(site_file(self.settings))
        options = [*SMALL_SERVER, "-cp", f".:{class_path(self.project)}"]
        program = [self.main, "-p", str(self.port)]
        with self.log.open("ab") as output:
            command = [str(java_program("javac").with_name("java")), *options, *program]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)
        self.await_answer(self._knock)

    def _knock(self) -> None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)) != 0:
                raise RuntimeError("the port is closed")


class LockingMetastore(Metastore):
    main = str(PROJECT.with_name("WithLocks.java"))
