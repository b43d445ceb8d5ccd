"""SQLite, judged with its own shell. It has no server, so it takes only those tests of the shared suite that need none."""

import json
import signal
import sqlite3
from contextlib import closing

import pyarrow
import pyarrow.parquet
import pytest
import test_stores as suite
from cdc_rig import catch_up, sources
from harness import KILLED, numbered
from store_rig import PACE, Store, numbers
from test_stores import VALUES

from servers.server import environment, run

pytest_plugins = ["store_rig", "cdc_rig"]


class File(Store):
    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:{path}"
        self.shell = environment("sqlite") / "bin" / "sqlite3"

    def end(self, **options):
        return {"type": "sqlite", "url": self.url, **options}

    def sql(self, text):
        output = run([self.shell, "-bail", "-json", "-cmd", ".timeout 60000", self.path], input=text.encode())
        return json.loads(output or "[]")

    def tables(self):
        return [row["name"] for row in self.sql("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1")]

    def records(self, table):
        rows = self.sql(f"SELECT * FROM {table}") if table in self.tables() else []
        return [{name: str(value) for name, value in row.items() if value is not None} for row in rows]

    def refuse(self, table, key):
        self.sql(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY CHECK (id <> {key}), body TEXT)")


@pytest.fixture
def store(tmp_path):
    return File(tmp_path / "a file?.db")


@pytest.mark.parametrize(
    "test",
    [
        suite.test_a_killed_load_resumes,
        suite.test_a_killed_read_resumes,
        suite.test_a_refused_row_stops_the_job_or_becomes_a_dead_letter,
    ],
)
def test_the_shared_suite(culvert, store, test):
    test(culvert, store)


@sources("wal")
def test_the_shared_suite_with_postgres(culvert, store, source, postgres):
    suite.test_changes_are_followed_through_a_kill_and_a_quiet_stream_is_flushed(culvert, store, source)
    suite.test_many_tables_go_there_and_back_and_are_verified(culvert, store, postgres)


def test_every_type_is_stored_exactly_and_read_back(culvert, store):
    columns = {name: pyarrow.array([*values, None], kind) for name, (_, kind, values) in VALUES.items()}
    columns["instant"] = pyarrow.array([0, 1, None], pyarrow.timestamp("ns", "UTC"))
    columns["price"] = pyarrow.array(["9999999999999.99", "-0.10", None]).cast(pyarrow.decimal128(15, 2))
    columns["huge"] = pyarrow.array([2**64 - 1, 0, None], pyarrow.uint64())
    pyarrow.parquet.write_table(pyarrow.table(columns), culvert.folder / "t.parquet")
    culvert("copy", "t.parquet", store.url)
    checks = "exact, price, huge, words, hex(bytes) AS bytes, date(moment) AS day, unixepoch(instant) AS epoch, items ->> 0 AS item"
    assert store.sql(f"SELECT {checks} FROM t WHERE flag") == [
        {"exact": "9" * 28 + "." + "9" * 10, "price": 9999999999999.99, "huge": str(2**64 - 1)}
        | {"words": VALUES["words"][2][0], "bytes": "000D0A", "day": "2024-02-29", "epoch": 0, "item": 1}
    ]
    culvert("copy", store.url, "back.parquet", "--table", "t")
    back = pyarrow.parquet.read_table(culvert.folder / "back.parquet")
    for name, values in columns.items():
        if not pyarrow.types.is_nested(values.type):
            assert back[name].cast(values.type).combine_chunks() == values, name
    culvert("verify", "t.parquet", store.url)


def test_values_that_sqlite_would_change_are_bad_rows(culvert, store):
    store.sql("CREATE TABLE t (code STRING, amount NUMERIC, ratio REAL, n INT UNIQUE ON CONFLICT IGNORE)")
    rows = ["7,1.25,1,1", "007,1,1,2", "x,1.0000000000000001,1,3", "x,1,NaN,4", "x,1,1,1", "x,9007199254740993,1,5"]
    culvert.write("t.csv", "\n".join(["code,amount,ratio,n", *rows]))
    culvert("copy", "t.csv", store.url, "--max-rejects", 4)
    assert sorted(letter["line"] for letter in culvert.rejects()) == [3, 4, 5, 6]
    assert store.sql("SELECT code, amount FROM t") == [{"code": 7, "amount": 1.25}, {"code": "x", "amount": 2**53 + 1}]


def test_loose_tables_and_queries_are_read_whole(culvert, store):
    store.sql(
        "CREATE TABLE t (k TEXT PRIMARY KEY, n INT, any, mixed, at DATETIME);"
        "INSERT INTO t VALUES (NULL, 1, 1, 1, '2024-01-01T10:00'), ('a', 2, 2.5, 'x', NULL), ('b', 'three', 3, 3, NULL)"
    )
    reading = ["copy", store.url, "-", "--table", "t", "--from-option", "split.size=1"]
    assert "'three'" in culvert(*reading, code=1).stderr
    assert culvert(*reading, "--max-rejects", 1).rows == [
        {"k": None, "n": 1, "any": 1, "mixed": "1", "at": "2024-01-01T10:00:00"},
        {"k": "a", "n": 2, "any": "2.5", "mixed": "x", "at": None},
    ]
    assert [row["n"] for row in culvert(*reading, "--from-option", "text_columns=n").rows] == ["1", "2", "three"]
    assert culvert("copy", store.url, "-", "--query", "SELECT count(*) AS n, max(k) AS k FROM t").rows == [
        {"n": 3, "k": "b"}
    ]
    assert "may only read" in culvert("copy", store.url, "-", "--query", "DELETE FROM t RETURNING k", code=2).stderr


