"""culvert verify."""

import itertools
import signal

import pytest
from cdc_rig import await_equal, cdc_end, sources
from harness import as_csv, numbered, wait_until
from test_types import MYSQL_TYPES, POSTGRES_ONLY, POSTGRES_TYPES, create

pytest_plugins = ["cdc_rig"]

DIFFERENT = 3


def differences(outcome):
    return sorted((row["difference"], *row.get("key", row.get("row")).values()) for row in outcome.rows)


def totals(culvert):
    return [(table["missing"], table["extra"], table["changed"]) for table in culvert.report()["tables"]]


@pytest.mark.parametrize("first", ["postgres", "mysql"])
def test_copies_of_every_type_are_equal(new_database, culvert, first):
    source, other = new_database(first), new_database("mysql" if first == "postgres" else "postgres")
    create(source, "t", POSTGRES_TYPES if source.is_postgres else MYSQL_TYPES)
    for target in (other.url, "t.parquet", "t.csv", "t.jsonl"):
        culvert("copy", source.url, target, "--table", "t")
        assert "equal, 3 rows" in culvert("verify", source.url, target, "--table", "t").stderr
    culvert("verify", other.url, source.url, "--table", "t")
    culvert("verify", other.url, "t.parquet", "--table", "t")
    for target in (source.url, other.url):
        culvert("verify", "t.parquet", target, "--to-table", "t")


def test_values_that_only_postgres_has_are_compared(postgres, culvert):
    postgres.sql("CREATE TYPE mood AS ENUM ('sad', 'happy'); CREATE DOMAIN positive AS numeric CHECK (VALUE > 0)")
    create(postgres, "t", POSTGRES_ONLY)
    ends = [postgres.url, postgres.url, "--table", "t", "--to-table", "back"]
    culvert("copy", *ends)
    culvert("verify", *ends)
    postgres.sql("UPDATE back SET c0 = 0 WHERE id = 1")
    assert differences(culvert("verify", *ends, code=DIFFERENT)) == [("changed", 1)]


def test_the_smallest_changes_are_found_named_and_repaired(new_database, culvert):
    source, target = new_database("mysql"), new_database("postgres")
    source.sql(
        "CREATE TABLE t (id bigint PRIMARY KEY, a text, b text, at datetime(6), doc json);"
        "INSERT INTO t SELECT n, concat('a', n), IF(n = 2, NULL, concat('b', n)), '2024-01-01', '{\"x\":1,\"y\":[1,2]}'"
        f" FROM {source.numbers(50_000)}"
    )
    ends = [source.url, target.url, "--table", "t"]
    culvert("copy", *ends)
    target.sql(
        """UPDATE t SET a = 'A1' WHERE id = 1; UPDATE t SET b = '' WHERE id = 2;
           UPDATE t SET at = at + interval '1 microsecond' WHERE id = 3;
           UPDATE t SET a = 'a' || 9 - id WHERE id IN (4, 5); UPDATE t SET a = b, b = a WHERE id = 6;
           UPDATE t SET doc = '{"x":1,"y":[2,1]}' WHERE id = 7; UPDATE t SET doc = '{"y": [1, 2.0], "x": 1}' WHERE id = 8;
           DELETE FROM t WHERE id = 40000; INSERT INTO t (id) VALUES (-1)"""
    )
    outcome = culvert("verify", *ends, "--report", "report.json", code=DIFFERENT)
    assert differences(outcome) == [*[("changed", key) for key in range(1, 8)], ("extra", -1), ("missing", 40_000)]
    assert totals(culvert) == [(1, 1, 7)]
    second = next(row for row in outcome.rows if row["key"] == {"id": 2})
    assert (second["source"], second["target"]) == ({"b": None}, {"b": ""})
    assert len(culvert("verify", *ends, "--ignore-column", "a*", "--ignore-column", "b", code=DIFFERENT).rows) == 3
    assert "9 rows repaired" in culvert("verify", *ends, "--repair").stderr
    everything = "SELECT id, a, coalesce(b, 'null') FROM t ORDER BY id"
    assert target.sql(everything) == source.sql(everything)
    assert target.value("SELECT count(DISTINCT (at, doc::jsonb)) FROM t") == "1"


def test_tables_without_a_key_are_multisets(postgres, culvert):
    postgres.sql("CREATE TABLE t (id int, body text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (2, 'b'), (3, 'c')")
    ends = [culvert.write("t.csv", as_csv([(3, "c"), (1, "a"), (1, "a"), (1, "a"), (2, "b")])), postgres.url]
    outcome = culvert("verify", *ends, code=DIFFERENT)
    assert differences(outcome) == [("extra", 2, "b"), ("missing", 1, "a"), ("missing", 1, "a")]
    assert "--key" in culvert("verify", *ends, "--repair", code=DIFFERENT).stderr
    assert postgres.value("SELECT count(*) FROM t") == "4"


