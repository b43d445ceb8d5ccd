"""Every format and codec, written by culvert and read by another program, and the other way round."""

import base64
import bz2
import datetime as dt
import gzip
import io
import json
import random
import re
import subprocess
import tarfile
import uuid
import zipfile
from decimal import Decimal
from xml.etree import ElementTree

import cramjam
import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from harness import as_csv, numbered
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pyarrow import orc

from servers.server import environment

TYPED = pa.table(
    {
        "flag": [True, False, None],
        "tiny": pa.array([-128, 127, None], pa.int8()),
        "int": pa.array([-(2**31), 2**31 - 1, None], pa.int32()),
        "long": [-(2**63), 2**63 - 1, None],
        "float": pa.array([1.5, -0.25, None], pa.float32()),
        "double": [0.1, 1.7976931348623157e308, None],
        "exact": pa.array([Decimal("2418474.103366277600000001"), Decimal("-1e-18"), None], pa.decimal128(38, 18)),
        "money": pa.array([Decimal("-1.28"), Decimal("1.28"), None], pa.decimal128(9, 2)),
        "text": ['上海 "a",\n😀', "", None],
        "bytes": [bytes(range(256)), b"", None],
        "day": [dt.date(1, 1, 1), dt.date(9999, 12, 31), None],
        "clock": [dt.datetime(1969, 12, 31, 23, 59, 58, 500000), dt.datetime(2024, 11, 3, 1, 30, 0, 123456), None],
        "instant": pa.array([dt.datetime(1988, 7, 1, 3, tzinfo=dt.UTC), None, None], pa.timestamp("us", "UTC")),
        "list": [[1, None], [], None],
        "row": [{"x": 1, "y": ["z", None]}, {"x": None, "y": None}, None],
        "map": pa.array([[("k", [1.5]), ("", None)], [], None], pa.map_(pa.string(), pa.list_(pa.float64()))),
    }
)


def read_avro(path):
    with path.open("rb") as file:
        rows = list(fastavro.reader(file))
    return [{**row, "map": None if row["map"] is None else list(row["map"].items())} for row in rows]


def write_ipc(table, path):
    with (pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file)(str(path), table.schema) as writer:
        writer.write_table(table)


READERS = {
    "parquet": lambda path: pq.read_table(path).to_pylist(),
    "orc": lambda path: orc.read_table(path).to_pylist(),
    "arrow": lambda path: pa.ipc.open_file(path).read_all().to_pylist(),
    "arrows": lambda path: pa.ipc.open_stream(path).read_all().to_pylist(),
    "avro": read_avro,
}


@pytest.mark.parametrize(
    ("extension", "codec"),
    [
        *[("parquet", codec) for codec in ("gzip", "brotli")],
        *[("orc", codec) for codec in ("none", "zlib", "snappy", "zstd", "lz4")],
        *[("avro", codec) for codec in ("none", "deflate", "bzip2", "snappy", "zstd")],
        *[("arrow", codec) for codec in ("none", "lz4", "zstd")],
        ("arrows", "none"),
    ],
)
def test_typed_formats_keep_every_type(culvert, extension, codec):
    pq.write_table(TYPED, culvert.folder / "in.parquet")
    culvert("copy", "in.parquet", f"t.{extension}", "--to-option", f"compression={codec}")
    assert READERS[extension](culvert.folder / f"t.{extension}") == TYPED.to_pylist()
    culvert("copy", f"t.{extension}", "back.parquet")
    assert pq.read_table(culvert.folder / "back.parquet").to_pylist() == TYPED.to_pylist()


@pytest.mark.parametrize(
    ("extension", "write"), [("orc", orc.write_table), ("feather", write_ipc), ("arrows", write_ipc)]
)
def test_typed_formats_from_pyarrow(culvert, extension, write):
    write(TYPED, culvert.folder / f"t.{extension}")
    culvert("copy", f"t.{extension}", "out.parquet")
    assert pq.read_table(culvert.folder / "out.parquet").equals(TYPED)


