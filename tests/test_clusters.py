"""The same jobs on real Flink and Spark clusters as in one process."""

import json
import os
import random
import re
import signal
import warnings

import pytest
from cdc_rig import cdc_end, everything, sources
from cluster_rig import PACKAGE, await_line, busy_workers, wired
from harness import ROOT, Culvert, as_csv, numbered, wait_until
from kafka_rig import end, folder, ids, numbers, stored_ids, values
from manual_rig import Guide, address, named_database
from package_rig import compile_plugin
from test_seatunnel import TUTORIAL, tutorial_job
from transform_jobs import LineServer

pytest_plugins = ["cdc_rig", "clickhouse_rig", "cluster_rig", "hive_rig", "kafka_rig"]
pytestmark = pytest.mark.xdist_group("hadoop")

COMMITTED = r"checkpoint \d+ is committed: [1-9]"
SLOWLY = {"checkpoint.interval": 500, "read_limit.rows_per_second": 2000}
# By name: how many steps of it many tasks share, and the query.
QUERIES = {
    "totals": (2, "SELECT c.land, sum(o.amount) AS amount, count(*) FROM o JOIN c ON o.buyer = c.id GROUP BY c.land"),
    "outer_rows": (1, "SELECT o.id, c.id AS c FROM o FULL JOIN c ON c.id = o.buyer AND c.land <> 'no'"),
    "plain_key": (1, "SELECT buyer, median(amount), count(DISTINCT day) FROM o GROUP BY 1 HAVING count(*) > 3"),
    "computed": (2, "SELECT year(day) AS y, amount > 50 AS big, max(id) FROM o WHERE id % 3 > 0 GROUP BY y, 2"),
    "best": (1, "SELECT buyer, sum(amount) AS total FROM o GROUP BY buyer ORDER BY total DESC, 1 LIMIT 7"),
    "distinct_rows": (1, "SELECT DISTINCT land FROM o, c WHERE c.id = buyer"),
    "one_sum": (1, "SELECT sum(amount), count(c.id) FROM o LEFT JOIN c USING (id)"),
    "ranked": (1, "SELECT o.id, rank() OVER (PARTITION BY land ORDER BY o.id) FROM o JOIN c ON buyer = c.id"),
    "other_types": (1, "SELECT o.id, c.id AS c FROM o JOIN c ON o.amount = c.id"),
    "all_buyers": (0, "SELECT o.id, c.id AS c FROM o RIGHT JOIN c ON o.amount = c.id"),
    "rolled": (0, "SELECT buyer, count(*) FROM o GROUP BY ROLLUP (buyer)"),
    "nested": (0, "SELECT count(*) FROM o WHERE buyer IN (SELECT id FROM c)"),
}


def parquet(path):
    return {"type": "file", "path": path, "format": "parquet"}


def rows_of(culvert, path):
    return culvert.query(f"FROM '{path}/*.parquet' ORDER BY ALL")


def kill_a_worker_midway(engine, process):
    await_line(process, COMMITTED, 2)
    engine.cluster.kill_worker()


def test_a_killed_worker_loses_and_doubles_nothing(engine, postgres, new_database):
    """Into a staged, an idempotent and a marked target at once."""
    postgres.fill("t", 24_000)
    keyed, keyless = new_database("postgres"), new_database("postgres")
    keyless.sql("CREATE TABLE t (id bigint, body text)")
    sinks = [parquet("out/"), keyed.end(), keyless.end(mode="append")]
    process = engine.start(engine.job(postgres.end(tables=["t"]), sinks, parallelism=2, **SLOWLY))
    kill_a_worker_midway(engine, process)
    outcome = engine.finish(process)
    assert rows_of(engine, "out") == keyed.rows("t") == keyless.rows("t") == numbered(24_000)
    assert engine.counts() == [(24_000, 24_000, 0)] * 3
    assert busy_workers(outcome, "read") >= 2
    assert [file for file in engine.files() if "/." in file or "spool" in file or "submissions" in file] == []


