"""Runs clang-tidy on every C++ file, or on those whose path contains an argument.

A file that passed is remembered by the content of all that it reads, so an unchanged one is never checked twice.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nested_braces
from clang_setup import PRECOMPILED, ROOT, built_sources, fingerprint, library_versions, precompile

PASSED = Path(os.environ["CULVERT_CACHE"]) / "tidy"
CONFIGURATION = (ROOT / ".clang-tidy").read_text() + nested_braces.configuration()
# Every run would walk the bodies of the libraries' functions, and no check reports on them.
WITHOUT_BODIES = ["-Xclang", "-skip-function-bodies"]


def check(file: Path, flags: list[str], stamp: Path) -> bool:
    options = ["--quiet", "--experimental-custom-checks", f"--config={CONFIGURATION}"]
    result = subprocess.run(["clang-tidy", *options, str(file), "--", *flags], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    setup = version.splitlines()[0] + version.splitlines()[1] + CONFIGURATION.encode()
    setup += PRECOMPILED.read_bytes() + library_versions()
    parts = sys.argv[1:] or [""]
    chosen = {file: flags for file, flags in built_sources().items() if any(part in str(file) for part in parts)}
    stamps = {file: PASSED / fingerprint(file, flags, setup) for file, flags in chosen.items()}
    due = [file for file in chosen if not stamps[file].exists()]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        common = precompile([*min(chosen.values(), key=len), *WITHOUT_BODIES], folder) if due else []
        failed = list(pool.map(lambda file: check(file, [*chosen[file], *common], stamps[file]), due)).count(False)
    print(f"clang-tidy: {len(chosen) - failed} of {len(chosen)} files are clean", file=sys.stderr)
    return 0 if chosen and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
