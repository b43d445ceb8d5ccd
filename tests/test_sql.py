"""What both dialects share: streaming, lookups, queries over all rows, keys and bad rows."""

import re
import signal

import pyarrow.parquet
import pytest
from harness import KILLED, as_csv, numbered, wait_until
from transform_jobs import PARQUET, LineServer, fake, run, sql, values, write_job, written

PEOPLE = fake("id = int, name = string, city = int", [1, "ann", 10], [2, "bob", 20], [3, None, 10], key="id")
CITIES = fake("id = int, city = string", [10, "Oslo"], [30, "Rome"], name="cities")
CSV = "File { path = in.csv, plugin_output = t }\n"


def standard(query):
    return sql(query, key="sql")


def test_sql_and_engine_duckdb_are_standard(culvert):
    query = "select 7 / 2, name || '!', name <> 'x', substr(`name`, 9) from t where id <> 2; -- why"
    for transform in (standard(query), sql(query, options="engine = duckdb")):
        assert values(run(culvert, PEOPLE, transform)) == [["3.5", "ann!", True, ""], ["3.5", None, None, None]]
        assert [(table["read"], table["written"], table["filtered"]) for table in culvert.report()["tables"]] == [
            (3, 2, 1)
        ]


@pytest.mark.parametrize(
    "query",
    [
        "select name as id, id as name from t",
        "select * exclude (id) replace (city + 1 as city) from t where id > 1",
        "select * rename (id as name, name as id) from t",
        "select b as a, a as b from (select id as b, city as a from t) as t where a = 10",
        "with t as (select city as id, id as city from t), u as (select * from t) select id, u.city from u",
        "select id from (select unnest({'id': city}), id from t)",
        "select x, name from t as u(x)",
        "select id + 1 as x, x as y, city as id from t",
        "select to_json(t)::varchar, t.id from t",
        "select columns('id|city') * 2 from t",
        "from t select name",
        "select id, unnest(range(id)) as n from t",
        "select t.id, n from t, unnest([1, 2]) u(n) order by all",
        "select * from t join cities c on c.id = t.city order by 1",
        "select * from t full join cities using (id) order by id",
        "select c.*, t.id from cities c left join t on c.id = t.city order by all",
        "select city, count(*), sum(id)::int from t group by rollup (city) order by all",
        "select id, sum(id) over (order by id)::int, (select max(id) from cities) from t order by id desc limit 2",
        "select id from t union all select id from cities order by 1",
        "with recursive r(n) as (select id from t union select n + 1 from r where n < 5) from r order by 1",
    ],
)
def test_results_are_duckdbs_own(culvert, query):
    sources = PEOPLE + (CITIES if "cities" in query else "")
    tables = """CREATE TABLE t AS FROM (VALUES (1, 'ann', 10), (2, 'bob', 20), (3, NULL, 10)) v(id, name, city);
                CREATE TABLE cities AS FROM (VALUES (10, 'Oslo'), (30, 'Rome')) v(id, city);"""
    assert values(run(culvert, sources, standard(query))) == [list(row) for row in culvert.query(tables + query)]


@pytest.mark.parametrize("tail", ["where n % 3 > 0", "where n % 3 > 0 order by n"])
def test_every_type_passes_through_duckdb_unchanged(culvert, tail):
    made = """SELECT n, n % 2 = 0 AS b, (n % 100)::TINYINT AS t, n::UBIGINT AS u, n / 7 AS d, (n / 8)::DECIMAL(9,3) AS p,
        (n * 1e15)::DECIMAL(38,10) AS w, nullif(repeat('é', n % 40), '') AS s, encode(n::VARCHAR) AS raw,
        DATE '2020-01-01' + n::INT AS day, TIME '01:02:03.456789' AS clock, make_timestamp(n * 1234567) AS wall,
        make_timestamp_ns(n * 1234567891) AS nanos, to_timestamp(n) AS instant, if(n % 5 = 0, NULL, range(n % 4)) AS l,
        MAP {n::VARCHAR: [n]} AS m, {'x': nullif(n % 3, 1), 'y': {'z': [n::VARCHAR], 'w': if(n % 7 = 0, NULL, {'v': n})}} AS r FROM range(9000) t(n)"""
    culvert.query(f"COPY ({made}) TO '{culvert.folder}/in.parquet'")
    names = pyarrow.parquet.read_schema(culvert.folder / "in.parquet").names[1:]
    query = f"select n, {', '.join(f'if(n >= 0, {name}, null) as {name}' for name in names)} from t {tail}"
    run(culvert, "File { path = in.parquet, plugin_output = t }", standard(query), PARQUET)
    everything = "SELECT COLUMNS(*)::VARCHAR FROM {} WHERE n % 3 > 0 ORDER BY n"
    assert culvert.query(everything.format("'out/*.parquet'")) == culvert.query(everything.format("'in.parquet'"))


