"""SeaTunnel's own job files, read from ../shared and never connected to any host."""

import re

import pytest
from harness import ROOT

PUBLIC = ROOT.parent / "shared" / "seatunnel"
pytestmark = pytest.mark.skipif(not PUBLIC.is_dir(), reason="SeaTunnel's job files are not in ../shared")


def test_every_public_job_parses(culvert):
    message = culvert("check", *PUBLIC.rglob("*.conf"), "-i", "strTemplate=[a],ageType=int", code=None).stderr
    assert not re.findall(r".*(?:expected .* (?:here|not)|never closed|not followed by|cannot be joined).*", message)


def test_jdbc_jobs_pass_check(culvert):
    culvert("check", *(PUBLIC / "jobs-with-services" / "jdbc").iterdir())


def test_jobs_of_fake_rows_and_asserts_end_as_listed(culvert):
    listed = [line.split("\t") for line in (PUBLIC / "jobs.tsv").read_text().splitlines()[1:]]
    special = (PUBLIC / "jobs-notes.tsv").read_text()
    ran = 0
    for path, expected, *_ in listed:
        text = re.sub(r"#.*", "", (PUBLIC / path).read_text())
        if re.search(r"transform\s*\{\s*\w|LocalFile", text) or f"{path}\t" in special.replace("\tunchecked", "-"):
            continue
        outcome = culvert("run", PUBLIC / path, code=None)
        assert (outcome.code == 0) == (expected == "pass"), f"{path}: {outcome.stderr}"
        ran += 1
    assert ran >= 10
