"""Plugins that are built against the installed package."""

import json
import re
import shutil
import signal

import pytest
from harness import KILLED, ROOT, as_csv, numbered, wait_until
from manual_rig import Guide
from package_rig import IN_ONE_WORKER, alone, build_example, building, compile_plugin

pytestmark = IN_ONE_WORKER
PAIRS = {"type": "pairs", "path": "out"}


@pytest.fixture(scope="module")
def plugins(installation, tmp_path_factory):
    folder = build_example(installation, "plugin", tmp_path_factory.mktemp("plugins"))
    compile_plugin(installation, ROOT / "tests/plugins/probe.cpp", folder / "probe.so")
    return folder


@pytest.fixture
def culvert(culvert, plugins):
    culvert.environment["CULVERT_PLUGIN_DIR"] = str(plugins)
    return culvert


def ids_written(culvert):
    lines = "".join(file.read_text() for file in (culvert.folder / "out").glob("*.txt"))
    return sorted(int(number) for number in re.findall(r'^id="(\d+)"', lines, re.MULTILINE))


def transforming(culvert, rows, *processors):
    culvert.write("in.csv", rows)
    pipeline = {"source": {"type": "file", "config": {"path": "in.csv"}}, "processors": processors}
    return culvert.write("job.yaml", json.dumps({"pipeline": pipeline | {"sink": {"type": "console"}}}))


def test_the_example_runs_from_the_installations_folder(installation, plugins, culvert):
    example = installation / "share/culvert/examples/plugin"
    command = [installation / "bin/culvert", "run", example / "job.yaml"]
    assert "there is no source called 'random-number'" in alone(culvert.folder, *command, code=2).stderr
    copy = shutil.copy(plugins / "libexample.so", installation / "plugins")
    try:
        alone(culvert.folder, *command, "--report", "report.json", "--metrics-file", "metrics")
    finally:
        (installation / copy).unlink()
    assert ids_written(culvert) == list(range(1, 101))
    assert (culvert.counts(), culvert.report()["tables"][0]["guarantee"]) == ([(100, 100, 0)], "exactly-once")
    assert re.search(r"RandomNumber.*\} 100$", (culvert.folder / "metrics").read_text(), re.MULTILINE)
    assert len((example / "example.cpp").read_text().splitlines()) < 150


def test_the_guide(installation, culvert):
    variables = {"CULVERT_PLUGIN_DIR": "", **building()}
    with Guide(culvert, "plugins.md", {"=PREFIX": "=$PWD/PREFIX"}, **variables):
        (culvert.folder / "PREFIX").symlink_to(installation)
    assert ids_written(culvert) == list(range(1, 101))


def test_plugins_are_listed_and_their_options_checked(culvert, plugins):
    listed = culvert("plugins", "--plugin-dir", plugins, env={"CULVERT_PLUGIN_DIR": ""}).stdout
    assert re.search(r"^source +RandomNumber +Numbers from 0 to 99", listed, re.MULTILINE)
    assert re.search(r"^function +repeated +\(string, bigint\) -> string\. The text", listed, re.MULTILINE)
    assert "interval_ms (integer; default 1000)\n      The time between" in culvert("plugins", "random-number").stdout
    wrong = culvert("check", culvert.job({"type": "parts", "part": 1, "parts": 51}, {"type": "pairs"}), code=2).stderr
    for message in ("did you mean 'parts'?", "'parts' must be at most 50", "option 'path' is missing"):
        assert message in wrong
    wrong = culvert("check", culvert.job({"type": "parts", "parts": 13}, PAIRS), code=2).stderr
    assert re.search(r"job.yaml:1:\d+: Parts: 13 is unlucky\s.*take 14", wrong)
    assert "'nowhere' does not exist" in culvert("plugins", "--plugin-dir", "nowhere", code=2).stderr


@pytest.mark.parametrize(
    "point", ["reader.batch:9", "writer.prepared:2", "checkpoint.saved_before_commit:2", "commit.done:2"]
)
def test_a_killed_job_has_each_row_once(culvert, point):
    job = culvert.job({"type": "random-number", "interval_ms": 5, "rows": 150}, PAIRS, **{"checkpoint.interval": 100})
    culvert("run", job, fail_at=point, code=KILLED)
    assert "resuming" in culvert("run", job).stderr
    assert ids_written(culvert) == list(range(1, 151))
    assert list((culvert.folder / "out").glob(".*")) == []


