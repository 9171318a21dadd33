"""A guard's `where`, on each database."""

import re

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from rig.keysieve import write_config
from rig.process import wait_until

LIVE = {"where": "deleted_at IS NULL", "false_positive_rate": 1e-9}


def refusal(db, tmp_path, where, key="id"):
    config = write_config(tmp_path / "k.toml", db.url, {"g": {"table": "t", "key": key, "where": where}})
    result = run("serve", "--config", config)
    assert result.returncode == 1
    return result.stderr


@pytest.fixture
def soft(db):
    """The rows 1 to 1000, of which those above 100 are deleted."""
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT, deleted_at TIMESTAMP NULL)")
    db.fill("t", 1, 1000)
    db.sql("UPDATE t SET deleted_at = '2020-01-01 00:00:00' WHERE id > 100")
    return db


@pytest.mark.sanitized
def test_deleted_rows_are_absent_without_a_read(soft, serve):
    daemon = serve(soft, {**LIVE, "audit_rate": 0})
    assert not any(daemon.get_many(range(101, 881)).data)
    assert (daemon.metric("database_reads_total"), daemon.status()["keys"]) == (0, 100)
    assert all(daemon.get_many(range(1, 101)).data)


@pytest.mark.parametrize("guard", [{}, {"filter": "none"}, {"preload": True}])
def test_a_row_that_starts_to_match_is_never_denied(soft, serve, guard):
    daemon = serve(soft, {**LIVE, **guard})
    for key in range(101, 201):
        assert daemon.get(key).status == 404
        soft.sql("UPDATE t SET deleted_at = NULL WHERE id = ?", key)
        assert daemon.get(key, route=["lookup", "check"][key % 2]).status == 200
    assert daemon.get(999).status == 404


def test_a_row_that_stops_matching_is_absent_also_at_the_gate(soft, serve):
    daemon = serve(soft, {**LIVE, "routes": ["/p/{id}"], "miss_allowance": 0})
    for _ in range(2):
        daemon.cache(7)
        assert [daemon.request("GET", "/v1/gate/p/7").status for _ in range(5)] == [200] * 5
        soft.sql("UPDATE t SET deleted_at = '2021-01-01 00:00:00' WHERE id = 7")
        wait_until(lambda: daemon.request("GET", "/v1/gate/p/7").status == 404, 5)
        assert daemon.get(7).status == 404
        soft.sql("UPDATE t SET deleted_at = NULL WHERE id = 7")
        assert daemon.request("GET", "/v1/gate/p/7").status == 200


def test_the_database_and_the_guard_agree_on_each_kind_of_condition(db, serve):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT, s VARCHAR(9), flag BOOLEAN, at TIMESTAMP NULL)")
    if isinstance(db, Mysql):
        db.sql("SET time_zone = '+00:00'")
    for key in range(1, 61):
        db.sql("INSERT INTO t VALUES (?, ?, ?, ?, ?)", key, [None, -1, 0, 5, 70][key % 5],
               [None, "it's", "Now", "é--"][key % 4], [None, True, False][key % 3], f"{2000 + key // 2}-01-01 00:00:00")
    conditions = ["n > -1 and not (s = 'it''s' OR flag)", "n NOT IN (0, 5) OR s IS NULL", "flag IS NOT TRUE",
                  "n BETWEEN 0 AND 5.5 AND flag = false", "s LIKE 'é%' or\n\tS <> 'Now'", "NOT flag", "n != id",
                  "at >= '2010-06-01' AND at < '2020-01-01 00:00:00'", "at < '2999-12-31'",
                  "at > 0" if isinstance(db, Mysql) else "at > '1960-01-01'"]

    def with_offsets(where):
        """Which MySQL's TIMESTAMP needs. The application's session is in UTC."""
        return re.sub(r"'(20..-..-..)[ 0:]*'", r"'\1 00:00+00:00'", where) if isinstance(db, Mysql) else where

    daemon = serve(db, guards={f"g{i}": {"table": "t", "key": "id", "where": with_offsets(where)}
                               for i, where in enumerate(conditions)})
    for i, where in enumerate(conditions):
        matching = {key for key, in db.sql(f"SELECT id FROM t WHERE {where}")}
        expected = [key in matching for key in range(1, 61)]
        assert daemon.request("POST", f"/v1/check/g{i}", {"keys": list(range(1, 61))}).data == expected, where
        assert list(map(bool, daemon.get_many(range(1, 61), f"g{i}").data)) == expected, where


