"""The tarball and the wheel, outside the checkout. Their tests share one worker, so that each is made once."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, Outcome

from servers.server import run

IN_ONE_WORKER = pytest.mark.xdist_group("package")
TOOLCHAIN = Path(os.environ["CULVERT_TOOLCHAIN"])


def compiler(name):
    """The machine's own if it has one, since users do not have culvert's."""
    return shutil.which(name, path=os.defpath) or TOOLCHAIN / "bin" / name


def building():
    """The environment of a user who has culvert, a compiler and CMake."""
    path = [PROGRAM.parent, Path(compiler("g++")).parent, TOOLCHAIN / "bin", os.defpath]
    return {"PATH": ":".join(map(str, path)), "CMAKE_GENERATOR": "Ninja"}


def alone(folder, *command, code=0, env=None):
    """Runs a program with an empty environment."""
    done = subprocess.run(
        [*map(str, command)], cwd=folder, env=env or {}, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == code, done.stdout + done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def compile_plugin(installation, source, target):
    language = ["g++", "-std=c++20"] if source.suffix == ".cpp" else ["gcc", "-std=c99", "-pedantic"]
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-I{installation}/include"]
    run([compiler(language[0]), *language[1:], *flags, source, "-o", target])


def build_example(installation, name, folder):
    cmake = TOOLCHAIN / "bin" / "cmake"
    tools = {
        "MAKE_PROGRAM": TOOLCHAIN / "bin" / "ninja",
        "C_COMPILER": compiler("gcc"),
        "CXX_COMPILER": compiler("g++"),
    }
    strict = {f"{language}_FLAGS": "-Wall -Werror" for language in ("C", "CXX")}
    settings = [f"-DCMAKE_{key}={value}" for key, value in {**tools, **strict, "PREFIX_PATH": installation}.items()]
    run([cmake, "-G", "Ninja", "-S", installation / "share/culvert/examples" / name, "-B", folder, *settings])
    run([cmake, "--build", folder])
    return folder


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run([ROOT / "dev", "package", "all", folder])
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def installation(dist):
    [tarball] = dist.glob("culvert-*-linux-*.tar.gz")
    run(["tar", "-xzf", tarball, "-C", dist])
    return (dist / tarball.name.removesuffix(".tar.gz")).rename(dist / "moved élsewhere")