def test_an_endless_source_stops_goes_on_and_is_told_of_checkpoints(culvert):
    job = culvert.job({"type": "queue"}, PAIRS, **{"checkpoint.interval": 100})
    count = 0
    for _ in range(2):
        process = culvert.start("run", job)
        wait_until(lambda before=count: len(ids_written(culvert)) > before)
        process.send_signal(signal.SIGTERM)
        culvert.finish(process)
        count = int((culvert.folder / "confirmed").read_text().split()[-1])
        assert ids_written(culvert) == list(range(1, count + 1))


def test_parts_are_read_at_once_with_their_types(culvert):
    culvert(
        "copy", "parts://", "out.parquet", "--from-option", "parts=5", "--parallelism", "3", "--exclude-column", "half"
    )
    assert culvert.query("SELECT id, body FROM 'out.parquet'") == numbered(50)
    assert culvert("copy", "parts://", "-").rows[1:3] == [
        {
            "id": 2,
            "body": "row 2",
            "even": True,
            "half": 1,
            "day": "1969-12-30",
            "at": "1970-01-01T00:00:00.000002",
        },
        {
            "id": 3,
            "body": "row 3",
            "even": None,
            "half": "1.5",
            "day": "1969-12-29",
            "at": "1970-01-01T00:00:00.000003",
        },
    ]


def test_a_source_is_previewed_and_verified(culvert):
    assert [row["id"] for row in culvert("preview", culvert.job({"type": "queue"}, PAIRS), "-n", 3).rows] == [1, 2, 3]
    assert culvert.files() == ["job.yaml"]
    culvert("copy", "parts://", "sqlite:out.db", "--key", "id")
    culvert("verify", "parts://", "sqlite:out.db", "--key", "id")
    culvert("verify", "parts://", "sqlite:out.db", "--key", "id", "--from-option", "parts=2", code=3)


def test_a_passing_fault_restarts_a_part_without_doubling_it(culvert):
    job = culvert.job({"type": "parts", "parts": 3, "fault": "once"}, PAIRS, **{"job.retry.interval.seconds": 0})
    assert "Parts: the line dropped; restart 1" in culvert("run", job).stderr
    assert ids_written(culvert) == list(range(1, 31))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("access", r"Parts: the token \*+ is wrong\s.*renew it"),
        ("short", "a column has 6 values for 5 rows"),
        ("type", "column 'id' cannot take text"),
        ("odd", "an exception of an unknown type"),
    ],
)
def test_a_plugins_failure_is_the_jobs(culvert, fault, message):
    failed = culvert("run", culvert.job({"type": "parts", "fault": fault, "token": "hunter22"}, PAIRS), code=1)
    assert re.search(message, failed.stderr)
    assert "hunter22" not in failed.stderr


def test_bad_rows_of_a_source_and_a_sink_are_rejected(culvert):
    culvert(
        "copy",
        "parts://",
        "journal://",
        "--from-option",
        "fault=bad-row",
        "--max-rejects",
        2,
        "--report",
        "report.json",
    )
    assert culvert.counts() == [(10, 8, 2)]
    assert "seven is bad" in str(culvert.rejects())
    culvert.write("in.csv", as_csv([(1, "a"), (-2, "b")]))
    assert "it is negative" in culvert("copy", "in.csv", "journal://", code=1).stderr
    culvert("copy", "in.csv", "journal://", "--max-rejects", 1, "--report", "report.json", "--fresh")
    assert (culvert.counts(), culvert.report()["tables"][0]["guarantee"]) == ([(2, 1, 1)], "at-least-once")


def test_changes_reach_only_a_sink_that_takes_them(culvert):
    rows = ", ".join(
        f"{{kind = {kind}, fields = [7]}}" for kind in ("INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE")
    )
    source = f"source {{ FakeSource {{ schema {{ table = t, fields {{ id = int }} }}, key = id, rows = [{rows}] }} }}\n"
    culvert("run", culvert.write("job.conf", source + "sink { Journal {} }"))
    assert (culvert.folder / "journal").read_text().splitlines() == [f"t id {kind} 7" for kind in range(4)]
    refused = culvert("run", culvert.write("job.conf", source + "sink { Pairs { path = out } }"), code=2)
    assert "has updates and deletes, which Pairs does not take" in refused.stderr


