"""The query guard beside the promise, shards, shadow mode, the audit, reloads and the status."""

import uuid

import pytest

from e2e.harness.daemon import run
from e2e.harness.query import Asker
from rig.process import wait_until

FIND = "SELECT * FROM t WHERE id = ?"


@pytest.mark.sanitized
def test_a_new_row_is_found_at_once_also_by_a_bounded_guard(db, serve):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    ask = Asker(serve(db, {"consistency": "bounded", "max_staleness": "1h"}), db)
    for key in range(1, 100):
        assert ask("SELECT * FROM t WHERE id IN (-1, ?)", key)
        db.sql("INSERT INTO t VALUES (?)", key)
        assert not ask("SELECT * FROM t WHERE id IN (-1, ?)", key)


def test_a_composite_key_with_a_condition_and_bytes(db, serve):
    known, other = uuid.uuid4().bytes, uuid.uuid4().bytes
    db.sql(f"CREATE TABLE t (shop INT, id {db.binary_type}, state VARCHAR(9), PRIMARY KEY (shop, id))")
    db.sql("INSERT INTO t VALUES (1, ?, 'live'), (2, ?, 'draft')", known, known)
    guard = {"key": ["shop", "id"], "where": "state IN ('live', 'sold')", "uuid": "swapped",
             "false_positive_rate": 1e-9}
    ask = Asker(serve(db.log_old_rows("t"), guard), db)
    find = "SELECT * FROM t WHERE id = ? AND shop = ? AND state = ?"
    cases = [(known, 1, "live"), (other, 1, "live"), (known, 2, "sold"), ({}, 3, "live")]
    assert [ask(find, *params) for params in cases] == [False, True, True, False]
    assert "pause" not in ask.reply(find, known, 2, "draft")  # Whoever chooses the parameters must not turn it off.
    assert ask.reply("SELECT * FROM t WHERE id = ? AND shop = 2", known)["pause"] > 0
    assert "does not bind shop" in ask.reply("SELECT * FROM t WHERE id = ? AND state = 'live'", other)["reason"]
    db.sql("UPDATE t SET state = 'sold'")
    assert not ask(find, known, 2, "sold")


def test_a_uuid_and_a_value_that_postgres_refuses(postgres, serve):
    known = str(uuid.uuid4())
    postgres.script("CREATE TABLE t (id UUID PRIMARY KEY, n INT UNIQUE)", f"INSERT INTO t VALUES ('{known}', 1)")
    guard = {"table": "t", "false_positive_rate": 1e-9}
    ask = Asker(serve(postgres, guards={"g": {**guard, "key": "id"}, "n": {**guard, "key": "n"}}), postgres)
    assert [ask(f"SELECT * FROM t WHERE id = '{text}'::uuid") for text in (known.upper(), uuid.uuid4(), "x")] == [
        False, True, False]
    assert [ask("SELECT * FROM t WHERE n = $1", n) for n in ("2", str(2**31), "2x")] == [True, False, False]
    assert ask("SELECT * FROM t WHERE id = ? AND n = 2", known)


def test_shards(shards):
    daemon = shards.make().start()
    east, west = Asker(daemon, shards.east), Asker(daemon, shards.west)
    find = "SELECT * FROM orders_{} WHERE id = 99".format
    assert [east(find(0)), west(find(3)), east(find(3)), east(find(9))] == [True, True, False, False]
    shards.west.sql("INSERT INTO orders_3 (id) VALUES (99)")
    assert not west(find(3))


def test_without_a_feed_nothing_is_absent(shop, serve):
    reply = Asker(serve(shop, database={"feed": "none"}), shop).reply(FIND, 999)
    assert not reply["absent"] and 'feed = "none"' in reply["reason"]


def test_shadow_mode_the_audit_and_learning(shop, serve):
    daemon = serve(shop, {"shadow": True})
    ask = Asker(daemon, shop)
    assert ask.reply(FIND, 999) == ask.reply(FIND, 7) == {"absent": False}
    wait_until(lambda: daemon.status()["audit"]["checked"] == 1)
    daemon.request("PUT", "/v1/shadow/g", {"shadow": False})
    assert all(ask(FIND, 998) for _ in range(3)) and daemon.status()["most_requested_absent"] == []
    assert daemon.status()["queries"] == {"passed": 1, "shadowed": 1, "absent": 3}
    assert (daemon.metric("queries_total", answer="absent"), daemon.status()["would_reject"]) == (3, 1)
    shop.sql("DELETE FROM t WHERE id = 7")
    wait_until(lambda: ask(FIND, 7))


def test_the_status_lists_what_no_guard_covers_without_its_values(shop, serve):
    shop.sql("CREATE TABLE users (id INTEGER PRIMARY KEY, token TEXT)")
    daemon = serve(shop)
    ask = Asker(daemon, shop)
    for number in range(5):
        assert not ask(f"SELECT * FROM users WHERE id IN ({number}, -4711) AND token = 'secret{number}' /* secret */")
    for value in ('"secret"', "$$secret$$", "'secret", "x'5ec4e7'", "0x5ec4e7", "-- secret"):
        assert not ask(f"SELECT * FROM t WHERE v = {value}")
    status = daemon.request("GET", "/v1/status")
    assert "secret" not in status.text and "5ec4e7" not in status.text and "4711" not in str(status.json["uncovered"])
    first = status.json["uncovered"][0]
    assert (first["statement"], first["requests"]) == ("SELECT * FROM users WHERE id IN (?, - ?) AND token = ?", 5)
    assert daemon.metric("uncovered_queries_total") == 11
    daemon.edit_config('http = "127.0.0.1:0"', f'http = "127.0.0.1:{daemon.port}"')
    assert first["statement"] in run("status", "--config", daemon.config).stdout

    daemon.edit_config(f'http = "127.0.0.1:{daemon.port}"', 'http = "127.0.0.1:0"')
    daemon.edit_config("[guards.g]", '[guards.user]\ntable = "users"\nkey = "id"\n[guards.g]')
    daemon.reload()
    wait_until(lambda: daemon.request("GET", "/v1/status").json["uncovered"] == [])
    wait_until(lambda: ask("SELECT * FROM users WHERE id = 1"))


def test_bad_requests_and_limits(shop, serve):
    daemon = serve(shop, listen={"token": "secret"})
    ask = Asker(daemon, shop)
    assert daemon.request("POST", "/v1/query", {"session": ask.session, "sql": FIND}, headers={}).status == 401
    assert daemon.request("GET", "/v1/query/session/oracle").status == 400
    for body in (b"{", b"[]", {"sql": FIND}, {"session": ask.session, "sql": FIND, "params": 7}):
        assert daemon.request("POST", "/v1/query", body).status == 400
    without_params = {"session": ask.session, "sql": "SELECT 1 FROM t WHERE id = 0"}
    assert daemon.request("POST", "/v1/query", without_params).json == {"absent": True}
    for sql, params, reason in [(FIND + " " * 20_000, [0], "16 KiB"), (FIND, ["0" * 300_000], "256 KiB"),
                                (FIND, [], "number of"),
                                (FIND + " AND " + "(" * 5000, [0], "deep"), (FIND + " FOR UPDATE", [0], 'at "FOR"')]:
        assert reason in ask.reply(sql, *params)["reason"]
    ask.session = "mysql x"
    assert "session is not" in ask.reply(FIND, 0)["reason"]