@pytest.mark.parametrize("where, cause", [
    ("at > NOW() - INTERVAL 1 DAY", "reads the clock, by NOW"), ("at < current_date", "the clock"),
    ("lower(s) = 'a'", "the function lower()"), ("id IN (SELECT 1)", "a subquery"), ("id = @x", "a variable"),
    ("twice > 1", "the generated column twice"), ('s = "publish"', "text goes in single quotes"),
    ("id = 1; DROP TABLE t", "in place of ; DROP"), ("id = 1 -- x", "in place of --"), ("s = NULL", "IS NULL")])
@pytest.mark.parametrize("db", ["sqlite-wal", "mariadb", "postgres"], indirect=True)
def test_a_condition_is_refused_by_name(db, tmp_path, where, cause):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, at DATE, s TEXT, twice INT GENERATED ALWAYS AS (2 * id) STORED)")
    assert cause in refusal(db, tmp_path, where)


@pytest.mark.parametrize("where, cause", [
    ("p IS NULL", "a cascade from shop.parent"), ("q = 1", "a cascade from"), ("day IS NULL", "write day = 0"),
    ("at > day", "time zone"), ("day < at", "time zone"),
    ("at > 20200101", "time zone"), ("at >= '2020-01-01'", "with an offset"),
    ("at >= '1970-01-01 00:00+00'", "compare with 0"), ("day IN ('2020-00-00', '2020-01-01')", "is not a date")])
def test_what_mysql_changes_without_logging_is_refused(mysql, tmp_path, where, cause):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY)",
                 "CREATE TABLE t (id INT PRIMARY KEY, p INT, q INT, day DATE NOT NULL, at TIMESTAMP NULL,"
                 " FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL,"
                 " FOREIGN KEY (q) REFERENCES parent (id) ON UPDATE CASCADE)")
    assert cause in refusal(mysql, tmp_path, where)


@pytest.mark.parametrize("flavour", ["mysql"])
def test_json_is_not_taken_for_true_or_false(mysql, tmp_path):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, settings JSON)")
    assert "write settings IS NOT NULL" in refusal(mysql, tmp_path, "settings")


def test_a_change_of_the_servers_time_zone_moves_no_row_across(own_mysql, serve):
    db = own_mysql("--default-time-zone=+00:00")
    db.script("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL)",
              "INSERT INTO t VALUES (1, '2019-12-31 23:00:00'), (2, '2020-01-01 01:00:00')")
    daemon = serve(db, {"where": "at >= '2020-01-01 09:00+09'", "filter": "none", "ttl": "0s", "null_ttl": "0s"})
    db.sql("SET GLOBAL time_zone = '+08:00'")
    for session, in db.sql("SELECT id FROM information_schema.processlist WHERE user = 'keysieve' AND command = 'Sleep'"
                           " AND time >= 0 ORDER BY id LIMIT 1"):
        db.sql(f"KILL {session}")
    wait_until(lambda: daemon.get(2).status == 200 and daemon.get(2).data["at"] == "2020-01-01 09:00:00")
    assert daemon.get(1).status == 404


def test_an_update_that_is_logged_without_its_key_is_a_gap(mysql, serve):
    mysql.script("CREATE TABLE t (n INT PRIMARY KEY, id INT UNIQUE, v INT, deleted BIT)",
                 "INSERT INTO t VALUES (1, 7, 0, 1)", "SET binlog_row_image = MINIMAL")
    daemon = serve(mysql, {"where": "deleted = b'0'"})
    mysql.sql("UPDATE t SET v = 1")
    assert (daemon.get(7).source, daemon.status()["generation"]) == ("filter", 1)
    mysql.sql("UPDATE t SET deleted = 0")
    assert daemon.get(7, route="check").status == 200
    daemon.wait_trusted(generation=2)
    assert daemon.get(7).status == 200


@pytest.mark.parametrize("where, cause", [("at < 'now'", "reads the clock, by 'now'"), ("at > 'Today 8:00'", "clock"),
                                          ("flag = 0", "operator does not exist"), ("pair IS NULL", "public.pair")])
def test_what_postgres_must_refuse(postgres, tmp_path, where, cause):
    postgres.script("CREATE TYPE pair AS (a INT, b INT)",
                    "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ, flag BOOL, pair pair)")
    assert cause in refusal(postgres, tmp_path, where)


