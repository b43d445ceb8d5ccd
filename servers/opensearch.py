import json
from functools import cached_property
from pathlib import Path
from typing import Any

from servers.java import SMALL_SERVER
from servers.server import Server, environment, run

# The package has many more, which only lengthen the start.
MODULES = ["transport-netty4", "reindex"]


class OpenSearch(Server):
    """One node. The package has no security plugin, so it has neither logins nor TLS."""

    scheme = "opensearch"

    def __init__(self, *, quick_start: bool = True) -> None:
        """With `quick_start` the JVM is set for a short life rather than for speed."""
        super().__init__(tls=False)
        self.java_options = SMALL_SERVER if quick_start else ["-Xms2g", "-Xmx2g"]

    @cached_property
    def prefix(self) -> Path:
        return environment("opensearch")

    @property
    def package(self) -> Path:
        return self.prefix / "libexec" / "opensearch"

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def initialise(self) -> None:
        for name in ["config", "modules", "plugins"]:
            (self.folder / name).mkdir()
        (self.folder / "config").chmod(0o777)
        (self.folder / "lib").symlink_to(self.package / "lib")
        for module in MODULES:
            (self.folder / "modules" / module).symlink_to(self.package / "modules" / module)
        logging = ["appender.out.type=Console", "appender.out.name=out", "rootLogger.level=warn"]
        (self.folder / "config" / "log4j2.properties").write_text(
            "\n".join([*logging, "rootLogger.appenderRef.out.ref=out"])
        )
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": 0,
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (self.folder / "config" / "opensearch.yml").write_text(json.dumps(settings))

    def server_command(self) -> list[str | Path]:
        places = {"opensearch.path.home": self.folder, "opensearch.path.conf": self.folder / "config"}
        properties = {**places, "java.io.tmpdir": self.folder, "opensearch.distribution.type": "tar"}
        return [
            self.prefix / "bin" / "java",
            *self.java_options,
            *(f"-D{name}={value}" for name, value in properties.items()),
            "-Dlog4j2.disable.jmx=true",
            f"-javaagent:{self.package}/agent/opensearch-agent.jar",
            *["-cp", f"{self.package}/lib/*", "org.opensearch.bootstrap.OpenSearch"],
        ]

    def client_command(self, database: str) -> list[str | Path]:
        """It has no SQL, so this only tells whether it is ready."""
        return ["curl", "-fsS", f"{self.address}/_cluster/health?wait_for_status=yellow"]

    def url(self, database: str, host: str = "127.0.0.1") -> str:
        return f"opensearch://{host}:{self.port}/{database}"

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """curl's answer, with fractions as their text. A `body` of text is sent as it is."""
        command = ["curl", "-sS", "-X", method, "-H", "Content-Type: application/json", f"{self.address}/{path}"]
        text = "" if body is None else body if isinstance(body, str) else json.dumps(body)
        output = run([*command, *(["--data-binary", "@-"] if text else [])], input=text.encode())
        return json.loads(output, parse_float=str)