def test_more_differences_than_fit_in_memory(culvert):
    culvert.write("a.csv", as_csv(numbered(200_000)))
    culvert.write("b.csv", as_csv((key, body + "!" * (key % 2)) for key, body in numbered(200_000, start=1001)))
    arguments = ["a.csv", "b.csv", "--key", "id", "--memory", "8MB", "--limit", "7", "--report", "report.json"]
    assert len(culvert("verify", *arguments, code=DIFFERENT).rows) == 7
    assert totals(culvert) == [(1000, 1000, 99_500)]


def test_a_missing_table_or_column_is_a_difference(new_database, culvert):
    source, target = new_database("postgres"), new_database("mysql")
    for name in ("absent", "narrow", "same"):
        source.fill(name, 3)
    target.fill("same", 3)
    target.sql("CREATE TABLE narrow (id bigint PRIMARY KEY)")
    ends = [source.url, target.url, "--table", "*"]
    assert "no column 'body'" in culvert("verify", *ends, "--report", "report.json", code=DIFFERENT).stderr
    assert [table["status"] for table in culvert.report()["tables"]] == ["different", "failed", "equal"]
    assert totals(culvert)[0] == (3, 0, 0)
    culvert("verify", *ends, "--exclude-table", "narrow", "--repair")
    assert target.rows("absent") == numbered(3)


def test_a_job_is_verified_with_its_transforms(postgres, culvert):
    culvert.write("in.csv", as_csv(numbered(100)))
    job = f"""env {{ verify = true }}
        source {{ File {{ path = in.csv, key = [id] }} }}
        transform {{ Sql {{ query = "select id, upper(body) as body, id % 2 as odd from t where id > 10" }} }}
        sink {{ Jdbc {{ {postgres.jdbc()}, table = "public.t", generate_sink_sql = true }}
               LocalFile {{ path = text, file_format_type = text, data_save_mode = DROP_DATA }}
               File {{ path = "parts/", format = parquet, partition_by = [odd], mode = replace }}
               Console {{}} }}"""
    assert culvert("run", culvert.write("job.conf", job)).stderr.count("equal, 90 rows") == 3
    postgres.sql("INSERT INTO t VALUES (0, 'older', 0)")
    culvert("run", "job.conf")
    assert differences(culvert("verify", "job.conf", code=DIFFERENT)) == [("extra", 0)]
    postgres.sql(
        "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.body = lower(NEW.body); RETURN NEW; END$$;"
        "CREATE TRIGGER spoil BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.id = 50) EXECUTE FUNCTION spoil()"
    )
    message = culvert("run", "job.conf", "--report", "report.json", code=DIFFERENT).stderr
    assert '"key":{"id":50}' in message
    assert culvert.report()["status"] == "failed"


def test_a_difference_is_looked_at_again_after_the_lag(postgres, culvert):
    for name in ("t", "replica"):
        postgres.fill(name, 100)
    postgres.sql("UPDATE t SET body = 'new' WHERE id <= 3")
    arguments = ["verify", postgres.url, postgres.url, "--table", "t", "--to-table", "replica", "--lag", "0.01"]
    process = culvert.pause_at("verify.waiting:1", *arguments)
    postgres.sql("UPDATE replica SET body = 'new' WHERE id = 1; UPDATE t SET body = 'newer' WHERE id IN (2, 4)")
    postgres.sql("UPDATE replica SET body = 'newer' WHERE id = 2")
    process.send_signal(signal.SIGCONT)
    assert differences(culvert.finish(process, code=DIFFERENT)) == [("changed", 3)]


def test_a_job_that_watches_files_is_verified_by_their_current_rows(culvert):
    culvert.write("in/a.csv", as_csv(numbered(5)))
    job = culvert.job(
        {"type": "file", "path": "in/", "watch": True},
        {"type": "file", "path": "out/", "format": "parquet"},
        **{"checkpoint.interval": 100},
    )
    culvert.start("run", job)
    wait_until(lambda: list(culvert.folder.glob("out/*.parquet")))
    assert "equal, 5 rows" in culvert("verify", job).stderr


@sources("gtid", "wal")
def test_a_live_replica_is_verified_while_rows_change(culvert, source, postgres):
    source.fill("t", 1000)
    job = culvert.job(cdc_end(source), postgres.end())
    await_equal(culvert.start("run", job), source, postgres)
    postgres.sql("UPDATE t SET body = 'spoilt' WHERE id = 7")
    process = culvert.start("verify", job, "--lag", "1")
    for number in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
        source.sql(f"UPDATE t SET body = 'round {number}' WHERE id % 100 = {number % 100} AND id > 7")
    assert differences(culvert.finish(process, code=DIFFERENT)) == [("changed", 7)]