def test_a_condition_that_no_row_meets_is_logged(sqlite, serve):
    sqlite.script("CREATE TABLE t (id INT PRIMARY KEY, deleted TEXT)", "INSERT INTO t VALUES (1, 'N')")
    serve(sqlite, {"where": "deleted = 0"}).wait_logged("no row meets its where")


def test_a_time_on_postgres_needs_its_offset(postgres, serve, tmp_path):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ, day DATE, tags TEXT[] DEFAULT '{}')",
                    "INSERT INTO t VALUES (1, '2026-01-01 03:00+09'), (2, '2025-12-31 23:00+09')")
    for where in ["at >= '2026-01-01'", "'2026-01-01 00:00' <= at", "day < at"]:
        assert "session's time zone" in refusal(postgres, tmp_path, where)
    daemon = serve(postgres, {"where": "at >= '2026-01-01 00:00+09' AND tags <> '{snow}'"})
    assert [daemon.get(1).status, daemon.get(2).status] == [200, 404]


def test_a_renamed_enum_label_denies_no_row(postgres, serve):
    postgres.script("CREATE TYPE state AS ENUM ('live', 'draft')", "CREATE TABLE t (id INT PRIMARY KEY, s state)",
                    "INSERT INTO t VALUES (1, 'live'), (2, 'draft')")
    daemon = serve(postgres, {"where": "s = 'live'"})
    assert [daemon.get(1).status, daemon.get(2).source] == [200, "filter"]
    postgres.sql("ALTER TYPE state RENAME VALUE 'live' TO 'old'; ALTER TYPE state RENAME VALUE 'draft' TO 'live'")
    assert daemon.get(2, route="check").status == 200
    daemon.wait_trusted(generation=2)
    assert [daemon.get(1).status, daemon.get(2).status] == [404, 200]


def test_an_update_without_its_toasted_key_denies_no_row(postgres, serve):
    postgres.script("CREATE TABLE t (n INT PRIMARY KEY, id TEXT UNIQUE, live BOOL)",
                    "ALTER TABLE t ALTER id SET STORAGE EXTERNAL")
    key = "k" * 2500
    postgres.sql("INSERT INTO t VALUES (1, ?, false)", key)
    daemon = serve(postgres, {"where": "live"})
    assert daemon.get(key).source == "filter"
    postgres.sql("UPDATE t SET live = true")
    assert daemon.get(key).status == 200


@pytest.mark.parametrize("db", ["sqlite-wal", "postgres"], indirect=True)
def test_a_partial_index_serves_a_guard_with_its_condition(db, serve, tmp_path):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, email TEXT, deleted_at TIMESTAMP)",
              "CREATE UNIQUE INDEX live ON t (email) WHERE deleted_at IS NULL",
              "INSERT INTO t VALUES (1, 'a', '2020-01-01'), (2, 'a', NULL), (3, 'b', '2020-01-01')")
    for where in ("", "deleted_at IS NULL OR id > 2"):
        assert "the index live is partial" in refusal(db, tmp_path, where, "email")
    daemon = serve(db.log_old_rows("t"), {**LIVE, "key": "email", "where": "id > 0 AND deleted_at IS NULL"})
    assert [daemon.cache("a")["id"], daemon.get("b").source] == [2, "filter"]
    db.sql("UPDATE t SET deleted_at = NULL WHERE id = 3")
    assert daemon.get("b").data["id"] == 3 and daemon.get("a").source == "cache"


def test_a_unique_index_that_ends_in_the_deletion_mark(db, serve):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(40), deleted INT, UNIQUE (email, deleted))",
              "INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'a', 0), (4, 'b', 4)")
    daemon = serve(db, {**LIVE, "key": "email", "where": "deleted = 0"})
    assert [daemon.get("a").data["id"], daemon.get("b").source] == [3, "filter"]


@pytest.mark.parametrize("db", ["mariadb", "mysql", "postgres"], indirect=True)
def test_a_condition_does_not_make_a_locked_table_stop_the_start(soft, serve):
    other = soft.another_session()
    other.script(*["LOCK TABLES t WRITE"] if isinstance(soft, Mysql) else ["BEGIN", "LOCK t"])
    daemon = serve(soft, LIVE, wait=False)
    assert daemon.get(500, route="check").status == 200
    other.close()
    daemon.wait_trusted()
    assert daemon.get(500).source == "filter"