@pytest.mark.parametrize("extension", ["orc", "avro", "arrow", "xlsx", "xml", "json", "csv.gz"])
def test_many_batches_keep_their_order_and_none_is_fine(culvert, extension):
    culvert.write("t.csv", as_csv(numbered(60_000)))
    culvert("copy", "t.csv", f"t.{extension}", "--memory", "8MB")
    culvert("copy", f"t.{extension}", "back.csv", "--memory", "8MB")
    assert (culvert.folder / "back.csv").read_text() == as_csv(numbered(60_000))
    culvert("copy", culvert.write("none.csv", as_csv([])), f"none.{extension}")
    schema = "schema={fields: {id: string, body: string}}"
    assert culvert("copy", f"none.{extension}", "-", "--from-option", schema).rows == []


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "snappy", "zstandard"])
def test_avro_from_fastavro(culvert, codec):
    def logical(stored, meaning, **more):
        return {"type": stored, "logicalType": meaning, **more}

    point = {"type": "record", "name": "geo.Point", "fields": [{"name": "x", "type": "int"}]}
    types = {
        "suit": {"type": "enum", "name": "Suit", "symbols": ["HEART", "CLUB"]},
        "fixed": logical("fixed", "decimal", name="Money", size=8, precision=18, scale=2),
        "millis": logical("long", "timestamp-millis"),
        "time": logical("int", "time-millis"),
        "id": logical("string", "uuid"),
        "first": point,
        "again": ["geo.Point", "null"],
        "either": ["null", "long", "string"],
        "lists": {"type": "map", "values": {"type": "array", "items": "boolean"}},
    }
    row = {
        "suit": "CLUB",
        "fixed": Decimal("-0.05"),
        "millis": dt.datetime(1969, 12, 31, 23, 59, 59, 999000, tzinfo=dt.UTC),
        "time": dt.time(1, 2, 3, 4000),
        "id": uuid.UUID(int=1),
        "first": {"x": -1},
        "again": None,
        "either": "text",
        "lists": {"k": [True]},
    }
    schema = {"type": "record", "name": "R", "fields": [{"name": name, "type": kind} for name, kind in types.items()]}
    with (culvert.folder / "t.avro").open("wb") as file:
        fastavro.writer(file, schema, [row] * 2000, codec=codec)
    spelled = {"fixed": "-0.05", "millis": "1969-12-31T23:59:59.999Z", "time": "01:02:03.004", "id": str(row["id"])}
    expected = {**row, **spelled, "either": {"member0": None, "member1": "text"}}
    assert culvert("copy", "t.avro", "-").rows == [expected] * 2000


def test_avro_keeps_names_that_it_does_not_allow(culvert):
    culvert("copy", culvert.write("t.csv", "a b,a_b,1,名\n1,2,3,4\n"), "t.avro")
    with (culvert.folder / "t.avro").open("rb") as file:
        assert [list(row.values()) for row in fastavro.reader(file)] == [[1, 2, 3, 4]]
    assert culvert("copy", "t.avro", "-").rows == [{"a b": 1, "a_b": 2, "1": 3, "名": 4}]


def test_orc_keeps_far_and_fine_timestamps_in_any_zone(culvert):
    table = pa.table({"far": [dt.datetime(9999, 12, 31)], "fine": pa.array([1001], pa.timestamp("ns"))})
    orc.write_table(table, culvert.folder / "t.orc")
    for zone in ("Asia/Shanghai", "America/New_York"):
        rows = culvert("copy", "t.orc", "-", env={"TZ": zone}).rows
        assert rows == [{"far": "9999-12-31T00:00:00", "fine": "1970-01-01T00:00:00.000001001"}]


def test_orc_keeps_the_seconds_before_1970_in_any_zone(culvert):
    moment = dt.datetime(1969, 12, 31, 23, 59, 58, 500_000)
    culvert("copy", culvert.write("t.csv", f"at\n{moment}\n"), "t.orc", env={"TZ": "Asia/Shanghai"})
    assert orc.read_table(culvert.folder / "t.orc")["at"].to_pylist() == [moment]
    assert culvert("copy", "t.orc", "-").rows == [{"at": "1969-12-31T23:59:58.5"}]


def test_old_hives_orc_columns_are_named_by_their_place(culvert):
    orc.write_table(pa.table({"_col0": [1], "_col1": ["x"]}), culvert.folder / "t.orc")
    schema = "schema={fields: {id: bigint, body: string}}"
    assert culvert("copy", "t.orc", "-", "--from-option", schema).rows == [{"id": 1, "body": "x"}]


