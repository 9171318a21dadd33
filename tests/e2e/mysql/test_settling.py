"""A change is logged before it is visible. No read in between may leave an old row or null in the cache."""

import contextlib
import random
import threading
import time
from pathlib import Path

import pytest

from e2e.harness.daemon import Daemon
from e2e.harness.promise import repeating
from rig.keysieve import BINARY, write_config
from rig.process import wait_until

UNSETTLED = Path(BINARY).parent / "tests/keysieve_unsettled"  # Both of its reads are of committed rows.
KEYS = range(1, 41)
GUARDS = {"g": {"table": "t", "key": "id", "columns": ["*"], "filter": "none"},
          "code": {"table": "t", "key": "code", "columns": ["id", "v", "body"], "filter": "none"}}

# Each logs a change to the key that it is listed under.
WRITES = {
    1: ["UPDATE t SET v = 1 WHERE id = 1"],
    2: ["DELETE FROM t WHERE id = 2"],
    3: ["DELETE FROM t WHERE id = 3", "INSERT INTO t VALUES (3, '3', 1, 'old')"],
    4: ["UPDATE t SET body = 'new' WHERE id = 4"],
    5: ["UPDATE t SET body = NULL WHERE id = 5"],
    6: ["UPDATE t SET id = 31, code = '31' WHERE id = 6"],
    31: [],
    32: ["INSERT INTO t VALUES (32, '32', 1, 'new')"],
}


@pytest.fixture(params=[BINARY, UNSETTLED], ids=["keysieve", "unsettled"])
def start(request, tmp_path):
    """Fills t and starts a daemon, whose `settles` says whether it is the real one."""
    with contextlib.ExitStack() as stack:
        def start(db):
            db.sql("CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) COLLATE ascii_bin UNIQUE, v INT,"
                   " body LONGTEXT)")
            db.sql("INSERT INTO t VALUES " + ", ".join(f"({key}, '{key}', 0, 'old')" for key in range(1, 31)))
            daemon = stack.enter_context(Daemon(write_config(tmp_path / "k.toml", db.url, GUARDS),
                                                binary=request.param))
            daemon.settles = request.param == BINARY
            daemon.wait_trusted()
            return daemon
        yield start


def served(daemon, guard):
    return [row and (row["id"], row["v"], row["body"]) for row in daemon.get_many(map(str, KEYS), guard).data]


def stored(db):
    rows = {row[0]: row for row in db.sql("SELECT id, v, body FROM t")}
    return [rows.get(key) for key in KEYS]


def stale_keys(db, daemon, guard):
    daemon.settle()
    return {key for key, got, row in zip(KEYS, served(daemon, guard), stored(db)) if got != row}


def assert_settles(db, daemon, commit):
    """The writes are logged, and `commit` makes them visible."""
    try:
        daemon.settle()
        for guard in GUARDS:
            assert served(daemon, guard) == stored(db)
            assert [daemon.get(key, guard).source for key in (10, 40)] == ["cache", "null-cache"]
    finally:
        commit()
    for guard in GUARDS:
        assert stale_keys(db, daemon, guard) == (set() if daemon.settles else set(WRITES))


def test_under_prepared_xa(mysql, start):
    daemon, xa = start(mysql), mysql.another_session()
    xa.script("XA START 'x'", *sum(WRITES.values(), []), "XA END 'x'", "XA PREPARE 'x'")
    assert_settles(mysql, daemon, lambda: xa.sql("XA COMMIT 'x'"))


@pytest.mark.parametrize("index", ["k", "k, v", "k(1)"])
def test_a_list_under_prepared_xa(mysql, serve, index):
    """For the key c, the uncommitted rows look like the committed ones until the other writer rolls back."""
    mysql.script(f"CREATE TABLE t (id INT PRIMARY KEY, k CHAR(5), v INT, live INT, KEY ({index}))",
                 "INSERT INTO t VALUES (1, 'a', 0, 1), (2, 'b', 0, 0), (3, 'c', 0, 1), (4, 'd', 0, 1), (5, 'e', 0, 1)")
    daemon = serve(mysql, {"key": "k", "columns": ["v"], "rows": "all", "where": "live = 1", "filter": "none"})
    xa, other = mysql.another_session(), mysql.another_session()
    xa.script("XA START 'x'", "INSERT INTO t VALUES (9, 'a', 1, 1), (8, 'c', 0, 1)",
              "UPDATE t SET live = 1 - live WHERE id IN (2, 4)", "XA END 'x'", "XA PREPARE 'x'")
    other.script("BEGIN", "DELETE FROM t WHERE id = 3")

    def lengths():
        daemon.settle(absent_key="z")
        return [len(rows or []) for rows in daemon.get_many("abcde").data]

    try:
        assert lengths() == [1, 0, 1, 1, 1] and daemon.get("e").source == "cache"
    finally:
        other.close()
        xa.sql("XA COMMIT 'x'")
    assert lengths() == [2, 1, 2, 0, 1]


def test_under_a_semi_synchronous_wait(own_mysql, start):
    db = own_mysql()
    switch = db.set_up_semi_sync()
    daemon = start(db)
    db.sql(f"SET GLOBAL {switch} = ON")
    writer = threading.Thread(target=db.another_session().script, args=["BEGIN", *sum(WRITES.values(), []), "COMMIT"])
    writer.start()
    wait_until(lambda: db.sql("SELECT 1 FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'"))

    def commit():
        db.sql(f"SET GLOBAL {switch} = OFF")
        writer.join()

    assert_settles(db, daemon, commit)


def test_beside_hot_writers(mysql, start):
    daemon = start(mysql)

    def writer(name, keys):
        session, rng = mysql.another_session(), random.Random(name)

        def change(key):  # With so few values, a row often goes back to an earlier state.
            put = f"REPLACE INTO t VALUES ({key}, '{key}', {rng.randrange(2)}, '{rng.randrange(2)}')"
            return rng.choice([[put], [f"DELETE FROM t WHERE id = {key}"], [f"DELETE FROM t WHERE id = {key}", put]])

        def write():
            key = rng.choice(keys)
            if rng.random() < 0.3:
                session.script("BEGIN", *change(key), "COMMIT")
            else:
                session.script(f"XA START '{name}'", *change(key), f"XA END '{name}'", f"XA PREPARE '{name}'")
                time.sleep(rng.random() * 0.01)
                session.sql(f"XA {rng.choice(['COMMIT', 'COMMIT', 'ROLLBACK'])} '{name}'")
            session.script("BEGIN", *change(key), "ROLLBACK")

        session.sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        return write

    write, stale = writer("a", KEYS), set()
    with repeating(lambda: served(daemon, "g"), lambda: served(daemon, "code")):
        for _ in range(10):
            with repeating(write):
                time.sleep(0.2)
            stale |= stale_keys(mysql, daemon, "g") | stale_keys(mysql, daemon, "code")
    assert (not stale) == daemon.settles
