"""The C API, the wheel and the Java API, each from its package."""

import hashlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from harness import ROOT, as_csv, numbered, wait_until
from manual_rig import Guide, address, named_database
from package_rig import IN_ONE_WORKER, alone, build_example, building

from servers.java import SHORT_LIVED, class_path, java_program
from servers.server import CACHE, free_port, installing, run

pytest_plugins = ["cdc_rig"]
pytestmark = IN_ONE_WORKER
POLARS = "polars==1.35.2"

SIGNALS = """
import culvert, resource, signal, sys, threading

def dispositions():  # but for glibc's own two signals
    lines = [line.split() for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
    return [int(mask, 16) & ~(3 << 31) for _, mask in lines]

for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
before = dispositions()
culvert.copy(sys.argv[1], sys.argv[2], table="*")
culvert.run(job_text='source { FakeSource { schema { fields { a = int } } } }, transform { Sql { query = "SELECT abs(a) FROM t" } }, sink { Console { limit = 0 } }')
stop = threading.Event()
listener = 'source { HttpListener { listen = "127.0.0.1:%s", schema { fields { a = int } } } }, sink { Console {} }'
culvert.run(job_text=listener % sys.argv[3], stop=stop, progress=lambda _: stop.set())
assert dispositions() == before, (before, dispositions())
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
try:
    culvert.copy(sys.argv[2], "out.csv", table="orders")
except culvert.CulvertError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def environment(dist):
    """A virtual environment with nothing but the wheel."""
    run([sys.executable, "-m", "venv", "--without-pip", dist / "venv"])
    run([sys.executable, "-m", "pip", "--python", dist / "venv", "install", "--no-index", *dist.glob("*.whl")])
    return dist / "venv"


@pytest.fixture(scope="module")
def python_path(environment):
    """Adds the wheel and Polars to the tests' own Python."""
    with installing(POLARS.replace("==", "-")) as polars:
        if not polars.exists():
            run([sys.executable, "-m", "pip", "install", "--upgrade", "--target", f"{polars}.part", POLARS])
            Path(f"{polars}.part").rename(polars)
    return f"{next(environment.glob('lib/*/site-packages'))}:{polars}"


def test_the_manuals_examples(installation, python_path, mysql_server, postgres_server, culvert):
    named_database(mysql_server, "shop").fill("orders", 3)
    named_database(postgres_server, "shop")
    places = {"@db/": f"@{address(mysql_server)}/", "@dw/": f"@{address(postgres_server)}/"}
    with Guide(culvert, "embedding.md", places, **building()) as guide:
        variables = {"PYTHONPATH": python_path, "PW": mysql_server.password, "LC_ALL": "C.UTF-8"}
        printed = alone(culvert.folder, sys.executable, "-c", guide.take("import culvert"), env=variables).stdout
        assert printed.startswith("3 exactly-once") and "Lagos" in printed
        assert sqlite3.connect(culvert.folder / "shop.db").execute("SELECT * FROM orders").fetchall() == numbered(3)
        java = guide.take("JobRequest")
        assert "".join(java.split()) in "".join((ROOT / "tests/embedding/java/Cases.java").read_text().split())
        guide.execute(f"cmake -B build -DCMAKE_PREFIX_PATH='{installation}'; cmake --build build; build/app")
    assert culvert.query("SELECT count(*) FROM 'orders.parquet'") == [(5,)]


def test_a_c_program_reads_feeds_and_watches(installation, culvert):
    relay = build_example(installation, "embedding", culvert.folder / "build") / "relay"
    culvert.write("in.csv", as_csv(numbered(100_000)))
    reading, writing = '{"from": "in.csv", "to": "arrow://rows"}', '{"from": "arrow://rows", "to": "out.parquet"}'
    [report] = alone(culvert.folder, relay, reading, writing).rows
    assert (report["status"], report["written"]) == ("succeeded", 100_000)
    assert culvert.query("FROM 'out.parquet'") == numbered(100_000)
    for wrong, message in [("{", "not a JSON object"), ('{"from": "a.csv", "to": "b.csv", "key": [[', "not a JSON")]:
        [report] = alone(culvert.folder, relay, reading, wrong, code=1).rows
        assert (report["status"], report["error_kind"], message in report["error"]) == ("failed", "job", True)


