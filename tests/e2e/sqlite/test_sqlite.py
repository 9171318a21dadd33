"""What is particular to SQLite: its triggers, its loose types and its file."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Sqlite
from e2e.harness.promise import count_denials
from rig.keysieve import write_config
from rig.process import wait_until


def test_without_the_fence_new_rows_are_denied(shop, serve):
    """With an hour of staleness allowed no lookup waits for a fence, and the same test must fail."""
    daemon = serve(shop, {"consistency": "bounded", "max_staleness": "1h"})
    assert count_denials(shop, daemon, range(200, 500)) > 100


@pytest.mark.parametrize("declaration", ["TEXT", "TEXT COLLATE NOCASE", "VARCHAR(9) COLLATE RTRIM"])
def test_text_keys_match_as_the_database_matches_them(sqlite, serve, declaration):
    sqlite.sql(f"CREATE TABLE t (id {declaration} PRIMARY KEY)")
    sqlite.sql("INSERT INTO t VALUES ('abc'), ('É')")
    daemon = serve(sqlite)
    sqlite.sql("INSERT INTO t VALUES ('Def  '), (?)", "n\0a")
    asked = ["abc", "ABC", "ábc", "abc ", " abc", "é", "É", "def  ", "Def", "Def\t", "n", "N\0b", "n\0a", "n\0ab"]
    expected = [bool(sqlite.sql("SELECT 1 FROM t WHERE id = ?", key)) for key in asked]
    assert [row is not None for row in daemon.get_many(asked).data] == expected
    assert [daemon.get(key).status == 200 for key in asked] == expected


def test_the_unique_index_may_give_the_collation(sqlite, serve):
    sqlite.sql("CREATE TABLE t (id TEXT)")
    sqlite.sql("CREATE UNIQUE INDEX i ON t (id COLLATE NOCASE)")
    sqlite.sql("INSERT INTO t VALUES ('abc')")
    assert serve(sqlite).get("ABC").data == {"id": "abc"}


def test_values_of_other_types_do_not_end_the_scan(sqlite, serve):
    sqlite.sql("CREATE TABLE t (id INT UNIQUE)")
    sqlite.sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 25000)"
               " INSERT INTO t SELECT i + 0.5 FROM n")
    sqlite.sql("INSERT INTO t VALUES (NULL), ('abc'), (x'00'), (1), (30000)")
    daemon = serve(sqlite)
    assert daemon.get_many([1, 2, 30000]).data == [{"id": 1}, None, {"id": 30000}]


def test_rows_as_json(sqlite, serve):
    sqlite.sql('CREATE TABLE "odd ""t" ("i d" INTEGER PRIMARY KEY, f REAL, d DECIMAL(9,2), j JSON, bad JSON,'
               ' b BLOB, "q""" TEXT, latin TEXT, day DATE, n INT, huge REAL) WITHOUT ROWID')
    sqlite.sql('INSERT INTO "odd ""t" VALUES (1, 0.1, 9.5, ?, ?, ?, ?, CAST(x\'e9\' AS TEXT), ?, NULL, 9e999)',
               '{"a": [1]}', "{oops", b"\0\xff", 'é"\n', "2024-02-29")
    assert serve(sqlite, {"table": 'ODD "T', "key": "I D"}).get(1).data == {
        "i d": 1, "f": 0.1, "d": "9.5", "j": {"a": [1]}, "bad": "{oops", "b": "AP8=", 'q"': 'é"\n',
        "latin": "6Q==", "day": "2024-02-29", "n": None, "huge": "inf"}


def test_a_row_over_the_limit_is_refused_alone(shop, serve):
    shop.sql("UPDATE t SET v = hex(zeroblob(9000000)) WHERE id = 1")
    daemon = serve(shop)
    reply = daemon.get(1)
    assert reply.status == 503 and "16 MiB" in reply.json["error"]
    assert daemon.get(2).status == 200


def test_setting_the_rowid_moves_the_key(shop, serve):
    daemon = serve(shop)
    shop.sql("UPDATE t SET rowid = 900 WHERE id = 5")
    assert daemon.get(900).status == 200