def test_hive_reaches_clickhouse_with_state_in_a_bucket(engine, hive, clickhouse, table, minio_server):
    hive.sql(
        f"CREATE TABLE {table} (id bigint, n int, h string) PARTITIONED BY (part int) STORED AS ORC",
        f"INSERT INTO {table} SELECT id, if(id = 77, 300, id % 200), md5(string(id)), id % 4 FROM range(40000)",
    )
    clickhouse.sql("CREATE TABLE t (id Int64, n UInt8, h String, part Int32) ENGINE = MergeTree ORDER BY id")
    sink = {"type": "clickhouse", "url": clickhouse.url, "table": "t"}
    job = engine.job(hive.end(table), sink, parallelism=2, memory="8MB")
    outcome = engine(job, "--max-rejects", 1, "--state-dir", minio_server.url(table))
    expected = hive.sql(f"SELECT count(*), sum(id * n * part) FROM {table} WHERE id <> 77")
    assert [list(map(int, row)) for row in clickhouse.sql("SELECT count(), sum(id * n * part) FROM t")] == expected
    assert busy_workers(outcome, "read") == busy_workers(outcome, "loaded") == 2
    left = minio_server.names(table)
    assert [name for name in left if not re.search(r"/(history|rejects/.*)$", name)] == []
    (letters,) = (name for name in left if name.endswith(".jsonl"))
    assert json.loads(minio_server.get(f"{table}/{letters}"))["row"]["id"] == 77


def test_joins_and_groups_are_spread_by_key(engine, postgres, new_database):
    shop = new_database("mariadb")
    shop.sql(
        "CREATE TABLE c (id int PRIMARY KEY, land varchar(9));"
        f"INSERT INTO c SELECT n, elt(n % 4, 'no', 'se', '中国') FROM {shop.numbers(900)}"
    )
    postgres.sql(
        "CREATE TABLE o AS SELECT n::bigint AS id, nullif(n * 7 % 1000, 14)::bigint AS buyer, "
        "(n % 997 / 4.0)::numeric(9, 2) AS amount, date '2020-01-01' + n % 1500 AS day FROM generate_series(1, 20000) n;"
        "ALTER TABLE o ADD PRIMARY KEY (id)"
    )
    names = list(QUERIES) if engine.cluster.name == "flink" else ["totals", "outer_rows"]
    tables = [
        postgres.end(tables=["o"], plugin_output="o", **{"split.size": 3000}),
        shop.end(tables=["c"], plugin_output="c"),
    ]
    queries = [
        {"type": "Sql", "sql": QUERIES[name][1], "plugin_input": ["o", "c"], "plugin_output": name} for name in names
    ]
    for place in ("here", "there"):
        sinks = [{**parquet(f"{place}/{name}/"), "plugin_input": name} for name in names]
        wired(engine, f"{place}.json", tables, sinks, queries)
    Culvert(engine.folder)("run", "here.json", "--report", "report.json")
    counts = engine.counts()
    outcome = engine("there.json")
    for name in names:
        assert rows_of(engine, f"there/{name}") == rows_of(engine, f"here/{name}") != [], name
    assert engine.counts() == counts
    assert busy_workers(outcome, "given") == 2
    assert outcome.stderr.count("runs in 2 tasks") == sum(QUERIES[name][0] for name in names)


