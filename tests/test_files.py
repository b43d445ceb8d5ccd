"""Local CSV, JSON Lines and Parquet, checked against Python's own modules, pyarrow and DuckDB."""

import csv
import datetime as dt
import io
import json
import lzma
import random
import resource
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT, as_csv, numbered


def read(culvert, name, content, *arguments, code=0):
    return culvert("copy", culvert.write(name, content), "-", *arguments, code=code)


def test_the_example_becomes_typed_parquet(culvert):
    culvert("copy", ROOT / "examples" / "orders.csv", "orders.parquet")
    table = pq.read_table(culvert.folder / "orders.parquet")
    assert [str(kind) for kind in table.schema.types] == [
        *["int64", "string", "string", "int64", "decimal128(18, 2)", "bool", "date32[day]", "timestamp[us]", "string"]
    ]
    assert table["amount"][1].as_py() == Decimal("1299.00")
    assert table["note"].to_pylist()[::2] == [None, "Ring twice\nthen leave at the door", ""]
    assert culvert.files() == ["orders.parquet"]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,n\r\n1,x\r\n",
        "id,n\n1,x",
        "id,n\r1,x\r",
        "id;n\n1;x\n",
        "id\tn\n1\tx\n",
        '"id", n \n\n"1","x"\n\n',
        "\nid|n\n1|x\n",
    ],
)
def test_csv_as_people_save_it(culvert, content):
    assert read(culvert, "t.CSV", content).rows == [{"id": 1, "n": "x"}]


def test_a_title_above_the_header_is_pointed_out(culvert):
    content = "Report,,\nid,a,b\n1,x,y\n  \n"
    assert "skip_header_row_number" in read(culvert, "t.csv", content).stderr
    assert read(culvert, "t.csv", content, "--from-option", "skip_header_row_number=1").rows == [
        {"id": 1, "a": "x", "b": "y"}
    ]


@pytest.mark.parametrize(("codec", "name"), [("none", "UNCOMPRESSED"), ("zstd", "ZSTD"), ("lz4", "LZ4_RAW")])
def test_parquet_codecs(culvert, codec, name):
    culvert("copy", culvert.write("t.csv", as_csv(numbered(9))), "t.parquet", "--to-option", f"compression={codec}")
    assert culvert.query("SELECT DISTINCT compression FROM parquet_metadata('t.parquet')") == [(name,)]
    assert culvert.query("FROM 't.parquet'") == numbered(9)


def test_csv_keeps_nulls_spaces_and_identifiers(culvert):
    content = 'a,b,c,d,e,f,g\n1,,"", a ,007,1E5,123456789012345678901234\n'
    expected = {"a": 1, "b": None, "c": "", "d": " a ", "e": "007", "f": "1E5", "g": 123456789012345678901234}
    assert read(culvert, "t.csv", content).rows == [expected]
    culvert("copy", "t.csv", "same.csv")
    assert (culvert.folder / "same.csv").read_text() == content


