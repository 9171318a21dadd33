"""One table that is locked, new or much written to does not disturb the other guards, or the database."""

import contextlib
import itertools
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.databases import Postgres
from e2e.harness.promise import repeating
from rig.keysieve import write_config
from rig.process import wait_until

SERVERS = pytest.mark.parametrize("db", ["mariadb", "mysql", "postgres"], indirect=True)


def make_guards(db, *names):
    for name in names:
        db.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY)")
        db.fill(name, 1, 1000)
    return {name: {"table": name, "key": "id"} for name in names}


@contextlib.contextmanager
def locked(db, *tables):
    with contextlib.closing(db.another_session()) as session:
        if isinstance(db, Postgres):
            session.script("BEGIN", f"LOCK TABLE {', '.join(tables)}")
        else:
            session.sql("LOCK TABLES " + ", ".join(f"{table} WRITE" for table in tables))
        yield


def ask_and_leave(daemon, guard, key):
    with socket.create_connection(("127.0.0.1", daemon.port)) as client:
        client.sendall(f"GET /v1/lookup/{guard}/{key} HTTP/1.1\r\n\r\n".encode())


@SERVERS
def test_locked_tables_do_not_fail_another_guard(db, serve):
    daemon = serve(db, guards=make_guards(db, "a", "b", "free"))
    keys = itertools.count(1)
    with locked(db, "a", "b"), repeating(lambda: [ask_and_leave(daemon, name, next(keys)) for name in "ab"],
                                         pause=0.02):
        for key in range(1, 81):
            assert daemon.get(key, "free").status == 200
            assert daemon.get(-key, "free").status == 404
            time.sleep(0.04)
        assert daemon.get(999, "a").status == 503
        assert daemon.status("free")["state"] == "trusted" and daemon.request("GET", "/readyz").status == 200
    wait_until(lambda: daemon.get(999, "a").status == 200)


@SERVERS
def test_a_build_that_waits_for_a_lock_lets_another_guard_scan(db, serve):
    daemon = serve(db, guards=make_guards(db, "a", "free"), database={"max_scans": 1})
    with locked(db, "a"):
        daemon.request("POST", "/v1/rebuild/a")
        time.sleep(0.2)
        daemon.request("POST", "/v1/rebuild/free")
        wait_until(lambda: daemon.status("free")["generation"] == 2)
        assert "locked by another session" in wait_until(lambda: daemon.status("a")["rebuild"]["last_error"])
    wait_until(lambda: daemon.status("a")["generation"] == 2)


def test_keys_are_shed_while_every_reader_is_stuck(mysql, serve):
    daemon = serve(mysql, guards=make_guards(mysql, "t"), database={"connections": 1, "timeout": "6s"})
    with ThreadPoolExecutor() as pool, locked(mysql, "t"):
        stuck = pool.submit(daemon.get, 1, "t")
        wait_until(lambda: mysql.sql("SELECT 1 FROM information_schema.processlist"
                                     " WHERE state = 'Waiting for table metadata lock'"))
        shed = daemon.get(2, "t")
        assert shed.status == 503 and "budget" in shed.text
        assert not stuck.done()


@SERVERS
def test_a_guard_that_a_reload_adds_does_not_end_readiness(db, serve):
    guards = make_guards(db, "old", "new")
    db.fill("new", 1001, 100_000)
    daemon = serve(db, guards={"old": guards["old"]})
    write_config(daemon.config, db.url, guards)
    daemon.process.send_signal(signal.SIGHUP)

    def new_guard_is_built():
        assert daemon.request("GET", "/readyz").status == 200
        return daemon.request("GET", "/v1/status").json["guards"].get("new", {}).get("generation")

    wait_until(new_guard_is_built, pause=0)


@SERVERS
def test_a_table_that_is_locked_at_the_start_does_not_keep_the_node_unready(db, serve):
    guards = make_guards(db, "a", "free")
    serve(db, guards=guards).stop()  # PostgreSQL's tables are published now.
    with locked(db, "a"):
        daemon = serve(db, guards=guards, wait=False, database={"timeout": "500ms"})
        wait_until(lambda: daemon.request("GET", "/readyz").status == 200)
        assert daemon.status("a")["state"] == "loading" and daemon.get(1, "free").status == 200
    daemon.wait_trusted()


def test_a_node_stays_ready_when_the_lock_ends_and_another_transaction_holds_up_its_builds(postgres, serve):
    guards = make_guards(postgres, "a", "free")
    serve(postgres, guards=guards).stop()
    with contextlib.closing(postgres.another_session()) as writer:
        writer.script("BEGIN", "INSERT INTO free VALUES (5000)")
        with locked(postgres, "a"):
            daemon = serve(postgres, guards=guards, wait=False, database={"timeout": "500ms"})
            wait_until(lambda: daemon.request("GET", "/readyz").status == 200)
        wait_until(lambda: "locked by another session" not in daemon.status("a")["rebuild"]["last_error"])
        assert daemon.status("free")["state"] == "loading" and daemon.request("GET", "/readyz").status == 200


def test_a_small_table_with_much_churn_is_seldom_scanned(shop, serve):
    shop.fill("t", 101, 1000)
    daemon = serve(shop, {"filter": "blocked"})
    for first in range(1, 8000, 100):
        shop.fill("t", first + 1000, first + 1099)
        shop.sql(f"DELETE FROM t WHERE id < {first + 100}")
        time.sleep(0.05)
    status = daemon.status()
    assert 1 < status["generation"] <= 4
    assert status["fill"] < 0.5
