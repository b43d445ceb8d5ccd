"""Following a folder: each whole line arrives once, whatever happens to the files or to the job."""

import gzip
import random
import shutil
import signal
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import KILLED, wait_until


class Follower:
    """A job that follows `in` and writes the column `id` to `out`."""

    def __init__(self, culvert, **options):
        self.culvert = culvert
        self.folder = culvert.folder / "in"
        self.folder.mkdir(exist_ok=True)
        source = {"type": "file", "path": "in", "watch": True, "watch_interval_ms": 20, **options}
        sink = {"type": "file", "path": "out/", "format": "csv", "header": False, "sink_columns": ["id"]}
        self.job = culvert.job(source, sink, **{"checkpoint.interval": 40})

    def start(self, **options):
        self.process = self.culvert.start("run", self.job, **options)

    def stop(self):
        self.process.terminate()
        return self.culvert.finish(self.process)

    def kill(self):
        self.process.kill()
        self.culvert.finish(self.process, code=KILLED)

    def add(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def ids(self):
        return sorted(int(line) for path in self.culvert.folder.glob("out/*.csv") for line in path.read_text().split())

    def expect(self, count):
        wait_until(lambda: len(self.ids()) >= count or self.process.poll() is not None, seconds=30)
        assert self.process.poll() is None, self.process.stderr.read()
        assert self.ids() == list(range(count))


def lines(first, end):
    return "".join(f'{{"id": {key}}}\n' for key in range(first, end))


def test_new_files_and_new_lines_but_never_half_of_one(culvert):
    follower = Follower(culvert)
    follower.start()
    follower.add("a.csv", "id,note\n0,x\n1")
    follower.expect(1)
    follower.add("b.csv", 'note,id\nx,1\n"two\n')
    follower.expect(2)
    follower.add("b.csv", 'lines",2\n')
    follower.expect(3)
    follower.stop()
    follower.add("a.csv", "0,x\n" + "".join(f"{key},x\n" for key in range(3, 10)))
    follower.start()
    follower.expect(11)
    follower.stop()
    assert follower.ids() == list(range(11))


def rename(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    shutil.copy(log, f"{log}.1")
    log.write_text("")


def compress(log):
    log.with_name(f"{log.name}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize("state", ["running", "stopped"])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
@pytest.mark.parametrize("options", [{}, {"format": "jsonl"}], ids=["by extension", "all files"])
def test_rotation_loses_and_doubles_nothing(culvert, options, rotate, state):
    follower = Follower(culvert, **options)
    follower.add("app.jsonl", lines(0, 5))
    follower.start()
    follower.expect(5)
    if state == "stopped":
        follower.stop()
    follower.add("app.jsonl", lines(5, 10))
    rotate(follower.folder / "app.jsonl")
    follower.add("app.jsonl", lines(10, 30))
    if state == "stopped":
        follower.start()
    follower.expect(30)
    follower.add("app.jsonl", lines(30, 31))
    follower.expect(31)
    follower.stop()
    assert follower.ids() == list(range(31))


def test_a_file_that_is_cut_and_filled_again_is_read_from_its_top(culvert):
    follower = Follower(culvert)
    follower.add("app.jsonl", lines(0, 3))
    follower.start()
    follower.expect(3)
    follower.process.send_signal(signal.SIGSTOP)
    (follower.folder / "app.jsonl").write_text(lines(3, 9))
    follower.process.send_signal(signal.SIGCONT)
    follower.expect(9)
    assert "replaced" in follower.stop().stderr


@pytest.mark.parametrize("seed", [1, 2])
def test_killed_at_seeded_times_while_logs_grow_and_rotate(culvert, seed):
    chance = random.Random(seed)
    follower = Follower(culvert, format="jsonl")
    follower.add("app.log", lines(0, 1))
    follower.start()
    follower.expect(1)
    count = 1
    for step in range(60):
        text = lines(count, count := count + chance.randint(1, 200))
        cut = chance.randrange(len(text))
        follower.add("app.log", text[:cut])
        time.sleep(chance.uniform(0, 0.05))
        follower.add("app.log", text[cut:])
        if chance.random() < 0.2:
            (follower.folder / "app.log").rename(follower.folder / f"app.log.{step}")
        if chance.random() < 0.15:
            follower.kill()
            follower.start()
    follower.expect(count)
    follower.stop()
    assert follower.ids() == list(range(count))


def test_a_file_that_is_only_readable_whole_waits_until_it_settles(culvert):
    follower = Follower(culvert, settle_ms=1000)
    pq.write_table(pa.table({"id": [0]}), follower.folder / "a.parquet")
    pq.write_table(pa.table({"id": [1, 2]}), culvert.folder / "b.parquet")
    follower.start()
    follower.expect(1)
    content = (culvert.folder / "b.parquet").read_bytes()
    with (follower.folder / "b.parquet").open("wb", buffering=0) as file:
        file.write(content[:40])
        time.sleep(0.1)
        file.write(content[40:])
    follower.expect(3)


def test_a_last_line_without_end_is_taken_only_if_asked(culvert):
    follower = Follower(culvert, finish_after_ms=200)
    follower.add("a.csv", "id,note\n0,x\n1,x")
    follower.start()
    follower.expect(2)


def test_mole_sets_a_bad_line_aside_and_copy_stops_at_it(culvert):
    follower = Follower(culvert)
    follower.add("a.jsonl", lines(0, 2) + "not json\n" + lines(2, 9))
    follower.start()
    follower.expect(9)
    follower.stop()
    assert [(reject["line"], reject["text"]) for reject in culvert.rejects()] == [(3, "not json")]
    copy = ["copy", "in", "other/", "--format", "csv", "--follow"]
    assert "a.jsonl:3" in culvert(*copy, code=1).stderr
    printed = culvert.write("printed.yaml", culvert(*copy, "--print-job").stdout)
    assert "a.jsonl:3" in culvert("run", printed, code=1).stderr
    assert "rejects.max: 5" in culvert(*copy, "--print-job", "--max-rejects", 5).stdout.replace('"', "")


def test_a_copy_into_the_followed_folder_is_refused(culvert):
    culvert.write("in/a.jsonl", lines(0, 1))
    assert "inside the folder" in culvert("copy", "in", "in/out/", "--format", "jsonl", "--follow", code=2).stderr


def test_following_standard_input_passes_lines_on_and_ends_with_it(culvert):
    process = culvert.start("copy", "-", "-", "--follow", "--format", "csv", stdin=subprocess.PIPE)
    process.stdin.write(lines(0, 1))
    process.stdin.flush()
    assert [process.stdout.readline(), process.stdout.readline()] == ["id\n", "0\n"]
    process.stdin.write(lines(1, 3))
    assert culvert.finish(process).stdout == "1\n2\n"