@pytest.mark.parametrize("parallelism", [1, 4])
def test_a_big_csv_with_quoted_line_breaks_keeps_rows_and_order(culvert, parallelism):
    chance = random.Random(parallelism)
    pieces = ["a", ",", '"', "\n", "\r\n", '""', "上", " ", '\n1,"x']
    rows = [[str(number), "".join(chance.choices(pieces, k=chance.randint(1, 40)))] for number in range(40_000)]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "body"], *rows])
    culvert.write("t.csv", text.getvalue())
    for target in ("out.csv", "out.parquet"):
        culvert("copy", "t.csv", target, "--parallelism", parallelism, "--memory", "8MB")
    with (culvert.folder / "out.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == rows
    assert pq.read_table(culvert.folder / "out.parquet")["body"].to_pylist() == [body for _, body in rows]


@pytest.mark.parametrize("target", ["out.parquet", "out/"])
@pytest.mark.parametrize(("late", "expected"), [("x", "x"), ("007", "007"), ("0.125", Decimal("0.125"))])
def test_a_late_value_widens_its_column(culvert, target, late, expected):
    culvert.write("t.csv", as_csv([*numbered(100_000), (late, "last")]))
    culvert("copy", "t.csv", target, "--format", "parquet", "--memory", "8MB")
    rows = pq.read_table(culvert.folder / target).to_pylist()
    assert len(rows) == 100_001
    assert [row["id"] for row in rows if row["body"] == "last"] == [expected]


def test_a_late_json_key_or_kind_is_kept(culvert):
    culvert.write("t.jsonl", '{"a": 1, "b": 1}\n' * 50_000 + '{"a": "1", "b": 2, "late": true}\n')
    culvert("copy", "t.jsonl", "out.jsonl", "--memory", "8MB")
    lines = (culvert.folder / "out.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines[-2:]] == [
        {"a": 1, "b": 1, "late": None},
        {"a": "1", "b": 2, "late": True},
    ]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"1,2,3\n", "has 3 fields, not 2"),
        (b'1,"open\n', "never closed"),
        (b'1,"a"b\n', "after a closing quote"),
        (b"1,\xe9\n", "not UTF-8"),
    ],
)
def test_a_bad_csv_row_names_its_line_and_leaves_no_file(culvert, bad, reason):
    culvert.write("t.csv", 'id,body\n0,"twö\nlines"\n'.encode() + b"1,x\n" * 200_000 + bad)
    message = culvert("copy", "t.csv", "out.parquet", "--memory", "8MB", code=1).stderr
    assert "t.csv:200004:" in message
    assert reason in message
    assert culvert.files() == ["t.csv"]


def test_json_lines_are_exact(culvert):
    content = '{"n": 9007199254740993, "d": 0.10, "s": "\\ud83d\\ude00", "o": {"k": [1.000, null]}}\r\n\n{"d": 2.25, "s": null}'
    assert read(culvert, "t.jsonl", content).rows == [
        {"n": 9007199254740993, "d": "0.10", "s": "😀", "o": {"k": ["1.000", None]}},
        {"n": None, "d": "2.25", "s": None, "o": None},
    ]
    culvert("copy", "t.jsonl", "array.json")
    assert [row["s"] for row in json.loads((culvert.folder / "array.json").read_text())] == ["😀", None]


@pytest.mark.parametrize(
    "bad", ['{"a": 1', '{"a": tru}', '{"a": 1} {"a": 2}', '{"a": 1, "a": 2}', '{"a": [1,]}', "5", "[1]", '{"a": 01}']
)
def test_a_bad_json_line_is_named(culvert, bad):
    assert "t.jsonl:2:" in read(culvert, "t.jsonl", '{"a": 1}\n' + bad, code=1).stderr


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("t.csv", lzma.compress(b"a\n1\n"), "compressed with xz"),
        ("t.parquet", b"PAR1 cut off", "Parquet"),
        ("t.json", b"[1, 2]", "array of objects"),
        ("t.dat", b"a\n1\n", "cannot tell the format"),
        ("t.csv", b"", "is empty"),
    ],
)
def test_a_file_in_another_form_is_refused(culvert, name, content, reason):
    outcome = read(culvert, name, content, code=None)
    assert outcome.code in (1, 2)
    assert reason in outcome.stderr
    assert name in outcome.stderr


def test_parquet_from_another_writer(culvert):
    columns = {
        "dictionary": pa.array(["a", None]).dictionary_encode(),
        "large": pa.array(["é", ""], pa.large_string()),
        "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
        "millis": pa.array([-1, None], pa.timestamp("ms", "Asia/Shanghai")),
        "nanos": pa.array([1, None], pa.timestamp("ns")),
        "clock": pa.array([dt.time(1, 2, 3), None], pa.time32("ms")),
        "uuid": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
        "nested": pa.array([[{"x": 1, "y": ["z", None]}], None]),
        "map": pa.array([[("k", 1.5)], []], pa.map_(pa.string(), pa.float32())),
        "nothing": pa.nulls(2),
    }
    pq.write_table(pa.table(columns), culvert.folder / "t.parquet", row_group_size=1)
    culvert("copy", "t.parquet", "again.parquet")
    first = [
        "a",
        "é",
        2**64 - 1,
        "1969-12-31T23:59:59.999Z",
        "1970-01-01T00:00:00.000000001",
        "01:02:03",
        str(uuid.UUID(int=1)),
    ]
    assert [list(row.values()) for row in culvert("copy", "again.parquet", "-").rows] == [
        [*first, [{"x": 1, "y": ["z", None]}], {"k": "1.5"}, None],
        [None, "", 0, None, None, None, None, None, {}, None],
    ]


