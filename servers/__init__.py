"""Real databases and file stores for tests and benchmarks: installed on first use, and run on a free loopback port."""

from servers.file_stores import Hdfs, Minio
from servers.mysql import MariaDb, MySql
from servers.postgres import Postgres
from servers.server import Server

__all__ = ["Hdfs", "MariaDb", "Minio", "MySql", "Postgres", "Server"]
