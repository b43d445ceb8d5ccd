"""The examples in the manual's pages, and a reader who follows one."""

import os
import re
import subprocess
from dataclasses import dataclass

from harness import PROGRAM, ROOT, Database

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCE = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")

# A test runs all of each of these through a Guide. The examples of every other page are checked without connecting.
FOLLOWED = {
    "embedding.md",
    "first-copy.md",
    "hive-to-clickhouse.md",
    "install.md",
    "migrating.md",
    "operations.md",
    "plugins.md",
    "replica.md",
    "scaling.md",
    "secrets.md",
    "verify.md",
}


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    text = PAGES[page].read_text()
    return [Block(page, text.count("\n", 0, found.start()) + 1, *found.groups()) for found in FENCE.finditer(text)]


def named_database(server, name):
    """An empty database with the name that a page uses."""
    for action in ("DROP DATABASE IF EXISTS", "CREATE DATABASE"):
        server.sql("", f"{action} {name}")
    return Database(server, name)


def address(server):
    return f"127.0.0.1:{server.port}"


class Guide:
    """Does what a page says, in its order, with each key of `places` replaced by its value.

    A `sh` block is run, and each command must succeed or have the comment `# exits with N`. Each line of a `text` block
    must be in the output before it, with … for anything. A block whose first line is a comment with a file's name is
    saved. The test takes any other, and the end of its `with` does the rest.
    """

    def __init__(self, culvert, page, places=None, **variables):
        assert page in FOLLOWED
        self.culvert = culvert
        self.left = blocks_of(page)
        self.places = places or {}
        self.output = ""
        path = f"{PROGRAM.parent}:{os.environ['PATH']}"
        self.variables = {**os.environ, **culvert.environment, "PATH": path, "no_proxy": "*", **variables}
        (culvert.folder / "examples").symlink_to(ROOT / "examples")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        while self.left and not failure:
            self.do(self.left.pop(0))

    def localised(self, block):
        text = block.text
        for written, here in self.places.items():
            text = text.replace(written, str(here))
        hosts = re.findall(r"""\w://(?:[^@\s'"]*@)?([^/\s'"]+)""", text)
        assert all(re.fullmatch(r"127\.0\.0\.1:\d{5}", host) for host in hosts), (
            f"{block} names a host that is not ours"
        )
        return text

    def take(self, words):
        """Does all before the next block that has these words, and returns its text."""
        while words not in self.left[0].text:
            self.do(self.left.pop(0))
        return self.localised(self.left.pop(0))

    def start(self, words):
        """The same for a command that runs until it is stopped."""
        return self.shell("exec " + self.take(words))

    def run(self, words):
        self.execute(self.take(words))

    def shell(self, script):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(["bash", "-ec", script], cwd=self.culvert.folder, env=self.variables, **pipes)
        self.culvert.started.append(process)
        return process

    def execute(self, script):
        script = re.sub(r"(?m)^(.*)# exits with (\d)$", r"code=0; \1|| code=$?; test $code = \2", script)
        outcome = self.culvert.finish(self.shell("set -o pipefail\n" + script))
        self.output = outcome.stdout + outcome.stderr

    def do(self, block):
        text = self.localised(block)
        if block.language == "sh":
            self.execute(text)
        elif block.language == "text":
            for line in text.splitlines():
                pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
                assert re.search(pattern, self.output), f"{block} shows what was not printed:\n{self.output}"
        else:
            name = re.match(r"(?:#|//) (\S+\.\w+)\n", text)
            assert name, f"no test takes the example at {block}"
            self.culvert.write(name[1], text)
