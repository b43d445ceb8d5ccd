"""Doris and StarRocks, on a stand-in.

CULVERT_TEST_DORIS and CULVERT_TEST_STARROCKS, as `USER:PASSWORD@HOST:SQL_PORT:HTTP_PORT`, point the tests at a real
cluster instead, but for those that need the stand-in's faults.
"""

import os
import uuid

import pytest
from cdc_rig import catch_up
from doris_rig import Cluster, cluster_of
from harness import KILLED, as_csv, numbered

from servers.doris import StandIn

pytest_plugins = ["cdc_rig"]


@pytest.fixture(params=["doris", "starrocks"])
def stand_in(request):
    with StandIn(request.param) as server:
        yield cluster_of(server)


@pytest.fixture
def cluster(stand_in):
    if not (address := os.environ.get(f"CULVERT_TEST_{stand_in.system.upper()}")):
        yield stand_in
        return
    login, place = address.rsplit("@", 1)
    real = Cluster(stand_in.system, *login.split(":", 1), *place.split(":"), name=f"culvert_{uuid.uuid4().hex[:10]}")
    yield real
    real.sql(f"DROP DATABASE IF EXISTS `{real.name}`")


def test_every_type_goes_in_and_comes_back(culvert, cluster, postgres):
    postgres.sql(
        "CREATE TABLE t (flag boolean, id bigint, exact numeric(38,18), wide float8, day date, instant timestamptz, "
        'words text, bytes bytea, list int[], "\u540d" varchar(2), PRIMARY KEY (id));'
        "INSERT INTO t VALUES (true, 9007199254740993, 2418474.103366277600000001, 0.1, '0009-12-04', "
        "'2024-11-03 01:30:00.000001-05', E'a\\tb\\n\"\\\\N', '\\x00ff', '{1,NULL}', '\U0001f600\u4e2d');"
        "INSERT INTO t (id) VALUES (1); INSERT INTO t (id, wide) VALUES (2, 'NaN')"
    )
    culvert("copy", postgres.url, cluster.url, *cluster.options, "--table", "t", "--max-rejects", "1")
    assert "not a finite number" in str(culvert.rejects())
    stored = ["9007199254740993", "2418474.103366277600000001", "2024-11-03 06:30:00.000001", 'a\\tb\\n"\\\\N', "AP8="]
    assert cluster.sql("SELECT `id`, `exact`, `instant`, `words`, `bytes` FROM @`t`") == [["1", *["NULL"] * 4], stored]
    (row,) = culvert("copy", cluster.url, "-", "--table", "*", "--from-option", "where=id > 1").rows
    assert row == {
        **{"id": 9007199254740993, "flag": True, "exact": stored[1], "wide": "0.1", "day": "0009-12-04"},
        **{"instant": "2024-11-03T06:30:00.000001", "words": 'a\tb\n"\\N', "bytes": "AP8=", "list": [1, None]},
        "\u540d": "\U0001f600\u4e2d",
    }


def test_modes(culvert, cluster):
    cluster.load(culvert, numbered(3), "--key", "id")
    assert "already has data" in cluster.load(culvert, numbered(1), code=2).stderr
    cluster.load(culvert, [(2, "stale"), (4, "new"), (2, "changed")], "--mode", "upsert")
    before = [(1, "row 1"), (2, "changed"), (3, "row 3"), (4, "new")]
    assert "source is empty" in cluster.load(culvert, [], "--mode", "replace", code=1).stderr
    cluster.load(culvert, numbered(2, 8), "--mode", "replace", "--fresh", fail_at="finish.before", code=KILLED)
    assert cluster.rows() == before
    again = ("copy", "t.csv", cluster.url, *cluster.options, "--mode", "replace", "--resume")
    culvert(*again, fail_at="finish.done", code=KILLED)
    culvert(*again)
    assert cluster.rows() == numbered(2, 8)
    assert cluster.sql(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{cluster.name}'") == [
        ["t"]
    ]
    culvert("verify", "t.csv", cluster.url, "--key", "id")


def test_a_template_decides_the_table(culvert, cluster):
    template = (
        "CREATE TABLE IF NOT EXISTS `${database}`.`${table}` (\n${rowtype_primary_key},\n`body` VARCHAR(5) NULL,\n"
        "${rowtype_fields}\n) ENGINE=OLAP UNIQUE KEY (${rowtype_primary_key}) DISTRIBUTED BY HASH "
        "(${rowtype_primary_key}) BUCKETS 1 PROPERTIES ('replication_num' = '1')"
    )
    source = {"type": "file", "path": culvert.write("t.csv", "n,body,id\n7,a,1\n8,b,1\n"), "key": "id"}
    culvert("run", cluster.job(culvert, source, save_mode_create_template=template))
    assert cluster.sql("SELECT * FROM @`t`") == [["1", "b", "8"]]
    mistaken = cluster.job(culvert, source, headers={"max_filter_ratio": "0.5"})
    assert "'max_filter_ratio' is not supported" in culvert("check", mistaken, code=2).stderr


