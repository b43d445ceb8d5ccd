"""SeaTunnel's own engine in local mode, laid out from its jars. The time is the job's, without the engine's start."""

import json
import shlex
from functools import cache
from pathlib import Path

from bench.contest import Rival
from bench.peers.route import CORES, End, jdbc_drivers
from bench.stage import COLUMNS, Stage
from servers.java import class_path
from servers.server import environment, free_port

PLUGINS = {"Jdbc": "connector-jdbc", "LocalFile": "connector-file-local"}
LOGGING = """
rootLogger.level = WARN
rootLogger.appenderRef.out.ref = out
logger.job.name = org.apache.seatunnel.engine.server.dag.physical.PhysicalPlan
logger.job.level = INFO
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d{UNIX_MILLIS} %m%n
"""
JOB_SECONDS = """
/to SCHEDULED/ { start = $1 }
/to FINISHED/ { print ($1 - start) / 1000 }
{ print > "/dev/stderr" }
"""


@cache
def install(stage: Stage) -> Path:
    home = stage.scratch / "seatunnel"
    for folder in ("lib", "starter", "connectors", "config", "plugins"):
        (home / folder).mkdir(parents=True)
    jars = f"{class_path(Path(__file__).parent / 'seatunnel_engine' / 'pom.xml')}:{jdbc_drivers()}"
    for jar in map(Path, jars.split(":")):
        folder = "connectors" if jar.name.startswith("connector") else "starter" if "starter" in jar.name else "lib"
        (home / folder / jar.name).symlink_to(jar)
    mapping = [f"seatunnel.{side}.{name} = {jar}\n" for name, jar in PLUGINS.items() for side in ("source", "sink")]
    (home / "connectors" / "plugin-mapping.properties").write_text("".join(mapping))
    network = {
        "join": {"auto-detection": {"enabled": False}, "multicast": {"enabled": False}},
        "interfaces": {"enabled": True, "interfaces": ["127.0.0.1"]},
        "port": {"port": free_port()},
    }
    properties = {"phone.home.enabled": "false", "socket.bind.any": "false", "logging.type": "log4j2"}
    storage = {"type": "localfile", "plugin-config": {"namespace": f"{home}/checkpoints/"}}
    files = {
        "hazelcast": {"network": network, "properties": {f"hazelcast.{k}": v for k, v in properties.items()}},
        "hazelcast-client": {"properties": {"hazelcast.logging.type": "log4j2"}},
        "seatunnel": {
            "engine": {"backup-count": 1, "slot-service": {"dynamic-slot": True}, "checkpoint": {"storage": storage}}
        },
    }
    for name, settings in files.items():
        (home / "config" / f"{name}.yaml").write_text(json.dumps({name: settings}))
    (home / "config" / "log4j2.properties").write_text(LOGGING)
    return home


def job(stage: Stage, source: End, target: End) -> dict[str, object]:
    reading: dict[str, object]
    writing: dict[str, object]
    if isinstance(source, Path):
        reading = {"plugin_name": "LocalFile", "path": str(source), "file_format_type": "csv"}
        # With two readers it sent the file's rows twice.
        reading |= {"parallelism": 1, "skip_header_row_number": 1, "schema": {"fields": COLUMNS}}
    else:
        reading = {"plugin_name": "Jdbc", **source.jdbc, "fetch_size": 10_000, "split.size": stage.rows // CORES // 2}
        reading |= {"table_path": f"{source.database}.{source.name}" if source.is_postgres else source.name}
    if isinstance(target, Path):
        writing = {"plugin_name": "LocalFile", "path": str(target), "tmp_path": f"{stage.scratch}/seatunnel/staged"}
        writing |= {"file_format_type": "parquet", "compress_codec": "snappy"}
    else:
        marks = ", ".join("?" * len(COLUMNS))
        writing = {"plugin_name": "Jdbc", **target.jdbc, "batch_size": 10_000}
        writing |= {"query": f"INSERT INTO orders VALUES ({marks})"}
    return {"env": {"job.mode": "BATCH", "parallelism": CORES}, "source": [reading], "sink": [writing]}


def seatunnel(stage: Stage, source: End, target: End) -> Rival:
    home = install(stage)
    (home / "job.json").write_text(json.dumps(job(stage, source, target)))
    files = {"hazelcast.config": "hazelcast.yaml", "hazelcast.client.config": "hazelcast-client.yaml"}
    files |= {"seatunnel.config": "seatunnel.yaml", "log4j2.configurationFile": "log4j2.properties"}
    options = [f"-D{name}={home}/config/{file}" for name, file in files.items()]
    options += [f"-DSEATUNNEL_HOME={home}", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-Xms256m", "-Xmx1g"]
    program = ["-cp", f"{home}/lib/*:{home}/starter/*", "org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient"]
    command = [str(environment("java11") / "bin" / "java"), *options, *program, "-m", "local", "-c", f"{home}/job.json"]
    return Rival("SeaTunnel", f"{shlex.join(command)} | awk {shlex.quote(JOB_SECONDS)}")
