"""Builds jobs of given rows and transforms."""

import json
import socket
import threading

import pyarrow.parquet

PARQUET = "LocalFile { path = out, file_format_type = parquet }"


def fake(fields, *rows, name="t", key=None, options=""):
    """A FakeSource. A row is a list of values, or a tuple of its kind and that list."""
    changes = [row if isinstance(row, tuple) else ("INSERT", row) for row in rows]
    listed = json.dumps([{"kind": kind, "fields": values} for kind, values in changes], ensure_ascii=False)
    primary = f", primaryKey {{ name = pk, columnNames = [{key}] }}" if key else ""
    schema = f"schema {{ fields {{ {fields} }} {primary} }}"
    return f"FakeSource {{ plugin_output = {name}, {schema}, rows = {listed}\n{options} }}\n"


def sql(query, key="query", options=""):
    return f'Sql {{ {key} = """{query}"""\n{options} }}\n'


def write_job(culvert, sources, transforms, sink="Console {}", env=""):
    """The transforms start on line 1."""
    return culvert.write(
        "job.conf", f"transform {{ {transforms} }}\nsource {{ {sources} }}\nsink {{ {sink} }}\nenv {{ {env} }}"
    )


def run(culvert, sources, transforms, sink="Console {}", env="", **options):
    return culvert("run", write_job(culvert, sources, transforms, sink, env), "--report", "report.json", **options)


def values(outcome):
    return [list(row.values()) for row in outcome.rows]


def written(culvert):
    return pyarrow.parquet.read_table(culvert.folder / "out")


class LineServer:
    """Listens on a free local port, as `nc -l` does."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(60)
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.close()

    def accept(self):
        return self.listener.accept()[0]

    def send_and_close(self, text):
        def serve():
            with self.accept() as client:
                client.sendall(text.encode())

        threading.Thread(target=serve, daemon=True).start()