def test_keyed_windows_give_the_same_rows(engine):
    seeded = random.Random(3)
    rows = [(10 * n + seeded.randrange(3000), seeded.choice("abcdefg"), n) for n in range(12_000)]
    for part in range(3):
        lines = "".join(f"{at},{city},{n}\n" for at, city, n in rows[part * 4000 :][:4000])
        engine.write(f"in/{part}.csv", "at,city,n\n" + lines)
    total = [{"name": "total", "function": "sum", "field": "n"}]
    window = {"type": "window-aggregate", "time_field": "at", "group_by": ["city"], "aggregates": total}
    window |= {"window": "9s", "slide": "3s", "allowed_lateness": "1s"}
    files = [{"type": "file", "path": "in/"}]
    Culvert(engine.folder)("run", wired(engine, "here.json", files, [parquet("here/")], [window]))
    pace = {**SLOWLY, "read_limit.rows_per_second": 6000}
    outcome = engine(wired(engine, "there.json", files, [parquet("there/")], [window], **pace))
    assert rows_of(engine, "there") == rows_of(engine, "here")
    assert busy_workers(outcome, "given") == 2
    assert len(re.findall(COMMITTED, outcome.stderr)) > 1


def test_a_topic_streams_to_files_until_it_is_stopped(engine, kafka, topic):
    kafka.create(topic, 4)
    kafka.send(topic, numbers(1000, partitions=4))
    source = end(kafka, topic, follow=True, start_mode="earliest")
    job = engine.job(source, folder(), parallelism=2, **{"checkpoint.interval": 500})
    process = engine.start(job)
    await_line(process, "committed: 1000 rows")
    kafka.send(topic, numbers(1000, 1000, partitions=4))
    await_line(process, "committed: 2000 rows")
    process.send_signal(signal.SIGINT)
    assert busy_workers(engine.finish(process), "read") == 2
    assert engine.report()["status"] == "stopped"
    kafka.send(topic, numbers(1000, 2000, partitions=4))
    local = Culvert(engine.folder)
    process = local.start("run", job)  # the state is the same everywhere
    wait_until(lambda: len(stored_ids(engine)) >= 3000)
    process.terminate()
    local.finish(process)
    assert stored_ids(engine) == list(range(3000))


def test_scheduled_loads_reach_every_kind_of_target(flink, postgres, kafka, topic):
    """Table by table and by a cursor; into a lake, a topic whose loader is the driver's, and single files."""
    for name in ("a", "b"):
        postgres.fill(name, 3000)
    lake = f"iceberg://{flink.folder}/lake/shop"
    sinks = [{"type": "iceberg", "url": lake, "mode": "upsert"}, end(kafka, topic, mode="append")]
    sinks.append({"type": "file", "path": "${table_name}.csv", "mode": "append"})
    job = flink.job(postgres.end(tables=["a", "b"], cursor="id", **{"split.size": 500}), sinks)
    flink(job, "--keep-going")
    postgres.sql("INSERT INTO b VALUES (3001, 'row 3001')")
    flink(job, "--keep-going")
    assert sorted(read for read, _, _ in flink.counts()) == [0, 0, 0, 1, 1, 1]
    assert ids(values(kafka, topic)) == sorted([*range(1, 3001), *range(1, 3002)])
    assert (flink.folder / "b.csv").read_text() == as_csv(numbered(3001))
    Culvert(flink.folder)("verify", postgres.url, lake, "--table", "*")


def flink_job(process):
    return await_line(process, r"JobID (\w+)")[1]


def flink_gauges(cluster, job, name):
    vertex = f"jobs/{job}/vertices/{cluster.ask(f'jobs/{job}')['vertices'][0]['id']}"
    found = cluster.ask(f"{vertex}/subtasks/metrics?get=Source__culvert.culvert.{name}&agg=sum")
    return found[0]["sum"] if found else None


def take_savepoint(flink, job):
    """Flink can refuse one, and can fail the job after making it; see docs/scaling.md."""
    for _ in range(3):
        request = flink.cluster.ask(f"jobs/{job}/stop", {"targetDirectory": str(flink.folder / "savepoints")})
        status = f"jobs/{job}/savepoints/{request['request-id']}"
        wait_until(lambda status=status: flink.cluster.ask(status).get("operation"))
        operation = flink.cluster.ask(status)["operation"]
        if "location" in operation:
            return operation["location"]
        cause = operation["failure-cause"]["stack-trace"]
        warnings.warn(f"Flink did not stop cleanly: {cause[:3000]}", stacklevel=1)
        if made := re.search(r"savepoint has been created at: (\S+?),? ", cause):
            return made[1]
    pytest.fail(cause)


