"""No example is left unchecked, no link leads nowhere, and the option reference is current."""

import itertools
import re
import shlex

import pytest
import yaml
from harness import ROOT
from manual_rig import FENCE, FOLLOWED, PAGES, blocks_of

from scripts import options_page

EXAMPLES = ROOT / "examples"
JOBS = [path for path in EXAMPLES.iterdir() if path.suffix in (".conf", ".yaml") and path.stem != "alerts"]
UNFOLLOWED = [block for page in PAGES if page not in FOLLOWED for block in blocks_of(page)]
TESTS = "".join(path.read_text() for path in (ROOT / "tests").glob("test_*.py") if path.name != "test_manual.py")


def set_variables(culvert, text):
    """The environment variables that it names."""
    names = re.findall(r"\$\{([A-Z_]+)\}", text)
    culvert.environment |= {name: "https://localhost" if name.endswith("_URL") else "x" for name in names}


def commands_of(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        *_, last = (list(part) for is_bar, part in itertools.groupby(words or [""], "|".__eq__) if not is_bar)
        yield list(itertools.dropwhile(re.compile(r"[A-Z_]+=|$").match, last))


def check_copy(culvert, arguments):
    culvert("check", "--strict", culvert.write("copy.yaml", culvert("copy", *arguments, "--print-job").stdout))


def check_culvert(culvert, command, *arguments):
    if command == "copy" or (command == "verify" and "://" in arguments[0]):
        check_copy(culvert, arguments)
    else:
        assert command in ("run", "check"), f"nothing checks `culvert {command}`"
        set_variables(culvert, (ROOT / arguments[0]).read_text())
        culvert("check", "--strict", ROOT / arguments[0])
    known = re.findall(r"--[\w-]+", culvert(command, "--help").stdout)
    assert {word for word in arguments if word.startswith("--")} <= set(known)


def check_shell(culvert, script):
    for program, *arguments in filter(None, commands_of(script)):
        if program == "culvert":
            check_culvert(culvert, *arguments)
        elif program == "./dev" and arguments[0] == "run":
            (culvert.folder / "examples").symlink_to(EXAMPLES)
            assert "://" not in "".join(arguments)
            culvert(*arguments[1:])
        else:
            assert program == "./dev", f"nothing checks `{program}`"
            assert re.search(rf"(?m)^  {arguments[0]} ", (ROOT / "dev").read_text())


def check_hocon(culvert, text):
    """A transform or a sink. A file's columns are not known to `check`."""
    tables = ["orders", "customers"] if "join" in text else ["orders"]
    sources = "\n".join(f"File {{ path = {table}.csv, plugin_output = {table} }}" for table in tables)
    sink = "" if text.startswith("sink") else "sink { Console {} }"
    culvert("check", "--strict", culvert.write("job.conf", f"source {{ {sources} }}\n{text}\n{sink}"))


def check_yaml(culvert, text):
    """Processors, or some members of a pipeline."""
    part = yaml.safe_load(text)
    ends = {"source": {"type": "file", "config": {"path": "orders.csv"}}, "sink": {"type": "console"}}
    pipeline = ends | ({"processors": part} if isinstance(part, list) else part)
    culvert("check", "--strict", culvert.write("job.yaml", yaml.safe_dump({"pipeline": pipeline})))


def check_drawing(_, text):
    assert not re.search(r"(?m)^(\$ )?(culvert|\./dev) [a-z]+ ", text), "commands belong in a block of `sh`"


CHECKS = {"sh": check_shell, "hocon": check_hocon, "yaml": check_yaml, "text": check_drawing, "": check_drawing}


@pytest.mark.parametrize("block", UNFOLLOWED, ids=str)
def test_an_example_passes_its_check(culvert, block):
    assert block.language in CHECKS, "nothing checks such an example; have a test follow its page"
    set_variables(culvert, block.text)
    CHECKS[block.language](culvert, block.text)


def test_each_followed_page_has_its_test():
    assert set(re.findall(r'Guide\(culvert, "([\w.-]+)"', TESTS)) == FOLLOWED


def test_the_example_jobs_are_valid(culvert):
    for job in JOBS:
        set_variables(culvert, job.read_text())
    assert f"{len(JOBS)} jobs are fine" in culvert("check", "--strict", *JOBS).stderr


def test_a_test_names_every_other_example():
    others = {*EXAMPLES.iterdir(), *(EXAMPLES / "schedulers").iterdir()} - set(JOBS)
    names = [path.name for path in others if not path.name.startswith((".", "__"))]
    assert [name for name in names if not re.search(rf'["/]{re.escape(name)}"', TESTS)] == []


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_every_page_has_one():
    broken, reached = [], set()
    for page in PAGES.values():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page.name in ("README.md", "connectors.md"):
                reached.add(target.name)
    assert broken == []
    assert PAGES.keys() - reached == {"README.md"}


def test_the_option_reference_is_current():
    assert options_page.PAGE.read_text() == options_page.page(), "run `python scripts/options_page.py`"
