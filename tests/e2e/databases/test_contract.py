"""What every database's source and feed must do."""

import base64

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials, in_step
from rig.keysieve import write_config
from rig.process import wait_until

pytestmark = pytest.mark.parametrize("db", ["sqlite-wal", "sqlite-rollback", "mariadb", "mysql", "mysql57", "postgres"],
                                     indirect=True)


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, code VARCHAR(40) UNIQUE, v VARCHAR(40))")
    db.sql("INSERT INTO t VALUES (5, 'five', 'old'), (7, 'seven', 'old')")
    return db


def test_found_and_absent(table, serve):
    daemon = serve(table)
    assert daemon.get(7).data == {"id": 7, "code": "seven", "v": "old"}
    absent = daemon.get(8)
    assert (absent.status, absent.source, absent.json) == (404, "filter", {"error": "g not found"})
    assert [row and row["id"] for row in daemon.get_many([7, 8, "5", 7, 2**70]).data] == [7, None, 5, 7, None]


def test_new_rows_are_never_denied_across_rebuilds(table, serve):
    # So many false positives that many of the ids have a cached null when they are inserted.
    daemon = serve(table, {"filter": "blocked", "false_positive_rate": 0.3}, database={"max_fence_wait": "1ms"})
    with in_step(range(100, 3100), {daemon.rebuild: 100}) as keys:
        assert count_denials(table, daemon, keys) == 0
    assert daemon.status()["generation"] > 5
    assert daemon.metric("answers_total", source="database", result="absent") > 10
    assert daemon.metric("answers_total", source="filter", result="absent") > 100


def test_cached_nulls_never_deny_new_rows(table, serve):
    daemon = serve(table, {"filter": "none"})
    assert count_denials(table, daemon, range(100, 2100, 4)) == 0
    daemon.get(1)
    assert daemon.get(1).source == "null-cache"


def test_a_generated_id_that_was_absent_is_found_at_once(db, serve):
    db.sql(f"CREATE TABLE t (id {db.auto_id}, v INT)")
    daemon = serve(db)
    assert daemon.get(1).status == 404
    db.sql("INSERT INTO t (v) VALUES (9)")
    assert daemon.get(1).data == {"id": 1, "v": 9}


def test_guards_on_two_columns_of_a_table(table, serve):
    daemon = serve(table, guards={"g": {"table": "t", "key": "id"},
                                  "code": {"table": "t", "key": "code", "columns": ["v"]}})
    assert daemon.get("+1 555/0100", "code").status == 404
    table.sql("INSERT INTO t VALUES (8, '+1 555/0100', 'new'), (9, NULL, 'no code')")
    assert daemon.cache("+1 555/0100", "code") == {"v": "new"}
    assert daemon.get(9).data == {"id": 9}
    table.sql("UPDATE t SET code = 'nine' WHERE id = 9")
    assert daemon.get("nine", "code").data == {"v": "no code"}
    table.sql("DELETE FROM t WHERE id = 8")
    daemon.settle()
    assert daemon.get("+1 555/0100", "code").status == 404


@pytest.mark.sanitized
def test_updates_deletes_and_moves_reach_the_cache(table, serve):
    daemon = serve(table)
    daemon.cache("007")
    daemon.cache(5)
    table.sql("UPDATE t SET v = 'new' WHERE id = 7")
    table.sql("UPDATE t SET id = 900 WHERE id = 5")
    assert daemon.get(900).data["code"] == "five"
    daemon.settle()
    assert daemon.get("007").data["v"] == "new"
    assert daemon.get(5).status == 404
    daemon.cache(7)
    table.sql("DELETE FROM t WHERE id = 7")
    wait_until(lambda: daemon.get(7).status == 404)
    assert daemon.status()["generation"] == 1


def test_a_cascade_reaches_the_cache(db, serve):
    db.sql("CREATE TABLE parent (id INT PRIMARY KEY)")
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)")
    db.sql("INSERT INTO parent VALUES (1)")
    db.sql("INSERT INTO t VALUES (7, 1)")
    daemon = serve(db)
    daemon.cache(7)
    db.sql("DELETE FROM parent")
    daemon.settle()
    assert daemon.get(7).status == 404


def test_a_delete_that_rolls_back_across_a_rebuild_loses_nothing(table, serve):
    daemon = serve(table)
    table.sql("BEGIN")
    table.sql("DELETE FROM t WHERE id = 7")
    table.sql("INSERT INTO t (id) VALUES (8)")
    daemon.rebuild()
    table.sql("ROLLBACK")
    assert [daemon.get(7).status, daemon.get(8).status] == [200, 404]


def test_an_insert_that_commits_after_a_rebuild_is_found(table, serve):
    daemon = serve(table)
    table.sql("BEGIN")
    table.sql("INSERT INTO t (id) VALUES (8)")
    daemon.rebuild()
    assert daemon.get(8).status == 404
    table.sql("COMMIT")
    assert daemon.get(8).status == 200


