"""Faults of the server and the network. keysieve must recover without a person."""

import signal
import time

import pymysql
import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from rig.process import freeze, wait_until


def make_table(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (5), (7)")
    return db


def behind(proxy_to, db):
    proxy = proxy_to(db.server.port)
    db.url = db.url_at(proxy.port)
    return proxy


def age_the_binlog(db, daemon):
    """A file is known by the second of its making, so the feed must see it outlive that second."""
    time.sleep(2.1)
    db.sql("INSERT INTO t VALUES (6)")
    daemon.settle()


def assert_recovered(db, daemon):
    daemon.wait_trusted()
    daemon.settle()
    assert daemon.get(8, route="check").status == 200
    assert count_denials(db, daemon, range(100, 140)) == 0


@pytest.mark.sanitized
def test_a_frozen_feed_is_noticed_and_resumed_without_a_rebuild(mysql, serve, proxy_to):
    proxy = behind(proxy_to, make_table(mysql))
    daemon = serve(mysql, database={"timeout": "1s"})
    age_the_binlog(mysql, daemon)
    proxy.on_reply = lambda link, data: setattr(link, "frozen", link.is_feed)
    mysql.sql("INSERT INTO t VALUES (8)")
    assert daemon.get(8).status == 200
    assert daemon.status()["state"] == "untrusted"
    wait_until(lambda: "feed is down" in daemon.status()["reason"])
    proxy.on_reply = lambda link, data: None
    assert_recovered(mysql, daemon)
    assert daemon.status()["generation"] == 1


def test_a_silent_feed_is_untrusted_even_with_no_writes(mysql, serve, proxy_to):
    proxy = behind(proxy_to, make_table(mysql))
    daemon = serve(mysql, database={"timeout": "1s"})
    time.sleep(2)
    assert "untrusted" not in daemon.log
    proxy.refusing = True
    for link in proxy.links:
        link.frozen = b"heartbeat" in link.sent
    wait_until(lambda: daemon.status()["state"] == "untrusted", 5)


def test_a_frozen_server_gives_unavailable_and_cached_rows(mysql, serve):
    daemon = serve(make_table(mysql), database={"timeout": "400ms"})
    daemon.cache(7)
    freeze(mysql.server.process)
    try:
        assert [daemon.get(key).status for key in (5, 8, 5)] == [503] * 3
        assert daemon.get(7).headers["Keysieve-Stale"] == "true"
        assert daemon.get(8, route="check").status == 200
    finally:
        mysql.server.process.send_signal(signal.SIGCONT)
    mysql.sql("INSERT INTO t VALUES (8)")
    assert_recovered(mysql, daemon)


@pytest.mark.parametrize("loss", ["purge", "reset"])
def test_a_log_that_is_lost_while_the_feed_is_away(own_mysql, serve, proxy_to, loss):
    db = make_table(own_mysql())
    proxy = behind(proxy_to, db)
    db.reset_binlog()
    daemon = serve(db)
    age_the_binlog(db, daemon)
    proxy.refusing = True
    proxy.cut()
    db.sql("INSERT INTO t VALUES (8)")
    wait_until(lambda: not any("Binlog Dump" in row for row in db.sql("SHOW PROCESSLIST")))
    if loss == "purge":
        db.sql("FLUSH BINARY LOGS")
        wait_until(lambda: db.sql(f"PURGE BINARY LOGS TO '{db.binlog_head()[0]}'") == [] and
                   len(db.sql("SHOW BINARY LOGS")) == 1)
    else:  # To the very position that the feed had reached.
        db.reset_binlog()
        db.sql("INSERT INTO t VALUES (9)")
    proxy.refusing = False
    daemon.wait_trusted(generation=2)
    assert_recovered(db, daemon)


def test_a_reset_under_a_connected_feed(own_mysql, serve):
    db = make_table(own_mysql())
    daemon = serve(db)
    for key in range(8, 14):
        try:
            db.reset_binlog()
        except pymysql.Error as error:
            assert db.mariadb and "in use" in str(error)
        db.sql("INSERT INTO t VALUES (?)", key)
        assert daemon.get(key).status == 200
        daemon.settle()
    assert_recovered(db, daemon)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_with_writes_that_were_not_logged(own_mysql, serve, end):
    db = make_table(own_mysql("--innodb-flush-log-at-trx-commit=2"))
    daemon = serve(db)
    age_the_binlog(db, daemon)
    getattr(db.server, end)()
    assert daemon.get(8).status == 503
    db.server.start("--skip-log-bin")
    db.another_session().sql("INSERT INTO t VALUES (8)")
    wait_until(lambda: daemon.get(8).status != 503)
    assert daemon.get(8).status == 200
    db.server.stop()
    db.server.start()
    assert_recovered(db.another_session(), daemon)


@pytest.mark.parametrize("old_primary", ["dies", "turns read-only"])
def test_failover(own_mysql, serve, proxy_to, old_primary):
    old, new = make_table(own_mysql()), make_table(own_mysql())
    proxy = behind(proxy_to, old)
    daemon = serve(old)
    age_the_binlog(old, daemon)
    if old_primary == "dies":
        old.server.kill()
    else:
        old.sql("SET GLOBAL read_only = ON")
    wait_until(lambda: daemon.status()["state"] == "untrusted")
    new.sql("INSERT INTO t VALUES (8)")
    assert daemon.get(8).status == 503
    proxy.target = new.server.port
    daemon.wait_trusted(generation=2)
    assert daemon.get(8).status == 200
    assert_recovered(new, daemon)


@pytest.mark.sanitized
def test_killed_connections_are_replaced(mysql, serve):
    daemon = serve(make_table(mysql))
    daemon.get(5)
    listing = "SELECT id FROM information_schema.processlist WHERE user = 'keysieve'"
    killed = set(mysql.sql(listing))
    for (connection,) in killed:
        try:
            mysql.sql(f"KILL {connection}")
        except pymysql.Error as error:
            assert "Unknown thread" in str(error)
    wait_until(lambda: killed.isdisjoint(mysql.sql(listing)))  # KILL returns before they end.
    mysql.sql("INSERT INTO t VALUES (8)")
    assert daemon.get(8).status == 200
    assert_recovered(mysql, daemon)


@pytest.mark.parametrize("read_only", [True, False])
def test_a_spell_as_a_replica_that_does_not_log_what_it_applies(own_mysql, serve, read_only):
    db, other = make_table(own_mysql("--log-slave-updates=OFF")), make_table(own_mysql())
    daemon = serve(db)
    age_the_binlog(db, daemon)
    db.sql(f"SET GLOBAL read_only = {read_only}")
    db.replicate(other)
    wait_until(lambda: daemon.status()["state"] == "untrusted")
    other.sql("INSERT INTO t VALUES (8)")
    wait_until(lambda: daemon.get(8).status == 200)
    if not read_only:
        assert "_updates under [mysqld]" in run("doctor", "--config", daemon.config).stdout
    db.script("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
    assert_recovered(db, daemon)
