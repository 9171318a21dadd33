"""The promise on PostgreSQL, through what its feed is late with or silent about."""

import itertools
import re
import signal
import threading
from pathlib import Path

import pytest

from e2e.harness.promise import count_denials, count_denials_in_sessions, in_step
from e2e.harness.shards import wait_for_shards
from rig.process import freeze, wait_until


def make_table(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (7, 'old')")
    return db


def assert_recovered(db, daemon, key=8):
    assert daemon.get(key).status != 404
    daemon.settle()
    assert daemon.get(key, route="check").status == 200
    assert count_denials(db, daemon, range(100, 140)) == 0


@pytest.mark.long
@pytest.mark.parametrize("synchronous_commit", ["on", "off"])
def test_twenty_thousand_new_rows_beside_an_open_transaction_and_rebuilds(postgres, serve, synchronous_commit):
    daemon = serve(make_table(postgres), database={"fence_interval": "100us", "max_fence_wait": "100us"})
    other, keys = postgres.another_session(), itertools.count(10**6)
    other.sql("BEGIN")
    every = {lambda: other.sql("INSERT INTO t VALUES (?)", next(keys)): 200, daemon.rebuild: 300}
    with in_step(range(100, 20_100), every) as new_keys:
        setup = f"SET synchronous_commit = {synchronous_commit}"
        assert count_denials_in_sessions(postgres, daemon, new_keys, setup) == 0
    assert daemon.status()["generation"] > 10 and daemon.metric("answers_total", source="filter") > 5000
    other.sql("COMMIT")
    assert daemon.get(10**6).status == 200


def test_a_transaction_that_was_open_before_its_table_was_published(postgres, serve):
    other = make_table(postgres).another_session()
    other.script("BEGIN", "INSERT INTO t VALUES (8)")
    daemon = serve(postgres, wait=False)
    assert daemon.get(7).status == 200 and "waits for transactions" in daemon.status()["reason"]
    other.sql("COMMIT")
    assert_recovered(postgres, daemon)


@pytest.mark.parametrize("change", [
    ["CREATE TABLE p2 (v TEXT, id INT PRIMARY KEY)", "INSERT INTO p2 (id) VALUES (1008)",
     "ALTER TABLE t ATTACH PARTITION p2 FOR VALUES FROM (1000) TO (2000)"],
    ["CREATE TABLE p2 PARTITION OF t FOR VALUES FROM (1000) TO (2000)", "INSERT INTO t VALUES (1008)"],
    ["CREATE TABLE u (id INT PRIMARY KEY)", "INSERT INTO u VALUES (1008)",
     "ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t"],
    ["TRUNCATE t", "CREATE TABLE p2 PARTITION OF t DEFAULT", "INSERT INTO t VALUES (1008)"],
    ["RESET ROLE; ALTER PUBLICATION keysieve DROP TABLE t; INSERT INTO t VALUES (8);"
     " ALTER PUBLICATION keysieve ADD TABLE t"],
], ids=["attach", "new partition", "rename swap", "truncate", "publication"])
def test_silent_changes_to_a_partitioned_table(postgres, serve, change):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT) PARTITION BY RANGE (id)",
                    "CREATE TABLE p1 PARTITION OF t FOR VALUES FROM (0) TO (1000)")
    daemon = serve(postgres)
    assert count_denials(postgres, daemon, range(10, 30)) == 0
    postgres.script(*change)
    assert_recovered(postgres, daemon, postgres.sql("SELECT id FROM t WHERE id IN (8, 1008)")[0][0])


@pytest.mark.parametrize("change", [
    "ALTER TABLE t ALTER id TYPE BIGINT USING id + 1", "TRUNCATE t; INSERT INTO t VALUES (8)",
    "ALTER TABLE t RENAME id TO x; ALTER TABLE t RENAME n TO id"])
def test_silent_changes_to_keys(postgres, serve, change):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, n INT UNIQUE, m SERIAL)", "INSERT INTO t VALUES (7, 8)")
    daemon = serve(postgres, {"columns": ["id"]})
    daemon.cache(7)
    postgres.sql(change)
    assert daemon.get(8).status == 200
    daemon.wait_trusted(generation=2)
    assert [daemon.get(7).status, daemon.get(8).status] == [404, 200]


@pytest.mark.parametrize("column, value, change", [
    *((column, value, "ALTER TYPE state RENAME VALUE 'old' TO 'new'") for column, value in [
        ("state", "old"), ("state[]", "{old}"), ("wrapped", "old"), ("pair[]", '{"(1,old)"}'),
        ("state_range", "[old,)"), ("state_multirange", "{[old,)}")]),
    ("pair", "(1,old)", "ALTER TYPE pair DROP ATTRIBUTE n")])
