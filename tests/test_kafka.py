"""Reading and writing topics, judged with Kafka's Java clients."""

import json
import signal
import subprocess
from datetime import UTC, datetime

import pytest
from harness import as_csv, numbered, wait_until
from kafka_rig import QUICK, block, end, fill, folder, ids, numbers, record, seatunnel, stored_ids, values

from servers.java import java_program
from servers.kafka import Record

pytest_plugins = ["kafka_rig"]

ID = "schema { fields { id = bigint } }"


def test_a_bounded_read_ends_after_transactions_and_an_empty_partition(culvert, kafka, topic):
    kafka.create(topic, 2)
    for start, commit in [(0, True), (500, False)]:
        kafka.send(topic, numbers(100, start), transaction=topic)
        kafka.ask("end", transaction=topic, commit=commit)
    kafka.send(topic, numbers(5, 900), transaction=topic)
    assert ids(culvert("copy", kafka.url(topic), "-").rows) == list(range(100))
    kafka.ask("end", transaction=topic, commit=False)


def test_a_batch_reads_only_what_was_there_at_its_start(culvert, kafka, topic):
    fill(kafka, topic, numbers(10, partitions=3), 3)
    process = culvert.pause_at("run.planned:1", "copy", kafka.url(topic), "out/", "--format", "jsonl")
    kafka.send(topic, numbers(10, 10, partitions=3))
    process.send_signal(signal.SIGCONT)
    culvert.finish(process)
    assert stored_ids(culvert) == list(range(10))
    verifying = ["verify", kafka.url(topic), "out/", "--format", "jsonl"]
    differences = culvert(*verifying, "--key", "id", code=3).rows
    assert ids(difference["key"] for difference in differences) == list(range(10, 20))
    assert "cannot be verified" in culvert(*verifying, "--from-option", f"group={topic}", code=2).stderr


def test_columns_are_found_in_all_messages(culvert, kafka, topic):
    fill(kafka, topic, [*numbers(11_000), {"id": 1.5, "late": {"a": [1]}}, *numbers(11_000)])
    for target, path in [("one.parquet", "one.parquet"), ("many/", "many/*.parquet")]:
        culvert("copy", kafka.url(topic), target, "--format", "parquet")
        assert culvert.query(f"SELECT count(*), max(late::TEXT), count(*) FILTER (id = 1.5) FROM '{path}'") == [
            (22_001, '{"a": [1]}', 1)
        ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("start_mode = earliest", range(10)),
        ("start_mode = latest", []),
        ("start_mode = timestamp, start_mode.timestamp = 4000000000008", [8, 9]),
        ("start_mode = timestamp, start_mode.timestamp = 4000000000009", [9]),
        ("start_mode = specific_offsets, start_mode.offsets { TOPIC-0 = 3, TOPIC-1 = 4 }", [6, 8, 9]),
        ("kafka.config { auto.offset.reset = earliest, max.poll.records = 5 }", range(10)),
    ],
)
def test_start_modes(culvert, kafka, topic, options, expected):
    kafka.create(topic, 2, {"message.timestamp.after.max.ms": 2**62})
    kafka.send(topic, [one._replace(timestamp=4 * 10**12 + n) for n, one in enumerate(numbers(10, partitions=2))])
    source = block(kafka, topic, f"{ID}, consumer.group = {topic}, {options.replace('TOPIC', topic)}")
    assert ids(culvert("run", seatunnel(culvert, source)).rows) == list(expected)


def test_a_batch_commits_its_group_only_when_it_has_finished(culvert, kafka, topic):
    fill(kafka, topic, numbers(4))
    job = seatunnel(culvert, block(kafka, topic, f"{ID}, consumer.group = {topic}"))
    first = culvert("run", job)
    assert first.rows == [] and "after up to 4 records" in first.stderr
    kafka.send(topic, [*numbers(3, 4), record(b"{")])
    assert f"{topic}-0:7" in culvert("run", job, code=1).stderr
    assert kafka.ask("committed", group=topic) == {f"{topic}-0": 4}
    assert ids(culvert("run", job, "--max-rejects", 1).rows) == [4, 5, 6]
    assert kafka.ask("committed", group=topic) == {f"{topic}-0": 8}


