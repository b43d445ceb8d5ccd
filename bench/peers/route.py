"""What a peer is told of a copy of the workload, and what several peers need."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from servers import Postgres, Server
from servers.java import class_path
from servers.server import ROOT, installing, run

CORES = len(os.sched_getaffinity(0))


@dataclass
class Table:
    """The table `orders` of a database."""

    server: Server
    database: str

    @property
    def is_postgres(self) -> bool:
        return isinstance(self.server, Postgres)

    @property
    def name(self) -> str:
        return f"{'public' if self.is_postgres else self.database}.orders"

    @property
    def url(self) -> str:
        return self.server.url(self.database).replace("postgres:", "postgresql:", 1)

    @property
    def jdbc(self) -> dict[str, str]:
        """With the settings that make a driver stream its results and join its inserts."""
        address = f"127.0.0.1:{self.server.port}/{self.database}"
        if self.is_postgres:
            driver = "org.postgresql.Driver"
            url = f"jdbc:postgresql://{address}?prepareThreshold=-1&reWriteBatchedInserts=true"
        else:
            driver = "com.mysql.cj.jdbc.Driver"
            url = f"jdbc:mysql://{address}?rewriteBatchedStatements=true&sslMode=DISABLED&allowPublicKeyRetrieval=true"
        return {"url": url, "driver": driver, "user": self.server.user, "password": self.server.password}


# A source's path is the workload's CSV file, and a target's is an empty folder for Parquet files.
type End = Table | Path


def jdbc_drivers() -> str:
    return class_path(Path(__file__).parent / "jdbc" / "pom.xml")


@cache
def pip_packages() -> Path:
    """The folder that holds those of environments/rivals.txt."""
    listing = ROOT / "environments" / "rivals.txt"
    with installing(f"rivals-{sha256(listing.read_bytes()).hexdigest()[:12]}") as folder:
        if not folder.exists():
            part = f"{folder}.part"
            run([sys.executable, "-m", "pip", "install", "--upgrade", "--target", part, "--requirement", listing])
            Path(part).rename(folder)
    return folder