def test_a_change_of_a_served_type(postgres, serve, column, value, change):
    postgres.script("CREATE TYPE state AS ENUM ('old')", "CREATE DOMAIN wrapped AS state",
                    "CREATE TYPE pair AS (n INT, s wrapped)", "CREATE TYPE state_range AS RANGE (subtype = state)",
                    f"CREATE TABLE t (id INT PRIMARY KEY, v {column})", f"INSERT INTO t VALUES (7, '{value}')")
    daemon = serve(postgres, {"ttl": "1h"})
    before = daemon.cache(7)["v"]
    daemon.settle()
    postgres.sql(change)
    [(after,)] = postgres.sql("SELECT v::text FROM t")
    assert daemon.request("GET", "/v1/lookup/g/7?fresh=1").data["v"] == after != before
    assert daemon.cache(7)["v"] == after


def test_a_partition_is_left_to_any_matching_table_above_it(postgres, serve):
    postgres.script("CREATE TABLE every_order (id INT PRIMARY KEY) PARTITION BY RANGE (id)",
                    "CREATE TABLE orders_low PARTITION OF every_order DEFAULT PARTITION BY RANGE (id)",
                    "CREATE TABLE orders_lowest PARTITION OF orders_low DEFAULT", "INSERT INTO every_order VALUES (1)")
    daemon = serve(postgres, guards={"g": {"tables": ["orders_*"], "key": "id", "rows": "all"}})
    assert (daemon.get(1).data, daemon.status()["shards"]["count"]) == ([{"id": 1}], 1)
    postgres.sql("ALTER TABLE every_order RENAME TO orders_all")
    assert daemon.get(2).source != "filter"
    wait_for_shards(daemon, 1)
    assert daemon.get(1).data == [{"id": 1}]


def test_an_unlogged_partition(postgres, serve):
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id)")
    daemon = serve(postgres)
    postgres.script("CREATE UNLOGGED TABLE p PARTITION OF t DEFAULT", "INSERT INTO t VALUES (8)")
    assert daemon.get(8).status == 200
    wait_until(lambda: "SET LOGGED" in (daemon.status()["rebuild"]["last_error"] or ""))
    postgres.sql("ALTER TABLE p SET LOGGED")
    assert_recovered(postgres, daemon)


def test_rows_that_are_delivered_before_they_are_visible(own_postgres, serve):
    db = make_table(own_postgres("synchronous_standby_names=absent", "synchronous_commit=local"))
    daemon = serve(db)
    daemon.cache(7)
    held = db.another_session()
    held.sql("SET synchronous_commit = on")
    writer = threading.Thread(target=held.sql, args=["INSERT INTO t VALUES (8); UPDATE t SET v = 'new' WHERE id = 7"])
    writer.start()
    wait_until(lambda: daemon.status()["keys"] == 2 and daemon.get(7).source == "database")
    for _ in range(3):
        assert [(reply.status, reply.source) for reply in (daemon.get(7), daemon.get(8))] == [
            (200, "database"), (404, "database")]
    daemon.request("POST", "/v1/rebuild/g")
    assert count_denials(db, daemon, range(200, 300)) == 0
    assert daemon.status()["generation"] == 1
    db.as_superuser(f"SELECT pg_cancel_backend({held.connection.get_backend_pid()})")  # Which ends its wait.
    writer.join()
    daemon.wait_trusted(generation=2)
    assert daemon.get(7).data["v"] == "new"
    assert_recovered(db, daemon)