@pytest.mark.parametrize("index", ["(v)", "(lower(v))", "(v) WHERE v != ''"])
@pytest.mark.parametrize("write", ["REPLACE INTO t VALUES (200, 'x')", "UPDATE OR REPLACE t SET v = 'x' WHERE id = 2"])
def test_a_row_displaced_by_replace_leaves_the_cache(shop, serve, index, write):
    shop.sql(f"CREATE UNIQUE INDEX i ON t {index}")
    shop.sql("UPDATE t SET v = 'x' WHERE id = 1")
    daemon = serve(shop)
    daemon.cache(1)
    shop.sql(write)
    daemon.settle()
    assert daemon.get(1).status == 404


@pytest.mark.parametrize("by_index", [False, True])
@pytest.mark.parametrize("column, second, write", [
    ("AS (a || b)", "'y', 'b'", "UPDATE OR REPLACE t SET a = 'x' WHERE id = 2"),
    ("AS (a || b) STORED", "'y', 'b'", "UPDATE OR REPLACE t SET a = 'x' WHERE id = 2"),
    ("AS (id % 2)", "'y', 'b'", "REPLACE INTO t (a) VALUES ('z')"),
    ("NOT NULL DEFAULT 'x'", None, "REPLACE INTO t (id, u) VALUES (3, NULL)"),
    ("NOT NULL DEFAULT (lower('X'))", None, "UPDATE OR REPLACE t SET u = NULL WHERE id = 2")])
def test_a_row_displaced_by_a_value_that_the_write_does_not_give(sqlite, serve, column, second, write, by_index):
    sqlite.sql(f"CREATE TABLE t (id INTEGER PRIMARY KEY, a, b, u TEXT {column} {'' if by_index else 'UNIQUE'})")
    if by_index:
        sqlite.sql("CREATE UNIQUE INDEX i ON t (u)")
    sqlite.sql("INSERT INTO t (id, a, b) VALUES (1, 'x', 'b')")
    sqlite.sql(f"INSERT INTO t (id, a, b) VALUES (2, {second})" if second else "INSERT INTO t (id, u) VALUES (2, 'y')")
    daemon = serve(sqlite)
    daemon.cache(1)
    sqlite.sql(write)
    assert not sqlite.sql("SELECT 1 FROM t WHERE id = 1")
    assert daemon.request("GET", "/v1/lookup/g/1?fresh=1").status == 404


@pytest.mark.parametrize("action", ["IGNORE", "FAIL, 'no'"])
def test_an_application_trigger_cannot_skip_ours(shop, serve, action):
    daemon = serve(shop)
    shop.sql(f"CREATE TRIGGER theirs AFTER INSERT ON T BEGIN SELECT RAISE({action}); END")
    daemon.wait_trusted(generation=2)
    for key in (200, 201):
        try:
            shop.sql("INSERT INTO t (id) VALUES (?)", key)
        except sqlite3.IntegrityError:
            pass
        assert shop.sql("SELECT 1 FROM t WHERE id = ?", key)
        assert daemon.get(key).status == 200
        shop.sql("VACUUM")
        daemon.settle()


def test_triggers_dropped_and_made_again_around_an_insert(shop, serve):
    daemon = serve(shop)
    triggers = shop.sql("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 't'")
    shop.sql("BEGIN")
    for name, _ in triggers:
        shop.sql(f'DROP TRIGGER "{name}"')
    shop.sql("INSERT INTO t (id) VALUES (200)")
    for _, sql in triggers:
        shop.sql(sql)
    shop.sql("COMMIT")
    assert daemon.get(200).status == 200


def test_an_emptied_log_is_noticed(shop, serve):
    daemon = serve(shop)
    shop.connection.executescript("BEGIN; INSERT INTO t (id) VALUES (200); DELETE FROM keysieve_log; COMMIT")
    assert daemon.get(200).status == 200
    daemon.wait_trusted(generation=2)
    assert count_denials(shop, daemon, range(300, 320)) == 0


