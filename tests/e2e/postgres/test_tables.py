"""PostgreSQL's keys and rows, and what doctor says of its settings."""

import os
import random
import re
import shutil

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from e2e.harness.tls import certificate
from rig.keysieve import write_config
from rig.postgres import USER
from rig.process import wait_until

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize("column, stored, asked", [
    ("SMALLINT", [-32768, 7], [-32768, "007", 8, 10**6]),
    ("TEXT", ["abc", 'q"\\,{}', "", "NULL"], ["abc", "ABC", "abc ", 'q"\\,{}', "", "NULL"]),
    ('VARCHAR(3) COLLATE "und-x-icu"', ["é", "abc"], ["é", "e\u0301", "abc", "abcd"]),
    ("CHAR(5)", ["ab", "cd "], ["ab", "ab        ", "cd", " ab"]),
    ("UUID", [UUID, UUID[:-1] + "2"], [UUID.upper(), UUID.replace("-", "")[:-1] + "2", UUID[:-1] + "3"]),
    ("citext", ["abc", "Def"], ["ABC", "def", "x"]),
    ("TEXT COLLATE loose", ["abc", "Def"], ["ÁBC", "def", "x"])])
def test_keys_match_as_the_server_says(postgres, serve, column, stored, asked):
    postgres.script("CREATE EXTENSION citext",
                    "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
                    "CREATE SCHEMA \"Shop\"", f'CREATE TABLE "Shop"."T t" (id {column} PRIMARY KEY)')
    postgres.sql('INSERT INTO "Shop"."T t" VALUES (?)', stored[0])
    daemon = serve(postgres, {"table": "Shop.T t"})
    for key in stored[1:]:
        postgres.sql('INSERT INTO "Shop"."T t" VALUES (?)', key)
    expected = [bool(postgres.sql('SELECT FROM "Shop"."T t" WHERE id = ?', key)) for key in asked]
    assert [row is not None for row in daemon.get_many(asked).data] == expected
    assert (daemon.status()["filter_bypass"] is not None) == ("citext" in column or "loose" in column)
    assert daemon.get("a\0").status in (400, 404)


def test_rows(postgres, serve):
    postgres.script("CREATE TABLE t (id INT UNIQUE, b BOOL, n NUMERIC, f FLOAT8, j JSONB, d DATE, a INT[], z TEXT)",
                    """INSERT INTO t VALUES (1, true, 1.50, 'NaN', '{"k": [1]}', '2020-01-02', '{1,2}', NULL)""",
                    "ALTER TABLE t REPLICA IDENTITY FULL")
    assert serve(postgres).get(1).data == {"id": 1, "b": True, "n": "1.50", "f": "NaN", "j": {"k": [1]},
                                           "d": "2020-01-02", "a": "{1,2}", "z": None}


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "USING INDEX t_code_key"])
def test_random_writes_reach_the_cache_under_each_identity(postgres, serve, identity):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, code TEXT NOT NULL UNIQUE, v INT)",
                    "ALTER TABLE t ALTER code SET STORAGE EXTERNAL", f"ALTER TABLE t REPLICA IDENTITY {identity}")
    daemon = serve(postgres, guards={"g": {"table": "t", "key": "id", "columns": ["v"]},
                                     "code": {"table": "t", "key": "code", "columns": ["v"]}})
    chance = random.Random(1)
    codes = [letter * size for letter in "abc" for size in (1, 2400)]  # The long ones are kept out of line.
    for v in range(150):
        key, other, code = chance.randrange(5), chance.randrange(5), chance.choice(codes)
        postgres.sql(chance.choice([
            f"INSERT INTO t VALUES ({key}, '{code}', {v}) ON CONFLICT DO NOTHING", f"DELETE FROM t WHERE id = {key}",
            f"UPDATE t SET v = {v} WHERE id = {key}",
            f"UPDATE t SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM t)",
            f"UPDATE t SET code = '{code}' WHERE id = {key} AND '{code}' NOT IN (SELECT code FROM t)"]))
        daemon.settle()
        for guard, column, keys in (("g", "id", range(5)), ("code", "code", codes)):
            rows = dict(postgres.sql(f"SELECT {column}, v FROM t"))
            assert [row and row["v"] for row in daemon.get_many(keys, guard).data] == [rows.get(key) for key in keys]
    assert daemon.status()["generation"] == 1