def test_types_that_only_duckdb_has_become_columns(culvert):
    query = """select 1::hugeint a, interval 90 minute b, uuid '00000000-0000-0000-0000-000000000001' c, json('{"k":1}') d,
               'x'::enum('x') e, null f, array_value(1, 2) g, row(1, 'a') h, timestamp_s '2020-01-01' i from t where id = 1"""
    assert values(run(culvert, PEOPLE, standard(query))) == [
        [
            1,
            "01:30:00",
            "00000000-0000-0000-0000-000000000001",
            {"k": 1},
            "x",
            None,
            [1, 2],
            {"f0": 1, "f1": "a"},
            "2020-01-01T00:00:00",
        ]
    ]


def test_numbers_without_a_scale_keep_their_digits(culvert, postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1.50), (2, 1e-30), (3, 250)")
    source = f'Jdbc {{ {postgres.jdbc()}, table_path = "public.t", plugin_output = t }}'
    assert values(run(culvert, source, sql("select n from t where id < 3"))) == [["1.50"], ["0." + "0" * 29 + "1"]]
    outcome = run(culvert, source, sql("select concat(n * n) from t"), env="rejects.max = 1")
    assert values(outcome) == [["2.25"], ["62500"]]
    assert "in SQL" in culvert.rejects()[0]["reason"]


def test_bad_rows_are_rejected_one_by_one(culvert):
    rows = [(key, "x" if key % 1999 == 0 else str(key)) for key in range(1, 10_001)]
    culvert.write("in.csv", as_csv(rows))
    transform = sql("select id, cast(body as int) * 2 as twice from t where id <> 5")
    message = run(culvert, CSV, transform, PARQUET, code=1).stderr
    assert re.search(r"(?s)in.csv:2000.*'x' is not a whole number", message), message
    culvert("run", write_job(culvert, CSV, transform, PARQUET, "rejects.max = 5"), "--fresh")
    assert sorted(written(culvert)["twice"].to_pylist()) == [2 * key for key, body in rows if body != "x" and key != 5]
    assert sorted(reject["row"]["id"] for reject in culvert.rejects()) == [1999, 3998, 5997, 7996, 9995]


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("nmae from t", '"nmae" not found.*name'),
        ("frm t where", "syntax error"),
        ("no_such(id) from t", "no function 'no_such'"),
        ("id + ? from t", "no parameters"),
        ("* from t, read_csv('job.conf')", "disabled"),
    ],
)
def test_check_names_the_line_of_a_mistake_in_standard_sql(culvert, second_line, message):
    errors = culvert("check", write_job(culvert, PEOPLE, standard(f"select 'é',\n{second_line}")), code=2).stderr
    assert re.search(f"(?s)job.conf:2\\b.*{message}", errors), errors


@pytest.mark.parametrize("query", ["copy t to 'x.csv'", "select 1 from t; select 2 from t", "install httpfs"])
def test_only_one_select_is_taken(culvert, query):
    assert "one SELECT" in culvert("check", write_job(culvert, PEOPLE, standard(query)), code=2).stderr


STREAM = "SocketStream { host = 127.0.0.1, port = %d, result_table_name = %s, field_name = line }\n"


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("select count(*) from s", "aggregates with count()"),
        ("select line from s group by line", "groups rows"),
        ("select * from (select line from s order by 1)", "sorts rows"),
        ("select distinct line from s", "has DISTINCT"),
        ("select row_number() over () from s", "window function row_number()"),
        ("select * from s a join s b on a.line = b.line", "more than once"),
        ("select * from cities left join s on city = line", "must see all of the stream"),
        ("select * from cities where city in (select line from s)", "subquery outside FROM"),
        ("select * from s join other on s.line = other.line", "both never end"),
    ],
)
@pytest.mark.parametrize("key", ["sql", "query"])
def test_check_refuses_what_cannot_be_streamed(culvert, query, reason, key):
    sources = STREAM % (1, "s") + STREAM % (1, "other") + "File { path = in.csv, plugin_output = cities }"
    errors = culvert("check", write_job(culvert, sources, sql(query, key)), code=2).stderr
    assert "cannot be streamed" in errors
    assert reason in errors