@sources("gtid")
def test_changes_follow_through_a_killed_worker_and_a_savepoint(flink, source, postgres):
    source.fill("t", 3000)
    changes = (
        f"UPDATE t SET body = concat('v', {n}) WHERE id % 7 = {n % 7}; DELETE FROM t WHERE id = {n}" for n in range(99)
    )

    def change_and_await(process, *more):
        source.sql(";".join([next(changes) for _ in range(20)] + list(more)))
        expected = everything(source)
        wait_until(lambda: process.poll() is not None or (postgres.tables() and everything(postgres) == expected), 120)
        assert process.poll() is None, "".join(process.said)

    job = flink.job(cdc_end(source, **{"snapshot.split.size": 500}), postgres.end(), **{"checkpoint.interval": 500})
    process = flink.start(job, "-p", 2)
    await_line(process, COMMITTED)
    change_and_await(process)
    wait_until(lambda: (flink_gauges(flink.cluster, flink_job(process), "rows_written") or 0) > 3000)
    flink.cluster.kill_worker()
    change_and_await(process)
    await_line(process, "restart 1 of")
    change_and_await(process, "ALTER TABLE t ADD n int DEFAULT 5", "UPDATE t SET id = id + 5000 WHERE id > 2900")
    savepoint = take_savepoint(flink, flink_job(process))
    outcome = flink.finish(process)
    assert busy_workers(outcome, "read") == busy_workers(outcome, "written") == 2
    assert flink.report()["tables"][0]["lag_seconds"] >= 0

    flink.cluster.fill()
    process = flink.start(job, "-p", 3, "-s", savepoint, "--state-dir", "elsewhere")
    change_and_await(process)
    assert int(await_line(process, r"resuming run \w+ from checkpoint (\d+)")[1]) > 2
    flink.cluster.ask(f"jobs/{flink_job(process)}?mode=cancel", method="PATCH")
    flink.finish(process)
    assert flink.report()["status"] == "stopped"


def test_a_savepoint_is_enough_for_files_to_get_each_row_once(flink, kafka, topic):
    kafka.create(topic, 3)
    kafka.send(topic, numbers(16_000, partitions=3))
    job = flink.job(end(kafka, topic, start_mode="earliest"), folder(), **SLOWLY)
    process = flink.start(job)
    await_line(process, COMMITTED, 2)
    savepoint = take_savepoint(flink, flink_job(process))
    flink.finish(process, code=1)
    assert 0 < len(stored_ids(flink)) < 16_000
    for _ in range(2):  # the second finds that the run has finished
        flink(job, "-p", 3, "-s", savepoint, "--state-dir", "elsewhere")
        assert stored_ids(flink) == list(range(16_000))


def test_a_failure_reads_as_in_a_local_run(engine, postgres):
    postgres.sql("CREATE TABLE t (id bigint PRIMARY KEY, body varchar(7))")
    engine.write("t.csv", as_csv(numbered(1000)))
    job = engine.job({"type": "file", "path": str(engine.folder / "t.csv")}, postgres.end(mode="upsert"))
    local = Culvert(engine.folder)("run", job, "--report", "report.json", code=1)
    error = engine.report()["error"]
    assert f"error: {error}\n" in local.stderr
    outcome = engine(job, "--fresh", code=1)
    assert f"\nerror: {error}\n" in outcome.stderr
    assert (engine.report()["status"], engine.report()["error"]) == ("failed", error)
    assert postgres.server.password not in outcome.stderr