def doctor(db, tmp_path, **database):
    return run("doctor", "--config", write_config(tmp_path / "k.toml", db.url, {"g": {"table": "t", "key": "id"}},
                                                  database))


def test_the_statements_that_doctor_prints_are_enough(postgres, serve, tmp_path):
    postgres.script("CREATE TABLE t (id INT UNIQUE, v INT)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    if postgres.connection.server_version >= 180000:
        postgres.sql("ALTER TABLE t ADD PRIMARY KEY (id)")
    postgres.as_superuser("REVOKE app FROM keysieve", "ALTER ROLE keysieve NOREPLICATION")
    fixes = []
    while (result := doctor(postgres, tmp_path)).returncode != 0:
        statements = re.findall(r"(?:GRANT|ALTER|CREATE) .*?;", result.stdout)
        assert statements and not set(statements) & set(fixes), result.stdout
        postgres.as_superuser(*statements)
        postgres.sql("UPDATE t SET v = 1")  # Which a publication without a replica identity would break.
        fixes += statements
    assert len(fixes) == (6 if postgres.connection.server_version >= 180000 else 7)
    assert count_denials(postgres, serve(postgres), range(100, 120)) == 0


@pytest.mark.parametrize("setting, cause", [
    ("wal_level=replica", "wal_level = logical"), ("max_replication_slots=0", "max_replication_slots"),
    ("max_wal_senders=2", "ALTER SYSTEM SET max_wal_senders = 12;"),
    ("synchronous_standby_names=*", "list the real standbys")])
def test_settings_that_stop_the_start(own_postgres, serve, tmp_path, setting, cause):
    db = own_postgres(setting, "synchronous_commit=local")
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    assert cause in doctor(db, tmp_path).stdout
    assert run("serve", "--config", tmp_path / "k.toml").returncode == 1
    assert db.sql("SELECT FROM pg_publication") == []
    assert serve(db, database={"feed": "none"}).get(1).status == 404


def test_row_level_security_that_comes_later_is_never_absent(postgres, serve):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
    daemon = serve(postgres)
    postgres.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assert daemon.get(7).status == 503
    wait_until(lambda: "BYPASSRLS" in (daemon.status()["rebuild"]["last_error"] or ""))


def test_a_locked_table_gives_unavailable_in_time(postgres, serve):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
    daemon = serve(postgres, database={"timeout": "1s"})
    postgres.script("BEGIN", "LOCK t")
    assert [daemon.get(7).status, daemon.get(8).source] == [503, "filter"]
    postgres.sql("COMMIT")
    assert daemon.get(7).status == 200


def test_tls_verifies_the_certificate_and_the_name(own_postgres, serve, tmp_path):
    db = own_postgres()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    ours, foreign = certificate(db.server.folder, "ours"), certificate(tmp_path, "foreign")
    os.chmod(key := ours.replace(".pem", ".key"), 0o600)
    if USER:
        shutil.chown(key, **USER)
    db.server.stop()
    db.server.start("ssl=on", f"ssl_cert_file={ours}", f"ssl_key_file={key}")
    db = db.another_session()
    assert "certificate" in doctor(db, tmp_path, tls_ca=ours).stdout
    db.url = db.url.replace("127.0.0.1", "localhost")
    assert doctor(db, tmp_path, tls_ca=foreign).returncode == doctor(db, tmp_path, tls=True).returncode == 1
    assert count_denials(db, serve(db, database={"tls_ca": ours}), range(100, 120)) == 0


def test_a_login_by_a_client_certificate(own_postgres, serve, tmp_path, monkeypatch):
    db = own_postgres()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    servers, ours = certificate(db.server.folder, "server"), certificate(db.server.folder, "keysieve")
    servers_key, our_key = (name.replace(".pem", ".key") for name in (servers, ours))
    if USER:
        shutil.chown(servers_key, **USER)
    (db.server.folder / "data/pg_hba.conf").write_text("hostssl all keysieve 127.0.0.1/32 cert\n"
                                                       "host all postgres 127.0.0.1/32 trust\n")
    db.server.stop()
    db.server.start("ssl=on", f"ssl_cert_file={servers}", f"ssl_key_file={servers_key}", f"ssl_ca_file={ours}")
    db = db.another_session()
    db.url = f"postgres://keysieve@localhost:{db.server.port}/shop"
    daemon = serve(db, database={"tls_ca": servers, "tls_cert": ours, "tls_key": our_key})
    assert count_denials(db, daemon, range(100, 120)) == 0

    (tmp_path / ".postgresql").mkdir()
    shutil.copy(ours, tmp_path / ".postgresql/postgresql.crt")
    shutil.copy(our_key, tmp_path / ".postgresql/postgresql.key")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "client certificate" in doctor(db, tmp_path, tls_ca=servers).stdout


def test_a_condition_on_citext_off_the_search_path(postgres, serve):
    postgres.script("CREATE SCHEMA ext", "CREATE EXTENSION citext SCHEMA ext", "CREATE DOMAIN word AS ext.citext",
                    "CREATE TABLE t (id INT PRIMARY KEY, s ext.citext, d word, plain TEXT)",
                    "INSERT INTO t VALUES (1, 'Live', 'LIVE', 'live'), (2, 'draft', 'x', 'draft'), (3, NULL, 'a', 'A')",
                    "SET search_path = public, ext")
    conditions = ["s = 'live'", "'live' = d", "s != 'live'", "s = d", "s = plain", "s > 'e'", "s IS NULL",
                  "s IN ('live', 'x')", "s NOT IN ('live', 'x')", "s BETWEEN 'l' AND 'm'", "d NOT BETWEEN 'l' AND 'm'",
                  "s LIKE 'li%'", "s NOT LIKE 'li%'", "s LIKE plain", "plain LIKE s", "NOT s = 'live' OR id = 3"]
    daemon = serve(postgres, guards={f"g{i}": {"table": "t", "key": "id", "where": where}
                                     for i, where in enumerate(conditions)})
    for i, where in enumerate(conditions):
        found = [(row["id"],) for row in daemon.get_many([1, 2, 3], f"g{i}").data if row]
        assert found == postgres.sql(f"SELECT id FROM t WHERE {where} ORDER BY id"), where


@pytest.mark.parametrize("where, cause", [
    ("s = 'live'", "ext.=(word,word)"), ("s IN ('live', 'x')", "ext.=(word,word)"),
    ("day > '01/02/2026'", "DateStyle")])
def test_a_condition_that_another_session_reads_otherwise_is_refused(postgres, tmp_path, where, cause):
    postgres.script("CREATE SCHEMA ext", "CREATE DOMAIN word AS TEXT",
                    "CREATE FUNCTION same(a word, b word) RETURNS BOOL RETURN lower(a) = lower(b)",
                    "CREATE OPERATOR ext.= (LEFTARG = word, RIGHTARG = word, FUNCTION = same)",
                    "CREATE TABLE t (id INT PRIMARY KEY, s word, day DATE)")
    config = write_config(tmp_path / "k.toml", postgres.url, {"g": {"table": "t", "key": "id", "where": where}})
    result = run("doctor", "--config", config)
    assert result.returncode == 1 and cause in result.stdout


def test_citext_off_the_search_path(postgres, serve):
    postgres.script("CREATE SCHEMA ext", "CREATE EXTENSION citext SCHEMA ext",
                    "CREATE TABLE t (id ext.citext PRIMARY KEY)", "INSERT INTO t VALUES ('Bob')")
    assert serve(postgres).get("bob").data == {"id": "Bob"}


def test_a_generated_column_in_the_identity_never_breaks_updates(postgres, serve, tmp_path):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT GENERATED ALWAYS AS (v * 2) STORED)",
                    "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (7, 1)")
    if postgres.connection.server_version >= 180000:
        result = run("serve", "--config", write_config(tmp_path / "k.toml", postgres.url,
                                                       {"g": {"table": "t", "key": "id"}}))
        assert result.returncode == 1 and "has a generated column" in result.stderr
    else:
        serve(postgres)
    assert postgres.sql("UPDATE t SET v = 3 RETURNING w") == [(6,)]