def test_filtered_rows_are_errors_or_rejects_also_after_a_kill(culvert, cluster):
    cluster.create("`id` BIGINT NULL, `body` VARCHAR(6) NULL")
    rows = [
        *numbered(2),
        (3, "\u4e2d\u4e2d\u4e2d"),
        *numbered(4, start=4),
    ]  # too many bytes, which only the cluster sees
    assert "too long" in cluster.load(culvert, rows, "--mode", "append", code=1).stderr
    again = ("copy", "t.csv", cluster.url, *cluster.options, "--mode", "append", "--max-rejects", "1")
    culvert(*again, fail_at="doris.answered:2", code=KILLED)
    culvert(*again, "--report", "report.json")
    assert cluster.rows() == [*numbered(2), *numbered(4, start=4)]
    assert (culvert.counts(), len(culvert.rejects())) == ([(7, 6, 1)], 1)


def test_a_database_is_mirrored_through_changes_of_its_schema(culvert, cluster, new_database):
    source = new_database("wal")
    source.sql("CREATE TABLE t (id int PRIMARY KEY, n int, old text, gone text); CREATE TABLE e (id int PRIMARY KEY)")
    source.sql("INSERT INTO t SELECT n, n, 'o', 'g' FROM generate_series(1, 4) AS n; INSERT INTO e VALUES (1)")
    evolving = (*cluster.options, "--on-schema-change", "evolve")
    catch_up(culvert, source, cluster, *evolving)
    source.sql(
        "UPDATE t SET id = 9 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2); DELETE FROM t WHERE "
        "id = 2; ALTER TABLE t ADD seven int DEFAULT 7; UPDATE t SET seven = 8 WHERE id = 3"
    )
    for point in ("doris.answered", "evolve.step"):
        catch_up(culvert, source, cluster, *evolving, fail_at=point, code=KILLED)
    for step in [
        "ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 5000000000 WHERE id = 4",
        "ALTER TABLE t RENAME old TO new; ALTER TABLE t DROP gone; INSERT INTO t VALUES (5, 5, 'n')",
        "TRUNCATE e; INSERT INTO e VALUES (2); CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)",
    ]:
        catch_up(culvert, source, cluster, *evolving)
        source.sql(step)
    catch_up(culvert, source, cluster, *evolving)
    assert cluster.sql("SELECT `id`, `n`, `new`, `seven` FROM @`t`") == sorted(source.sql("SELECT * FROM t"))
    assert [cluster.sql(f"SELECT * FROM @`{table}`") for table in ("e", "late")] == [[["2"]], [["1"]]]


@pytest.mark.parametrize(
    ("faults", "bodies"),
    [
        ([], 1),
        (["publish timeout"], 1),
        (["reply lost"], 1),
        (["slow, reply lost"], 1),
        (["aborts later"], 2),
        (["busy"], 3),
    ],
)
def test_each_verdict_leaves_the_rows_once(culvert, stand_in, faults, bodies):
    stand_in.stand_in.faults += faults
    culvert("run", stand_in.job(culvert, {"type": "file", "path": culvert.write("t.csv", as_csv(numbered(4)))}))
    assert (stand_in.rows(), stand_in.stand_in.bodies) == (numbered(4), bodies)


def test_a_label_that_is_taken_is_not_loaded_again(culvert, stand_in):
    stand_in.stand_in.faults.append("slow, reply lost")
    twice = ",".join([f"127.0.0.1:{stand_in.http_port}"] * 2)
    stand_in.load(culvert, numbered(4), "--to-option", f"fenodes={twice}")
    assert (stand_in.rows(), stand_in.stand_in.bodies) == (numbered(4), 2)


def test_a_node_may_have_an_ipv6_address(culvert, stand_in):
    stand_in.load(culvert, numbered(4), "--to-option", f"fenodes=http://[::ffff:127.0.0.1]:{stand_in.http_port}")
    assert stand_in.rows() == numbered(4)


def test_two_tables_into_one_do_not_share_labels(culvert, stand_in, postgres):
    for table in "ab":
        postgres.fill(table, 3, key="")
    culvert("copy", postgres.url, stand_in.url, *stand_in.options, "--table", "*", "--to-table", "t")
    assert stand_in.rows() == sorted(numbered(3) * 2)


def test_a_wrong_count_a_strange_node_and_a_wrong_password_stop_the_job(culvert, stand_in):
    server = stand_in.stand_in
    server.faults.append("drops a row")
    assert "of 3 rows stored 2" in stand_in.load(culvert, numbered(3), code=1).stderr
    server.tables.nodes = []
    assert "not one of the cluster's nodes" in stand_in.load(culvert, numbered(3), "--fresh", code=1).stderr
    assert server.bodies == 1
    stand_in.load(culvert, numbered(3), "--fresh", "--to-option", f"benodes={server.backend_address}")
    assert stand_in.rows() == numbered(3)
    stand_in.password = "not-the-password"
    refusal = stand_in.load(culvert, numbered(3), code=2).stderr
    assert "Access denied" in refusal and "not-the-password" not in refusal
