"""S3 on a real MinIO and HDFS on a real minicluster, filled and judged with their own clients."""

import csv
import io
import random
import signal
import socket
import threading
import uuid
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import KILLED, as_csv, numbered, wait_until

from servers import Minio

PACE = {"parallelism": 2, "checkpoint.interval": 100, "read_limit.rows_per_second": 1500}


class Place:
    """A new folder in a store, and a culvert that has the store's address and keys."""

    def __init__(self, store, culvert):
        self.store = store
        self.culvert = culvert
        self.folder = f"t{uuid.uuid4().hex[:10]}"
        if isinstance(store, Minio):
            culvert.environment |= store.environment()

    def url(self, name):
        return self.store.url(f"{self.folder}/{name}")

    def put(self, name, content):
        self.store.put(f"{self.folder}/{name}", content if isinstance(content, bytes) else content.encode())

    def get(self, name):
        return self.store.get(f"{self.folder}/{name}")

    def names(self):
        return self.store.names(self.folder)

    def rows(self):
        """Of all CSV files that can be seen."""
        texts = [self.get(name).decode() for name in self.names() if name.endswith(".csv") and "/." not in f"/{name}"]
        return sorted((int(row["id"]), row["body"]) for text in texts for row in csv.DictReader(io.StringIO(text)))

    def check_is_tidy(self):
        assert not [name for name in self.names() if "culvert" in name]
        assert not isinstance(self.store, Minio) or not self.store.open_uploads(self.folder)


@pytest.fixture(params=["minio", "hdfs"])
def place(request, culvert):
    return Place(request.getfixturevalue(f"{request.param}_server"), culvert)


@pytest.fixture
def bucket(minio_server, culvert):
    return Place(minio_server, culvert)


def test_reading_globs_partitions_and_odd_names(place, culvert):
    place.put("day=1/a b+%41&上.csv", "id;n\n1;x\n")
    place.put("day=2/deep/b.csv", "N,ID\ny,2\n")
    place.put("_SUCCESS", "done")
    rows = [{"id": 1, "n": "x", "day": "1"}, {"id": 2, "n": "y", "day": "2"}]
    assert culvert("copy", place.url(""), "-").rows == rows
    assert culvert("copy", place.url("*/a*.csv"), "-").rows == rows[:1]
    assert "there is no file" in culvert("copy", place.url("missing.csv"), "-", code=2).stderr


@pytest.mark.parametrize("extension", ["parquet", "orc", "csv.gz", "xlsx"])
def test_one_file_there_and_back(place, culvert, extension):
    culvert("copy", culvert.write("t.csv", as_csv(numbered(40_000))), place.url(f"a b/t.{extension}"))
    assert place.names() == [f"a b/t.{extension}"]
    culvert.write(f"got.{extension}", place.get(f"a b/t.{extension}"))
    for number, source in enumerate([place.url(f"a b/t.{extension}"), f"got.{extension}"]):
        culvert("copy", source, f"back{number}.csv")
        assert (culvert.folder / f"back{number}.csv").read_text() == as_csv(numbered(40_000))


def test_a_file_of_several_parts_or_blocks(place, culvert):
    table = pa.table({"noise": [random.Random(row).randbytes(9000) for row in range(2000)]})
    pq.write_table(table, culvert.folder / "t.parquet", row_group_size=100)
    culvert("copy", "t.parquet", place.url("t.parquet"))
    assert pq.read_table(io.BytesIO(place.get("t.parquet"))).equals(table)
    culvert("copy", place.url("t.parquet"), "back.parquet")
    assert pq.read_table(culvert.folder / "back.parquet").equals(table)


