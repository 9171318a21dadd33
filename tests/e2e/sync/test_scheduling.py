"""Many guards share a few threads, and take turns to scan."""

import os
import time

import pytest

from rig.process import wait_until


def guards_on_new_tables(db, count):
    for number in range(count):
        db.sql(f"CREATE TABLE t{number} (id INT PRIMARY KEY)")
    return {f"g{number}": {"table": f"t{number}", "key": "id"} for number in range(count)}


@pytest.mark.long
def test_a_hundred_guards_with_mirrors_need_few_threads(mysql, serve, start_redis, tmp_path):
    guards = guards_on_new_tables(mysql, 100)
    for name in list(guards)[:10]:
        guards[name]["mirrors"] = [{"layout": "file", "path": str(tmp_path / name)},
                                   {"layout": "redisson", "key": name, "capacity": 1000}]
    daemon = serve(mysql, guards=guards, redis=start_redis().config, listen={"threads": 2})
    wait_until(lambda: daemon.metric("mirror_fresh") == 20, 60)
    assert len(os.listdir(f"/proc/{daemon.process.pid}/task")) <= 30


@pytest.mark.parametrize("max_scans", [1, 3])
def test_no_more_than_max_scans_run_at_once(mysql, serve, max_scans):
    guards = guards_on_new_tables(mysql, 6)
    daemon = serve(mysql, guards=guards, database={"max_scans": max_scans, "timeout": "20s"})

    def held_up():
        return mysql.sql("SELECT COUNT(*) FROM information_schema.PROCESSLIST"
                         " WHERE USER = 'keysieve' AND STATE LIKE 'Waiting for table%'")[0][0]

    mysql.sql("LOCK TABLES " + ", ".join(f"{guard['table']} WRITE" for guard in guards.values()))
    for name in guards:
        daemon.request("POST", f"/v1/rebuild/{name}")
    wait_until(lambda: held_up() >= max_scans)
    time.sleep(0.5)
    assert held_up() == max_scans
    assert sum(daemon.status(name)["rebuild"]["waiting"] for name in guards) == 6 - max_scans
    mysql.sql("UNLOCK TABLES")
    daemon.wait_trusted(generation=2)


def test_guards_that_start_together_share_the_catalogs_statements_and_keep_their_own_schemas(mysql, serve):
    guards = guards_on_new_tables(mysql, 40)
    mysql.script("CREATE TABLE T0 (v INT, id VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)", "CREATE DATABASE other",
                 "CREATE TABLE other.t1 (v INT PRIMARY KEY, id VARCHAR(9) COLLATE utf8mb4_general_ci UNIQUE)",
                 "GRANT SELECT ON other.* TO keysieve")
    guards |= {"upper": {"table": "T0", "key": "id"}, "other": {"table": "other.t1", "key": "id"}}
    before = mysql.counter("Com_show_create_table")
    daemon = serve(mysql, guards=guards)
    assert mysql.counter("Com_show_create_table") - before == 2 * len(guards)
    mysql.script("INSERT INTO t0 VALUES (1)", "INSERT INTO T0 VALUES (2, 'a')", "INSERT INTO other.t1 VALUES (3, 'b')")
    asked = [("g0", 1), ("g0", 2), ("g1", 3), ("upper", "a"), ("upper", "A"), ("other", "B"), ("other", "a")]
    assert [daemon.get(key, name, route="check").status for name, key in asked] == [200, 404, 404, 200, 404, 200, 404]


@pytest.mark.sanitized
@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_more_guards_than_fit_one_batch_each_follow_their_own_table(db, serve):
    guards = list(guards_on_new_tables(db, 3).values())
    db.sql("INSERT INTO t1 VALUES (1)")
    daemon = serve(db, guards={f"g{number}": guards[number % 3] for number in range(102)})
    db.sql("INSERT INTO t2 VALUES (1)")
    assert [daemon.get(1, f"g{number}", route="check").status for number in range(102)] == [404, 200, 200] * 34


def test_an_attack_on_many_guards_is_audited_in_few_statements(sqlite, serve):
    guards = guards_on_new_tables(sqlite, 40)
    daemon = serve(sqlite, guards=guards)
    start = time.monotonic()
    for name in guards:
        assert daemon.get(1, name, route="check").status == 404
    wait_until(lambda: daemon.metric("database_reads_total") >= 8)
    assert daemon.metric("database_reads_total") <= 5 + 4 * (time.monotonic() - start)
