"""What the connector does beyond the shared suite. Faults that a healthy OpenSearch never shows come from a Front."""

import base64
import datetime
import json
import ssl
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cdc_rig import catch_up, sources, stop
from harness import KILLED, numbered, wait_until
from store_rig import PACE, numbers, to

from servers.server import free_port, make_certificate

pytest_plugins = ["store_rig", "cdc_rig"]

QUICK = {"retry.backoff_delay_ms": 1}


class Front(ThreadingHTTPServer):
    """Passes requests on to the server. `meddle(request, body)` may give a status and an answer in its place."""

    def __init__(self, target, certificate=None):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = target
        self.meddle = lambda request, body: None
        self.bulks = []
        self.address = f"http://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def end(self, **options):
        return {"type": "elasticsearch", "hosts": [self.address], **options}


class Relay(BaseHTTPRequestHandler):
    def forward(self, body):
        headers = {"Content-Type": self.headers["Content-Type"]}
        request = urllib.request.Request(self.server.target + self.path, body or None, headers, method=self.command)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.read()

    @property
    def is_bulk(self):
        return self.path.startswith("/_bulk")

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.is_bulk:
            self.server.bulks.append(body)
        status, answer = self.server.meddle(self, body) or self.forward(body)
        answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def new_front(opensearch):
    fronts = []

    def make(certificate=None):
        fronts.append(Front(opensearch.server.address, certificate))
        return fronts[-1]

    yield make
    for front in fronts:
        front.shutdown()
        front.server_close()


@pytest.fixture
def front(new_front):
    return new_front()


def fields_of(opensearch, index):
    return opensearch.ask("GET", f"{index}/_mapping").popitem()[1]["mappings"]["properties"]


@sources("binlog")
def test_moles_first_example_runs_with_only_its_addresses_changed(culvert, opensearch, source):
    source.sql(
        "CREATE TABLE orders (order_id int PRIMARY KEY, amount decimal(9, 2), status text, create_time datetime, x int);"
        "INSERT INTO orders VALUES (1, 9.90, 'new', '2024-05-01 10:00:00', 0), (2, 5, 'new', NULL, 0)"
    )
    login = {"host": "127.0.0.1", "port": source.server.port, "username": "etl", "password": source.server.password}
    kept = ["order_id", "amount", "status", "create_time"]
    pipeline = {
        "name": "order_sync_to_es",
        "source": {"type": "mysql-cdc", "config": {**login, "database": source.name, "table": "orders"}},
        "processors": [
            {"type": "field-filter", "config": {"include_fields": kept}},
            {"type": "timestamp-add", "config": {"field_name": "sync_time"}},
        ],
        "sink": {"type": "elasticsearch", "config": {"hosts": [opensearch.server.address], "index": "orders_index"}},
    }
    process = culvert.start("-c", culvert.write("mole.yaml", json.dumps({"pipeline": pipeline})))
    wait_until(lambda: process.poll() is not None or len(opensearch.hits("orders_index")) == 2)
    source.sql("UPDATE orders SET status = 'paid' WHERE order_id = 1; DELETE FROM orders WHERE order_id = 2")
    wait_until(lambda: process.poll() is not None or len(opensearch.hits("orders_index")) == 1)
    stop(culvert, process)
    document = opensearch.documents("orders_index")["1"]
    assert datetime.datetime.fromisoformat(document.pop("sync_time")).year >= 2024
    assert document == {"order_id": 1, "amount": "9.90", "status": "paid", "create_time": "2024-05-01T10:00:00"}
    assert opensearch.ask("GET", "orders_index/_count", {"query": {"term": {"status.keyword": "paid"}}})["count"] == 1