@pytest.mark.long
def test_commits_that_no_fence_can_drop_take_little_memory_and_hide_no_update(own_postgres, serve):
    db = make_table(own_postgres("synchronous_standby_names=absent", "synchronous_commit=local"))
    daemon = serve(db, {"ttl": "1h", "audit_rate": 0})
    daemon.cache(7)
    fencer = "pg_stat_activity WHERE query LIKE 'SELECT pg_current_wal_insert_lsn%'"
    daemon.settle()
    db.as_superuser("ALTER ROLE keysieve CONNECTION LIMIT 0")
    wait_until(lambda: db.as_superuser(f"SELECT pg_terminate_backend(pid) FROM {fencer}"))
    held = db.another_session()
    held.sql("SET synchronous_commit = on")
    writer = threading.Thread(target=held.sql, args=["UPDATE t SET v = 'new'"])
    writer.start()
    wait_until(lambda: db.as_superuser("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))

    def kilobytes_after(first, last):
        db.sql(f"DO $$BEGIN FOR i IN {first}..{last} LOOP INSERT INTO t VALUES (i); COMMIT; END LOOP; END$$")
        [(end,)] = db.sql("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: db.sql(f"SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn >= '{end}'"), 120)
        return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[0])

    before = kilobytes_after(10, 35_000)
    assert kilobytes_after(35_001, 85_000) - before < 2000
    assert not db.as_superuser(f"SELECT FROM {fencer}")
    db.as_superuser("ALTER ROLE keysieve CONNECTION LIMIT -1")
    daemon.settle()
    assert [(reply.data["v"], reply.source) for reply in (daemon.get(7), daemon.get(7))] == [("old", "database")] * 2
    db.as_superuser(f"SELECT pg_cancel_backend({held.connection.get_backend_pid()})")
    writer.join()
    assert daemon.cache(7)["v"] == "new"


def test_a_prepared_transaction_across_a_rebuild(postgres, serve):
    daemon = serve(make_table(postgres))
    postgres.script("BEGIN", "INSERT INTO t VALUES (8)", "PREPARE TRANSACTION 'x'")
    daemon.rebuild()
    assert daemon.get(8).status == 404
    postgres.sql("COMMIT PREPARED 'x'")
    assert_recovered(postgres, daemon)


@pytest.mark.sanitized
@pytest.mark.parametrize("fault", ["restart", "crash", "terminated walsender", "frozen stream", "failover"])
def test_recovery(own_postgres, serve, proxy_to, fault):
    db = make_table(own_postgres())
    proxy = proxy_to(db.server.port)
    db.url = db.url_at(proxy.port)
    daemon = serve(db, database={"timeout": "1s"})
    if fault == "terminated walsender":
        db.as_superuser("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
    elif fault == "frozen stream":
        for link in proxy.links:
            link.frozen = b"START_REPLICATION" in link.sent
    else:
        db.server.stop(signal.SIGINT if fault == "restart" else signal.SIGQUIT)
        assert daemon.get(8).status == 503
        if fault == "failover":
            db = make_table(own_postgres())
            proxy.target = db.server.port
        else:
            db.server.start()
    db = db.another_session()
    db.sql("INSERT INTO t VALUES (8)")
    assert daemon.get(8).status != 404
    daemon.wait_trusted(generation=2)
    assert_recovered(db, daemon)


@pytest.mark.parametrize("end", ["stop", "kill", "freeze"])
def test_the_slot_holds_no_wal_back_and_ends_with_the_daemon(postgres, serve, end):
    daemon = serve(make_table(postgres), database={"timeout": "1s"})
    elsewhere = postgres.connect("postgres")
    elsewhere.cursor().execute("DROP TABLE IF EXISTS x; CREATE TABLE x AS SELECT generate_series(1, 100000)")
    [(written,)] = postgres.sql("SELECT pg_current_wal_lsn()")
    has_passed = f"SELECT FROM pg_replication_slots WHERE restart_lsn > '{written}'"
    wait_until(lambda: postgres.as_superuser("CHECKPOINT", has_passed))
    freeze(daemon.process) if end == "freeze" else getattr(daemon, end)()
    wait_until(lambda: not postgres.sql("SELECT FROM pg_replication_slots"))
    daemon.kill()


def test_work_on_other_tables_and_vacuum_cause_no_rebuild(postgres, serve):
    daemon = serve(make_table(postgres))
    postgres.script("RESET ROLE", "CREATE TABLE u (id INT PRIMARY KEY)", "ALTER PUBLICATION keysieve ADD TABLE u",
                    "TRUNCATE u", "INSERT INTO u VALUES (1)", "ALTER TABLE u ADD x INT", "VACUUM FREEZE ANALYZE t")
    daemon.settle()
    assert daemon.status()["generation"] == 1 and "untrusted" not in daemon.log


def test_a_daemon_that_freezes_while_its_slot_is_made_loses_it(postgres, serve):
    other = make_table(postgres).another_session()
    other.script("BEGIN", "INSERT INTO t VALUES (8)")
    daemon = serve(postgres, wait=False, database={"timeout": "1s"})
    wait_until(lambda: postgres.sql("SELECT FROM pg_replication_slots"))
    freeze(daemon.process)
    other.sql("COMMIT")
    wait_until(lambda: not postgres.sql("SELECT FROM pg_replication_slots"))
    daemon.kill()


def test_it_stops_streaming_rather_than_become_the_synchronous_standby(own_postgres, serve):
    db = make_table(own_postgres())
    daemon = serve(db)
    db.as_superuser("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
    wait_until(lambda: "synchronous_standby_names" in (daemon.status()["reason"] or ""))
    wait_until(lambda: not db.sql("SELECT FROM pg_replication_slots"))
    db.as_superuser("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
    daemon.wait_trusted(generation=2)


def test_a_guard_that_starts_while_a_delivered_update_is_not_yet_visible(own_postgres, serve):
    db = make_table(own_postgres("synchronous_standby_names=absent", "synchronous_commit=local"))
    db.script("CREATE TABLE u (id INT PRIMARY KEY, v TEXT)", "INSERT INTO u VALUES (7, 'old')",
              "CREATE PUBLICATION keysieve FOR TABLE t, u")
    daemon = serve(db)
    held = db.another_session()
    held.sql("SET synchronous_commit = on")
    writer = threading.Thread(target=held.sql, args=["UPDATE u SET v = 'new'; INSERT INTO t VALUES (8)"])
    writer.start()
    wait_until(lambda: daemon.status()["keys"] == 2)
    with daemon.config.open("a") as config:
        config.write('[guards.u]\ntable = "u"\nkey = "id"\ncolumns = ["v"]\nfilter = "none"\n')
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_logged("reloaded")
    daemon.wait_trusted()
    assert daemon.get(7, "u").data == {"v": "old"}
    db.as_superuser(f"SELECT pg_cancel_backend({held.connection.get_backend_pid()})")
    writer.join()
    assert daemon.get(7, "u").data == {"v": "new"}
