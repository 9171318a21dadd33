"""The session's value proves which table a name means, and how the SQL is read."""

import contextlib

import pytest

from e2e.harness.databases import Mysql, Postgres, Sqlite
from e2e.harness.query import Asker
from rig.process import wait_until

FIND = "SELECT * FROM t WHERE id = ?"
TABLE = "CREATE TABLE t (id INT PRIMARY KEY)"


def is_same(ask, **table):
    return ask.daemon.request("POST", "/v1/query/tables", {"session": ask.session, "guard": "g", **table}).json


def test_a_tenant_in_another_mysql_schema(mysql, serve):
    mysql.script(TABLE, "CREATE DATABASE other", "CREATE TABLE other.t (id INT PRIMARY KEY)")
    daemon = serve(mysql)
    home = Asker(daemon, mysql)
    mysql.sql("USE other")
    tenant = Asker(daemon, mysql)
    assert [ask(f"SELECT * FROM {table} WHERE id = 7") for ask in (home, tenant)
            for table in ("t", "shop.t", "other.t", "T")] == [True, True, False, False, False, True, False, False]
    assert [is_same(home), is_same(tenant, table="shop.t")] == [{"same": True, "table": "t"}] * 2
    assert not is_same(tenant)["same"] and not is_same(home, table="u")["same"]


def test_a_tenant_in_another_postgres_schema_or_database(postgres, serve):
    postgres.script(TABLE, "CREATE SCHEMA other", "CREATE TABLE other.t (id INT PRIMARY KEY)")
    daemon = serve(postgres)
    for path, absent in [("public, other", True), ("other, public", False), ("missing, public", True),
                         ("public, pg_catalog", False), ("''", False)]:
        postgres.sql(f"SET search_path = {path}")
        ask = Asker(daemon, postgres)
        assert (ask(FIND, 7), ask('SELECT * FROM "public".T WHERE ID = $1', 7)) == (absent, True), path
    postgres.connection = postgres.connect("postgres")
    assert "another server or database" in Asker(daemon, postgres).reply(FIND, 7)["reason"]


def test_another_sqlite_file(shop, serve, tmp_path):
    daemon = serve(shop)
    with contextlib.closing(Sqlite(tmp_path / "tenant.db")) as tenant:
        assert [Asker(daemon, db)(FIND, 999) for db in (shop, tenant)] == [True, False]


@pytest.mark.parametrize("db", ["sqlite-wal", "mariadb", "mysql", "postgres"], indirect=True)
def test_settings_that_change_what_a_statement_finds(db, serve):
    db.sql(TABLE)
    daemon = serve(db)
    if isinstance(db, Mysql):
        harmless = ["SET sql_mode = 'ANSI,TRADITIONAL'", "SET sql_mode = ''", "SET NAMES latin1", "SET autocommit = 0",
                    "SET time_zone = '+09:00'", "SET NAMES utf8mb4 COLLATE utf8mb4_bin"]
        unfit = ["SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "SET sql_mode = HIGH_NOT_PRECEDENCE",
                 "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SET NAMES big5", "SET sql_auto_is_null = 1",
                 *["SET system_versioning_asof = '2020-01-01'", "SET sql_mode = ORACLE"] * db.mariadb]
    elif isinstance(db, Postgres):
        harmless = ["SET TimeZone = 'Asia/Tokyo'", "SET DateStyle = German", "SET client_encoding = LATIN1",
                    "CREATE TEMP TABLE t (id INT); DROP TABLE t"]
        unfit = ["CREATE TEMP TABLE t (id INT)", "SET default_transaction_isolation = serializable"]
    else:
        harmless = ["ATTACH ':memory:' AS other"]
        unfit = ["CREATE TEMP TABLE t (id INT)", "PRAGMA read_uncommitted = 1"]
    for statement in harmless + unfit:
        with contextlib.closing(db.another_session()) as session:
            session.sql(statement)
            reply = Asker(daemon, session).reply(FIND, 7)
            assert reply["absent"] if statement in harmless else reply["pause"] and not reply["absent"], statement


def test_quotes_and_charsets_go_by_the_session(mysql, serve):
    mysql.sql("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY) CHARSET latin1")
    daemon = serve(mysql, {"false_positive_rate": 1e-9})

    def answers():
        ask = Asker(daemon, mysql)
        return [ask('SELECT * FROM t WHERE id = "id"'), ask("SELECT * FROM t WHERE \"id\" = 'a\\'"), ask(FIND, "é"),
                ask(FIND, "中")]

    assert answers() == [True, False, True, False]
    mysql.sql("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', NAMES latin1")
    assert answers() == [False, True, False, False]


def test_a_replica_and_an_earlier_run_of_the_server(own_mysql, serve):
    primary, replica = own_mysql(), own_mysql("--read-only")
    primary.sql(TABLE)
    daemon = serve(primary)
    ask = Asker(daemon, replica)
    assert not ask(FIND, 7) and is_same(ask)["replica"]
    assert "on a replica" in daemon.request("GET", "/v1/status").json["uncovered"][0]["reason"]

    before = Asker(daemon, primary)
    assert before(FIND, 7)
    primary.server.stop()
    primary.server.start()
    after = Asker(daemon, primary.another_session())
    wait_until(lambda: after(FIND, 7))
    assert not before(FIND, 7)
