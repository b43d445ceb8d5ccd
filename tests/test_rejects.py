"""Listing and replaying the dead-letter queue, and copying it to a sink."""

import json

import pytest
from cdc_rig import TO_THE_END, beside, catch_up, sources
from harness import KILLED, as_csv, numbered

pytest_plugins = ["cdc_rig"]


def widen(database):
    database.sql("ALTER TABLE t " + ("ALTER body TYPE text" if database.is_postgres else "MODIFY body text"))


def narrow_job(culvert, database, rows, key="", mode="append", **env):
    """Rows from the tenth on do not fit its table."""
    database.sql(f"CREATE TABLE t (id int {key}, body varchar(5))")
    source = {"type": "file", "path": culvert.write("t.csv", as_csv(rows))}
    return culvert.job(source, database.end(table="t", mode=mode), **{"rejects.max": 100, **env})


def listed(culvert, *job):
    return sorted(int(letter["row"]["id"]) for letter in culvert("rejects", "list", *job).rows)


def test_rows_are_replayed_once_their_cause_is_mended(database, culvert):
    job = narrow_job(culvert, database, numbered(12))
    culvert("run", job)
    assert "3 still in the queue" in culvert("rejects", "replay", job).stderr
    assert (listed(culvert, job), database.rows("t")) == ([10, 11, 12], numbered(9))
    widen(database)
    (culvert.folder / "t.csv").unlink()
    for replayed in (3, 0):
        assert f"{replayed} rows replayed" in culvert("rejects", "replay", job).stderr
        assert (listed(culvert, job), database.rows("t"), database.tables()) == ([], numbered(12), ["t"])


@pytest.mark.parametrize(
    "point",
    [
        "delivery.saved",
        "sql.before_commit",
        "sql.after_commit",
        "finish.done",
        "replay.file_rewritten",
        "delivery.noted",
    ],
)
def test_a_replay_that_is_killed_loses_and_doubles_nothing(postgres, culvert, point):
    job = narrow_job(culvert, postgres, numbered(12))
    culvert("run", job)
    widen(postgres)
    postgres.sql("ALTER TABLE t ADD CHECK (id <> 11)")
    culvert("rejects", "replay", job, fail_at=point, code=KILLED)
    if point == "sql.after_commit":
        assert "rejects replay" in culvert("run", job, code=2).stderr
    culvert("rejects", "replay", job)
    assert (postgres.rows("t"), listed(culvert, job)) == ([*numbered(10), (12, "row 12")], [11])
    assert postgres.tables() == ["t"]


def test_a_row_from_a_file_does_not_overwrite_a_newer_one(postgres, culvert):
    job = narrow_job(culvert, postgres, numbered(11), key="PRIMARY KEY", mode="upsert")
    culvert("run", job)
    culvert.write("t.csv", as_csv([(10, "newer")]))
    culvert("run", job)
    widen(postgres)
    culvert("rejects", "replay", job)
    assert (postgres.rows("t")[-2:], listed(culvert, job)) == ([(10, "newer"), (11, "row 11")], [10])
    culvert("rejects", "replay", job, "--overwrite")
    assert (postgres.rows("t"), listed(culvert, job)) == (numbered(11), [])


@sources("binlog", "wal")
def test_a_change_is_replayed_as_the_source_has_its_row_now(source, culvert):
    target = beside(source)
    source.fill("t", 2)
    target.sql("CREATE TABLE t (id bigint PRIMARY KEY, body varchar(5))")
    copy = [source.url, target.url, "--table", "t", "--follow", *TO_THE_END, "--max-rejects", "9"]
    culvert("copy", *copy)
    source.sql("UPDATE t SET body = 'too long'; INSERT INTO t VALUES (3, 'too long'), (4, 'too long')")
    source.sql("UPDATE t SET body = 'newer' WHERE id IN (1, 3); DELETE FROM t WHERE id = 4")
    culvert("copy", *copy)
    widen(target)
    culvert("rejects", "replay", *copy)
    assert target.rows("t") == [(1, "newer"), (2, "too long"), (3, "newer")]
    assert listed(culvert, *copy) == []
    source.sql("DELETE FROM t WHERE id = 2")
    culvert("copy", *copy)
    assert target.rows("t") == source.rows("t")