def test_without_a_schema_seatunnel_has_the_column_content(culvert, kafka, topic):
    fill(kafka, topic, [b"plain\ntext", b"", None])
    job = seatunnel(culvert, block(kafka, topic, "start_mode = earliest, format = json"))
    assert culvert("run", job).rows == [{"content": "plain\ntext"}, {"content": ""}, {"content": None}]


def test_table_list_and_patterns_go_to_a_topic_for_each_table(culvert, kafka, topic):
    fill(kafka, f"{topic}.a1", numbers(2))
    fill(kafka, f"{topic}.a2", numbers(2, 2))
    fill(kafka, f"{topic}.b", [b"7|x"])
    kafka.create(f"{topic}.empty")
    source = f"""Kafka {{ bootstrap.servers = "{kafka.address}", start_mode = earliest, table_list = [
        {{ topic = "{topic}.a[0-9]{{1,2}}", pattern = true, schema {{ table = a, fields {{ id = int }} }} }},
        {{ topic = {topic}.b, format = text, field_delimiter = "\\\\|", schema {{ table = b, fields {{ n = int, s = string }} }} }},
        {{ topic = {topic}.empty, schema {{ table = c, fields {{ id = int }} }} }}] }}"""
    culvert("run", seatunnel(culvert, source, block(kafka, f"{topic}-${{table_name}}")))
    assert ids(values(kafka, f"{topic}-a")) == [0, 1, 2, 3]
    assert values(kafka, f"{topic}-b") == [{"n": 7, "s": "x"}]
    assert f"{topic}-c" in kafka.ask("topics") and values(kafka, f"{topic}-c") == []


def test_a_stream_finds_new_partitions_and_topics_and_resumes_with_fewer_readers(culvert, kafka, topic):
    fill(kafka, f"{topic}-a", numbers(6, partitions=3), 3)
    source = end(kafka, f"{topic}-*", follow=True, group=topic, **{"partition-discovery.interval-millis": 100})
    job = culvert.job(source, folder(), **QUICK)
    process = culvert.start("run", job, "--parallelism", 3)
    wait_until(lambda: len(stored_ids(culvert)) == 6)
    kafka.ask("grow", topic=f"{topic}-a", partitions=4)
    kafka.send(f"{topic}-a", [record({"id": 6}, partition=3)])
    fill(kafka, f"{topic}-b", numbers(1, 7))
    wait_until(lambda: len(stored_ids(culvert)) == 8)
    process.terminate()
    culvert.finish(process)
    assert sum(kafka.ask("committed", group=topic).values()) == 8
    kafka.send(f"{topic}-a", numbers(4, 8, partitions=4))
    kafka.ask("delete", topic=f"{topic}-b")
    process = culvert.start("run", job, "--parallelism", 2)
    wait_until(lambda: len(stored_ids(culvert)) >= 12)
    process.terminate()
    assert f"topic '{topic}-b' was deleted" in culvert.finish(process).stderr
    assert stored_ids(culvert) == list(range(12))