@sources("binlog")
def test_documents_follow_altered_columns_and_move_between_indexes(culvert, opensearch, source):
    long_number = "1" * 25 + ".5"
    source.sql(
        f"CREATE TABLE t (id int PRIMARY KEY, a decimal(30, 1), b int, day date); INSERT INTO t VALUES (1, {long_number}, 2, '2024-01-05')"
    )
    evolving = ["--on-schema-change", "evolve"]
    monthly = ["--to-table", "m-{{day:yyyy.MM}}"]
    for more in (evolving, monthly):
        catch_up(culvert, source, opensearch.url, *more)
    source.sql("UPDATE t SET day = '2024-02-01'")
    catch_up(culvert, source, opensearch.url, *monthly)
    assert [hit["_index"] for hit in opensearch.hits("m-*")] == ["m-2024.02"]
    source.sql(
        "ALTER TABLE t RENAME COLUMN a TO c; ALTER TABLE t DROP b, ADD d varchar(9) DEFAULT 'old', MODIFY id bigint"
    )
    source.sql("INSERT INTO t VALUES (5000000000, 0, NULL, 'new')")
    catch_up(culvert, source, opensearch.url, *evolving)
    assert opensearch.documents("t") == {
        "1": {"id": 1, "c": long_number, "day": "2024-02-01", "d": "old"},
        "5000000000": {"id": 5000000000, "c": "0.0", "day": None, "d": "new"},
    }


@sources("wal")
def test_an_index_named_by_a_column_needs_whole_old_rows(culvert, opensearch, source):
    source.fill("t", 1)
    assert "REPLICA IDENTITY FULL" in catch_up(culvert, source, opensearch.url, "--to-table", "{{body}}", code=2).stderr


def test_ids_are_unambiguous_and_index_names_come_from_values_and_dates(culvert, opensearch):
    culvert.write("t.csv", f"a,b,place\na_b,c,North\na,b_c,North\nx,y,\nx,z,*\n{'k' * 600},z,north\n")
    index = "{{place}}-${table_name}-{{yyyy}}"
    culvert("copy", "t.csv", opensearch.url, "--key", "a,b", "--to-table", index, "--max-rejects", 2, env={"TZ": "UTC"})
    year = datetime.datetime.now(datetime.UTC).year
    found = sorted((hit["_index"], hit["_id"]) for hit in opensearch.hits("*"))
    assert found == [(f"north-t-{year}", "a\\_b_c"), (f"north-t-{year}", "a_b\\_c"), (f"null-t-{year}", "x_y")]
    assert sorted(letter["line"] for letter in culvert.rejects()) == [5, 6]
    assert "did you mean 'place'" in culvert("copy", "t.csv", opensearch.url, "--to-table", "{{plcae}}", code=2).stderr
    assert (
        "holds a space or one of"
        in culvert("copy", "t.csv", opensearch.url, "--to-table", "a*", "--mode", "replace", code=2).stderr
    )


def test_seatunnel_jobs_merge_by_key_and_choose_fields(culvert, opensearch):
    opensearch.load("a", {1: {"id": 1, "n": 10, "tags": [1], "extra": True}, 2: {"id": 2, "n": 30, "tags": 2}})
    opensearch.load("b", {7: {"id": 7, "n": 15}})
    opensearch.load("a_copy", {1: {"id": 1, "n": 0, "own": "stays"}})
    hosts = f'hosts = ["127.0.0.1:{opensearch.server.port}"]'
    job = f"""source {{ Elasticsearch {{ {hosts}, index_list = [
        {{ index = a, source = [id, n, tags], array_column {{ tags = "array<tinyint>" }} }}
        {{ index = b, query = {{"range": {{"n": {{"gte": 20}}}}}}, scroll_size = 1 }} ] }} }}
      sink {{ Elasticsearch {{ {hosts}, index = "${{table_name}}_copy", primary_keys = [id], index_type = st, max_batch_size = 1 }} }}"""
    culvert("run", culvert.write("job.conf", job))
    assert opensearch.documents("a_copy") == {
        "1": {"id": 1, "n": 10, "own": "stays", "tags": [1]},
        "2": {"id": 2, "n": 30, "tags": [2]},
    }
    assert opensearch.documents("b_copy") == {}
    job = f"""source {{ Elasticsearch {{ {hosts}, index = a, source = [n] }} }}
      sink {{ Elasticsearch {{ {hosts}, index = "n${{n}}_${{now}}", index_time_format = "'x'" }}
             Elasticsearch {{ {hosts}, index = a_copy, schema_save_mode = RECREATE_SCHEMA }} }}"""
    culvert("run", culvert.write("job.conf", job))
    assert sorted(hit["_index"] for hit in opensearch.hits("n*")) == ["n10_x", "n30_x"]
    assert list(fields_of(opensearch, "a_copy")) == ["n"] and len(opensearch.hits("a_copy")) == 2


