"""serve --wait, and a served column that goes missing."""

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from e2e.harness.shards import wait_for_shards
from rig.process import wait_until

WAIT = {"flags": ["--wait"], "wait": False}
GUARD = {"table": "t", "key": "id", "columns": ["id", "v"], "routes": ["/p/{key}"], "miss_allowance": 0}


def ready(daemon):
    return daemon.request("GET", "/readyz").status == 200


def gate(daemon, key):
    return daemon.request("GET", f"/v1/gate/p/{key}").status


@pytest.mark.sanitized
def test_a_missing_table_stops_no_other_guard_and_is_taken_up(db, serve):
    db.sql("CREATE TABLE other (id INT PRIMARY KEY)")
    daemon = serve(db, guards={"g": GUARD, "other": {"table": "other", "key": "id"}}, **WAIT)
    wait_until(lambda: ready(daemon))
    wait_until(lambda: daemon.get(1, "other", "check").status == 404)
    status, reply = daemon.status(), daemon.get(1)
    assert (status["state"], reply.status, daemon.get(1, route="check").status) == ("loading", 503, 200)
    assert status["reason"] == status["rebuild"]["last_error"] == reply.json["error"]
    assert daemon.log.count("guard g cannot start") == 1
    assert run("serve", "-c", daemon.config).returncode == 1

    db.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 2)")
    daemon.wait_trusted()
    daemon.settle()
    assert daemon.get(1).data == {"id": 1, "v": 2} and daemon.status()["rebuild"]["last_error"] is None
    assert count_denials(db, daemon, range(100, 120)) == 0


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_it_is_not_ready_until_the_server_is_up_and_fit(own_mysql, serve):
    db = own_mysql()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    db.server.stop()
    daemon = serve(db, GUARD, **WAIT)
    wait_until(lambda: "connect" in str(daemon.status()["reason"]))
    assert (daemon.request("GET", "/healthz").status, ready(daemon), gate(daemon, 1)) == (200, False, 200)
    assert daemon.resp()("BF.EXISTS", "g", 1) == 1

    db.server.start("--binlog-format=STATEMENT")
    wait_until(lambda: "binlog_format is STATEMENT" in str(daemon.status()["reason"]))
    assert not ready(daemon)
    db.another_session().sql("SET GLOBAL binlog_format = ROW")
    wait_until(lambda: ready(daemon) and gate(daemon, 1) == 404)


def test_postgres_comes_later(own_postgres, serve):
    db = own_postgres()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    db.server.stop()
    daemon = serve(db, **WAIT)
    wait_until(lambda: daemon.status()["rebuild"]["failures"] > 1)
    db.server.start()
    wait_until(lambda: ready(daemon))
    daemon.wait_trusted()
    assert count_denials(db.another_session(), daemon, range(100, 120)) == 0


@pytest.mark.sanitized
def test_shards_that_come_later(shards):
    daemon = shards.start(**WAIT)
    wait_until(lambda: "no table matches" in str(daemon.status()["reason"]))
    assert (daemon.get(1).status, daemon.get(1, route="check").status, ready(daemon)) == (503, 200, False)
    shards.make()
    wait_for_shards(daemon, 4)
    assert (daemon.get(7).data["v"], daemon.get(99).status, ready(daemon)) == (3, 404, True)


@pytest.mark.sanitized
def test_a_reload_lets_only_guards_wait_that_do_not_serve(shop, serve):
    daemon = serve(shop, guards={"g": GUARD, "late": {"table": "typo", "key": "id"}}, **WAIT)
    wait_until(lambda: ready(daemon))
    daemon.edit_config('"typo"', '"later"')
    assert "reloaded" in daemon.reload()
    wait_until(lambda: "later" in str(daemon.status("late")["reason"]))
    daemon.edit_config('table = "t"', 'table = "gone"')
    assert "config stays" in daemon.reload()
    assert daemon.get(1).status == 200


@pytest.mark.sanitized
def test_a_served_column_that_is_renamed_fails_only_the_rows(db, serve):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 2)")
    daemon = serve(db, GUARD)
    daemon.cache(1)
    db.sql("ALTER TABLE t RENAME COLUMN v TO w")
    wait_until(lambda: daemon.status()["row_error"])
    late = serve(db, GUARD, flags=["--wait"])
    for node in (daemon, late):
        node.wait_trusted()
        node.settle()
        reply = node.get(1)
        assert reply.status == 503 and 'no column "v"' in reply.json["error"] == node.status()["row_error"]
        assert (gate(node, 1), gate(node, 5), node.get(5).status, node.metric("rows_failing")) == (200, 404, 404, 1)
        node.wait_logged("cannot serve rows")
    db.sql("INSERT INTO t VALUES (5, 0)")
    assert gate(daemon, 5) == 200

    db.sql("ALTER TABLE t RENAME COLUMN w TO v")
    wait_until(lambda: daemon.get(1).status == 200)
    wait_until(lambda: daemon.status()["row_error"] is None)
    assert daemon.get(1).data == {"id": 1, "v": 2}


@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_a_served_column_goes_and_comes_without_a_feed(db, serve):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 2)")
    daemon = serve(db, GUARD, database={"feed": "none"})
    db.sql("ALTER TABLE t RENAME COLUMN v TO w")
    assert daemon.get(1).json["error"] == daemon.status()["last_failure"]["reason"]
    wait_until(lambda: daemon.status()["row_error"])
    wait_until(lambda: gate(daemon, 5) == 404)
    db.sql("ALTER TABLE t RENAME COLUMN w TO v")
    wait_until(lambda: daemon.get(1).status == 200)


@pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)
def test_a_column_that_one_shard_drops(shards):
    daemon = shards.make().start({"columns": ["id", "v"]})
    shards.west.sql("ALTER TABLE orders_3 DROP COLUMN v")
    wait_until(lambda: "orders_3" in str(daemon.status()["row_error"]))
    daemon.wait_trusted()
    assert [daemon.get(key).status for key in (3, 2, 99)] == [503, 200, 404]
