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