@pytest.mark.parametrize("encoding, stored, served", [
    ("SQL_ASCII", "\\xe9", "6Q=="), ("SQL_ASCII", "\\xc3a9", "é"), ("WIN1252", "\\x81", "gQ=="), ("LATIN1", "\\xe9",
                                                                                                  "é")])
def test_text_that_is_not_unicode_is_served_in_base64(postgres, serve, encoding, stored, served):
    postgres.close()
    postgres.connection = postgres.connect("postgres")
    postgres.script("DROP DATABASE shop", f"CREATE DATABASE shop OWNER app ENCODING '{encoding}' TEMPLATE template0")
    db = postgres.another_session()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, w TEXT DEFAULT 'plain')")
    daemon = serve(db)
    db.sql(f"INSERT INTO t VALUES (1, convert_from('{stored}', '{encoding}'))")
    assert daemon.cache(1) == {"id": 1, "v": served, "w": "plain"}
    assert daemon.get(2).source == "filter" and "untrusted" not in daemon.log


def test_json_with_half_a_surrogate_pair(postgres, serve):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, j JSON)",
                    r"""INSERT INTO t VALUES (1, '{"a": "\ud83d"}'), (2, '["\uDE00", "\\ud"]')""")
    assert [row["j"] for row in serve(postgres).get_many([1, 2]).data] == [{"a": "\ud83d"}, ["\ude00", "\\ud"]]