def test_mappings_come_from_columns_unless_a_template_or_an_option_has_them(culvert, opensearch):
    culvert.write("t.csv", "id,price,@timestamp,name,tag\n1,2.50,2024-01-01 00:00:00.000001,a,b\n")
    template = {"template": {"mappings": {"properties": {"name": {"type": "keyword"}}}}}
    opensearch.ask("PUT", "_index_template/plain", {"index_patterns": ["templated"], **template})
    opensearch.ask("PUT", "_index_template/stream", {"index_patterns": ["events"], "data_stream": {}})
    culvert("copy", "t.csv", opensearch.url + "templated", *to(column_types="{tag: wildcard}"))
    types = {name: field["type"] for name, field in fields_of(opensearch, "templated").items()}
    assert types == {"id": "long", "price": "double", "@timestamp": "date", "name": "keyword", "tag": "wildcard"}
    culvert("copy", opensearch.url + "templated", "back.csv")
    assert (culvert.folder / "back.csv").read_text() == (culvert.folder / "t.csv").read_text()
    for more in ([], ["--mode", "append", "--key", "id"]):
        culvert("copy", "t.csv", opensearch.url + "events", *more)
    assert [hit["_index"] for hit in opensearch.hits("events")] == [".ds-events-000001"] * 2
    opensearch.ask("DELETE", "_data_stream/events")
    assert "finite" in culvert("copy", culvert.write("nan.csv", "x\n1.5\nNaN\n"), opensearch.url, code=1).stderr


def test_a_foreign_index_is_read_by_its_mapping_and_copied_with_its_ids(culvert, opensearch):
    fields = {"at": {"type": "date"}, "since": {"type": "date", "format": "epoch_second"}, "n": {"type": "integer"}}
    fields |= {
        "odd": {"type": "date", "format": "dd/MM/yyyy"},
        "tags": {"type": "keyword"},
        "inner": {"type": "object"},
    }
    opensearch.ask("PUT", "t", {"mappings": {"dynamic": False, "properties": fields}})
    first = (
        '{"at": 86400001, "since": 60, "n": "7", "odd": "01/02/2024", "tags": ["a"], "inner": {"x": 1.50}, "free": 1}'
    )
    opensearch.load("t", {"a": first, "b": {"at": "2024-01-01T08:00:00+08:00", "tags": "b"}, "c": {"n": 1.5}})
    assert "'1.5'" in culvert("copy", opensearch.url + "t", "-", code=1).stderr
    culvert("copy", opensearch.url + "t", opensearch.url + "u", "--max-rejects", 1)
    documents = opensearch.documents("u")
    assert documents["a"] == {
        **{"at": "1970-01-02T00:00:00.001Z", "since": "1970-01-01T00:01:00Z", "n": 7, "odd": "01/02/2024"},
        **{"tags": ["a"], "inner": {"x": "1.50"}, "free": 1},
    }
    assert (documents["b"]["at"], documents["b"]["tags"], len(documents)) == ("2024-01-01T00:00:00Z", ["b"], 2)
    assert "did you mean" in culvert("copy", opensearch.url + "tt", "-", code=2).stderr


def test_slices_give_more_than_a_search_can_and_late_surprises_are_bad_rows(culvert, opensearch):
    opensearch.ask("PUT", "t", {"mappings": {"dynamic": False, "properties": {"word": {"type": "keyword"}}}})
    opensearch.load("t", {number: {"word": "x"} for number in range(10_001)} | {"p": {"new": 1}, "q": {"word": ["x"]}})
    culvert("copy", opensearch.url + "t", "t.parquet", "--parallelism", 3, "--max-rejects", 2)
    assert culvert.query("SELECT count(*), count(DISTINCT _id) FROM 't.parquet'") == [(10_001, 10_001)]
    assert len(culvert.rejects()) == 2
    assert opensearch.ask("GET", "t/_stats/search")["_all"]["total"]["search"]["scroll_current"] == 0


@pytest.mark.parametrize("damage", [{"timed_out": True}, {"_shards": {"failed": 1}}, {"hits": {"hits": []}}])
def test_a_partial_page_fails_the_read(culvert, opensearch, front, damage):
    opensearch.load("t", {number: {"n": number} for number in range(5)})

    def meddle(request, body):
        if (request.command, request.path) == ("POST", "/_search/scroll"):
            return 200, json.loads(request.forward(body)[1]) | damage

    front.meddle = meddle
    job = culvert.job(front.end(index="t", scroll_size=2), {"type": "file", "path": "t.csv"}, **{"job.retry.times": 0})
    assert "'t'" in culvert("run", job, code=1).stderr
    assert "t.csv" not in culvert.files()


