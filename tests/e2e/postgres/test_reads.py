"""What reads, scans and fences hold on PostgreSQL, what they cost it, and which server they reach."""

import contextlib
import signal
import threading
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials, repeating
from e2e.harness.servers import start_standby
from rig.keysieve import write_config
from rig.process import wait_until

READS = {"table": "t", "key": "id", "filter": "none", "ttl": "0s", "null_ttl": "0s"}


def assert_lets_go(db):
    db.script("SET lock_timeout = '1s'", "BEGIN", "SELECT FROM t FOR UPDATE NOWAIT", "COMMIT",
              "SET lock_timeout = '10s'", "ALTER TABLE t ADD extra INT")


def test_a_stalled_read_holds_nothing_for_long(postgres, serve, put_proxy_before):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)",
                    "INSERT INTO t SELECT generate_series(1, 128), repeat('z', 100000)")
    stalled = put_proxy_before(postgres).stall_at(b"z" * 99)
    daemon = serve(postgres, database={"timeout": "60s", "feed": "none"})

    def ask():
        with contextlib.suppress(Exception):
            daemon.get_many(range(1, 129))

    threading.Thread(target=ask, daemon=True).start()
    stalled.result(30)
    wait_until(lambda: postgres.as_superuser("SELECT FROM pg_stat_activity WHERE wait_event = 'ClientWrite'"))
    assert_lets_go(postgres)


def test_a_stalled_scan_holds_nothing_for_long(postgres, serve, put_proxy_before):
    postgres.script("CREATE TABLE t (id TEXT PRIMARY KEY)",
                    "INSERT INTO t SELECT generate_series(1, 3000) || repeat('z', 9000)")
    stalled = put_proxy_before(postgres).stall_at(b"z" * 99)
    serve(postgres, database={"timeout": "60s"}, wait=False)
    stalled.result(30)
    wait_until(lambda: postgres.as_superuser("SELECT FROM pg_stat_activity WHERE wait_event = 'ClientWrite'"))
    assert_lets_go(postgres)


def test_a_balancer_with_a_standby_that_is_behind(own_postgres, serve, put_proxy_before):
    db = own_postgres()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    with start_standby(db.server) as standby:
        db = db.another_session()
        db.fill("t", 1, 40)
        balancer = put_proxy_before(db)
        for turn in range(4):
            balancer.balance(*[standby.port if place == turn else None for place in range(4)])
            daemon = serve(db, guards={"g": {"table": "t", "key": "id"}, "reads": READS})
            for _ in range(3):
                assert None not in daemon.get_many(range(1, 41)).data + daemon.get_many(range(1, 41), "reads").data
                daemon.rebuild()
            assert "untrusted" not in daemon.log and "cannot build" not in daemon.log
            if turn < 3:
                daemon.stop()
        db.server.kill()
        assert {daemon.get(key, guard).status for key in range(1, 41) for guard in ("g", "reads")} <= {200, 503}


def test_a_primary_that_restarts_behind_a_balancer_is_found_again(own_postgres, serve, put_proxy_before):
    db = own_postgres()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    with start_standby(db.server) as standby:
        balancer = put_proxy_before(db)
        balancer.balance(standby.port, None)
        daemon = serve(db)
        balancer.balance(standby.port)
        db.server.stop()
        wait_until(lambda: daemon.get(1).status == 503 and "standby" in daemon.log)
        time.sleep(2)  # The primary stays away while the feed tries the standby.
        db.server.start()
        balancer.balance(standby.port, None)
        daemon.wait_trusted()
        assert daemon.get(2, route="check").status == 404 and "several servers" not in daemon.log