def test_typed_files_of_a_folder_unite_their_columns(culvert):
    (culvert.folder / "in").mkdir()
    orc.write_table(pa.table({"id": pa.array([1], pa.int8()), "n": [Decimal("1.5")]}), culvert.folder / "in/a.orc")
    orc.write_table(pa.table({"N": [Decimal("10.25")], "ID": [2**40], "more": ["x"]}), culvert.folder / "in/b.orc")
    assert culvert("copy", "in", "-").rows == [
        {"id": 1, "n": "1.50", "more": None},
        {"id": 2**40, "n": "10.25", "more": "x"},
    ]


def test_only_the_wanted_columns_are_read(culvert):
    noise = random.Random(1).randbytes(100_000)
    pq.write_table(pa.table({"id": [1], "big": [noise]}), culvert.folder / "t.parquet", write_page_checksum=True)
    culvert.write("t.parquet", (culvert.folder / "t.parquet").read_bytes().replace(noise[5000:5016], bytes(16)))
    assert "t.parquet" in culvert("copy", "t.parquet", "-", code=1).stderr
    assert culvert("copy", "t.parquet", "-", "--exclude-column", "big").rows == [{"id": 1}]


SHEET = [
    ["id", "price", "day", "at", "flag", "code", "mixed"],
    [1, 1171.5, dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12, 30, 15), True, "007", 5],
    [2, None, dt.date(1999, 12, 31), None, False, "12", "五 <&>\n"],
]
SHEET_ROWS = [
    [1, "1171.5", "2024-01-01", "2024-01-01T12:30:15", True, "007", "5"],
    [2, None, "1999-12-31", None, False, "12", "五 <&>\n"],
]