def test_the_log_stays_small_while_no_daemon_runs(shop, serve):
    serve(shop).stop()
    shop.fill("t", 101, 300_000)
    assert shop.sql("SELECT count(*) FROM keysieve_log")[0][0] < 102_000


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_a_replaced_file(tmp_path, serve, replace):
    for name, key in (("shop.db", 1), ("other.db", 2)):
        db = Sqlite(tmp_path / name, "DELETE")
        db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
        db.sql("INSERT INTO t VALUES (?)", key)
        db.close()
    db.url = "sqlite:shop.db"
    daemon = serve(db)
    daemon.cache(1)
    replace(tmp_path / "other.db", tmp_path / "shop.db")
    assert daemon.get(2).status == 200
    daemon.wait_trusted(generation=2)
    assert daemon.get_many([1, 2]).data == [None, {"id": 2}]


def test_a_copy_with_the_same_count_of_changes(tmp_path, serve):
    db = Sqlite(tmp_path / "shop.db", "DELETE")
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    daemon = serve(db)
    other = Sqlite(shutil.copyfile(db.path, tmp_path / "other.db"), "DELETE")
    db.sql("INSERT INTO t VALUES (1)")
    other.sql("INSERT INTO t VALUES (2)")
    daemon.cache(1)
    shutil.copyfile(other.path, db.path)
    assert daemon.get(2).status == 200


def test_a_file_without_shards_is_replaced_by_one_with_the_same_version(shop, tmp_path, serve):
    for name, table in (("west.db", "unrelated"), ("other.db", "t")):
        with contextlib.closing(Sqlite(tmp_path / name, "DELETE")) as db:
            db.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY)", f"INSERT INTO {table} VALUES (200)")
    daemon = serve(None, guards={"g": {"tables": ["t*"], "databases": ["east", "west"], "key": "id"}},
                   **{"databases.east": {"url": shop.url}, "databases.west": {"url": "sqlite:west.db"}})
    assert daemon.get(200).status == 404
    shutil.copyfile(tmp_path / "other.db", tmp_path / "west.db")
    assert daemon.get(200).status in (200, 503)
    wait_until(lambda: daemon.get(200).status == 200)


def test_a_locked_or_missing_file_is_unavailable_and_never_absent(tmp_path, serve):
    db = Sqlite(tmp_path / "shop.db", "DELETE")
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    db.sql("INSERT INTO t VALUES (1), (2)")
    daemon = serve(db, database={"timeout": "200ms"})
    daemon.cache(1)
    db.sql("BEGIN EXCLUSIVE")
    for key in (2, 3):
        reply = daemon.get(key)
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert "locked" in reply.json["error"]
    assert daemon.get(1).headers["Keysieve-Stale"] == "true"
    assert daemon.get(3, route="check").status == 200
    db.sql("COMMIT")
    wait_until(lambda: daemon.get(3).headers["Keysieve-Source"] == "filter")
    assert daemon.status()["generation"] == 1

    db.path.unlink()
    assert "No such file" in daemon.get(3).json["error"]
    assert not db.path.exists()


@pytest.mark.parametrize("content, cause", [(None, "No such file"), (b"id,code\n" * 99, "not a database")])
def test_a_bad_file_stops_the_start(tmp_path, content, cause):
    if content:
        (tmp_path / "x.db").write_bytes(content)
    config = write_config(tmp_path / "k.toml", "sqlite:x.db", {"g": {"table": "t", "key": "id"}})
    result = run("serve", "--config", config)
    assert result.returncode == 1 and "x.db" in result.stderr and cause in result.stderr


def test_without_a_feed_the_file_is_not_changed(shop, serve):
    serve(shop, database={"feed": "none"})
    assert shop.sql("SELECT name FROM sqlite_master") == [("t",)]


def test_a_foreign_key_action_that_fails_the_statement_and_keeps_the_row(sqlite, serve):
    sqlite.connection.executescript("""
        CREATE TABLE t (id TEXT UNIQUE);
        CREATE TABLE child (c REFERENCES t (id) ON UPDATE CASCADE ON DELETE CASCADE);
        CREATE TRIGGER a AFTER UPDATE ON child BEGIN SELECT RAISE(FAIL, 'no'); END;
        CREATE TRIGGER b AFTER DELETE ON child BEGIN SELECT RAISE(FAIL, 'no'); END;
        INSERT INTO t VALUES ('old'); INSERT INTO child VALUES ('old')""")
    daemon = serve(sqlite)
    for write, cached, rows in [("UPDATE t SET id = 'new'", "old", [None, {"id": "new"}]),
                                ("DELETE FROM t", "new", [None, None])]:
        daemon.cache(cached)
        with pytest.raises(sqlite3.IntegrityError):
            sqlite.sql(write)
        daemon.settle()
        assert daemon.get_many(["old", "new"]).data == rows