def test_a_window_has_one_reader_for_all_partitions(culvert, kafka, topic):
    fill(kafka, topic, [record({"at": "2024-01-01 00:00:01"}, partition=number) for number in range(4)], 4)
    window = {"time_field": "at", "window": "1m", "aggregates": [{"name": "n", "function": "count"}]}
    pipeline = {
        "env": QUICK,
        "source": {"type": "kafka", "config": {"brokers": [kafka.address], "topic": topic, "group_id": topic}},
        "processors": [{"type": "window-aggregate-processor", "config": window}],
        "sink": {"type": "console"},
    }
    pipeline["source"]["config"] |= {"follow": True, "schema": {"fields": {"at": "timestamp"}}}
    process = culvert.start("run", culvert.write("job.yaml", json.dumps({"pipeline": pipeline})), "--parallelism", 4)
    wait_until(lambda: process.poll() is not None or sum(kafka.ask("committed", group=topic).values()) == 4)
    kafka.send(topic, [record({"at": "2024-01-01 00:05:00"})])
    assert json.loads(process.stdout.readline())["n"] == 4


def test_a_mirror_keeps_bytes_keys_headers_times_and_tombstones(culvert, kafka, topic):
    now = int(datetime.now(UTC).timestamp() * 1000)
    headers = (("h", b"\xff"), ("h", b""), ("none", None))
    records = [Record(b"\x00\xfe", b"\x80", 0, now - 5, headers), Record(None, b"k", 0, now), Record(b"", b"", 0, now)]
    fill(kafka, topic, records)
    source = end(kafka, topic, format="raw", metadata_columns="key,headers,timestamp")
    parts = {"key_field": "_key", "header_fields": "_headers", "timestamp_field": "_timestamp"}
    culvert("run", culvert.job(source, end(kafka, f"{topic}-copy", format="raw", **parts)))
    assert kafka.read(f"{topic}-copy") == kafka.read(topic)


def test_metadata_columns(culvert, kafka, topic):
    fill(kafka, topic, [record({"id": 1}, key=b"k", partition=1, timestamp=1500, headers=(("h", b"v"),))], 2)
    option = "metadata_columns=topic,partition,offset,timestamp,key,headers"
    assert culvert("copy", kafka.url(topic), "-", "--from-option", option).rows == [
        {"id": 1, "_topic": topic, "_partition": 1, "_offset": 0, "_timestamp": "1970-01-01T00:00:01.5Z"}
        | {"_key": "k", "_headers": {"h": "v"}}
    ]


@pytest.mark.parametrize("key", ["key_field=body", "partition_key_fields=id,body"])
def test_keys_land_where_java_puts_them(culvert, kafka, topic, key):
    file = culvert.write("rows.csv", as_csv([*numbered(200), (0, "上海"), (0, '""')]))
    culvert("copy", file, kafka.url(topic), "--to-option", key, "--to-option", "partitions=7")
    written = kafka.read(topic)
    fill(kafka, f"{topic}-java", [Record(found.value, found.key) for found in written], 7)
    assert [found[:3] for found in written] == [found[:3] for found in kafka.read(f"{topic}-java")]
    assert len({found.partition for found in written}) == 7
    assert (b"row 1" if key.startswith("key") else b'{"id":1,"body":"row 1"}') in [found.key for found in written]


def test_rows_choose_their_topic_partition_and_headers(culvert, kafka, topic):
    kafka.create(topic, 5)
    words = ["a shoe", "a hat", *(f"😀é{number}" for number in range(8))]
    rows = [{"kind": "INSERT", "fields": [topic, word]} for word in words]
    rows += [{"kind": "INSERT", "fields": [name, "x"]} for name in (None, "no good")]
    source = f"FakeSource {{ schema {{ fields {{ to = string, s = string }} }}, rows = {json.dumps(rows)} }}"
    sink = block(kafka, "x-${to}", "assign_partitions = [shoe, hat], format = text, kafka_headers_fields = [to]")
    culvert("run", seatunnel(culvert, source, sink), "--max-rejects", 2)

    def java_hash(text):
        units = memoryview(text.encode("utf-16-le")).cast("H")
        return sum(unit * 31**power for power, unit in enumerate(reversed(units))) & 0x7FFFFFFF

    expected = {"a shoe": 0, "a hat": 1} | {word: 2 + java_hash(word) % 3 for word in words[2:]}
    assert {found.value.decode(): found.partition for found in kafka.read(topic)} == expected
    assert {found.headers for found in kafka.read(topic)} == {(("to", topic.encode()),)}
    assert [reject["column"] for reject in culvert.rejects()] == ["to", "to"]