def test_domains_over_domains(postgres, serve):
    postgres.script("CREATE DOMAIN a AS BIGINT CHECK (VALUE > 0)", "CREATE DOMAIN b AS a", "CREATE DOMAIN c AS b",
                    "CREATE DOMAIN j AS JSONB", "CREATE DOMAIN k AS j",
                    "CREATE TABLE t (id c PRIMARY KEY, n b, j k)", "INSERT INTO t VALUES (1, 2, '[3]')")
    daemon = serve(postgres)
    assert daemon.get_many([1, -1]).data == [{"id": 1, "n": 2, "j": [3]}, None]
    assert count_denials(postgres, daemon, range(100, 120)) == 0


@pytest.mark.parametrize("tables", ["TABLES IN SCHEMA public", "ALL TABLES"])
def test_a_publication_of_many_tables(postgres, serve, tables):
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    postgres.as_superuser("REVOKE app FROM keysieve", "GRANT SELECT ON t TO keysieve",
                          f"CREATE PUBLICATION keysieve FOR {tables}")
    assert count_denials(postgres, serve(postgres), range(100, 120)) == 0


def test_a_roles_own_limits_do_not_end_a_build(postgres, serve):
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    postgres.fill("t", 1, 200_000)
    postgres.as_superuser("ALTER ROLE keysieve SET statement_timeout = 5",
                          "ALTER ROLE keysieve SET default_transaction_isolation = serializable")
    assert serve(postgres).status()["keys"] == 200_000


def test_a_roles_own_limit_that_ends_the_first_statement(postgres, serve, put_proxy_before):
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    postgres.as_superuser("ALTER ROLE keysieve SET statement_timeout = 50")
    replaced = put_proxy_before(postgres).replace_once(b"SELECT pg_backend_pid()", b"SELECT pg_sleep(9)")
    assert serve(postgres).status()["state"] == "trusted" and replaced.is_set()


def test_a_server_that_cannot_check_its_clients(postgres, serve, put_proxy_before):
    """As on Windows. Here the setting is refused because its value is changed on the way."""
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    put_proxy_before(postgres).rewrite_requests = lambda data: data.replace(b"interval = 1000", b"interval = -100")
    assert count_denials(postgres, serve(postgres), range(100, 120)) == 0


@pytest.mark.parametrize("old, new, stored", [("INT", "TEXT", "007"), ("TEXT", "citext", "Abc"), ("TEXT", "INT", "7")])
def test_a_key_column_that_changed_unseen_is_not_read_as_before(postgres, serve, old, new, stored):
    postgres.script("CREATE EXTENSION citext", f"CREATE TABLE t (id {old} PRIMARY KEY)")
    daemon = serve(postgres, {"filter": "none"}, database={"feed": "none"})
    postgres.script(f"ALTER TABLE t ALTER id TYPE {new} USING id::{new}", f"INSERT INTO t VALUES ('{stored}')")
    assert daemon.get(stored.lower()).status == 503
    daemon.rebuild()
    assert daemon.get(stored.lower()).status == 200
