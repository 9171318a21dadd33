"""Checks, the gate and BF.EXISTS stop passing a key that is asked for repeatedly and has no row."""

import time

import pytest

from rig.process import wait_until


def make_table(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    db.fill("t", 1, 100)
    return db


@pytest.mark.sanitized
def test_a_deleted_id_stops_passing_until_it_is_inserted_again(db, serve):
    daemon = serve(make_table(db), {"routes": ["/coupons/{key}"], "miss_allowance": 0})
    redis = daemon.resp()
    ways = [lambda key: daemon.get(key, route="check").status == 200,
            lambda key: daemon.request("GET", f"/v1/gate/coupons/{key}").status < 400,
            lambda key: redis("BF.EXISTS", "g", key) == 1,
            lambda key: redis("BF.MEXISTS", "g", 99, key) == [1, 1]]
    for key, passes in enumerate(ways * 2, 1):
        db.sql("DELETE FROM t WHERE id = ?", key)
        daemon.settle()  # A delete that is reported after the key was learned has it learned again.
        assert passes(key)
        wait_until(lambda: not passes(key))
        db.sql("INSERT INTO t VALUES (?)", key)
        assert passes(key)
    assert daemon.status()["learned"] == daemon.metric("learned_total") == 8


def test_false_positives_stop_passing_and_real_keys_are_read_only_once(sqlite, serve):
    sqlite.sql("CREATE TABLE t (id TEXT PRIMARY KEY)")
    real = [f"real-{number}" for number in range(1000)]
    sqlite.sql("INSERT INTO t VALUES " + ", ".join(f"('{key}')" for key in real))
    daemon = serve(sqlite, {"false_positive_rate": 0.1, "audit_rate": 0})
    redis, guesses = daemon.resp(), [f"guess-{number}" for number in range(2000)]
    found = [key for key, passed in zip(guesses, redis("BF.MEXISTS", "g", *guesses)) if passed]
    assert len(found) > 10

    def all_rejected():
        answers = redis("BF.MEXISTS", "g", *real[:10], *found)
        assert answers[:10] == [1] * 10
        return not any(answers[10:])

    wait_until(all_rejected)
    time.sleep(0.5)
    reads = daemon.metric("database_reads_total")
    for _ in range(20):
        assert all_rejected()
        time.sleep(0.05)
    assert daemon.metric("database_reads_total") == reads


def test_shadow_mode_passes_a_key_that_was_learned(sqlite, serve):
    daemon = serve(make_table(sqlite))
    sqlite.sql("DELETE FROM t WHERE id = 7")
    wait_until(lambda: daemon.get(7, route="check").status == 404)
    daemon.request("PUT", "/v1/shadow/g", {"shadow": True})
    assert daemon.get(7, route="check").status == 200


def test_nothing_is_learned_while_an_insert_is_logged_and_not_yet_committed(mysql, serve):
    daemon = serve(make_table(mysql))
    mysql.script("DELETE FROM t WHERE id = 7", "XA START 'x'", "INSERT INTO t VALUES (7)", "XA END 'x'",
                 "XA PREPARE 'x'")
    try:
        reads = daemon.metric("database_reads_total")
        wait_until(lambda: daemon.get(7, route="check").status != 200 or
                   daemon.metric("database_reads_total") > reads + 3)
    finally:
        mysql.sql("XA COMMIT 'x'")
    assert (daemon.get(7, route="check").status, daemon.status()["learned"]) == (200, 0)
