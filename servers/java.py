"""The JDK's programs, jars from Maven, and options for a JVM."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from servers.server import CACHE, environment, run

# For a JVM that spends most of its short life loading classes. Verifying them is a fair part of that.
SHORT_LIVED = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
SMALL_SERVER = ["-Xmx512m", *SHORT_LIVED]


def java_program(name: str) -> Path:
    return Path(shutil.which(name) or environment("java") / "bin" / name)


def class_path(pom: Path) -> str:
    """The jars that a Maven project depends on, fetched on first use."""
    cache = CACHE / "java"
    cache.mkdir(parents=True, exist_ok=True)
    listing = cache / hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    with listing.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not listing.exists():
            options = [f"-Dmaven.repo.local={cache / 'jars'}", f"-Dmdep.outputFile={listing}"]
            home = {"JAVA_HOME": str(java_program("javac").resolve().parent.parent)}
            run([java_program("mvn"), "-B", "-f", pom, "dependency:build-classpath", *options], env=os.environ | home)
    return listing.read_text()