def write_xlsx(path, *sheets, from_1904=False):
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_xls(path, rows, from_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    sheet = book.add_sheet("S0")
    layouts = {dt.date: "dd/mm/yyyy", dt.datetime: "d-mmm-yy h:mm:ss", float: "#,##0.00"}
    styles = {kind: xlwt.easyxf(num_format_str=layout) for kind, layout in layouts.items()}
    for down, row in enumerate(rows):
        for across, value in enumerate(row):
            sheet.write(down, across, value, styles.get(type(value), xlwt.Style.default_style))
    book.save(str(path))


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(("name", "write"), [("t.xlsx", write_xlsx), ("T.XLS", write_xls)])
def test_workbooks_give_their_stored_values(culvert, name, write, from_1904):
    write(culvert.folder / name, [["Quarterly report"], [], *SHEET[:2], [], SHEET[2]], from_1904=from_1904)
    assert culvert("copy", name, "-").rows == [dict(zip(SHEET[0], row, strict=True)) for row in SHEET_ROWS]


def test_a_sheet_is_found_under_any_file_name_and_a_formula_gives_its_result(culvert):
    write_xlsx(culvert.folder / "made.xlsx", [["a", "b", "c"], [1, None, "=A2+41"]])
    with (
        zipfile.ZipFile(culvert.folder / "made.xlsx") as made,
        zipfile.ZipFile(culvert.folder / "t.xlsx", "w") as saved,
    ):
        for name in made.namelist():
            content = re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>42</v>", made.read(name))
            saved.writestr(name.replace("sheet2.xml", "sheet7.xml"), content.replace(b"sheet2.xml", b"sheet7.xml"))
    assert culvert("copy", "t.xlsx", "-").rows == [{"a": 1, "b": None, "c": 42}]


def test_an_xls_file_whose_texts_span_many_records(culvert):
    rows = [[number, f"{number} " + "上a"[number % 2] * (number % 300)] for number in range(3000)]
    write_xls(culvert.folder / "t.xls", [["id", "body"], *rows])
    assert [list(row.values()) for row in culvert("copy", "t.xls", "-").rows] == rows


def test_a_table_set_off_from_the_corner_with_typed_in_dates_and_decimal_commas(culvert):
    rows = [
        ["day", "typed", "stored", "both"],
        ["15.01.2024", "1,5", 1.234, "2,5"],
        ["3.2.2024", "1.234", 5.678, 1.234],
    ]
    write_xlsx(culvert.folder / "t.xlsx", [[], *[[None, None, *row] for row in rows]])
    assert culvert("copy", "t.xlsx", "-").rows == [
        {"day": "2024-01-15", "typed": "1.5", "stored": "1.234", "both": "2.500"},
        {"day": "2024-02-03", "typed": "1234.0", "stored": "5.678", "both": "1.234"},
    ]


def test_number_cells_keep_their_point_in_an_existing_table(postgres, culvert):
    postgres.sql("CREATE TABLE t (typed numeric(8, 3), stored numeric(8, 3))")
    write_xlsx(culvert.folder / "t.xlsx", [["typed", "stored"], ["1,5", 1.234]])
    culvert("copy", "t.xlsx", postgres.url)
    assert postgres.sql("TABLE t") == [["1.500", "1.234"]]


def test_several_filled_sheets_need_a_choice(culvert):
    write_xlsx(culvert.folder / "t.xlsx", [["a"], [1]], [["b"], [2]])
    assert "sheet_name" in culvert("copy", "t.xlsx", "-", code=2).stderr
    assert culvert("copy", "t.xlsx", "-", "--from-option", "sheet_name=S1").rows == [{"b": 2}]


def test_a_written_workbook_keeps_text_as_text_and_every_digit(culvert):
    row = {"formula": "=1+1", "code": "007", "n": 42, "long": 9007199254740993, "day": dt.date(2024, 2, 29)}
    row |= {"at": dt.datetime(2024, 1, 1, 1, 2, 3), "early": dt.date(1899, 1, 1), "flag": True, "none": None}
    pq.write_table(pa.Table.from_pylist([row]), culvert.folder / "t.parquet")
    culvert("copy", "t.parquet", "t.xlsx", "--to-option", "sheet_name=Orders & more")
    header, cells = openpyxl.load_workbook(culvert.folder / "t.xlsx")["Orders & more"].rows
    as_excel = {"long": "9007199254740993", "day": dt.datetime(2024, 2, 29), "early": "1899-01-01"}
    assert {name.value: cell.value for name, cell in zip(header, cells, strict=True)} == row | as_excel
    assert cells[0].data_type == "s"


def test_doubles_have_their_shortest_exact_spelling(culvert):
    chance = random.Random(1)
    values = [round(chance.uniform(-1, 1) * 10 ** chance.randint(0, 11), chance.randint(0, 9)) for _ in range(50_000)]
    values = [value for value in values if abs(value) >= 1e-4] + [0.1 + 0.2, 999999999.999999, 1e-4]
    pq.write_table(pa.table({"v": values}), culvert.folder / "t.parquet")
    culvert("copy", "t.parquet", "t.csv")
    assert (culvert.folder / "t.csv").read_text().split()[1:] == [repr(value).removesuffix(".0") for value in values]


def test_csv_can_neutralise_formulas(culvert):
    culvert.write("t.csv", "a,n\n=1+1,-5\n@x,1\n")
    culvert("copy", "t.csv", "out.csv", "--to-option", "escape_formulas=true")
    assert (culvert.folder / "out.csv").read_text() == "a,n\n'=1+1,-5\n'@x,1\n"


def test_xml_is_read_with_attributes_children_and_repeats(culvert):
    content = """<?xml version="1.0" encoding="GBK"?><shop><orders>
        <order id="1"><city>上海 &amp; co</city><tag>a</tag><tag>b</tag><to zip="007"/></order>
        <order id="2"><city><![CDATA[<x>]]></city></order></orders></shop>"""
    culvert.write("t.xml", content.encode("gbk"))
    assert culvert("copy", "t.xml", "-", "--from-option", "xml_row_tag=order").rows == [
        {"id": 1, "city": "上海 & co", "tag": ["a", "b"], "to": {"zip": "007"}},
        {"id": 2, "city": "<x>", "tag": None, "to": None},
    ]


@pytest.mark.parametrize("attributes", [False, True])
def test_written_xml(culvert, attributes):
    culvert.write("t.csv", 'id,a b,none\n1,"<&"">\r\n\t",\n')
    culvert("copy", "t.csv", "t.xml", "--to-option", f"xml_use_attr_format={attributes}")
    (record,) = ElementTree.parse(culvert.folder / "t.xml").getroot()
    values = record.attrib if attributes else {child.tag: child.text for child in record if child.text}
    assert values == {"id": "1", "a_x0020_b": '<&">\r\n\t'}
    assert culvert("copy", "t.xml", "-").rows[0]["a b"] == '<&">\r\n\t'


@pytest.mark.parametrize("indent", [None, 2])
def test_json_arrays(culvert, indent):
    rows = [{"id": number, "s": '],"{\\', "o": {"k": [number]}} for number in range(3)]
    assert culvert("copy", culvert.write("t.json", json.dumps(rows, indent=indent)), "-").rows == rows
    culvert("copy", "t.json", "out.json")
    assert json.loads((culvert.folder / "out.json").read_text()) == rows


def test_hive_text(culvert):
    columns = {"id": [1, None], "s": ["", None], "b": [b"\xff", None], "list": [[1, None], []]}
    columns |= {"map": pa.array([[("k", "v"), ("l", "w")], None], pa.map_(pa.string(), pa.string()))}
    pq.write_table(pa.table(columns), culvert.folder / "t.parquet")
    culvert("copy", "t.parquet", "t.txt", "--format", "text")
    first = b"1\x01\x01" + base64.b64encode(b"\xff") + b"\x011\x02\\N\x01k\x03v\x02l\x03w\n"
    assert (culvert.folder / "t.txt").read_bytes() == first + b"\\N\x01\\N\x01\\N\x01\x01\\N\n"
    schema = "schema={fields: {id: bigint, s: string, b: bytes, list: 'array<bigint>', map: 'map<string,string>'}}"
    culvert("copy", "t.txt", "back.parquet", "--from-option", "format=text", "--from-option", schema)
    assert pq.read_table(culvert.folder / "back.parquet").to_pylist() == pa.table(columns).to_pylist()


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        (["t.txt", "--format", "text"], "a\nb", "line break"),
        (["t.xml"], "a\x01b", "control character"),
        (["t.xlsx"], "a" * 40_000, "32,767"),
        (["t.csv", "--to-option", "encoding=windows-1252"], "上", "has no character"),
    ],
    ids=["text", "xml", "xlsx", "encoding"],
)
def test_a_value_that_a_format_cannot_hold_stops_the_job(culvert, target, value, reason):
    culvert.write("in.jsonl", json.dumps({"v": value}))
    assert reason in culvert("copy", "in.jsonl", *target, code=1).stderr
    assert culvert.files() == ["in.jsonl"]


