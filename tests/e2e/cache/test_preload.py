"""The row cache is warmed by ranges, and stays right."""

import contextlib
import signal
import time

import pytest

from e2e.harness.promise import repeating
from rig.keysieve import write_config
from rig.process import wait_until


def wait_for(daemon, state):
    wait_until(lambda: daemon.status()["preload"]["state"] == state)


def make_table(db, rows):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 0)")
    db.fill("t", 1, rows)
    return db


@pytest.mark.sanitized
def test_a_table_is_loaded_once_its_misses_have_cost_as_much(db, serve):
    daemon = serve(make_table(db, 3000))
    for key in range(1, 200):
        daemon.get(key, route="check")
    time.sleep(0.3)
    assert daemon.status()["preload"] == {"state": "cold", "rows": 0, "loads": 0}
    daemon.get_many(range(1, 101))
    wait_for(daemon, "warm")
    reads = daemon.metric("database_reads_total")
    reply = daemon.get_many(range(1, 3001))
    assert (reply.source, reply.data) == ("cache", [{"id": key, "v": 0} for key in range(1, 3001)])
    assert daemon.metric("database_reads_total") == reads < 20
    assert daemon.metric("preloaded_rows_total") == 3000


def test_text_keys_are_loaded_in_their_collations_order(db, serve):
    db.sql("CREATE TABLE t (id VARCHAR(20) PRIMARY KEY)")
    keys = [f"{start}{number}" for number, start in enumerate(["a", "B", "é", "_", "Ж", "z ", "%"] * 150)]
    db.sql("INSERT INTO t VALUES " + ", ".join(f"('{key}')" for key in keys))
    daemon = serve(db, {"preload": True})
    wait_for(daemon, "warm")
    reply = daemon.get_many(keys)
    assert (reply.source, reply.data) == ("cache", [{"id": key} for key in keys])


def test_no_row_is_left_stale_by_writes_during_the_loads(db, serve):
    make_table(db, 2000)
    with contextlib.closing(db.another_session()) as writer:
        with repeating(lambda: writer.sql("UPDATE t SET v = v + 1 WHERE id % 97 = 0"), pause=0.002):
            daemon = serve(db, {"preload": True, "ttl": "1s"})
            wait_until(lambda: daemon.status()["preload"]["loads"] >= 3)
    daemon.settle()
    assert [(row["id"], row["v"]) for row in daemon.get_many(range(1, 2001)).data] == db.sql(
        "SELECT id, v FROM t ORDER BY id")


def test_a_row_that_is_logged_and_not_yet_committed_is_not_loaded(mysql, serve):
    make_table(mysql, 100)
    with contextlib.closing(mysql.another_session()) as writer:
        writer.script("XA START 'x'", "UPDATE t SET v = 1 WHERE id = 7", "XA END 'x'", "XA PREPARE 'x'")
        daemon = serve(mysql, {"preload": True})
        wait_for(daemon, "warm")
        sources = [daemon.get(key).source for key in (6, 7, 8)]
        writer.sql("XA COMMIT 'x'")
    assert sources == ["cache", "database", "cache"]
    assert daemon.get(7).data["v"] == 1


def test_a_changed_hot_row_is_read_again_before_it_is_asked_for(db, serve):
    daemon = serve(make_table(db, 100), {"preload": True})
    wait_for(daemon, "warm")
    assert daemon.get(7).source == "cache"
    reads = daemon.metric("database_reads_total")
    db.sql("UPDATE t SET v = 1 WHERE id IN (7, 8)")
    wait_until(lambda: daemon.metric("database_reads_total") > reads)
    time.sleep(0.3)
    assert [(reply.source, reply.data["v"]) for reply in map(daemon.get, (7, 8))] == [("cache", 1), ("database", 1)]


def test_a_renewal_finds_an_update_that_was_hidden_from_the_log(mysql, serve):
    daemon = serve(make_table(mysql, 100), {"preload": True, "ttl": "2s"})
    wait_for(daemon, "warm")
    mysql.write_unnoticed("UPDATE t SET v = 1", beside="UPDATE t SET v = 2 WHERE id = 1")
    wait_until(lambda: daemon.status()["preload"]["loads"] >= 2)
    reply = daemon.get(7)
    assert (reply.source, reply.data["v"]) == ("cache", 1)


@pytest.mark.parametrize("preload, most_rows", [("auto", 256), (True, 20_000)])
def test_a_table_that_does_not_fit_stays_within_the_caches_memory(sqlite, serve, preload, most_rows):
    daemon = serve(make_table(sqlite, 100_000), {"preload": preload}, cache={"memory": "1MB"})
    daemon.get_many(range(1, 201))
    wait_for(daemon, "too-large")
    assert 0 < daemon.metric("preloaded_rows_total") <= most_rows
    assert daemon.metric("cache_bytes", cache="rows") <= 1 << 20
    assert daemon.get(100_000).data == {"id": 100_000, "v": 0}


def test_a_few_large_rows_at_the_start_do_not_make_the_table_too_large(sqlite, serve):
    sqlite.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    sqlite.fill("t", 1, 50_000)
    sqlite.sql("UPDATE t SET v = printf('%.8000c', 'x') WHERE id <= 300")
    daemon = serve(sqlite)
    daemon.get_many(range(1001, 1201))
    wait_for(daemon, "warm")


def test_two_guards_do_not_count_on_the_same_room(sqlite, serve):
    guard = {"table": "t", "key": "id", "columns": ["*"], "preload": True}
    daemon = serve(make_table(sqlite, 40_000), guards={"a": guard, "b": guard}, cache={"memory": "6MB"})

    def states():
        return {daemon.status(name)["preload"]["state"]: name for name in "ab"}

    wait_until(lambda: not states().keys() & {"cold", "loading"})
    assert states().keys() == {"warm", "too-large"}
    assert daemon.get_many(range(1, 40_001, 5), states()["warm"]).source == "cache"


def test_a_successor_has_the_room_of_the_guard_that_it_replaces(sqlite, serve):
    guards = {"g": {"table": "t", "key": "id", "columns": ["*"], "preload": True}}
    daemon = serve(make_table(sqlite, 40_000), guards=guards, cache={"memory": "6MB"})
    wait_for(daemon, "warm")
    write_config(daemon.config, sqlite.url, {"g": {**guards["g"], "ttl": "2h"}}, cache={"memory": "6MB"})
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_logged("reloaded")
    wait_for(daemon, "warm")


def test_a_table_whose_rows_keep_being_dropped_is_loaded_ever_less_often(mysql, serve):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY)",
                 "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)")
    mysql.fill("t", 1, 100)
    daemon = serve(mysql, {"preload": True})
    wait_for(daemon, "warm")
    for _ in range(15):
        mysql.script("INSERT INTO parent VALUES (1)", "DELETE FROM parent")
        time.sleep(0.2)
    assert daemon.metric("preloaded_rows_total") <= 500


def test_it_can_be_turned_off(sqlite, serve):
    daemon = serve(make_table(sqlite, 1000), {"preload": False})
    daemon.get_many(range(1, 501))
    time.sleep(0.3)
    assert (daemon.status()["preload"]["state"], daemon.get(1000).source) == ("off", "database")