@pytest.mark.parametrize("size", [0, 8 << 20, (8 << 20) + 1])
def test_objects_at_the_edges_of_a_part(bucket, culvert, size):
    rows = ["x" * 1023] * (size // 1024)
    text = "".join(f"{row}\n" for row in rows).replace("x", "xx", size % 1024)
    culvert("copy", culvert.write("t.csv", "v\n" + text), bucket.url("t.csv"), "--to-option", "header=false")
    assert len(text) == size
    assert bucket.get("t.csv") == text.encode()


class Front(BaseHTTPRequestHandler):
    """Stands before the store, and sends the bytes of `server.answer(request, ask)`, where `ask()` gives the store's."""

    protocol_version = "HTTP/1.1"  # or the client waits a second for each "100 Continue"

    def relay(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))

        def ask():
            with closing(HTTPConnection(self.server.store)) as store:
                store.request(self.command, self.path, body, self.headers)
                answer = store.getresponse()
                headers = [(name, value) for name, value in answer.getheaders() if name != "Transfer-Encoding"]
                return as_answer(answer.status, headers, answer.read())

        self.close_connection = True
        self.wfile.write(self.server.answer(f"{self.command} {self.path}", ask))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


def as_answer(status, headers, content):
    lines = "".join(f"{name}: {value}\r\n" for name, value in [("Connection", "close"), *headers])
    return f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode() + content


@contextmanager
def front_of(bucket, answer):
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.store, front.answer = bucket.store.address, answer
        threading.Thread(target=front.serve_forever, args=(0.02,), daemon=True).start()
        bucket.culvert.environment["AWS_ENDPOINT_URL_S3"] = f"http://127.0.0.1:{front.server_port}"
        try:
            yield
        finally:
            front.shutdown()


def test_an_error_inside_a_200_does_not_complete_an_upload(bucket, culvert):
    errors = [b'<?xml version="1.0"?><Error><Code>InternalError</Code><Message>try again</Message></Error>']

    def answer(request, ask):
        if errors and request.startswith("POST") and "uploadId=" in request:
            return as_answer(200, [("Content-Length", len(errors[0]))], errors.pop())
        return ask()

    with front_of(bucket, answer):
        culvert("copy", culvert.write("t.csv", as_csv(numbered(3))), bucket.url("t.csv"))
    assert (errors, bucket.rows()) == ([], numbered(3))
    bucket.check_is_tidy()


def test_answers_that_break_off_among_their_headers_are_asked_for_again(bucket, culvert):
    """The answer about an object would otherwise read as that of an empty one."""
    bucket.put("in.csv", as_csv(numbered(3)))
    asked = Counter()

    def answer(request, ask):
        asked[request] += 1
        is_cut = asked[request] % 3 != 0 if request.endswith("in.csv") else asked[request] == 1
        return b"HTTP/1.1 200 OK\r\nServer: cut\r\n" if is_cut else ask()

    with front_of(bucket, answer):
        culvert("copy", bucket.url("in.csv"), bucket.url("out.csv"))
    assert bucket.get("out.csv") == bucket.get("in.csv")
    bucket.check_is_tidy()


def test_a_listing_of_several_pages(bucket, culvert):
    for key, body in numbered(1001):
        culvert.write(f"in/{key:04} +%.csv", as_csv([(key, body)]))
    bucket.store.client("cp", "--recursive", f"{culvert.folder}/in/", bucket.store.target(f"{bucket.folder}/"))
    culvert("copy", bucket.url(""), "out.csv")
    assert (culvert.folder / "out.csv").read_text() == as_csv(numbered(1001))


@pytest.mark.parametrize("target", ["t.csv", "out/"])
def test_modes(place, culvert, target):
    def load(rows, mode, code=0):
        culvert(
            "copy",
            culvert.write("t.csv", as_csv(rows)),
            place.url(target),
            "--format",
            "csv",
            "--mode",
            mode,
            code=code,
        )
        return place.rows()

    assert load(numbered(1), "create") == numbered(1)
    assert load(numbered(1, 2), "create", code=2) == numbered(1)
    assert load(numbered(1, 2), "append") == numbered(2)
    assert load([(1, "ragged,row")], "replace", code=1) == numbered(2)
    assert load(numbered(1, 9), "replace") == load(numbered(1, 9), "replace") == numbered(1, 9)
    place.check_is_tidy()


