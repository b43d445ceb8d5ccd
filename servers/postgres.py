from functools import cached_property
from pathlib import Path

from servers.server import Server, as_ordinary_user, environment, run


class Postgres(Server):
    scheme = "postgres"

    @cached_property
    def programs(self) -> Path:
        return environment("postgres") / "bin"

    def initialise(self) -> None:
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        access = ["-U", self.user, "--auth=scram-sha-256", f"--pwfile={password_file}"]
        layout = ["-D", str(self.folder / "data"), "--encoding=UTF8", "--locale=C", "--no-sync"]
        run(as_ordinary_user([self.programs / "initdb", *access, *layout]), cwd=self.folder)

    def server_command(self) -> list[str | Path]:
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *self.settings]
        if self.certificate:
            key = self.certificate.with_suffix(".key")
            settings += ["ssl=on", f"ssl_cert_file={self.certificate}", f"ssl_key_file={key}"]
        return [self.programs / "postgres", "-D", self.folder / "data", *(f"--{setting}" for setting in settings)]

    def client_command(self, database: str) -> list[str | Path]:
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", self.user, "-d", database or "postgres"]
        return [self.programs / "psql", "-XqAt", "-F\t", "-Pnull=NULL", "-vON_ERROR_STOP=1", *address]