@pytest.mark.parametrize("key", ["sql", "query"])
def test_a_stream_is_joined_to_a_lookup_in_order(culvert, key):
    culvert.write("in.csv", as_csv(numbered(5000)))
    query = """select line, body from s left join (select id, max(body) body from t group by id) u
               on cast(line as int) = u.id where line not in (select cast(id as string) from t where id = 2)"""
    keys = [7000, 2, *range(4000, 3, -1)]
    with LineServer() as server:
        server.send_and_close("".join(f"{number}\n" for number in keys))
        outcome = run(culvert, STREAM % (server.port, "s") + CSV, sql(query, key))
    assert values(outcome) == [["7000", None]] + [[str(number), f"row {number}"] for number in keys[2:]]


def test_changes_keep_their_kinds_and_key(culvert, postgres):
    changes = fake(
        "id = int, name = string",
        *[[1, "a"], [2, "b"], [3, "c"], ("UPDATE_BEFORE", [1, "a"]), ("UPDATE_AFTER", [1, "z"]), ("DELETE", [2, "b"])],
        *[("UPDATE_BEFORE", [3, "c"]), ("UPDATE_AFTER", [3, "hidden"])],
        key="id",
    )
    sink = f'Jdbc {{ {postgres.jdbc()}, table = "public.copy", generate_sink_sql = true }}'
    run(culvert, changes, sql("select id as number, upper(name) as name from t where name <> 'hidden'"), sink)
    assert postgres.sql("SELECT * FROM copy") == [["1", "Z"]]
    assert "(number)" in postgres.value("SELECT indexdef FROM pg_indexes WHERE tablename = 'copy'")
    assert "RowKindExtractor" in run(culvert, changes, sql("select count(*) from t"), code=2).stderr


def test_a_join_across_databases(culvert, postgres, new_database):
    mysql = new_database("mysql")
    postgres.fill("a", 3000)
    mysql.fill("b", 2000)
    sources = f"""Jdbc {{ {postgres.jdbc()}, query = "select * from a", plugin_output = a }}
                  Jdbc {{ {mysql.jdbc()}, query = "select * from b", plugin_output = b }}"""
    query = "select count(*) n, count(b.id) found, max(a.body) last from a left join b on a.id = b.id + 1500"
    assert run(culvert, sources, sql(query)).rows == [{"n": 3000, "found": 1500, "last": "row 999"}]


def test_a_sort_larger_than_memory_spills_and_survives_a_kill(culvert):
    count = 1_500_000
    made = f"SELECT n AS id, repeat(md5(n::VARCHAR), 4) AS body FROM range({count}) t(n)"
    culvert.query(f"COPY ({made}) TO '{culvert.folder}/in.parquet'")
    query = standard("select id, body, row_number() over (order by body) as place from t")
    env = "memory = 64MB, checkpoint.interval = 100"
    job = write_job(culvert, "File { path = in.parquet, plugin_output = t }", query, PARQUET, env)
    culvert("run", job, fail_at="early.origin_done:1", code=KILLED)
    culvert("run", job, fail_at="checkpoint.saved_before_commit:2", code=KILLED)
    culvert("run", job)
    right = "count(*) FILTER (place = wanted AND body = repeat(md5(id::VARCHAR), 4))"
    ranked = "SELECT *, row_number() OVER (ORDER BY body) AS wanted FROM 'out/*.parquet'"
    assert culvert.query(f"SELECT count(*), {right} FROM ({ranked})") == [(count, count)]
    assert not [
        name
        for name in culvert.files()
        if name.startswith(".culvert") and "checkpoint" not in name and "lock" not in name
    ]


def test_a_resumed_stream_reads_its_lookup_again(culvert):
    sources = "File { path = orders/, watch = true, plugin_output = s }\n" + CSV
    job = write_job(
        culvert, sources, sql("select s.id, body from s join t using (id)"), PARQUET, "checkpoint.interval = 100"
    )
    for key, body in [(1, "old"), (2, "new")]:
        culvert.write("in.csv", as_csv([(1, body), (2, body), (3, body * key)]))
        culvert.write(f"orders/{key}.csv", f"id,n\n{key},0\n")
        process = culvert.start("run", job)
        wait_until(lambda key=key: len(list(culvert.folder.glob("out/*.parquet"))) == key)
        process.kill()
        process.wait()
    assert culvert.query("FROM 'out/*.parquet' ORDER BY id") == [(1, "old"), (2, "new")]


def test_a_long_query_stops_on_request(culvert):
    query = standard("select count(*) from t, range(1000000000000) where hash(range + id) = 0")
    process = culvert.pause_at("early.origin_done:1", "run", write_job(culvert, PEOPLE, query))
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: list(culvert.folder.glob(".culvert/*/kept/*")))
    process.terminate()
    assert "stopped" in culvert.finish(process, code=1).stderr
