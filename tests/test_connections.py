"""Credentials, TLS and wrong addresses."""

import os
import socket

import pytest

from servers.server import make_certificate

SELECT = ["-", "--query", "SELECT 1 AS one"]


def test_a_wrong_password_or_table_touches_nothing(database, culvert):
    database.fill("orders", 1)
    wrong = database.url.replace("s3cr3t", "wr0ng-pass")
    outcome = culvert("copy", wrong, "out.csv", "--table", "orders", "--log-level", "debug", code=2)
    assert outcome.stderr.count("error:") == 1
    assert "password" in outcome.stderr
    assert "wr0ng" not in outcome.stderr
    assert "did you mean 'orders'?" in culvert("copy", database.url, database.url, "--table", "ordres", code=2).stderr
    culvert("copy", database.url + "_not", "out.csv", "--table", "orders", code=2)
    assert (culvert.files(), database.tables()) == ([], ["orders"])


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
def test_a_server_that_is_down_fails_at_once(culvert, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = culvert("copy", f"{scheme}://u:p@127.0.0.1:{closed.getsockname()[1]}/db", *SELECT, code=1).stderr
    assert "cannot connect" in message
    assert "restart" not in message


def test_passwords_stay_out_of_logs_reports_and_state(database, culvert):
    database.fill("t", 10)
    url = database.url.replace(database.url.split(":")[2].split("@")[0], "${SECRET}")
    copy = [
        "copy",
        url,
        database.url,
        "--table",
        "t",
        "--to-table",
        "u",
        "--log-level",
        "debug",
        "--report",
        "report.json",
    ]
    secret = {"SECRET": database.server.password}
    texts = [culvert(*copy, env=secret, fail_at="commit.done", code=None).stderr]
    texts += [(culvert.folder / name).read_text() for name in culvert.files()]
    assert len(texts) > 2
    texts += [
        culvert(*copy, env=secret).stderr,
        str(culvert.report()),
        culvert("copy", *[database.url] * 3, code=2).stderr,
    ]
    assert not [text for text in texts if "s3cr3t" in text]


def test_tls_is_verified(database, culvert, tmp_path):
    def connect(host, parameters, code=0):
        return culvert("copy", f"{database.server.url(database.name, host)}?{parameters}", *SELECT, code=code)

    ours, other = database.server.certificate, make_certificate(tmp_path, "other")
    connect("localhost", f"sslmode=verify-full&sslrootcert={ours}")
    connect("127.0.0.1", f"sslmode=verify-ca&sslrootcert={ours}")
    connect("127.0.0.1", "sslmode=require")
    for host, parameters in [
        ("127.0.0.1", f"sslmode=verify-full&sslrootcert={ours}"),
        ("localhost", f"sslmode=verify-full&sslrootcert={other}"),
        ("127.0.0.1", f"sslmode=verify-ca&sslrootcert={other}"),
        ("127.0.0.1", f"sslrootcert={other}"),
        ("127.0.0.1", "sslmode=verify-ca"),
    ]:
        assert "certificate" in connect(host, parameters, code=2).stderr


def test_the_machines_authorities_are_read_only_to_verify(mysql, culvert, tmp_path):
    os.mkfifo(tmp_path / "endless.pem")  # whoever opens it waits for ever
    for mode, file in [("require", tmp_path / "endless.pem"), ("verify-ca", mysql.server.certificate)]:
        trust = {"SSL_CERT_FILE": str(file)}
        assert culvert("copy", f"{mysql.url}?sslmode={mode}", *SELECT, env=trust).rows == [{"one": 1}]


@pytest.mark.parametrize(("mode", "encrypted"), [("prefer", 1), ("require", 1), ("disable", 0)])
def test_the_mode_decides_on_encryption(postgres, new_database, culvert, mode, encrypted):
    queries = {
        postgres.url: "SELECT ssl::int AS n FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        new_database(
            "mariadb"
        ).url: "SELECT variable_value <> '' AS n FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'",
    }
    for url, query in queries.items():
        assert culvert("copy", f"{url}?sslmode={mode}", "-", "--query", query).rows == [{"n": encrypted}]


def test_first_login_with_caching_sha2_and_no_tls(new_database, culvert):
    mysql = new_database("mysql")
    mysql.sql(f"CREATE USER {mysql.name} IDENTIFIED WITH caching_sha2_password BY 'p#a?s@s/1'")
    url = f"mysql://{mysql.name}:p#a?s@s/1@127.0.0.1:{mysql.server.port}/?sslmode=disable"
    assert culvert("copy", url, *SELECT).rows == [{"one": 1}]