def test_int96_timestamps_keep_their_range_and_never_lose_nanoseconds(culvert):
    for name, values in [
        ("far", pa.array([dt.datetime(9999, 12, 31)])),
        ("fine", pa.array([1001], pa.timestamp("ns"))),
    ]:
        pq.write_table(
            pa.table({"t": values}),
            culvert.folder / f"{name}.parquet",
            use_deprecated_int96_timestamps=True,
            store_schema=False,
        )
    assert culvert("copy", "far.parquet", "-").rows == [{"t": "9999-12-31T00:00:00"}]
    assert "finer than a microsecond" in culvert("copy", "fine.parquet", "-", code=1).stderr


def test_files_of_a_folder_match_by_name_and_take_partition_columns(culvert):
    culvert.write("in/day=1/a.csv", "id,n\n1,x\n")
    culvert.write("in/day=2/b.csv", "n,id,more\ny,2,z\n")
    culvert.write("in/_SUCCESS", "done")
    expected = [{"id": 1, "n": "x", "more": None, "day": "1"}, {"id": 2, "n": "y", "more": "z", "day": "2"}]
    assert culvert("copy", "in", "-").rows == culvert("copy", "in/*/*.csv", "-").rows == expected


@pytest.mark.parametrize(("target", "pattern"), [("out.csv", "out.csv"), ("out/", "out/*.csv")])
def test_modes_on_files(culvert, target, pattern):
    def load(rows, mode, *arguments, code=0):
        culvert(
            "copy",
            culvert.write("t.csv", as_csv(rows)),
            target,
            "--format",
            "csv",
            "--mode",
            mode,
            *arguments,
            code=code,
        )
        return culvert.query(f"SELECT * FROM '{pattern}' ORDER BY ALL")

    assert load(numbered(1), "create") == numbered(1)
    assert load(numbered(1, 2), "create", code=2) == numbered(1)
    assert load(numbered(1, 2), "upsert", code=2) == numbered(1)
    assert load(numbered(1, 2), "append") == numbered(2)
    assert load([(1, "ragged,row")], "replace", code=1) == numbered(2)
    assert load([], "replace", code=1) == numbered(2)
    assert load(numbered(1, 9), "replace") == numbered(1, 9)
    assert not [name for name in culvert.files() if "culvert" in name]


def test_appending_other_columns_to_a_csv_is_refused(culvert):
    culvert.write("out.csv", "body,id\nx,1\n")
    assert (
        "has the columns body, id"
        in culvert("copy", culvert.write("t.csv", as_csv(numbered(1))), "out.csv", "--mode", "append", code=2).stderr
    )


@pytest.mark.parametrize("target", ["out.parquet", "out.csv"])
def test_a_write_that_fails_leaves_no_file(culvert, target):
    culvert.write("t.csv", as_csv(numbered(200_000)))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "File too large" in culvert("copy", "t.csv", target, preexec_fn=limit_file_size, code=1).stderr
    assert culvert.files() == ["t.csv"]


def test_seatunnel_local_files_keep_their_defaults(culvert):
    culvert.write("in/part", "title\n1,a,2024/1/2\n2,b,\n3,c,\n")
    job = """source { LocalFile { path = in, file_format_type = csv, skip_header_row_number = 1, read_columns = [day, id]
                                  schema { table = "db.../up", fields { id = int, name = string, day = date } } } }
             sink { LocalFile { path = "out/${table_name}", file_format_type = csv, batch_size = 2 } }"""
    culvert("run", culvert.write("job.conf", job))
    files = list((culvert.folder / "out").glob("*/T_*_0.csv"))
    assert sorted(file.read_text() for file in files) == [",3\n", "2024-01-02,1\n,2\n"]
