"""Runs clang-tidy on every C++ file, or on those whose path contains an argument.

A file that passed is remembered by the content of all that it reads, so an unchanged one is never checked twice.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ["CULVERT_CACHE"]) / "tidy"
TOOLCHAIN = Path(os.environ["CULVERT_TOOLCHAIN"])


@cache
def standard_includes() -> list[str]:
    """The folders of the toolchain's standard library, which clang would not find by itself."""
    command = [str(TOOLCHAIN / "bin" / "g++"), "-E", "-v", "-xc++", "/dev/null"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = [os.path.realpath(folder) for folder in re.findall(r"^ (/\S+)$", listing, re.MULTILINE)]
    # GCC's own headers of intrinsics are not for clang, which has its own.
    kept = [folder for folder in folders if "/c++" in folder or "/lib/gcc/" not in folder]
    return ["-nostdlibinc", *(f"-isystem{folder}" for folder in kept)]


def clang_flags(command: str) -> list[str]:
    pattern = r"(?<= )(?:-[DIW]\S+|-std=\S+|-isystem \S+)"
    return [*shlex.split(" ".join(re.findall(pattern, command))), *standard_includes()]


def project_files(file: Path, found: set[Path]) -> set[Path]:
    if file not in found:
        found.add(file)
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            project_files(ROOT / "src" / name, found)
    return found


def check(file: Path, flags: list[str], setup: bytes) -> bool:
    digest = hashlib.sha256(setup + " ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(project_files(file, set())):
        digest.update(str(path.relative_to(ROOT)).encode() + path.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", str(file), "--", *flags], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    setup = version.splitlines()[0] + version.splitlines()[1] + (ROOT / ".clang-tidy").read_bytes()
    entries = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    chosen = {
        Path(entry["file"]): clang_flags(entry["command"])
        for entry in entries
        if entry["file"].endswith(".cpp") and any(part in entry["file"] for part in sys.argv[1:] or [""])
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: check(file, chosen[file], setup), chosen))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean", file=sys.stderr)
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
