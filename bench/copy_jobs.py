"""Copies between CSV, Parquet, PostgreSQL and MySQL, beside each system's own tools."""

import shlex

from bench.contest import Contest, Jobs, duckdb_command
from bench.stage import MYSQL_LOAD, Stage, create_orders, file_digest, table_digest
from servers import Server


def client(server: Server, database: str, *arguments: str) -> str:
    return shlex.join([*map(str, server.client_command(database)), *arguments])


def to_parquet(stage: Stage, source: list[str], rival_name: str, rival_command: str) -> Contest:
    output = stage.scratch / "orders.parquet"
    arguments = ["copy", source[0], str(output), *source[1:]]
    return Contest(
        arguments,
        rival_name,
        rival_command,
        lambda: output.unlink(missing_ok=True),
        lambda: file_digest(output),
        output_file=output,
    )


def to_table(server: Server, source: list[str], rival_name: str, rival_command: str) -> Contest:
    """Both load the same empty table, which has its primary key."""
    return Contest(
        ["copy", source[0], server.url("target"), *source[1:]],
        rival_name,
        rival_command,
        lambda: create_orders(server, "target"),
        lambda: table_digest(server, "target"),
        server.client_environment(),
    )


def csv_parquet(stage: Stage) -> Contest:
    rival = duckdb_command(f"COPY (FROM read_csv('{stage.csv}')) TO 'orders.parquet' (COMPRESSION snappy)")
    return to_parquet(stage, [str(stage.csv)], "DuckDB", rival)


def copy_out(stage: Stage) -> str:
    return client(stage.postgres, "source", "-c", "COPY orders TO STDOUT (FORMAT binary)")


def postgres_parquet(stage: Stage) -> Contest:
    source = [stage.postgres_source, "--table", "orders"]
    contest = to_parquet(stage, source, "binary COPY to nowhere", f"{copy_out(stage)} > /dev/null")
    contest.environment = stage.postgres.client_environment()
    contest.rival_has_output = False
    return contest


def postgres_postgres(stage: Stage) -> Contest:
    copy_in = client(stage.postgres, "target", "-c", "COPY orders FROM STDIN (FORMAT binary)")
    source = [stage.postgres_source, "--table", "orders"]
    return to_table(stage.postgres, source, "binary psql | psql", f"{copy_out(stage)} | {copy_in}")


def mysql_postgres(stage: Stage) -> Contest:
    select = client(stage.mysql, "source", "--quick", "-e", "SELECT * FROM orders")
    copy_in = client(stage.postgres, "target", "-c", "COPY orders FROM STDIN (NULL 'NULL')")
    source = [stage.mysql_source, "--table", "orders"]
    return to_table(stage.postgres, source, "mysql --quick | psql", f"{select} | {copy_in}")


def csv_postgres(stage: Stage) -> Contest:
    rival = client(stage.postgres, "target", "-c", f"\\copy orders FROM '{stage.csv}' (FORMAT csv, HEADER)")
    return to_table(stage.postgres, [str(stage.csv), "--to-table", "orders"], "\\copy", rival)


def postgres_mysql(stage: Stage) -> Contest:
    rival = client(stage.mysql, "target", "-e", MYSQL_LOAD.format(stage.mysql_text))
    return to_table(stage.mysql, [stage.postgres_source, "--table", "orders"], "LOAD DATA LOCAL", rival)


JOBS: Jobs = {
    "csv-parquet": (csv_parquet, 1.25),
    "postgres-parquet": (postgres_parquet, 1.1),
    "postgres-postgres": (postgres_postgres, 1.0),
    "mysql-postgres": (mysql_postgres, 1.4),
    "csv-postgres": (csv_postgres, 1.3),
    "postgres-mysql": (postgres_mysql, 1.0),
}
