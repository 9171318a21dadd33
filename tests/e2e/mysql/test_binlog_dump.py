"""What reading the binlog holds, in keysieve and on the server."""

import signal
import time

import pytest

from rig.process import freeze, wait_until


def make_tables(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)", "INSERT INTO t (id) VALUES (7)",
              "CREATE TABLE big (v LONGBLOB) ENGINE = MyISAM")
    return db


def dumps(db):
    return [row for row in db.sql("SHOW PROCESSLIST") if "Binlog Dump" in row]


def test_the_memory_of_large_events_is_given_back(own_mysql, serve):
    db = make_tables(own_mysql())
    daemon = serve(db, {"columns": ["id"]}, database={"timeout": "60s"})
    size = 24 << 20
    before = daemon.memory()
    compress = "SET GLOBAL log_bin_compress = ON" if db.mariadb else "SET binlog_transaction_compression = ON"
    for writes in ([f"INSERT INTO big VALUES (REPEAT('a', {size}))"],
                   [f"INSERT INTO t VALUES (8, REPEAT('a', {size}))"],
                   [compress, f"INSERT INTO t VALUES (9, REPEAT('a', {size}))"],
                   [f"CREATE TABLE wordy (a INT) /* {'a' * size} */"]):
        db.script(*writes)
        daemon.settle()
        wait_until(lambda: daemon.memory() < before + size / 3, 5)
    assert daemon.peak_memory() < before + size * 1.5
    assert all(daemon.get_many([8, 9]).data) and daemon.status()["generation"] == 1


def test_a_frozen_keysieve_holds_up_neither_commits_nor_a_purge(own_mysql, serve):
    db = make_tables(own_mysql())
    side = "master" if db.mariadb else "source"
    if not db.mariadb:
        db.sql("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    db.script(f"SET GLOBAL rpl_semi_sync_{side}_timeout = 99000, GLOBAL rpl_semi_sync_{side}_wait_no_"
              f"{'slave' if db.mariadb else 'replica'} = OFF", f"SET GLOBAL rpl_semi_sync_{side}_enabled = ON",
              "SET GLOBAL init_connect = 'SET @rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1'")
    daemon = serve(db, {"columns": ["id"]})
    assert dumps(db) and db.counter(f"Rpl_semi_sync_{side}_clients") == 0
    freeze(daemon.process)
    try:
        db.script("INSERT INTO big VALUES (REPEAT('a', 20000000))", "INSERT INTO t (id) VALUES (8)",
                  "FLUSH BINARY LOGS")
        wait_until(lambda: not dumps(db), 15)
        wait_until(lambda: db.sql(f"PURGE BINARY LOGS TO '{db.binlog_head()[0]}'") == [] and
                   len(db.sql("SHOW BINARY LOGS")) == 1)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert daemon.get(8).status == 200
    daemon.wait_trusted(generation=2)


@pytest.mark.parametrize("flavour", ["mysql"])
def test_mysql_does_not_wait_for_keysieve_to_shut_down(own_mysql, serve):
    db = make_tables(own_mysql())
    daemon = serve(db)
    assert daemon.get(7).source == "database"  # Which leaves a connection idle.
    db.close()
    start = time.monotonic()
    db.server.stop()
    assert time.monotonic() - start < 8  # The server's own wait, if a connection stays beside a dump.
    assert "user: 'keysieve'" not in db.server.log