def test_binary_files_are_put_together_again(culvert):
    contents = {"a.bin": random.Random(1).randbytes(700_000), "deep/b.gz": gzip.compress(b"kept packed")}
    for name, content in contents.items():
        culvert.write(f"in/{name}", content)
    culvert("copy", "in", "out/", "--from-option", "format=binary", "--format", "binary")
    assert {name: (culvert.folder / "out" / name).read_bytes() for name in contents} == contents


def by_arrow(codec):
    return (
        lambda data: pa.compress(data, codec, asbytes=True),
        lambda data: pa.CompressedInputStream(pa.BufferReader(data), codec).read(),
    )


def lzop(*flags):
    return lambda data: subprocess.check_output([environment("lzop") / "bin" / "lzop", *flags], input=data)


CODECS = {
    "gz": (gzip.compress, gzip.decompress),
    "bz2": (bz2.compress, bz2.decompress),
    "zst": by_arrow("zstd"),
    "lz4": by_arrow("lz4"),
    "sz": (lambda data: bytes(cramjam.snappy.compress(data)), lambda data: bytes(cramjam.snappy.decompress(data))),
    "lzo": (lzop("-9"), lzop("-d")),
}


@pytest.mark.parametrize("extension", CODECS)
def test_codecs(culvert, extension):
    pack, unpack = CODECS[extension]
    chance = random.Random(extension)
    text = as_csv((key, body + chance.randbytes(key % 40).hex()) for key, body in numbered(20_000)).encode()
    packed = pack(text[:300_000]) + pack(text[300_000:])
    culvert("copy", culvert.write(f"t.csv.{extension}", packed), f"out.csv.{extension}")
    assert unpack((culvert.folder / f"out.csv.{extension}").read_bytes()) == text
    for damaged in (packed[:-9], packed[: len(packed) // 3]):
        outcome = culvert("copy", culvert.write(f"cut.csv.{extension}", damaged), "cut.csv", code=None)
        assert outcome.code in (1, 2)
        assert f"cut.csv.{extension}" in outcome.stderr


def test_hadoop_snappy_blocks(culvert):
    text = as_csv(numbered(50)).encode()
    packed = pa.compress(text, "snappy", asbytes=True)
    culvert(
        "copy", culvert.write("t.csv.snappy", len(text).to_bytes(4) + len(packed).to_bytes(4) + packed), "o.csv.snappy"
    )
    written = (culvert.folder / "o.csv.snappy").read_bytes()
    assert pa.decompress(written[8:], int.from_bytes(written[:4]), "snappy", asbytes=True) == text


def pack_archive(name, entries):
    packed = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for entry, content in entries.items():
                archive.writestr(entry, content)
    else:
        with tarfile.open(fileobj=packed, mode="w" if name.endswith(".tar") else "w:gz") as archive:
            for entry, content in entries.items():
                header = tarfile.TarInfo(entry)
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("name", ["t.zip", "t.tar", "t.tar.gz", "t.tgz"])
def test_archives(culvert, name):
    entries = {"a.csv": b"id,n\n1,x\n", "__MACOSX/._a.csv": b"\0\5", "内/b.csv": b"n;id\ny;2\n", "README": b"hello"}
    outcome = culvert("copy", culvert.write(name, pack_archive(name, entries)), "-")
    assert outcome.rows == [{"id": 1, "n": "x"}, {"id": 2, "n": "y"}]
    assert "README" in outcome.stderr
    target = name.replace("t.", "out.csv.", 1)
    culvert("copy", name, target)
    if name.endswith(".zip"):
        written = zipfile.ZipFile(culvert.folder / target).read("out.csv")
    else:
        with tarfile.open(culvert.folder / target) as archive:
            written = archive.extractfile("out.csv").read()
    assert written == b"id,n\n1,x\n2,y\n"


def test_a_zip_file_whose_names_are_not_utf_8(culvert):
    packed = pack_archive("t.zip", {"NAME.csv": b"a,b\n1,2\n3\n"}).replace(b"NAME", "上海".encode("gbk"))
    assert culvert("copy", culvert.write("t.zip", packed), "-", "--max-rejects", 1).rows == [{"a": 1, "b": 2}]
    assert [reject["line"] for reject in culvert.rejects()] == [3]


@pytest.mark.parametrize("name", ["t.zip", "t.tar"])
def test_an_entry_cannot_lead_outside_the_target(culvert, name):
    culvert.write(name, pack_archive(name, {"../../escaped.bin": b"x"}))
    unpack = ["--from-option", "format=binary", "--from-option", f"archive_compress_codec={name[2:]}"]
    assert "outside the target" in culvert("copy", name, "a/b/out/", *unpack, "--format", "binary", code=1).stderr
    assert culvert.files() == [name]


def test_a_character_that_two_values_share_makes_both_bad(culvert):
    halves = pa.array([b"ok", b"\xe4\xb8", b"\xad", "中".encode()]).view(pa.string())
    pq.write_table(pa.table({"body": halves}), culvert.folder / "in.parquet")
    culvert("copy", "in.parquet", "out.parquet", "--max-rejects", 2)
    assert pq.read_table(culvert.folder / "out.parquet")["body"].to_pylist() == ["ok", "中"]


def test_a_wide_table_comes_back_whole_from_csv(culvert):
    rows = pa.table({f"c{column}": range(column, column + 700) for column in range(1000)})
    pq.write_table(rows, culvert.folder / "in.parquet")
    culvert("copy", "in.parquet", "wide.csv")
    culvert("copy", "wide.csv", "out.parquet")
    assert pq.read_table(culvert.folder / "out.parquet").to_pydict() == rows.to_pydict()


def test_times_are_written_by_their_patterns(culvert):
    times = {
        "day": pa.array([dt.date(2024, 3, 5), None]),
        "ancient": pa.array([-735_525, None], pa.date32()),
        "clock": pa.array([dt.time(7, 8, 9, 120000), None]),
        "fine": pa.array([-1, None], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(times), culvert.folder / "t.parquet")
    patterns = {"date": "d MMM yyyy", "time": "H 'o''clock' mm.SS", "datetime": "y-MM-dd'T'HH:mm:ss.SSSSSSSSS"}
    options = [word for kind, pattern in patterns.items() for word in ("--to-option", f"{kind}_format={pattern}")]
    culvert("copy", "t.parquet", "t.csv", *options)
    assert (culvert.folder / "t.csv").read_text().splitlines()[1:] == [
        "5 Mar 2024,15 Mar -0044,7 o'clock 08.12,1969-12-31T23:59:59.999999999",
        ",,,",
    ]


@pytest.mark.parametrize(("pattern", "problem"), [("yyyy-MM-DD", "the unknown letter D"), ("yyyy'T", "never closed")])
def test_a_slip_in_a_time_pattern_is_refused(culvert, pattern, problem):
    source = culvert.write("t.csv", as_csv(numbered(1)))
    assert problem in culvert("copy", source, "out.csv", "--to-option", f"date_format={pattern}", code=2).stderr