@pytest.mark.skipif(not TUTORIAL.exists(), reason="the tutorial is not in ../shared")
def test_the_tutorials_socket_job_runs_through_its_script(flink):
    home = flink.environment.pop("FLINK_HOME")
    flink.write("config/seatunnel-env.sh", f"FLINK_HOME=${{FLINK_HOME:-{home}}}")
    script = Culvert(flink.folder)
    script.program = PACKAGE / "bin" / "start-seatunnel-flink.sh"
    script.environment = {**flink.environment, "SEATUNNEL_HOME": str(flink.folder)}
    with LineServer() as server:
        server.send_and_close("ann#17\nbob#19\nsolo")
        script("--config", flink.write("example01.sh", tutorial_job(1, server.port)), "-i", "age=18", "-p", 2)
    printed = (flink.cluster.folder / "workers.log").read_text().splitlines()
    assert [json.loads(line) for line in printed if line.startswith('{"info"')] == [
        {"info": "bob#19", "name": "bob", "age": "19"}
    ]


def test_only_one_attempt_of_a_speculated_task_counts(spark, postgres):
    postgres.fill("t", 9000)
    postgres.sql("CREATE TABLE copied (id bigint, body text)")
    query = postgres.end(query="SELECT * FROM t")  # one task, so that the other worker is free
    sinks = [parquet("out/"), postgres.end(table="copied", mode="append")]
    eager = {"spark.speculation": "true", "spark.speculation.task.duration.threshold": "500ms"}
    eager["spark.speculation.efficiency.enabled"] = "false"
    outcome = spark(spark.job(query, sinks, **eager, **{"read_limit.rows_per_second": 2000}))
    assert "as speculatable" in outcome.stderr
    assert rows_of(spark, "out") == postgres.rows("copied") == numbered(9000)
    assert [file for file in spark.files() if "/." in file] == []
    single_file = {"type": "file", "path": "one.csv"}
    assert "needs its rows in order" in spark(spark.job(query, single_file, **eager), code=1).stderr


def test_a_plugin_travels_to_the_workers(spark):
    (spark.folder / "plugins").mkdir()
    compile_plugin(PACKAGE, ROOT / "examples/plugin/example.cpp", spark.folder / "plugins/example.so")
    source = {"type": "random-number", "interval_ms": 1, "rows": 100}
    outcome = spark(spark.job(source, parquet("out/")), "--plugin-dir", "plugins")
    assert spark.query("SELECT id FROM 'out/*.parquet' ORDER BY id") == [(n,) for n in range(1, 101)]
    assert busy_workers(outcome, "read") == 1


def path_with(*folders):
    return ":".join([*map(str, folders), os.environ["PATH"]])


def test_the_guide(culvert, flink_cluster, spark_cluster, mysql_server, postgres_server, minio_server):
    shop, warehouse = named_database(mysql_server, "shop"), named_database(postgres_server, "warehouse")
    warehouse.sql("CREATE SCHEMA shop")
    shop.fill("orders", 3)
    shop.fill("order_lines", 5)
    job = (ROOT / "examples/mysql-to-postgres.conf").read_text()
    job = job.replace("localhost:3306", address(mysql_server)).replace("localhost:5432", address(postgres_server))
    places = {"examples/mysql-to-postgres.conf": culvert.write("job.conf", job.replace("= 4", "= 2"))}
    places |= {"s3://etl/state": "$STATE", " --master yarn": "", " 8 ": " 2 "}
    variables = {**flink_cluster.variables, **spark_cluster.variables, "PATH": path_with(PACKAGE / "bin")}
    variables |= {"SHOP_PASSWORD": mysql_server.password, "WAREHOUSE_PASSWORD": postgres_server.password}
    flink_cluster.fill()
    spark_cluster.fill()
    guide = Guide(culvert, "scaling.md", places, STATE=minio_server.url("scaling"), **variables)
    check, *runs = guide.take("--engine flink").splitlines()
    guide.execute(check)
    for rows, command in enumerate(runs, 4):
        shop.sql(f"INSERT INTO orders VALUES ({rows}, 'row {rows}')")
        guide.execute(command)
        assert (warehouse.rows("shop.orders"), warehouse.rows("shop.order_lines")) == (numbered(rows), numbered(5))