def test_the_scan_finds_every_key_over_many_pages(table, serve):
    table.fill("t", 100, 120_099)
    for key in (-2**63, 2**63 - 1, 0):
        table.sql("INSERT INTO t (id) VALUES (?)", key)
    daemon = serve(table)
    assert daemon.status()["keys"] == 120_005
    for first in range(100, 120_100, 10_000):
        assert all(daemon.get_many(range(first, first + 10_000)).data)
    assert all(daemon.get_many([-2**63, 2**63 - 1, 0]).data)
    assert daemon.get_many([-2**63 - 1, 2**63, 2**64]).data == [None] * 3


def test_a_bulk_insert_is_found_and_grows_the_filter(table, serve):
    daemon = serve(table)
    table.fill("t", 100, 150_099)
    assert all(daemon.get_many(range(100, 150_100, 50)).data)
    wait_until(lambda: daemon.status()["capacity"] > 150_000)


def test_binary_keys_keep_their_zero_bytes(db, serve):
    db.sql(f"CREATE TABLE t (id {db.binary_type} PRIMARY KEY)")
    keys = [bytes(16), b"\xff'\\" + bytes(13), b"\x01" * 15 + b"\0", b"\x01" * 15 + b" "]
    db.sql("INSERT INTO t VALUES (?)", keys[0])
    daemon = serve(db)
    for key in keys[1:]:
        db.sql("INSERT INTO t VALUES (?)", key)
    for key in keys:
        assert base64.b64decode(daemon.get(key.hex().upper()).data["id"]) == key
    assert daemon.get("01" * 15).status == 404


def test_sql_in_a_key_stays_text(table, serve):
    daemon = serve(table, {"key": "code", "filter": "none"})
    hostile = ["' OR '1'='1", "'; DROP TABLE t; --", "\\' OR 1=1 -- ", '" OR ""="', "%", "?", "s_ven", ""]
    assert daemon.get_many(hostile).data == [None] * len(hostile)
    for number, code in enumerate(hostile):
        table.sql("INSERT INTO t (id, code) VALUES (?, ?)", 100 + number, code)
        assert daemon.get(code).data["code"] == code


@pytest.mark.sanitized
def test_a_table_swapped_in_by_rename(table, serve):
    daemon = serve(table)
    daemon.cache(7)
    table.sql("CREATE TABLE t2 (id BIGINT PRIMARY KEY, w INT)")
    table.sql("INSERT INTO t2 VALUES (8, 1)")
    table.sql("ALTER TABLE t RENAME TO t_old")
    table.sql("ALTER TABLE t2 RENAME TO t")
    assert daemon.get(8, route="check").status == 200
    assert daemon.get(8).status != 404
    daemon.wait_trusted(generation=2)
    assert daemon.get(8).data == {"id": 8, "w": 1}
    assert daemon.get(7).status == 404
    assert count_denials(table, daemon, range(100, 150)) == 0


def test_a_key_that_changes_its_type(table, serve):
    daemon = serve(table)
    table.sql("DROP TABLE t")
    assert daemon.get(8).status == 503
    table.sql("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY)")
    table.sql("INSERT INTO t VALUES ('007')")
    assert daemon.get("007").status != 404
    daemon.wait_trusted(generation=2)
    assert [daemon.get("007").status, daemon.get("7").status] == [200, 404]


def test_rows_written_while_stopped_are_found(table, serve):
    serve(table).stop()
    table.sql("INSERT INTO t (id) VALUES (8)")
    daemon = serve(table, wait=False)
    assert daemon.get(8).status == 200
    daemon.wait_trusted()
    assert daemon.get(8, route="check").status == 200


def test_two_daemons_on_one_table(table, serve):
    daemons = [serve(table), serve(table)]
    for key in range(100, 200):
        table.sql("INSERT INTO t (id) VALUES (?)", key)
        assert [daemon.get(key).status for daemon in daemons] == [200, 200]
    assert [daemon.status()["generation"] for daemon in daemons] == [1, 1]


def test_without_a_feed_rows_appear_by_announcement_or_rebuild(table, serve):
    daemon = serve(table, database={"feed": "none"})
    daemon.cache(7)
    table.sql("INSERT INTO t (id) VALUES (8), (9)")
    table.sql("UPDATE t SET v = 'new'")
    assert daemon.get_many([8, 9]).data == [None, None]
    assert daemon.request("POST", "/v1/announce/g", {"keys": [7, 8]}).status == 200
    assert [row and row["v"] for row in daemon.get_many([7, 8, 9]).data] == ["new", "new", None]
    daemon.rebuild()
    assert daemon.get(9).status == 200


@pytest.mark.parametrize("guard, cause", [
    ({"table": "nope", "key": "id"}, 'no table "nope"'),
    ({"table": "t", "key": "nope"}, 'no column "nope"; its columns are id, a, b, f'),
    ({"table": "t", "key": "id", "columns": ["id; DROP TABLE t"]}, "no column"),
    ({"table": "t", "key": "b"}, "CREATE INDEX"),
    ({"table": "t", "key": "f"}, "float"),
])
def test_a_table_that_cannot_be_guarded_stops_the_start(db, tmp_path, guard, cause):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, f float(10) UNIQUE, UNIQUE (a, b))")
    result = run("serve", "--config", write_config(tmp_path / "k.toml", db.url, {"g": guard}))
    assert result.returncode == 1
    assert cause in result.stderr
