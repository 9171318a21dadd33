"""How keysieve reaches a database: passwords, Unix sockets, TLS and poolers."""

import contextlib
import os
import shutil
from pathlib import Path

import psycopg2
import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from e2e.harness.tls import certificate
from rig.keysieve import write_config
from rig.pgbouncer import Pgbouncer
from rig.postgres import USER
from rig.process import wait_until

PASSWORD = "s3cret@/#"
TABLE = "CREATE TABLE t (id INT PRIMARY KEY)"
MARIADB = pytest.mark.parametrize("flavour", ["mariadb"])


def without_password(db):
    db.url = db.url.replace(":s3cret%40%2F%23", "")
    return db


def doctor(db, folder, **database):
    result = run("doctor", "-c", write_config(folder / "d.toml", db.url, {"g": {"table": "t", "key": "id"}}, database))
    return result.stdout + result.stderr


@pytest.mark.parametrize("db", ["mariadb", "mysql", "postgres"], indirect=True)
@pytest.mark.parametrize("in_file", [True, False])
def test_a_new_password_needs_no_restart(db, serve, tmp_path, in_file):
    db.sql(TABLE)
    (secret := tmp_path / "secret").write_text(PASSWORD + "\n")
    daemon = serve(without_password(db), database={"password_file": "secret"} if in_file else {"password": PASSWORD})
    if in_file:
        secret.write_text("newer\n")
    else:
        daemon.edit_config(PASSWORD, "newer")
        assert "reloaded" in daemon.reload()
    if db.url.startswith("postgres"):
        db.as_superuser("ALTER ROLE keysieve PASSWORD 'newer'",
                        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'keysieve'")
    else:
        db.sql("ALTER USER keysieve IDENTIFIED BY 'newer'")
        for (session,) in db.sql("SELECT ID FROM information_schema.PROCESSLIST WHERE USER = 'keysieve'"):
            with contextlib.suppress(Exception):  # It may have ended by itself.
                db.sql(f"KILL {session}")
    db.sql("INSERT INTO t VALUES (7)")
    wait_until(lambda: daemon.get(7).status == 200 and daemon.get(8, route="check").status == 404)
    assert "newer" not in daemon.log


@MARIADB
def test_a_reload_that_fails_keeps_the_old_password(mysql, serve):
    mysql.sql(TABLE)
    daemon = serve(without_password(mysql), database={"password": PASSWORD})
    daemon.edit_config(PASSWORD, "wrong")
    daemon.edit_config('table = "t"', 'table = "none"')
    assert "config stays" in daemon.reload()
    daemon.rebuild()  # A scan has a connection of its own.


@MARIADB
def test_password_files_as_people_save_them(mysql, tmp_path):
    without_password(mysql).sql(TABLE)
    plain = PASSWORD.encode()
    for content, says in [(plain, "ok:"), (plain + b"\r\n", "ok:"), (b"\xef\xbb\xbf" + plain + b"\n\n", "ok:"),
                          (PASSWORD.encode("utf-16"), "one line of UTF-8"), (b"user\n" + plain, "password alone")]:
        (tmp_path / "secret").write_bytes(content)
        assert says in (said := doctor(mysql, tmp_path, password_file="secret")) and PASSWORD not in said
    assert "cannot read" in doctor(mysql, tmp_path, password_file="none")
    assert "in place of password" in doctor(mysql, tmp_path, password_file="secret", password="x")


def test_a_socket_to_mysql(mysql, serve, tmp_path):
    mysql.script(TABLE, "DROP USER IF EXISTS ''@localhost")
    (tmp_path / "s").symlink_to(mysql.server.folder / "sock")
    mysql.url = mysql.url_at(1) + f"?socket={tmp_path}/s"
    assert count_denials(mysql, serve(mysql), range(100, 120)) == 0
    assert "a Unix socket takes no TLS" in doctor(mysql, tmp_path, tls=True)


def test_a_socket_to_postgres(own_postgres, serve):
    db = own_postgres("unix_socket_directories=.")
    db.sql(TABLE)
    folder, port = db.server.folder / "data", db.server.port
    for first, url in [(100, db.url + f"?socket={folder}"), (200, db.url_at(1) + f"?socket={folder}/.s.PGSQL.{port}")]:
        db.url = url
        assert count_denials(db, serve(db), range(first, first + 10)) == 0
    assert db.as_superuser("SELECT DISTINCT client_addr FROM pg_stat_activity WHERE usename = 'keysieve'") == [(None,)]


def check_tls_verify(db, serve, folder, ours):
    """The server's certificate does not name 127.0.0.1."""
    foreign = certificate(folder, "foreign")
    assert "blocker" in doctor(db, folder, tls_ca=ours)
    assert "blocker" in doctor(db, folder, tls_ca=foreign, tls_verify="authority")
    assert "needs tls_ca" in doctor(db, folder, tls_verify="authority")
    assert "ok:" in doctor(db, folder, tls_verify="none")
    assert 'tls_verify = "none"' in run("init", db.url, "t", "--tls-verify", "none").stdout
    assert count_denials(db, serve(db, database={"tls_ca": ours, "tls_verify": "authority"}), range(100, 110)) == 0


def test_tls_verify_on_mysql(own_mysql, serve, tmp_path):
    ours = certificate(tmp_path, "ours")
    db = own_mysql(f"--ssl-cert={ours}", f"--ssl-key={tmp_path}/ours.key")
    db.script(TABLE, "ALTER USER keysieve REQUIRE SSL")
    check_tls_verify(db, serve, tmp_path, ours)


def test_a_client_certificate_on_mysql(own_mysql, serve, tmp_path):
    ours, client = certificate(tmp_path, "ours"), certificate(tmp_path, "client")
    (authorities := tmp_path / "both.pem").write_text(Path(ours).read_text() + Path(client).read_text())
    db = own_mysql(f"--ssl-cert={ours}", f"--ssl-key={tmp_path}/ours.key", f"--ssl-ca={authorities}")
    db.script(TABLE, "ALTER USER keysieve REQUIRE X509")
    settings = {"tls_ca": ours, "tls_verify": "authority"}
    assert "database.tls_cert" in doctor(db, tmp_path, **settings)
    assert "tls_key" in doctor(db, tmp_path, **settings, tls_cert=client)
    assert "blocker" in doctor(db, tmp_path, **settings, tls_cert=client, tls_key="ours.key")
    daemon = serve(db, database={**settings, "tls_cert": client, "tls_key": "client.key"})
    assert count_denials(db, daemon, range(1, 9)) == 0


def test_tls_verify_on_postgres(own_postgres, serve, tmp_path):
    db = own_postgres()
    db.sql(TABLE)
    assert "blocker" in doctor(db, tmp_path, tls_verify="none")
    ours = certificate(db.server.folder, "ours")
    os.chmod(key := ours.replace(".pem", ".key"), 0o600)
    if USER:
        shutil.chown(key, **USER)
    db.server.stop()
    db.server.start("ssl=on", f"ssl_cert_file={ours}", f"ssl_key_file={key}")
    check_tls_verify(db.another_session(), serve, tmp_path, ours)


@MARIADB
def test_a_server_without_tls_gets_no_login(own_mysql, tmp_path):
    db = own_mysql("--skip-ssl")
    db.sql("DROP USER keysieve")
    for settings in [{"tls_verify": "none"}, {"tls_verify": "authority", "tls_ca": certificate(tmp_path, "ours")}]:
        assert "SSL is required" in doctor(db, tmp_path, **settings)
    assert db.counter("Access_denied_errors") == 0


@MARIADB
def test_a_bad_certificate_is_tried_too_seldom_to_get_the_host_blocked(own_mysql, serve, tmp_path):
    ours = certificate(tmp_path, "ours")
    db = own_mysql(f"--ssl-cert={ours}", f"--ssl-key={tmp_path}/ours.key")
    before = db.counter("Connections")
    daemon = serve(db, database={"tls_ca": ours}, flags=["--wait"], wait=False)
    wait_until(lambda: daemon.status()["rebuild"]["failures"] > 5)  # That takes 3 seconds.
    assert db.counter("Connections") - before <= 5 and 'tls_verify = "authority"' in daemon.status()["reason"]


def test_backslashes_through_a_pooler(own_postgres, serve):
    db, keys = own_postgres(), ["a\\b", "a\\", "q'\\'x"]
    db.sql("CREATE TABLE t (id TEXT PRIMARY KEY, n INT DEFAULT 1, UNIQUE (n, id))")
    for key in keys:
        db.sql("INSERT INTO t VALUES (?)", key)
    db.as_superuser("ALTER DATABASE shop SET standard_conforming_strings = off")
    with Pgbouncer("127.0.0.1", db.server.port, "keysieve", PASSWORD) as pooler:
        db.url = db.url_at(pooler.port)
        daemon = serve(db, database={"feed": "none"}, guards={
            "g": {"table": "t", "key": "id"}, "pair": {"table": "t", "key": ["n", "id"]}})
        for key in keys:
            assert daemon.get(key).data["id"] == daemon.get((1, key), "pair").data["id"] == key


@pytest.mark.parametrize("over_a_socket, ignores_replication", [(False, True), (True, False)])
def test_through_pgbouncer(own_postgres, serve, tmp_path, over_a_socket, ignores_replication):
    db = own_postgres("unix_socket_directories=.")
    db.script("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ, b BYTEA)",
              r"INSERT INTO t VALUES (0, '2026-01-02 03:04:05+00', '\x0102')")
    db.as_superuser("ALTER DATABASE shop SET bytea_output = escape", "ALTER DATABASE shop SET TimeZone = 'Asia/Tokyo'")
    db.fill("t", 1, 30_000)
    direct = serve(db, database={"feed": "none"}).get(0).data
    host = db.server.folder / "data" if over_a_socket else "127.0.0.1"
    with Pgbouncer(str(host), db.server.port, "keysieve", PASSWORD, ignores_replication) as pooler:
        db.url = db.url_at(pooler.port)
        assert "leads to a pooler such as PgBouncer" in (said := doctor(db, tmp_path)) and 'feed = "none"' in said
        daemon = serve(db, database={"feed": "none"})
        assert (daemon.get(0).data, daemon.get(-1).source, daemon.status()["keys"]) == (direct, "filter", 30_001)
        assert all(daemon.get_many(range(1, 3000)).data)

        # It has one session on the server, which the application shares.
        application = psycopg2.connect(db.url)
        with contextlib.closing(application), application.cursor() as cursor:
            cursor.execute("SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN"
                           " ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')")
            assert cursor.fetchall() == []
        db.script("BEGIN", "LOCK TABLE t")
        assert "lock" in daemon.get(5000).json["error"]
        db.sql("COMMIT")
        wait_until(lambda: daemon.get(5000).status == 200)
