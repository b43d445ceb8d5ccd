"""Programs in which chosen sources are compiled by clang with sanitizers. The rest comes from the usual build."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clang_setup import PRECOMPILED, ROOT, TOOLCHAIN, built_sources, fingerprint, library_versions, precompile

BUILD = ROOT / "build"
OBJECTS = Path(os.environ["CULVERT_CACHE"]) / "instrumented"
CLANG = ["clang-22", "--driver-mode=g++"]
ALWAYS = ["-w", "-fPIC", "-gline-tables-only", "-fno-sanitize-recover=undefined"]


def matching(patterns: Iterable[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in ROOT.glob(pattern)})


def compile_sources(sources: Sequence[Path], options: Sequence[str]) -> dict[Path, Path]:
    """Returns their objects, which are kept by the content of all that they read."""
    OBJECTS.mkdir(parents=True, exist_ok=True)
    known = built_sources()
    flags = {source: [*known[source], *ALWAYS, *options] for source in sources}
    setup = PRECOMPILED.read_bytes() + library_versions()
    objects = {source: OBJECTS / f"{fingerprint(source, flags[source], setup)}.o" for source in sources}
    due = [source for source in sources if not objects[source].exists()]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory(dir=OBJECTS) as folder, ThreadPoolExecutor(cores) as pool:
        common = precompile([*min(known.values(), key=len), *ALWAYS, *options], folder) if due else []

        def compile_one(source: Path) -> None:
            made = Path(folder) / objects[source].name
            subprocess.run([*CLANG, *flags[source], *common, "-c", source, "-o", made], check=True)
            if fingerprint(source, flags[source], setup) != made.stem:
                raise SystemExit(f"{source} has changed while it was compiled; run this again")
            made.rename(objects[source])

        list(pool.map(compile_one, due))
    return objects


def link(objects: Mapping[Path, Path], sanitizers: str, program: Path, *, like: str = "culvert") -> None:
    """With the libraries of the build's program of that name."""
    rules = (BUILD / "build.ninja").read_text()
    libraries = re.search(rf"^build bin/{like}:.*?^  LINK_LIBRARIES = (.*?)$", rules, re.M | re.S)
    assert libraries
    (sysroot,) = TOOLCHAIN.glob("*/sysroot")
    options = [f"--gcc-toolchain={TOOLCHAIN}", f"--sysroot={sysroot}", f"--ld-path={TOOLCHAIN}/bin/ld.mold"]
    options += [f"-L{TOOLCHAIN}/lib", f"-fsanitize={sanitizers}"]
    program.parent.mkdir(parents=True, exist_ok=True)
    # Not libculvert.a, from which a template's instance could draw in the plain twin of an instrumented source.
    plain = (f"CMakeFiles/libculvert.dir/{file.relative_to(ROOT)}.o" for file in built_sources() if file not in objects)
    rest = ["-Wl,--start-lib", *(name for name in plain if (BUILD / name).exists()), "-Wl,--end-lib"]
    rest += [name for name in libraries[1].split() if name != "libculvert.a"]
    subprocess.run([*CLANG, *options, *objects.values(), *rest, "-o", program], cwd=BUILD, check=True)