@pytest.mark.parametrize("index", ['id COLLATE "C"', "id text_pattern_ops", "id DESC", "id NULLS FIRST"])
def test_the_only_unique_index_is_used_whatever_its_order(postgres, serve, index):
    postgres.script('CREATE TABLE t (id VARCHAR(20) COLLATE "und-x-icu")', f"CREATE UNIQUE INDEX ON t ({index})",
                    "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (NULL)",
                    "INSERT INTO t SELECT (ARRAY['a', 'B', 'é'])[n % 3 + 1] || n FROM generate_series(1, 30000) n",
                    "ANALYZE t", "SELECT pg_stat_force_next_flush()")
    counts = "SELECT seq_scan, idx_tup_read FROM pg_stat_user_tables JOIN pg_stat_user_indexes USING (relid)"
    [before] = postgres.sql(counts)
    daemon = serve(postgres)
    keys = [key for (key,) in postgres.sql("SELECT id FROM t WHERE id IS NOT NULL")]
    client = daemon.resp()
    assert all(all(client("BF.MEXISTS", "g", *keys[i:i + 10_000])) for i in range(0, 30_000, 10_000))
    assert [daemon.get(key).status for key in keys[:20]] == [200] * 20
    daemon.stop()
    wait_until(lambda: not postgres.sql("SELECT FROM pg_stat_activity WHERE usename = 'keysieve'"))
    [after] = postgres.sql(counts)
    assert after[0] - before[0] <= 2  # The count, and this test's own.
    assert after[1] - before[1] < 31_000


def test_a_fence_does_not_look_at_each_partition(postgres, serve):
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id)")
    postgres.sql(";".join(f"CREATE TABLE p{n} PARTITION OF t FOR VALUES FROM ({n * 100}) TO ({n * 100 + 100})"
                          for n in range(50)))
    postgres.sql("SELECT pg_stat_force_next_flush()")
    walks = "SELECT seq_scan + idx_scan FROM pg_stat_sys_tables WHERE relname = 'pg_inherits'"
    counts = []
    for inserts in (1, 400):
        [(before,)] = postgres.sql(walks)
        daemon = serve(postgres)
        assert count_denials(postgres, daemon, range(inserts, 2 * inserts)) == 0
        daemon.stop()
        wait_until(lambda: not postgres.sql("SELECT FROM pg_stat_activity WHERE usename = 'keysieve'"))
        counts.append(postgres.sql(walks)[0][0] - before)
    assert counts[1] - counts[0] < 400


def test_a_new_guard_that_waits_for_an_open_transaction_disturbs_no_other(postgres, serve):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE u (id INT PRIMARY KEY)")
    guards = {"g": {"table": "t", "key": "id"}}
    daemon = serve(postgres, guards=guards)
    other = postgres.another_session()
    other.script("BEGIN", "INSERT INTO u VALUES (8)")
    write_config(daemon.config, postgres.url, {**guards, "new": {"table": "u", "key": "id"}})
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_logged("reloaded")

    def undisturbed():
        assert daemon.request("GET", "/readyz").status == 200 and daemon.status()["state"] == "trusted"

    with repeating(undisturbed, pause=0.01):
        assert count_denials(postgres, daemon, range(100, 200)) == 0
        assert daemon.status("new")["state"] != "trusted"
        other.sql("COMMIT")
        assert daemon.get(8, "new").status == 200
        assert count_denials(postgres, daemon, range(200, 400)) == 0
        daemon.wait_trusted()
        assert count_denials(postgres, daemon, range(400, 450)) == 0
    assert daemon.get(8, "new", "check").status == 200 and daemon.status()["generation"] == 1


@pytest.mark.parametrize("catalog, kind", [
    ("pg_catalog.pg_dist_partition AS SELECT 't'::regclass AS logicalrelid", "Citus"),
    ("_timescaledb_catalog.hypertable AS SELECT 'public' AS schema_name, 't' AS table_name", "TimescaleDB")])
def test_a_table_that_an_extension_stores_elsewhere_is_refused(postgres, tmp_path, catalog, kind):
    """The extension is stood in for by its catalog."""
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE SCHEMA _timescaledb_catalog")
    postgres.as_superuser("SET allow_system_table_mods = on", f"CREATE TABLE {catalog}",
                          f"GRANT SELECT ON {catalog.split()[0]} TO PUBLIC")
    result = run("serve", "--config", write_config(tmp_path / "k.toml", postgres.url, {"g": READS}))
    assert result.returncode == 1 and kind in result.stderr
