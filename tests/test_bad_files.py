"""Damaged, mislabelled and oversized files are refused by name, soon, and in bounded memory."""

import gzip
import random
import resource
import subprocess
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import PROGRAM, as_csv, numbered

WHOLE_FORMATS = ["parquet", "orc", "avro", "arrow", "xlsx", "xml", "json", "csv.zip", "csv.tar.gz"]


def sample(culvert, extension):
    culvert("copy", culvert.write("in.csv", as_csv(numbered(300))), f"t.{extension}")
    return (culvert.folder / f"t.{extension}").read_bytes()


def refusal(culvert, name, content, *arguments):
    outcome = culvert("copy", culvert.write(name, content), "out.jsonl", *arguments, code=None)
    assert outcome.code in (1, 2), outcome.stderr
    assert name in outcome.stderr
    assert not (culvert.folder / "out.jsonl").exists()
    return outcome.stderr


@pytest.mark.parametrize("extension", WHOLE_FORMATS)
def test_a_cut_off_file_is_refused(culvert, extension):
    content = sample(culvert, extension)
    for size in (3, len(content) // 2, len(content) - 5):
        refusal(culvert, f"cut.{extension}", content[:size])


@pytest.mark.parametrize("extension", WHOLE_FORMATS)
def test_seeded_damage_never_crashes(culvert, extension):
    content = sample(culvert, extension)
    chance = random.Random(extension)
    refused = 0
    for _ in range(12):
        damaged = bytearray(content)
        for _ in range(6):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        outcome = culvert("copy", culvert.write(f"bad.{extension}", bytes(damaged)), "-", "--format", "csv", code=None)
        assert outcome.code == 0 or (outcome.code in (1, 2) and f"bad.{extension}" in outcome.stderr), outcome.stderr
        refused += outcome.code != 0
    assert refused > 0


def test_a_message_is_utf8_whatever_it_quotes(culvert):
    assert "Row\ufffd" in refusal(culvert, "bad.avro", sample(culvert, "avro").replace(b'"Row"', b'"Row\xd1'))


@pytest.mark.parametrize(
    ("real", "named"),
    [
        ("parquet", "csv"),
        ("xlsx", "csv"),
        ("avro", "jsonl"),
        ("orc", "parquet"),
        *[("csv", x) for x in WHOLE_FORMATS[:8]],
    ],
)
def test_a_wrong_extension_is_refused(culvert, real, named):
    refusal(culvert, f"wrong.{named}", sample(culvert, real))


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n1,2,3\n", mtime=0), "t.csv.gz:3"),
        ("t.json", '[\n{"a": 1},\n{"a": tru}\n]', "t.json:3"),
        ("t.xml", "<r>\n<row><a>1</a></row>\n<row><a>1</b></row></r>", "t.xml:3"),
        ("t.csv", "a,b\r1,2\r1\r".encode("utf-16"), "t.csv:3"),
    ],
)
def test_a_bad_record_names_its_line(culvert, name, content, place):
    assert place in refusal(culvert, name, content)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("t.jsonl", '{"a": ' + "[" * 100_000 + "]" * 100_000 + "}", "200 levels"),
        ("t.xml", "<a>" * 100_000, "200 levels"),
        ("t.xml", '<!DOCTYPE r [<!ENTITY e "text">]><r><row>&e;</row></r>', "entities"),
        ("t.csv", "a," * 30_000 + "a\n", "20,000"),
    ],
    ids=["json depth", "xml depth", "entities", "columns"],
)
def test_limits_on_shape(culvert, name, content, reason):
    assert reason in refusal(culvert, name, content)


def copy_measured(culvert, name, codes):
    """What the copy printed, and the most megabytes that it used."""
    command = ["time", "-f", "%M", PROGRAM, "copy", name, "out.parquet"]
    result = subprocess.run(command, cwd=culvert.folder, capture_output=True, text=True, timeout=120)
    assert result.returncode in codes, result.stderr
    return result.stderr, int(result.stderr.split()[-1]) / 1024


def refusal_and_megabytes(culvert, name):
    return copy_measured(culvert, name, (1, 2))


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_long_values_that_repeat_in_parquet_are_read_in_bounded_memory(culvert, as_dictionary):
    """The file has 400 MB of text in a few kilobytes, and timestamps that are read twice, in step."""
    texts = pa.DictionaryArray.from_arrays([0, 1] * 2000, ["a" * 100_000, "b" * 100_000])
    table = pa.table({"at": pa.array(range(4000), pa.timestamp("us")), "text": texts})
    pq.write_table(
        table, culvert.folder / "t.parquet", store_schema=as_dictionary, use_deprecated_int96_timestamps=True
    )
    _, megabytes = copy_measured(culvert, "t.parquet", (0,))
    copied = pq.read_table(culvert.folder / "out.parquet", read_dictionary=["text"])
    assert copied["at"].cast("int64").to_pylist() == list(range(4000))
    assert all(text.as_py() == "ab"[row % 2] * 100_000 for row, text in enumerate(copied["text"]))
    assert megabytes < 250


def test_a_line_without_end_is_refused_in_bounded_memory(culvert):
    culvert.write("t.csv", 'a,b\n1,"')
    with (culvert.folder / "t.csv").open("r+b") as file:
        file.truncate(4 << 30)
    message, megabytes = refusal_and_megabytes(culvert, "t.csv")
    assert "t.csv:2" in message
    assert "longer than 256 MB" in message
    assert megabytes < 700


@pytest.mark.parametrize("name", ["t.csv.zst", "t.zip"])
def test_endless_expansion_is_refused_in_bounded_memory(culvert, name):
    megabyte = (b"x" * 4095 + b"\n") * 256
    if name.endswith(".zst"):
        culvert.write(name, pa.compress(megabyte, "zstd", asbytes=True) * 4000)
    else:
        with zipfile.ZipFile(culvert.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", megabyte * 280)
    message, megabytes = refusal_and_megabytes(culvert, name)
    assert "max_expansion" in message
    assert megabytes < 300


@pytest.mark.parametrize("format_name", ["csv", "orc", "avro", "excel"])
def test_a_job_that_runs_out_of_room_fails_and_then_resumes(culvert, format_name):
    """A limit on a file's size stands in for a full disk: only the last of the source's files outgrows it."""
    noise = random.Random(1)
    rows = numbered(600) + [(key, noise.randbytes(8000).hex()) for key in range(601, 640)]
    culvert.write("in/a.csv", as_csv(rows[:600]))
    culvert.write("in/b.csv", as_csv(rows[600:]))
    pace = {"parallelism": 1, "checkpoint.interval": 50, "read_limit.rows_per_second": 1000}
    job = culvert.job({"type": "file", "path": "in"}, {"type": "file", "path": "out/", "format": format_name}, **pace)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    assert "File too large" in culvert("run", job, preexec_fn=limit_file_size, code=1).stderr
    assert "resuming" in culvert("run", job).stderr
    assert sorted((row["id"], row["body"]) for row in culvert("copy", "out", "-").rows) == rows


def test_a_full_device_fails_the_job(culvert):
    culvert.write("t.csv", as_csv(numbered(9)))
    with open("/dev/full", "w") as full:
        command = [PROGRAM, "copy", "t.csv", "-", "--format", "csv"]
        result = subprocess.run(command, cwd=culvert.folder, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "No space left" in result.stderr