def test_rows_without_a_key_arrive_once_through_kills(culvert, opensearch):
    source = {"type": "file", "path": culvert.write("t.csv", "id,body\n" + "1,same\n" * 1500)}
    job = culvert.job(source, opensearch.end(), **PACE)
    for point in ["commit.piece_applied:1", "checkpoint.before_save:1", "commit.piece_applied:2"]:
        culvert("run", job, fail_at=point, code=KILLED)
    culvert("run", job)
    assert opensearch.rows("t") == [(1, "same")] * 1500


def test_append_refuses_a_taken_id_and_replace_clears_every_shard(culvert, opensearch):
    opensearch.ask("PUT", "t", {"settings": {"number_of_shards": 3}, "aliases": {"other": {}}})
    opensearch.load("t", {number: {"id": number, "body": "old"} for number in range(5, 40)})
    copy = ["copy", numbers(culvert, 5)["path"], opensearch.url, "--key", "id"]
    culvert(*copy, "--mode", "append", "--max-rejects", 1)
    assert opensearch.rows("t")[:6] == [*numbered(4), (5, "old"), (6, "old")]
    opensearch.ask("DELETE", "t/_doc/5")
    culvert("rejects", "replay", *copy[1:], "--mode", "append")
    assert opensearch.rows("t")[:5] == numbered(5)
    culvert(*copy, "--mode", "replace", fail_at="finish.before", code=KILLED)
    culvert(*copy, "--mode", "replace", "--resume")
    assert opensearch.rows("other") == numbered(5)