KILLS = {
    "append": ["writer.prepared:1", "checkpoint.saved_before_commit", "commit.file_published", "writer.batch:3"],
    "replace": ["writer.batch:3", "commit.file_published", "finish.before", "finish.published"],
    "file": ["writer.batch:3", "writer.prepared", "finish.before", "finish.done"],
}


@pytest.mark.parametrize("kind", KILLS)
def test_every_row_once_across_kills(place, culvert, kind):
    old = [(0, "old")]
    place.put("t.csv" if kind == "file" else "out/old.csv", as_csv(old))
    source = {"type": "file", "path": culvert.write("in.csv", as_csv(numbered(1500)))}
    sink = {
        "path": place.url("t.csv" if kind == "file" else "out/"),
        "mode": "replace" if kind == "replace" else "append",
    }
    job = culvert.job(source, {"type": "file", "format": "csv", **sink}, **PACE)
    points = list(KILLS[kind])
    if isinstance(place.store, Minio):
        points = ["s3.created", *points[:3], "s3.completed", points[3]]
    for point in points:
        culvert("run", job, "--resume", fail_at=point, code=KILLED)
        seen = place.rows()
        assert len(seen) == len(set(seen)), point
    culvert("run", job, "--resume")
    assert place.rows() == (old if kind != "replace" else []) + numbered(1500)
    place.check_is_tidy()


def test_fresh_takes_back_what_a_killed_run_wrote(place, culvert):
    source = {"type": "file", "path": culvert.write("in.csv", as_csv(numbered(1000)))}
    job = culvert.job(source, {"type": "file", "format": "csv", "path": place.url("out/")}, **PACE)
    culvert("run", job, fail_at="commit.done:2", code=KILLED)
    assert place.rows()
    culvert("run", job, "--fresh")
    assert place.rows() == numbered(1000)
    place.check_is_tidy()


def test_a_file_that_changes_under_a_resume_is_refused(place, culvert):
    place.put("t.csv", as_csv(numbered(1000)))
    job = culvert.job(
        {"type": "file", "path": place.url("t.csv")}, {"type": "file", "path": "out/", "format": "csv"}, **PACE
    )
    culvert("run", job, fail_at="commit.done:2", code=KILLED)
    place.put("t.csv", as_csv(numbered(1000, 5)))
    assert "has changed" in culvert("run", job, code=2).stderr


def test_a_store_that_restarts_in_mid_job(culvert):
    with Minio() as store:
        place = Place(store, culvert)
        source = {"type": "file", "path": culvert.write("in.csv", as_csv(numbered(1500)))}
        job = culvert.job(source, {"type": "file", "format": "csv", "path": place.url("out/")}, **PACE)
        process = culvert.pause_at("checkpoint.saved_before_commit:2", "run", job)
        store.crash()
        process.send_signal(signal.SIGCONT)
        while "restart 1" not in (line := process.stderr.readline()):
            assert line
        store.start()
        culvert.finish(process)
        assert place.rows() == numbered(1500)
        place.check_is_tidy()


def test_following_a_remote_folder(place, culvert):
    place.put("a.csv", as_csv(numbered(2)))
    source = {"type": "file", "path": place.url(""), "watch": True, "watch_interval_ms": 50}
    job = culvert.job(source, {"type": "file", "path": "out/", "format": "csv"}, **{"checkpoint.interval": 50})

    def follow_until(count):
        process = culvert.start("run", job)
        wait_until(lambda: list(culvert.folder.glob("out/*.csv")) and len(culvert.query("FROM 'out/*.csv'")) >= count)
        process.terminate()
        culvert.finish(process)
        assert culvert.query("FROM 'out/*.csv' ORDER BY id") == numbered(count)

    follow_until(2)
    place.put("b.csv", as_csv(numbered(2, 3)))
    follow_until(4)
    if not isinstance(place.store, Minio):
        place.store.append(f"{place.folder}/a.csv", b"5,row 5\n6,ro")
        follow_until(5)