def test_a_file_that_is_missing_or_no_database_is_an_error_and_is_not_made(culvert):
    culvert.write("text.db", "no database, but long enough to be looked at\n" * 9)
    assert "no database file" in culvert("copy", "sqlite:absent.db", "-", "--table", "t", code=2).stderr
    assert "not a database" in culvert("copy", "sqlite:text.db", "-", "--table", "t", code=2).stderr
    assert "must name a file" in culvert("copy", "sqlite::memory:", "-", "--table", "t", code=2).stderr
    culvert("check", "--connect", culvert.job(numbers(culvert, 1), {"type": "sqlite", "url": "sqlite:new.db"}))
    assert [name for name in culvert.files() if name.endswith(".db")] == ["text.db"]


def test_check_says_in_words_how_a_replacement_gets_its_shadow(culvert, store):
    culvert("copy", numbers(culvert, 1)["path"], store.url, "--to-table", "t")
    sink = {"type": "sqlite", "url": store.url, "table": "t", "mode": "replace"}
    shown = culvert("check", "--connect", culvert.job(numbers(culvert, 1), sink)).stdout
    assert '-- create "_culvert_RUNs0_0" with the columns and keys of "t";' in shown.splitlines()


def test_modes_keep_the_table_and_its_views(culvert, store):
    def copy(count, start, *more, **keywords):
        return culvert(
            "copy", numbers(culvert, count, start=start)["path"], store.url, "--key", "id", *more, **keywords
        )

    copy(0, 1, "--to-table", "none")
    copy(3, 1, "--atomic")
    store.sql("CREATE VIEW v AS SELECT * FROM t; CREATE UNIQUE INDEX bodies ON t (body)")
    assert "already has data" in copy(3, 3, code=2).stderr
    copy(3, 3, "--mode", "upsert", "--atomic")
    assert store.rows("t") == numbered(5)
    assert "--allow-empty" in copy(0, 1, "--mode", "replace", code=1).stderr
    copy(3, 4, "--mode", "replace", fail_at="finish.old_rows_deleted", code=KILLED)
    assert store.rows("t") == numbered(5)
    copy(3, 4, "--mode", "replace")
    assert (store.rows("t"), store.tables()) == (numbered(3, start=4), ["none", "t"])
    copy(2, 1, "--to-option", "schema_save_mode=RECREATE_SCHEMA")
    assert store.sql("SELECT count(*) AS n FROM v") == [{"n": 2}]


def test_rows_without_a_key_arrive_once_through_kills(culvert, store):
    job = culvert.job({**numbers(culvert, 1500), "key": None}, store.end(), parallelism=2, **PACE)
    for point in ["sql.after_commit:1", "sql.before_commit:1", "commit.piece_applied:2"]:
        culvert("run", job, fail_at=point, code=KILLED)
    culvert("run", job)
    assert (store.rows("t"), store.tables()) == (numbered(1500), ["t"])


def test_a_seatunnel_job_with_its_own_statement_and_a_cursor(culvert):
    store = File(culvert.folder / "plain.db")
    store.sql(
        "CREATE TABLE t (a INT, b TEXT, body TEXT, PRIMARY KEY (a, b)) WITHOUT ROWID; CREATE TABLE u (id INT, body TEXT)"
    )
    store.sql("INSERT INTO t SELECT value, 'it''s', 'row ' || value FROM generate_series(1, 50)")
    jdbc = 'url = "jdbc:sqlite:plain.db?busy_timeout=1", driver = "org.sqlite.JDBC"'
    job = f"""source {{ Jdbc {{ {jdbc}, query = "SELECT a, body FROM t", partition_column = body, partition_num = 4 }} }}
      sink {{ Jdbc {{ {jdbc}, query = "INSERT INTO u VALUES (?, replace(?, '\\\\', ''))" }} }}"""
    culvert("run", culvert.write("job.conf", job))
    assert store.rows("u") == numbered(50)
    incremental = ["copy", store.url, "-", "--table", "t", "--cursor", "a", "--from-option", "split.size=7"]
    assert len(culvert(*incremental).rows) == 50
    store.sql("INSERT INTO t VALUES (51, '', 'new')")
    assert culvert(*incremental).rows == [{"a": 51, "b": "", "body": "new"}]


@sources("wal")
def test_columns_follow_their_source(culvert, store, source):
    source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a numeric(5, 2), b int, c int NOT NULL); INSERT INTO t VALUES (1, 1.5, 2, 3)"
    )
    catch_up(culvert, source, store.url)
    source.sql("ALTER TABLE t ALTER a TYPE numeric(30, 2), ALTER id TYPE bigint, DROP c, ADD d text DEFAULT 'old'")
    source.sql(f"ALTER TABLE t RENAME b TO e; INSERT INTO t VALUES (2, {'9' * 25}.25, 4, 'new')")
    catch_up(culvert, source, store.url)
    assert [(row["a"][:25], row["d"], row["e"]) for row in store.records("t")] == [
        ("1.50", "old", "2"),
        ("9" * 25, "new", "4"),
    ]
    catch_up(culvert, source, store.url, "--retire")


def test_a_lock_is_waited_for_but_not_for_ever(culvert, store):
    store.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, body TEXT)")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        job = culvert.job(numbers(culvert, 3), store.end(connection_check_timeout_sec=1), **{"job.retry.times": 0})
        assert "locked" in culvert("run", job, code=1).stderr
        process = culvert.pause_at("run.begun:1", "run", culvert.job(numbers(culvert, 3), store.end()))
        process.send_signal(signal.SIGCONT)
        other.execute("INSERT INTO t VALUES (4, 'row 4')")
        other.execute("COMMIT")
    culvert.finish(process)
    assert store.rows("t") == numbered(4)
