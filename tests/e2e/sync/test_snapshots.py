"""A restart resumes from a snapshot only when that cannot deny a row."""

import contextlib
import os
import random
import resource
import shutil
import signal
import time

import pytest

from e2e.harness.databases import Sqlite
from e2e.harness.promise import count_denials, repeating
from rig import ROOT
from rig.keysieve import write_config
from rig.process import wait_until

RESUMED = "(from its snapshot)"
# PostgreSQL's slot ends with the daemon, so there is no log to replay.
REPLAYABLE = pytest.mark.parametrize("db", ["sqlite-wal", "sqlite-rollback", "mariadb", "mysql"], indirect=True)


@pytest.fixture
def start(serve, tmp_path):
    return lambda db, guard=None, **sections: serve(db, guard, state_dir=tmp_path / "state", **sections)


@pytest.fixture
def snapshot(tmp_path):
    return tmp_path / "state/g.snapshot"


def make_table(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    db.fill("t", 1, 50)
    return db


def passes(daemon, *keys):
    return all(daemon.get(key, route="check").status == 200 for key in keys)


def assert_rebuilt(daemon, cause, *keys):
    daemon.wait_logged("built generation")
    assert "cannot resume" in daemon.log and cause in daemon.log and RESUMED not in daemon.log
    assert passes(daemon, *keys)


@pytest.mark.sanitized
@REPLAYABLE
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_resumes_and_has_the_rows_written_meanwhile(db, start, snapshot, end):
    first = start(make_table(db))
    wait_until(snapshot.exists)
    db.sql("INSERT INTO t VALUES (60)")
    getattr(first, end)()
    db.sql("INSERT INTO t VALUES (61)")
    if db.binlog:
        db.sql("FLUSH BINARY LOGS")
    db.sql("UPDATE t SET id = 62 WHERE id = 1")
    second = start(db)
    second.wait_logged(RESUMED)
    assert second.status()["keys"] == 52 and second.status()["rebuild"]["scanned"] == 0
    assert passes(second, 2, 60, 61, 62)
    assert count_denials(db, second, range(100, 140)) == 0


@REPLAYABLE
def test_a_table_swapped_while_stopped(db, start):
    start(make_table(db)).stop()
    for statement in ("CREATE TABLE t2 (id INT PRIMARY KEY)", "INSERT INTO t2 VALUES (70)", "DROP TABLE t",
                      "ALTER TABLE t2 RENAME TO t"):
        db.sql(statement)
    assert_rebuilt(start(db), "", 70)


@pytest.mark.parametrize("loss", ["purge", "reset", "restart", "statement"])
def test_a_binlog_that_is_not_provably_the_same(own_mysql, start, loss):
    db = make_table(own_mysql())
    db.reset_binlog()
    first = start(db)
    db.sql("INSERT INTO t VALUES (60)")
    first.stop()
    wait_until(lambda: not any("Binlog Dump" in row for row in db.sql("SHOW PROCESSLIST")))
    if loss == "restart":
        db.server.stop()
        db.server.start("--skip-log-bin")
        db.another_session().sql("INSERT INTO t VALUES (70)")
        db.server.stop()
        db.server.start()
    else:
        db.script("SET binlog_format = " + ("STATEMENT" if loss == "statement" else "ROW"), "INSERT INTO t VALUES (70)")
    if loss == "purge":
        db.sql("FLUSH BINARY LOGS")
        wait_until(lambda: db.sql(f"PURGE BINARY LOGS TO '{db.binlog_head()[0]}'") == [] and
                   len(db.sql("SHOW BINARY LOGS")) == 1)
    elif loss == "reset":  # To the very position of the snapshot.
        db.reset_binlog()
        db.sql("INSERT INTO t VALUES (61)")
    assert_rebuilt(start(db), "", 70)


def test_a_trimmed_sqlite_log(shop, start):
    start(shop).stop()
    shop.fill("t", 101, 110_000)
    assert_rebuilt(start(shop), "trimmed", 101, 110_000)


def test_other_settings(shop, start):
    start(shop).stop()
    assert_rebuilt(start(shop, {"false_positive_rate": 0.001}), "settings have changed", 7)


@pytest.mark.parametrize("damage", ["cut", "empty", "bit", "zeros"])
def test_a_damaged_file(shop, start, snapshot, damage):
    start(shop).stop()
    whole = snapshot.read_bytes()
    snapshot.write_bytes({"cut": whole[:-100], "empty": b"", "zeros": whole[:-900] + bytes(892) + whole[-8:],
                          "bit": whole[:33] + bytes([whole[33] ^ 1]) + whole[34:]}[damage])
    assert_rebuilt(start(shop), "g.snapshot", *range(1, 101))


def test_a_full_disk_leaves_no_snapshot(shop, start, snapshot):
    shop.fill("t", 101, 100_000)
    first = start(shop, {"filter": "blocked"})  # An exact set would fit.
    wait_until(snapshot.exists)
    resource.prlimit(first.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    first.rebuild()
    first.wait_logged("cannot save its snapshot")
    assert first.get(7).status == 200
    first.stop()
    assert list(snapshot.parent.iterdir()) == []
    assert passes(start(shop, {"filter": "blocked"}), 7, 100_000)


@pytest.mark.parametrize("read_only", [["state"], ["state", "state/g.snapshot"]], ids=["folder", "folder and file"])
def test_an_outdated_snapshot_that_cannot_be_removed(mysql, start, snapshot, tmp_path, read_only):
    obeys_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    first = start(make_table(mysql), prefix=obeys_modes)
    wait_until(snapshot.exists)
    for name in read_only:
        (tmp_path / name).chmod(0o500)
    mysql.write_unnoticed("INSERT INTO t VALUES (70)", beside="INSERT INTO t VALUES (-1)")
    first.rebuild()
    first.stop()
    assert_rebuilt(start(mysql, prefix=obeys_modes), "state_dir cannot be written", 70)


def test_a_guard_that_is_replaced_leaves_the_snapshot_to_its_successor(shop, start, snapshot):
    first = start(shop)
    wait_until(snapshot.exists)
    changed = {"false_positive_rate": 0.001}
    write_config(first.config, shop.url, {"g": {"table": "t", "key": "id", "columns": ["*"], **changed}},
                 state_dir=snapshot.parent)
    first.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in first.log and snapshot.exists())
    first.kill()
    second = start(shop, changed)
    second.wait_logged("built generation")
    assert RESUMED in second.log


def test_kills_at_random_moments_beside_writes_and_rebuilds(shop, start):
    shop.fill("t", 101, 20_000)
    chance, writer, resumed = random.Random(1), shop.another_session(), 0
    with repeating(lambda: writer.sql("INSERT INTO t (v) VALUES ('x')"), pause=0.001):
        for _ in range(25):
            daemon = start(shop)
            [(last,)] = shop.sql("SELECT max(id) FROM t")
            assert all(daemon.resp()("BF.MEXISTS", "g", *range(last - 9000, last + 1)))
            daemon.wait_logged("built generation")
            resumed += RESUMED in daemon.log
            daemon.request("POST", "/v1/rebuild/g")
            time.sleep(chance.random() / 10)
            daemon.kill()
    assert resumed > 0


def test_a_snapshot_and_a_log_of_version_1(tmp_path, serve):
    """The snapshot has the ids 1 to 100, and the log has 101 after it."""
    shutil.copytree(ROOT / "tests/e2e/stored/v1", tmp_path, dirs_exist_ok=True)
    with contextlib.closing(Sqlite(tmp_path / "shop.db")) as db:
        daemon = serve(db, state_dir=tmp_path)
        daemon.wait_logged(RESUMED)
        assert passes(daemon, *range(1, 102)) and not passes(daemon, 999)