def test_a_spark_program_reads_and_writes_frames(culvert, spark, postgres, clickhouse):
    postgres.sql(
        "CREATE TABLE t AS SELECT n::bigint AS id, '页' || n % 3 AS page, (n / 8.0)::numeric(9, 3) AS d, "
        "timestamptz '2024-01-01 00:00:00.123456Z' + n * interval '1 s' AS at, timestamp '1500-01-01' + n * interval '1 d' AS wall, "
        "CASE WHEN n % 5 > 0 THEN ARRAY[n, NULL] END AS list, '\\x00ff'::bytea AS raw FROM generate_series(1, 30000) n;"
        "ALTER TABLE t ADD PRIMARY KEY (id)"
    )
    clickhouse.sql(
        "CREATE TABLE page_users (page String, users AggregateFunction(groupBitmap, UInt64)) ENGINE = MergeTree ORDER BY page"
    )
    checks = spark.write("checks.py", (ROOT / "examples" / "spark_bitmaps.py").read_text() + FRAME_CHECKS)
    postgres.sql("CREATE VIEW visits AS SELECT page, id * id * 11 AS user_id FROM t")
    variables = {"SOURCE_URL": postgres.url, "TARGET_URL": clickhouse.url, "CULVERT_WORKER_HOME": str(PACKAGE)}
    variables["PATH"] = path_with(PACKAGE / "bin", spark.cluster.home / "bin")
    with Guide(
        culvert, "scaling.md", {"examples/spark_bitmaps.py": checks}, **spark.cluster.variables, **variables
    ) as guide:
        del guide.left[0]  # which test_the_guide follows
    answers = json.loads(re.search(r'(?m)^\{"count".*', guide.output)[0])
    assert answers["count"] == 30_000
    assert answers["functions"] == [[1, 2**40], [2], [1, 3, 2**40], 3, True, None, [2]]
    assert re.search(r"table .*no_such", answers["error"])
    assert postgres.value("SELECT count(*) FROM (TABLE t INTERSECT ALL TABLE back) AS same") == "30000"
    assert postgres.value("SELECT count(*) FROM back") == "30000"
    sums = "SELECT page, bitmapCardinality(users), arraySum(bitmapToArray(users)) FROM page_users ORDER BY page"
    assert clickhouse.sql(sums) == postgres.sql("SELECT page, count(*), sum(user_id) FROM visits GROUP BY 1 ORDER BY 1")


FRAME_CHECKS = """
import json
url = os.environ["SOURCE_URL"]
read = spark.read.format("culvert").options(**{"split.size": 5000})
frame = read.option("table", "t").load(url)
write = lambda rows: rows.write.format("culvert").options(table="back", key="id")
write(frame.where("id <= 20000").withColumn("page", frame.page.substr(1, 1))).save(url)
write(frame.repartition(3)).option("mode", "upsert").save(url)
a, b = "culvert.bitmapBuild(array(1, 2, NULL, 1099511627776))", "culvert.bitmapTo64(culvert.bitmapBuild(array(2, 3)))"
lists = ", ".join(f"culvert.bitmapToArray(culvert.bitmap{name}({a}, {b}))" for name in ("Andnot", "And", "Xor"))
common = f"(SELECT culvert.bitmapToArray(culvert.groupBitmapAndState(x)) FROM (SELECT explode(array({a}, NULL, {b})) x))"
others = f"culvert.bitmapCardinality({a}), culvert.bitmapContains({b}, 3), culvert.bitmapCardinality(NULL)"
try:
    read.option("table", "no_such").load(url)
except Exception as refusal:
    error = str(refusal)
functions = list(spark.sql(f"SELECT {lists}, {others}, {common}").first())
print(json.dumps({"count": frame.count(), "functions": functions, "error": error}))
"""