def throttle_once(marker):
    """Answers 429 for the first action that holds `marker`, and passes the others on."""
    seen = []

    def meddle(request, body):
        if not request.is_bulk or marker not in body or seen:
            return None
        seen.append(True)
        lines = body.splitlines(keepends=True)
        place = next(number for number, line in enumerate(lines) if marker in line)
        rest = b"".join(lines[: place - 1] + lines[place + 1 :])
        items = json.loads(request.forward(rest)[1])["items"] if rest else []
        items.insert(place // 2, {"index": {"status": 429, "error": {"type": "rejected_execution_exception"}}})
        return 200, {"errors": True, "items": items}

    return meddle


def test_each_item_of_an_answer_is_stored_retried_or_rejected(culvert, opensearch, front):
    opensearch.refuse("t", 128)
    front.meddle = throttle_once(b"row 127")
    job = culvert.job(
        numbers(culvert, 3, start=126), front.end(**QUICK, bulk={"concurrency": 1}, parallelism=1), **{"rejects.max": 1}
    )
    culvert("run", job, "--report", "report.json")
    assert (opensearch.rows("t"), culvert.counts()) == (numbered(2, start=126), [(3, 2, 1)])
    assert [bulk.count(b"\n") for bulk in front.bulks] == [6, 2]


@pytest.mark.parametrize("actions", [1, 100])
def test_a_retried_change_never_replaces_a_later_one(culvert, opensearch, front, actions):
    front.meddle = throttle_once(b"early" if actions == 1 else b"other")
    source = {
        "type": "file",
        "path": culvert.write("t.csv", "id,body\n1,early\n2,other\n1,late\n2,last other\n"),
        "key": "id",
    }
    culvert("run", culvert.job(source, front.end(bulk={"actions": actions}, retry={"backoff_delay_ms": 200})))
    assert opensearch.rows("t") == [(1, "late"), (2, "last other")]


@pytest.mark.parametrize("key", [None, "id"])
def test_a_lost_answer_a_dead_host_and_a_small_limit_double_nothing(culvert, opensearch, front, key):
    def meddle(request, body):
        if request.is_bulk and len(body) > 3000:
            return 413, b""
        if request.is_bulk and len(front.bulks) % 3 == 0:
            request.forward(body)
            return 504, b"the gateway lost the answer"

    front.meddle = meddle
    sink = front.end(mode="create", **QUICK, bulk={"actions": 60}, retry={"max_attempts": 20})
    sink["hosts"].insert(0, f"127.0.0.1:{free_port()}")
    culvert("run", culvert.job({**numbers(culvert, 200), "key": key}, sink, **{"job.retry.times": 0}))
    assert opensearch.rows("t") == numbered(200)


def test_a_row_is_rejected_once_though_the_other_half_of_its_request_fails(culvert, opensearch, front):
    outage = iter([(503, b"")] * 3)

    def meddle(request, body):
        if request.is_bulk:
            return (413, b"") if len(body) > 3000 else next(outage, None)

    front.meddle = meddle
    source = {"type": "file", "path": culvert.write("t.csv", f"id,body\n1,{'x' * 4000}\n2,small\n"), "key": "id"}
    sink = front.end(bulk={"concurrency": 1}, retry={"max_attempts": 2, "backoff_delay_ms": 1})
    job = culvert.job(source, sink, parallelism=1)
    culvert("run", job, "--max-rejects", 5, "--report", "report.json")
    assert (opensearch.rows("t"), culvert.counts()) == ([(2, "small")], [(2, 1, 1)])


def test_requests_are_cut_by_count_and_size_and_spread_over_hosts(culvert, opensearch, new_front):
    fronts = [new_front(), new_front()]
    hosts = [front.address for front in fronts]
    tuning = {
        "retry": {"max_attempts": 3, "backoff_delay_ms": 1000},
        "connection": {"timeout_ms": 30000, "read_timeout_ms": 60000},
    }
    sink = {
        "type": "elasticsearch",
        "hosts": hosts,
        "bulk": {"actions": 50, "size_mb": 1, "flush_interval_ms": 5000},
        **tuning,
    }
    culvert("run", culvert.job({**numbers(culvert, 200), "key": None}, sink))
    assert all(front.bulks for front in fronts)
    assert [bulk.count(b"\n") for front in fronts for bulk in front.bulks] == [100] * 4
    culvert.write("big.csv", "body\n" + ("x" * 600_000 + "\n") * 4)
    culvert("run", culvert.job({"type": "file", "path": "big.csv"}, sink))
    assert [front.bulks[-1].count(b"\n") for front in fronts] == [4, 4]


def test_lasting_throttling_or_a_blocked_index_fails_without_rejecting_rows(culvert, opensearch, front):
    front.meddle = lambda request, body: (429, {"error": {"reason": "too busy"}}) if request.is_bulk else None
    sink = front.end(**QUICK, bulk={"concurrency": 1}, parallelism=1)
    job = culvert.job(numbers(culvert, 3), sink, **{"job.retry.times": 0, "rejects.max": 9})
    assert "too busy" in culvert("run", job, code=1).stderr
    assert len(front.bulks) == 4
    front.meddle = lambda request, body: None
    culvert("run", job)
    opensearch.ask("PUT", "t/_settings", {"index.blocks.write": True})
    assert "index write" in culvert("run", job, code=1).stderr
    assert (culvert.rejects(), opensearch.rows("t")) == ([], numbered(3))


def test_tls_and_logins(culvert, opensearch, new_front):
    certificate = make_certificate(culvert.folder, "front")
    front = new_front(certificate)
    accepted = ["Basic " + base64.b64encode(b"etl:p@ss word").decode(), "ApiKey a2V5OnNlY3JldA=="]
    front.meddle = lambda request, body: None if request.headers["Authorization"] in accepted else (401, b"who?")

    def copy(login, host, code, **options):
        url = f"elasticsearch+https://{login}{host}:{front.server_port}/t"
        return culvert("copy", numbers(culvert, 1)["path"], url, "--mode", "append", *to(**options), code=code).stderr

    assert "certificate" in copy("etl:p%40ss%20word@", "localhost", 2)
    assert "subject name" in copy("etl:p%40ss%20word@", "127.0.0.1", 2, sslrootcert=certificate)
    message = copy("etl:mistaken@", "localhost", 2, sslrootcert=certificate)
    assert "401" in message and "mistaken" not in message
    copy("etl:p%40ss%20word@", "localhost", 0, sslrootcert=certificate)
    copy("", "127.0.0.1", 0, tls_verify_certificate="false", api_key="a2V5OnNlY3JldA==")
    assert opensearch.rows("t") == numbered(1) * 2
    assert "PEM" in copy("", "localhost", 2, tls_truststore_path="trust.jks")