@pytest.mark.parametrize("constraint", ["UNIQUE", "PRIMARY KEY"])
def test_a_row_displaced_by_its_hidden_rowid(sqlite, serve, constraint):
    sqlite.sql(f"CREATE TABLE t (id TEXT {constraint})")
    sqlite.sql("INSERT INTO t VALUES ('a')")
    daemon = serve(sqlite)
    daemon.cache("a")
    sqlite.sql("REPLACE INTO t (rowid, id) VALUES (1, 'b')")
    daemon.settle()
    assert daemon.get("a").status == 404


def test_a_utf16_file(tmp_path, serve):
    sqlite3.connect(tmp_path / "u.db").executescript("PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (id TEXT UNIQUE)")
    db = Sqlite(tmp_path / "u.db")
    daemon = serve(db)
    for key in ("é", "😀", "\uffff"):
        db.sql("INSERT INTO t VALUES (?)", key)
        assert daemon.get(key).status == 200
    assert daemon.get("e").source == "filter"


def test_an_applications_collation_on_another_unique_column(sqlite, serve):
    sqlite.connection.create_collation("app", lambda a, b: (a.lower() > b.lower()) - (a.lower() < b.lower()))
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT COLLATE app UNIQUE, body TEXT)")
    sqlite.sql("INSERT INTO t (id, name) VALUES (1, 'a')")
    daemon = serve(sqlite)
    assert daemon.cache(1)["name"] == "a"
    sqlite.sql("INSERT OR REPLACE INTO t (id, name) VALUES (2, 'A')")
    assert [daemon.get(2).status, daemon.get(1).status] == [200, 404]


def test_an_index_with_an_applications_collation_is_added_while_it_runs(sqlite, serve):
    sqlite.connection.create_collation("app", lambda a, b: (a > b) - (a < b))
    sqlite.script("CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, body TEXT)", "INSERT INTO t VALUES (1, 'a', 'b')")
    daemon = serve(sqlite)
    sqlite.sql("CREATE INDEX by_name ON t (name COLLATE app)")
    daemon.wait_trusted(generation=2)
    assert [daemon.get(1).status, daemon.get(2).status] == [200, 404]


@pytest.mark.parametrize("definition", [
    "(id INT UNIQUE, name TEXT COLLATE app PRIMARY KEY, v) WITHOUT ROWID", "(id INTEGER PRIMARY KEY, v AS (app(id)))"])
def test_a_table_that_only_its_application_can_read_stops_the_start(sqlite, tmp_path, definition):
    sqlite.connection.create_collation("app", lambda a, b: (a > b) - (a < b))
    sqlite.connection.create_function("app", 1, abs, deterministic=True)
    sqlite.sql(f"CREATE TABLE t {definition}")
    config = write_config(tmp_path / "k.toml", sqlite.url, {"g": {"table": "t", "key": "id", "columns": ["*"]}})
    result = run("serve", "--config", config)
    assert result.returncode == 1 and "only its application has" in result.stderr


@pytest.mark.parametrize("old, new, stored", [("INT", "TEXT", "007"), ("TEXT", "TEXT COLLATE NOCASE", "Abc")])
def test_a_key_column_that_changed_unseen_is_not_read_as_before(sqlite, serve, old, new, stored):
    sqlite.sql(f"CREATE TABLE t (id {old} PRIMARY KEY)")
    daemon = serve(sqlite, {"filter": "none"}, database={"feed": "none"})
    sqlite.connection.executescript(
        f"DROP TABLE t; CREATE TABLE t (id {new} PRIMARY KEY); INSERT INTO t VALUES ('{stored}')")
    reply = daemon.get(stored.lower())
    assert reply.status == 503 and "changed its type or collation" in reply.text
    daemon.rebuild()
    assert daemon.get(stored.lower()).status == 200
