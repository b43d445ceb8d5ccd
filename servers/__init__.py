"""Real database servers for tests and benchmarks: installed on first use, and run on a free loopback port."""

from servers.mysql import MariaDb, MySql
from servers.postgres import Postgres
from servers.server import Server

__all__ = ["MariaDb", "MySql", "Postgres", "Server"]