def seatunnel_round_trip(culvert, plugin, access, store):
    """Writes partitioned ORC through a plugin, and reads it back through the same."""
    folder = f"t{uuid.uuid4().hex[:10]}"
    block = f'{plugin} {{ {access}, path = "/{folder}", file_format_type = orc'
    culvert.write("in.csv", "id,p\n1,a/b\n2,c\n")
    culvert(
        "run",
        culvert.write("write.conf", f"source {{ File {{ path = in.csv }} }} sink {{ {block}, partition_by = [p] }} }}"),
    )
    assert [name.split("/")[0] for name in store.names(folder)] == ["p=a%2Fb", "p=c"]
    outcome = culvert("run", culvert.write("read.conf", f"source {{ {block} }} }} sink {{ Console {{}} }}"))
    assert sorted(outcome.rows, key=str) == [{"id": 1, "p": "a/b"}, {"id": 2, "p": "c"}]


def test_s3_file_and_oss_file(minio_server, culvert):
    store = minio_server
    keys = f'access_key = "{store.access_key}", secret_key = "{store.secret_key}"'
    provider = "fs.s3a.aws.credentials.provider = org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    seatunnel_round_trip(
        culvert, "S3File", f'bucket = "s3a://lake", fs.s3a.endpoint = "{store.endpoint}", {provider}, {keys}', store
    )
    oss = f'bucket = "oss://lake", endpoint = "{store.endpoint}", {keys.replace("secret_key", "access_secret")}'
    seatunnel_round_trip(culvert, "OssFile", oss, store)


def test_hdfs_file_finds_the_name_node_that_answers(hdfs_server, culvert):
    with socket.socket() as silent:  # bound and not listening, so it refuses
        silent.bind(("127.0.0.1", 0))
        ports = {"a": silent.getsockname()[1], "b": hdfs_server.web_port}
        properties = [
            f"<property><name>dfs.namenode.http-address.pair.{node}</name><value>127.0.0.1:{port}</value></property>"
            for node, port in ports.items()
        ]
        culvert.write("hdfs-site.xml", f"<configuration>{''.join(properties)}</configuration>")
        seatunnel_round_trip(
            culvert, "HdfsFile", 'fs.defaultFS = "hdfs://pair", hdfs_site_path = hdfs-site.xml', hdfs_server
        )


def test_wrong_keys_and_a_missing_bucket_are_named_without_the_secret(bucket, culvert):
    culvert.write("t.csv", as_csv(numbered(1)))
    wrong = ["--to-option", f"access_key={bucket.store.access_key}", "--to-option", "secret_key=notTheSecret"]
    message = culvert("copy", "t.csv", bucket.url("t.csv"), *wrong, "--log-level", "debug", code=2).stderr
    assert "secret_key" in message
    assert "notTheSecret" not in message
    assert "create the bucket" in culvert("copy", "t.csv", "s3://no-such-bucket/t.csv", code=2).stderr


def test_hdfs_names_a_missing_permission_and_refuses_kerberos(hdfs_server, culvert):
    culvert.write("t.csv", as_csv(numbered(1)))
    stranger = ["--to-option", "remote_user=stranger"]
    assert "remote_user" in culvert("copy", "t.csv", hdfs_server.url("denied/t.csv"), *stranger, code=None).stderr
    assert hdfs_server.names("denied") == []
    job = f"""source {{ HdfsFile {{ fs.defaultFS = "{hdfs_server.url("")}", path = /a, kerberos_principal = me }} }}
              sink {{ Console {{}} }}"""
    assert "kerberos_principal" in culvert("check", culvert.write("job.conf", job), code=2).stderr
