"""Choosing files, partition folders, names and rolling, standard input and output, and SeaTunnel 2.1's plugins."""

import io
import os
import re
import resource
import subprocess

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from harness import KILLED, PROGRAM, as_csv, numbered


def to_folder(culvert, source, *options, code=0, format_name="csv", **more):
    flags = [word for option in options for word in ("--to-option", option)]
    return culvert("copy", source, "out/", "--format", format_name, *flags, code=code, **more)


def outputs(culvert):
    return [name.removeprefix("out/") for name in culvert.files() if name.startswith("out/")]


@pytest.mark.parametrize(
    ("path", "option", "ids"),
    [
        ("in", None, [1, 2, 3]),
        ("in/**/b*.csv", None, [2, 3]),
        ("in/y=2023/{a,c}.csv", None, [1]),
        ("in", r"file_filter_pattern=b\d\.csv", [3]),
        ("in", "read_partitions=y=2023", [1, 2]),
    ],
)
def test_globs_and_filters(culvert, path, option, ids):
    for key, name in enumerate(["y=2023/a.csv", "y=2023/b.csv", "y=2024/m=1/b1.csv", ".hidden.csv", "_tmp/b.csv"], 1):
        culvert.write(f"in/{name}", f"id\n{key}\n")
    assert [row["id"] for row in culvert("copy", path, "-", *(["--from-option", option] if option else [])).rows] == ids


def test_partition_values_stay_inside_the_folder_and_come_back(culvert):
    values = ["a/b:c", "..", "../../up", "/abs", "x y+%", "上海", None, "__HIVE_DEFAULT_PARTITION__"]
    pq.write_table(pa.table({"id": range(len(values)), "p": values}), culvert.folder / "t.parquet")
    to_folder(culvert, "t.parquet", "partition_by=p", format_name="parquet")
    assert len(outputs(culvert)) == len(values) == len(culvert.files()) - 1
    assert "p=a%2Fb%3Ac" in os.listdir(culvert.folder / "out")
    theirs = ds.dataset(culvert.folder / "out", partitioning="hive").to_table().sort_by("id")
    assert theirs["p"].to_pylist()[:-1] == values[:-1]
    assert [row["p"] for row in sorted(culvert("copy", "out", "-").rows, key=lambda row: row["id"])] == values


def test_a_partition_expression_cannot_lead_outside_either(culvert):
    culvert.write("t.csv", "id,p\n1,..\n2,.x\n")
    job = """source { File { path = t.csv } }
             sink { LocalFile { path = deep/out, file_format_type = csv, partition_by = [p],
                                partition_dir_expression = "${v0}", is_partition_field_write_in_file = true } }"""
    culvert("run", culvert.write("job.conf", job))
    written = {path.parent.name: path.read_text() for path in (culvert.folder / "deep").glob("out/*/*.csv")}
    assert written == {"%2E.": "1,..\n", "%2Ex": "2,.x\n"}


def test_many_scattered_partitions_get_one_file_each_with_few_open(culvert):
    culvert.write("t.csv", "id,p\n" + "".join(f"{key},{key % 300}\n" for key in range(200_000)))

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    arguments = ["--format", "parquet", "--to-option", "partition_by=p", "--parallelism", 1, "--memory", "8MB"]
    culvert("copy", "t.csv", "out/", *arguments, preexec_fn=few_descriptors)
    assert len(outputs(culvert)) == 300
    query = "SELECT count(*), count(DISTINCT id), bool_and(id % 300 = p) FROM 'out/*/*.parquet'"
    assert culvert.query(query) == [(200_000, 200_000, True)]


def test_rolling_by_rows_and_by_size(culvert):
    culvert.write("t.csv", as_csv(numbered(10_000)))
    to_folder(culvert, "t.csv", "max_file_rows=3000")
    counts = culvert.query("SELECT count(*) FROM read_csv('out/*', filename = true) GROUP BY filename ORDER BY 1")
    assert counts == [(1000,), (3000,), (3000,), (3000,)]
    to_folder(culvert, "t.csv", "max_file_size=20KB", "mode=replace")
    _, *sizes = sorted(path.stat().st_size for path in (culvert.folder / "out").iterdir())
    assert len(sizes) >= 5
    assert all(20_480 <= size < 21_000 for size in sizes)
    assert culvert.query("FROM 'out/*.csv' ORDER BY id") == numbered(10_000)