def test_a_sink_takes_many_tables(culvert, postgres):
    postgres.sql(";".join(f"CREATE TABLE t{n} AS SELECT {n} AS id, 1.50 AS price, NULL::int AS no" for n in range(40)))
    culvert("run", culvert.job(postgres.end(tables=["*"]), PAIRS, parallelism=1))
    assert ids_written(culvert) == list(range(40))
    assert 'id="7" price="1.50"\n' in [file.read_text() for file in (culvert.folder / "out").iterdir()]


def test_a_transform_replaces_adds_drops_and_rejects(culvert):
    job = transforming(culvert, "id,body\n1,né\n2,\n3,bad\n4,x\n", {"type": "measure"})
    done = culvert("run", job, "--max-rejects", 1, "--report", "report.json")
    assert done.rows == [{"id": 1, "body": "[né]", "size": 3}, {"id": 4, "body": "[x]", "size": 1}]
    assert (culvert.counts(), culvert.report()["tables"][0]["filtered"]) == ([(4, 2, 1)], 1)
    assert (
        "it needs a column body" in culvert("run", transforming(culvert, "id\n1\n", {"type": "measure"}), code=2).stderr
    )


@pytest.mark.parametrize("dialect", ["query", "sql"])
def test_functions_are_called_from_sql(culvert, dialect):
    query = "SELECT repeated(body, n) AS r, halved(n) AS h, is_later(t, d, n = 2) AS l, reverse(body) AS v FROM rows"
    rest = "2024-01-02 00:00:01,2024-01-02"
    rows = f"body,n,t,d\nlonger than twelve,2,{rest}\n,1,{rest}\nab,-1,{rest}\n"
    done = culvert("run", transforming(culvert, rows, {"type": "sql", "config": {dialect: query}}), "--max-rejects", 1)
    assert done.rows == [
        {"r": "longer than twelve" * 2, "h": 1, "l": False, "v": "evlewt naht regnol"},
        {"r": None, "h": "0.5", "l": True, "v": None},
    ]
    assert "the count is negative" in str(culvert.rejects())
    assert "SQL has a function reverse of its own" in done.stderr


def test_a_function_works_in_a_query_of_all_rows(culvert):
    query = {"type": "sql", "config": {"sql": "SELECT sum(length(repeated(body, 2)))::BIGINT AS total FROM t"}}
    rows = numbered(5000)
    assert culvert("run", transforming(culvert, as_csv(rows), query)).rows == [
        {"total": sum(2 * len(body) for _, body in rows)}
    ]


def test_broken_plugins_are_named_and_refused_and_the_rest_works(culvert, installation, plugins):
    entry = (
        "const struct CulvertPlugin* culvert_plugin_entry(void) { static struct CulvertPlugin p = {%s}; return &p; }"
    )
    source = 'static struct CulvertSource s[2] = {{{"%s", "", ""}}};' + entry % "CULVERT_PLUGIN_ABI, s"
    programs = {
        "future": (entry % "99", "it is built for ABI 99, and this culvert has 1"),
        "other": ("int other;", "it has no function culvert_plugin_entry"),
        "unlinked": ("void gone(void); void use(void) { gone(); }", "undefined symbol: gone"),
        "hollow": (source % "Hollow", "'Hollow' lacks one of describe, open, read and close"),
        "twin": (source % "kafka", "there is a source called 'kafka' already"),
    }
    reasons = {"text": "it is not a shared library", "cut": "it is cut short"}
    culvert.write("bad/text.so", "")
    culvert.write("bad/cut.so", (plugins / "probe.so").read_bytes()[:9000])
    for name, (code, reason) in programs.items():
        reasons[name] = reason
        file = culvert.folder / culvert.write(f"bad/{name}.c", f"#include <culvert/plugin.h>\n{code}\n")
        compile_plugin(installation, file, file.with_suffix(".so"))
    listed = culvert("plugins", "--plugin-dir", "bad", code=1)
    for name, reason in reasons.items():
        assert re.search(f"the plugin bad/{name}.so is refused: .*{re.escape(reason)}", listed.stderr)
    assert "Hollow" not in listed.stdout
    assert len(culvert("copy", "parts://", "-", "--plugin-dir", "bad").rows) == 10