@sources("binlog", "wal")
def test_a_stream_goes_on_once_its_target_is_widened(source, culvert):
    target = beside(source)
    source.fill("t", 1)
    target.sql("CREATE TABLE t (id smallint PRIMARY KEY, body varchar(5) NOT NULL)")
    catch_up(culvert, source, target)
    source.sql("INSERT INTO t VALUES (70000, 'too long'), (2, NULL)")
    catch_up(culvert, source, target, code=1)
    alterations = "ALTER id TYPE int, ALTER body TYPE text, ALTER body DROP NOT NULL"
    target.sql("ALTER TABLE t " + (alterations if target.is_postgres else "MODIFY id int, MODIFY body text"))
    catch_up(culvert, source, target)
    assert target.rows("t") == source.rows("t")


@sources("binlog")
def test_a_row_is_deleted_though_its_last_values_did_not_fit(source, postgres, culvert):
    source.fill("t", 2)
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, body varchar(5))")
    catch_up(culvert, source, postgres, "--max-rejects", "1")
    source.sql("UPDATE t SET body = 'too long' WHERE id = 1; DELETE FROM t WHERE id = 1")
    catch_up(culvert, source, postgres, "--max-rejects", "1")
    assert (postgres.rows("t"), [letter["kind"] for letter in culvert.rejects()]) == (numbered(1, 2), ["UPDATE_AFTER"])


def test_a_mended_letter_passes_through_the_transforms_to_every_sink(culvert):
    culvert.write("t.csv", "id,body\n1,a\nx,b\n3,c,extra\n")
    source = {"path": "t.csv", "schema": {"fields": {"id": "int", "body": "string"}}}
    pipeline = {
        "env": {"rejects.max": 5},
        "source": {"type": "file", "config": source},
        "processors": [{"type": "field-mapper", "config": {"mappings": {"body": "text"}}}],
        "sinks": [{"type": "file", "config": {"path": path, "format": "csv"}} for path in ("a/", "b.csv")],
    }
    job = culvert.write("job.json", json.dumps({"pipeline": pipeline}))
    culvert("run", job)
    for file in culvert.folder.glob(".culvert/*/rejects/*/*.jsonl"):
        file.write_text(file.read_text().replace('"id":"x"', '"id":"2"'))
    assert "1 row replayed" in culvert("rejects", "replay", job).stderr
    for files in ("a/*.csv", "b.csv"):
        assert culvert.query(f"SELECT id, text FROM '{files}' ORDER BY id") == [(1, "a"), (2, "b")]
    assert "1 row removed from the rejects" in culvert("rejects", "clear", job).stderr
    assert culvert.rejects() == []


def test_a_run_that_replaces_all_drops_older_letters(postgres, culvert):
    job = narrow_job(culvert, postgres, numbered(10), mode="replace")
    culvert("run", job)
    culvert("run", job)
    widen(postgres)
    culvert("rejects", "replay", job)
    assert postgres.rows("t") == numbered(10)


@pytest.mark.parametrize("point", ["delivery.saved", "sql.after_commit:2", "delivery.noted"])
def test_letters_reach_a_table_once(postgres, new_database, culvert, point):
    queue = new_database("mysql")
    job = narrow_job(culvert, postgres, numbered(11), **{"rejects.sink": queue.url})
    culvert("run", job, fail_at=point, code=KILLED)
    culvert("run", job)
    letters = queue.sql("SELECT line, `column`, `row` FROM culvert_rejects ORDER BY line")
    assert [(line, column, json.loads(row)["body"]) for line, column, row in letters] == [
        ("11", "body", "row 10"),
        ("12", "body", "row 11"),
    ]
    assert (postgres.rows("t"), queue.tables()) == (numbered(9), ["culvert_rejects"])


def test_letters_reach_a_file(postgres, culvert):
    culvert("run", narrow_job(culvert, postgres, numbered(10)), "--rejects-to", "bad.parquet")
    assert culvert.query("SELECT line, row ->> 'body' FROM 'bad.parquet'") == [(11, "row 10")]