@pytest.mark.parametrize("semantics", ["EXACTLY_ONCE", "AT_LEAST_ONCE"])
def test_a_record_that_its_topic_would_refuse_is_a_bad_row(culvert, kafka, topic, semantics):
    kafka.create(topic, 1, {"max.message.bytes": 2000, "cleanup.policy": "compact"})
    file = culvert.write("rows.csv", as_csv([*numbered(500), (501, "x" * 2000), ("", "no key"), (502, "y" * 1850)]))
    options = ["--to-option", f"semantics={semantics}", "--to-option", "key_field=id", "--report", "report.json"]
    culvert("copy", file, kafka.url(topic), *options, "--max-rejects", 2)
    assert [row["id"] for row in values(kafka, topic)] == [*range(1, 501), 502]
    assert culvert.counts() == [(503, 501, 2)]
    assert [reject["line"] for reject in culvert.rejects()] == [502, 503]


def test_bad_messages_are_named_rejected_or_skipped(culvert, kafka, topic):
    fill(kafka, topic, [{"id": 0}, {"id": "x"}, b"\xff", b"", None, b'{"id": 1, "id": 2}', {"id": 6}])
    source = f"{ID}, start_mode = earliest"
    job = seatunnel(culvert, block(kafka, topic, source))
    assert f"{topic}-0:1: table {topic}, column 'id': value 'x'" in culvert("run", job, code=1).stderr
    assert ids(culvert("run", job, "--max-rejects", 4).rows) == [0, 6]
    assert [(reject["file"], reject["line"]) for reject in culvert.rejects()] == [
        (f"{topic}-0", n) for n in (1, 2, 3, 5)
    ]
    skipping = culvert("run", seatunnel(culvert, block(kafka, topic, f"{source}, format_error_handle_way = skip")))
    assert ids(skipping.rows) == [0, 6] and skipping.stderr.count("skipping offset") == 4


def test_what_cannot_be_done_is_refused(culvert, kafka, topic):
    fill(kafka, topic, numbers(1))
    file = culvert.write("rows.csv", as_csv(numbered(1)))
    url = kafka.url(topic)
    for arguments, message in [
        ([file, url], "already has records"),
        ([file, url, "--mode", "replace"], "cannot be replaced"),
        ([file, url, "--mode", "append", "--to-option", "partition=3"], "has only 1 partitions"),
        ([file, f"{url}%20x"], "is no topic's name"),
        ([f"{url}x", "-"], f"did you mean '{topic}'"),
        ([f"{url}?lingr.ms=5", "-"], "unknown option 'lingr.ms'"),
        ([f"{url}?partitioner.class=a.B", "-"], "'partitioner.class' is not supported"),
        ([url, "-", "--from-option", "format=protobuf"], "protobuf is not supported"),
        ([url, "-", "--from-option", "format=canal_json"], "shows columns"),
    ]:
        assert message in culvert("copy", *arguments, code=2).stderr
    assert len(kafka.read(topic)) == 1