def test_rolling_by_time(culvert):
    source = {"type": "file", "path": culvert.write("t.csv", as_csv(numbered(1000)))}
    sink = {"type": "file", "path": "out/", "format": "csv", "max_file_age_ms": 100}
    culvert("run", culvert.job(source, sink, **{"parallelism": 1, "read_limit.rows_per_second": 1000}))
    assert len(outputs(culvert)) > 1
    assert culvert.query("FROM 'out/*.csv' ORDER BY id") == numbered(1000)


NAMED_JOB = """env { checkpoint.interval = 40, read_limit.rows_per_second = 1000 }
    source { File { path = t.csv } }
    sink { LocalFile { path = out, file_format_type = text, field_delimiter = "||", batch_size = 100, %s } }"""


def test_name_expressions_and_seatunnel_text(culvert):
    culvert.write("t.csv", as_csv(numbered(1)))
    options = 'file_name_expression = "${now}_${transactionId}", filename_time_format = yyyy, sink_columns = [BODY, id]'
    culvert("run", culvert.write("job.conf", NAMED_JOB % options))
    (name,) = outputs(culvert)
    assert re.fullmatch(r"20\d\d_\w+_0\.txt", name)
    assert (culvert.folder / "out" / name).read_text() == "row 1||1"


@pytest.mark.parametrize("mode", ["APPEND_DATA", "DROP_DATA"])
def test_fixed_names_overwrite_no_rows_across_kills(culvert, mode):
    culvert.write("t.csv", as_csv(numbered(500)))
    culvert.write("out/day_0.txt", "0||old")
    options = f"file_name_expression = day, is_enable_transaction = false, data_save_mode = {mode}"
    job = culvert.write("job.conf", NAMED_JOB % options)
    for point in ["commit.file_published:2", "writer.prepared", "finish.before"]:
        culvert("run", job, "--resume", fail_at=point, code=KILLED)
    culvert("run", job, "--resume")
    assert all(re.fullmatch(r"day_\d+\.txt", name) for name in outputs(culvert))
    lines = [line for path in (culvert.folder / "out").iterdir() for line in path.read_text().splitlines()]
    expected = numbered(500) + ([(0, "old")] if mode == "APPEND_DATA" else [])
    assert sorted(lines) == sorted(f"{key}||{body}" for key, body in expected)


def test_many_small_files_keep_their_order(culvert):
    for key, body in numbered(600):
        culvert.write(f"in/{key:03}.csv", as_csv([(key, body)]))
    culvert("copy", "in", "out.csv")
    assert (culvert.folder / "out.csv").read_text() == as_csv(numbered(600))


def piped(culvert, content, *arguments):
    return subprocess.run(
        [PROGRAM, *arguments], cwd=culvert.folder, input=content, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize("format_name", ["csv", "jsonl", "json", "parquet", "orc", "avro", "arrows", "excel", "xml"])
def test_standard_input_and_output(culvert, format_name):
    text = as_csv(numbered(30_000)).encode()
    converted = piped(culvert, text, "copy", "-", "-", "--format", format_name)
    if format_name == "parquet":
        assert pq.read_table(io.BytesIO(converted))["id"].to_pylist() == list(range(1, 30_001))
    assert piped(culvert, converted, "copy", "-", "-", "--format", "csv") == text


def test_flink_file_plugins_of_2_1(culvert):
    culvert.write("in.csv", "1,a\n2,b\n")
    job = r"""source { FileSource { path = in.csv, format.type = csv,
                                    schema = "[{\"field\": \"id\", \"type\": \"int\"}, {\"field\": \"n\"}]" } }
              sink { FileSink { path = out.json, format = json, write_mode = OVERWRITE } }"""
    culvert.write("out.json", "old")
    culvert("run", culvert.write("job.conf", job))
    assert culvert.query("FROM 'out.json'") == [(1, "a"), (2, "b")]


def test_spark_file_plugins_of_2_1(culvert):
    culvert.write("in.csv", "id;n\n1;a\n")
    job = f"""source {{ file {{ path = "file://{culvert.folder}/in.csv", format = csv, options.header = true,
                                options.sep = ";", result_table_name = t }} }}
              sink {{ file {{ path = "file://{culvert.folder}/out", serializer = parquet, partition_by = [n] }} }}"""
    culvert("run", culvert.write("job.conf", job))
    assert culvert.query("FROM 'out/*/*.parquet'") == [(1, "a")]
    culvert("run", "job.conf", code=2)