def test_the_wheel_runs_the_main_job_and_leaves_signals_alone(environment, new_database, postgres, tmp_path):
    mysql = new_database("mysql")
    mysql.fill("orders", 5000)
    assert (
        "File too large"
        in alone(tmp_path, environment / "bin/python", "-c", SIGNALS, mysql.url, postgres.url, free_port()).stdout
    )
    assert postgres.rows("orders") == numbered(5000)
    alone(tmp_path, environment / "bin/culvert", "verify", mysql.url, postgres.url, "--table", "orders")


def test_python_beside_its_own_arrow_duckdb_and_polars(python_path, new_database, tmp_path):
    postgres = new_database("wal")
    variables = {"PYTHONPATH": python_path, "POSTGRES": postgres.url}
    variables["PSQL"] = postgres.server.programs / "psql"
    cases = shutil.copy(ROOT / "tests/embedding/python_cases.py", tmp_path)
    alone(tmp_path, sys.executable, "-m", "pytest", "-q", "--tb=short", "--basetemp=runs", cases, env=variables)
    assert postgres.sql("SELECT price, name FROM from_python WHERE id = 1") == [["2418474.103366277600000001", "李明"]]


def test_a_users_type_checker_sees_the_packages_types(environment, tmp_path):
    (tmp_path / "use.py").write_text('import culvert\nculvert.copy("a", "b", mode="add").written + 1\n')
    check = [
        sys.executable,
        "-m",
        "mypy",
        "--python-executable",
        environment / "bin/python",
        "--cache-dir",
        CACHE / "mypy",
    ]
    assert 'Argument "mode" to "copy" has incompatible type' in alone(tmp_path, *check, "use.py", code=1).stdout


def test_java_feeds_reads_watches_and_stops(installation, tmp_path):
    table = pa.table({"id": [1, 2], "body": ["é", None]})
    with pa.ipc.new_stream(tmp_path / "in.arrows", table.schema) as file:
        file.write(table)
    shutil.copy(ROOT / "examples/orders.csv", tmp_path)
    cases = ROOT / "tests/embedding/java"
    jars = f"{installation}/share/culvert/java/culvert-core.jar:{class_path(cases / 'pom.xml')}"
    java = [java_program("java"), *SHORT_LIVED, "--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", jars]
    lines = alone(tmp_path, *java, cases / "Cases.java", env={"LC_ALL": "C.UTF-8"}).stdout.splitlines()
    assert lines[:3] == ["2 exactly-once", "[é, null]", "SUCCEEDED"]
    assert "did you mean 'table'?" in lines[3]
    assert lines[4:] == ["RUNNING", "STOPPED 5", "5"]
    assert sqlite3.connect(tmp_path / "java.db").execute('SELECT "b""😀" FROM rows').fetchall() == [("é",), (None,)]


def spring_jar(installation, home):
    """Built once for each content of the example and of culvert's jar."""
    example = installation / "share/culvert/examples/spring-boot"
    files = [*sorted(example.rglob("*.*")), installation / "share/culvert/java/culvert-core.jar"]
    with installing("spring-" + hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]) as project:
        if not (project / "built.jar").exists():
            shutil.copytree(example, project, dirs_exist_ok=True)
            variables = {**os.environ, **home, "JAVA_HOME": str(java_program("javac").resolve().parent.parent)}
            run(
                [java_program("mvn"), "-B", "-q", f"-Dmaven.repo.local={CACHE}/java/jars", "package"],
                cwd=project,
                env=variables,
            )
            (project / "target/pipelines.jar").rename(project / "built.jar")
    return project / "built.jar"


def test_the_spring_boot_example_follows_a_folder_and_stops_at_a_checkpoint(installation, culvert):
    home = {"CULVERT_HOME": str(installation), "LC_ALL": "C.UTF-8"}
    jar = spring_jar(installation, home)

    def stored():
        database = sqlite3.connect(culvert.folder / "shop.db", timeout=30)
        has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'orders'").fetchall()
        return has_table and database.execute("SELECT id, body FROM orders").fetchall()

    culvert.write("inbox/a.csv", as_csv(numbered(2)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([java_program("java"), *SHORT_LIVED, "-jar", jar], cwd=culvert.folder, env=home, **pipes)
    culvert.started.append(process)
    wait_until(lambda: stored() == numbered(2) or process.poll() is not None)
    process.send_signal(signal.SIGTERM)
    assert "2 read, 2 written" in culvert.finish(process, code=128 + signal.SIGTERM).stderr
    assert stored() == numbered(2)