@pytest.mark.parametrize(
    ("source", "sink", "message", "expected"),
    [
        ("KafkaStream { COMMON }", "Kafka { topic", b"hi", {"raw_message": "hi"}),
        (
            r'KafkaTableStream { COMMON, format.type = json, schema = "{\"n\": 1, \"a\": [\"\"], \"r\": {\"b\": true}}" }',
            "KafkaTable { topics",
            b'{"r": {"b": false}, "n": 2, "a": ["x"]}',
            {"n": 2, "a": ["x"], "r": {"b": False}},
        ),
        (
            r"""KafkaTableStream { COMMON, format.type = csv, format.field-delimiter = ";", offset.reset = earliest,
                schema = "[{\"field\": \"s\", \"type\": \"string\"}, {\"field\": \"n\", \"type\": \"long\"}]" }""",
            "KafkaTable { topics",
            b'"a;""b";3',
            {"s": 'a;"b', "n": 3},
        ),
    ],
)
def test_seatunnel_21(culvert, kafka, topic, source, sink, message, expected):
    fill(kafka, topic, [message])
    kafka.create(f"{topic}-out")
    common = f"""topics = {topic}, consumer.bootstrap.servers = "{kafka.address}", consumer.group.id = {topic},
        consumer.auto.offset.reset = earliest, result_table_name = input"""
    sink += f' = {topic}-out, producer.bootstrap.servers = "{kafka.address}", producer.acks = 1 }}'
    process = culvert.start("run", seatunnel(culvert, source.replace("COMMON", common), sink))
    wait_until(lambda: process.poll() is not None or kafka.read(f"{topic}-out"))
    process.terminate()
    culvert.finish(process)
    assert values(kafka, f"{topic}-out") == [({"topic": topic} if "raw_message" in expected else {}) | expected]
    assert kafka.ask("committed", group=topic) == {f"{topic}-0": 1}


def test_sasl_and_tls(culvert, kafka, topic):
    file = culvert.write("rows.csv", as_csv(numbered(2)))
    login = f"{kafka.user}:{kafka.password}"
    secure = f"localhost:{kafka.ports['BOTH']}/{topic}"
    trusted = f"ssl.ca.location={kafka.certificate}"
    culvert("copy", file, f"kafkas://{login}@{secure}?{trusted}&sasl.mechanism=SCRAM-SHA-512")
    assert ids(values(kafka, topic)) == [1, 2]
    assert ids(culvert("copy", f"kafka://{login}@127.0.0.1:{kafka.ports['SASL']}/{topic}", "-").rows) == [1, 2]
    for url, message in [
        (f"kafkas://{kafka.user}:wrong-secret@{secure}?{trusted}", "check the user"),
        (f"kafkas://{login}@{secure}", "certificate verify failed"),
        (f"kafkas://{login}@{secure.replace('localhost', '127.0.0.1')}?{trusted}", "certificate verify failed"),
    ]:
        refusal = culvert("copy", url, "-", "--log-level", "debug", code=2).stderr
        assert message in refusal and "wrong-secret" not in refusal and kafka.password not in refusal


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_javas_stores_and_login(culvert, kafka, topic, kind):
    fill(kafka, topic, numbers(1))
    keytool = [java_program("javac").with_name("keytool"), "-importcert", "-noprompt", "-file", kafka.certificate]
    client = ["-in", kafka.client_certificate, "-inkey", kafka.client_certificate.with_suffix(".key")]
    for command in (
        [*keytool, "-storetype", kind, "-keystore", "trust", "-storepass", "store-pass"],
        ["openssl", "pkcs12", "-export", *client, "-out", "keys", "-passout", "pass:keys-pass"],
    ):
        subprocess.run(command, cwd=culvert.folder, check=True, capture_output=True)
    jaas = f'a.PlainLoginModule required username="{kafka.user}" password="{kafka.password}";'
    for listener, properties in [
        ("BOTH", f"security.protocol = SASL_SSL, sasl.mechanism = PLAIN, sasl.jaas.config = {json.dumps(jaas)}"),
        ("MUTUAL", "security.protocol = SSL, ssl.keystore.location = keys, ssl.keystore.password = keys-pass"),
    ]:
        source = f"""Kafka {{ bootstrap.servers = "localhost:{kafka.ports[listener]}", topic = {topic}, {ID}, start_mode = earliest,
            kafka.config {{ {properties}, ssl.truststore.location = trust, ssl.truststore.password = store-pass }} }}"""
        assert ids(culvert("run", seatunnel(culvert, source)).rows) == [0]
