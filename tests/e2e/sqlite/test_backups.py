"""A file in WAL mode is backed up and restored as it is without keysieve, while keysieve is asked."""

import contextlib
import os
import shutil
import sqlite3
import subprocess

import pytest

from e2e.harness.databases import Sqlite
from e2e.harness.promise import repeating
from rig.process import wait_until


def shell(path, *commands, **options):
    """An application that starts, works and stops."""
    return subprocess.run(["sqlite3", "-bail", "-cmd", ".timeout 5000", path, *commands], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def wait_at_rest(path):
    wait_until(lambda: not os.path.exists(f"{path}-wal"), 15)


@contextlib.contextmanager
def asked(*daemons):
    """The row 1 is in each copy, and rows are not cached."""
    def ask(daemon):
        assert daemon.get(1).status in (200, 503)
        assert daemon.get(-1).status in (404, 503)

    with repeating(*(lambda daemon=daemon: ask(daemon) for daemon in daemons), pause=0.002):
        yield


def assert_serves(daemon, path, rows):
    assert daemon.get(rows).status in (200, 503)
    daemon.settle()
    assert shell(path, "PRAGMA integrity_check", "SELECT count(*) FROM t").split() == ["ok", str(rows)]
    assert [daemon.get(key).status for key in (1, rows, rows + 1)] == [200, 200, 404]
    shell(path, f"INSERT INTO t (id) VALUES ({rows + 1})")
    assert daemon.get(rows + 1).status == 200


@pytest.mark.parametrize("nodes, feed", [(1, {}), (2, {}), (1, {"feed": "none"})])
def test_a_copy_of_the_file_has_all_rows(shop, serve, tmp_path, nodes, feed):
    guard = {"ttl": "0s", "filter": "none"} if feed else {"ttl": "0s"}
    daemons = [serve(shop, guard, database=feed) for _ in range(nodes)]
    with asked(*daemons):
        shop.fill("t", 101, 500)
        assert all(daemon.get(500).status == 200 for daemon in daemons)
        shop.close()
        wait_at_rest(shop.path)
        assert shell(shutil.copyfile(shop.path, tmp_path / "copy.db"), "SELECT count(*) FROM t") == "500\n"


@pytest.mark.parametrize("put_back", [shutil.copyfile, os.replace])
@pytest.mark.parametrize("has_triggers", [False, True])
def test_a_backup_is_put_in_the_files_place(shop, serve, tmp_path, put_back, has_triggers):
    backup = tmp_path / "backup.db"
    shop.fill("t", 101, 20_000)
    if has_triggers:
        serve(shop).stop()
    shell(shop.path, f".backup {backup}")
    shop.script("DELETE FROM t WHERE id > 50", "VACUUM")
    daemon = serve(shop, {"ttl": "0s"})
    with asked(daemon):
        shop.sql("INSERT INTO t (id) VALUES (20001)")
        shop.close()
        wait_at_rest(shop.path)
        put_back(backup, shop.path)
        assert_serves(daemon, shop.path, 20_000)


def test_triggers_that_are_added_late_leave_nothing_to_spoil_a_copy(shop, serve, tmp_path):
    backup = tmp_path / "backup.db"
    shop.fill("t", 101, 20_000)
    shop.close()
    shell(shop.path, f".backup {backup}", "DROP TABLE t", "VACUUM")
    daemon = serve(shop, {"ttl": "0s"}, flags=["--wait"], wait=False)
    daemon.wait_logged("no table")
    shell(shop.path, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "PRAGMA wal_checkpoint(TRUNCATE)")
    daemon.wait_logged("triggers on")
    assert sum(wal.stat().st_size for wal in tmp_path.glob("*-wal")) == 0
    shutil.copyfile(backup, shop.path)
    assert_serves(daemon, shop.path, 20_000)


@pytest.mark.parametrize("way", ["restore", "dump", "vacuum into", "vacuum"])
def test_sqlites_own_tools(shop, serve, tmp_path, way):
    backup = tmp_path / "backup.db"
    daemon = serve(shop, {"ttl": "0s"})
    shop.fill("t", 101, 500)
    shop.close()
    with asked(daemon):
        if way == "dump":
            shell(backup, input=shell(shop.path, ".dump"))
        elif way == "restore":
            shell(shop.path, f".backup {backup}")
        else:
            shell(shop.path, "VACUUM" if way == "vacuum" else f"VACUUM INTO '{backup}'")
        if way != "vacuum":
            shell(shop.path, "DELETE FROM t WHERE id > 50")
            daemon.rebuild()
        if way == "restore":
            shell(shop.path, f".restore {backup}")
        elif way != "vacuum":
            wait_at_rest(shop.path)
            (os.replace if way == "dump" else shutil.copyfile)(backup, shop.path)
        assert_serves(daemon, shop.path, 500)


def test_a_dump_is_loaded_into_a_new_file_without_a_busy_timeout(shop, serve):
    daemon = serve(shop, {"ttl": "0s"})
    dump = shell(shop.path, ".dump")
    shop.close()
    wait_at_rest(shop.path)
    with asked(daemon):
        for _ in range(30):
            shop.path.unlink()
            with contextlib.closing(sqlite3.connect(shop.path, timeout=0, isolation_level=None)) as loading:
                loading.executescript("PRAGMA synchronous = OFF;" + dump)
        assert_serves(daemon, shop.path, 100)


@pytest.mark.skipif(os.getuid() != 0, reason="it runs keysieve as another user")
def test_the_files_that_keysieve_makes_are_in_the_group_of_the_database(shop, serve):
    shop.close()
    os.chown(shop.path, 0, 4321)
    daemon = serve(shop, prefix=["setpriv", "--reuid=1234", "--regid=1234", "--groups=4321",
                                 "--inh-caps=+dac_override", "--ambient-caps=+dac_override"])
    daemon.rebuild()
    assert [os.stat(f"{shop.path}-{each}").st_gid for each in ("wal", "shm")] == [4321, 4321]


def test_an_application_that_opens_the_file_for_each_write(shop, serve):
    daemon = serve(shop, {"ttl": "0s"})
    shop.close()
    for key in range(101, 141):
        if key % 20 == 1:
            wait_at_rest(shop.path)
        assert daemon.get(key).status == 404
        with contextlib.closing(sqlite3.connect(shop.path, isolation_level=None)) as application:
            application.execute("INSERT INTO t (id) VALUES (?)", [key])
        assert daemon.get(key).status == 200
    assert daemon.status()["generation"] == 1


def test_a_file_at_rest_can_leave_wal_mode(shop, serve):
    daemon = serve(shop)
    shop.close()
    wait_at_rest(shop.path)
    with contextlib.closing(Sqlite(shop.path, "DELETE")) as db:
        db.sql("INSERT INTO t (id) VALUES (200)")
        assert (db.sql("PRAGMA journal_mode"), daemon.get(200).status) == ([("delete",)], 200)
