"""Sharded guards with snapshots, mirrors, the shared cache, shadow mode, the audit and preloading."""

import pytest

from e2e.harness.daemon import run
from e2e.harness.shards import keys_of_the_last_scan, wait_for_shards
from e2e.redis.test_mirrors import BITS
from rig.process import wait_until

MARIADB = pytest.mark.parametrize("shards", ["mariadb+mariadb"], indirect=True)
SQLITE = pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)


@pytest.mark.sanitized
def test_a_restart_scans_only_what_its_snapshot_cannot_vouch_for(shards, tmp_path):
    shards.make(rows=400)
    shards.east.sql("INSERT INTO orders_0 VALUES (1001, 0), (-77777, 0)")
    first = shards.start(state_dir=tmp_path / "state")
    shards.east.sql("INSERT INTO orders_1 VALUES (1002, 1)")
    first.stop()
    shards.east.sql("INSERT INTO orders_1 VALUES (1003, 1)")
    shards.west.sql("INSERT INTO orders_2 VALUES (1004, 2)")
    second = shards.start(state_dir=tmp_path / "state")
    assert "(from its snapshot)" in second.log
    assert keys_of_the_last_scan(second) == (201 if shards.west.url.startswith("postgres") else 0)
    assert [row and row["v"] for row in second.get_many([-77777, 3, *range(1001, 1006)]).data] == [
        0, 3, 0, 1, 1, 2, None]
    assert second.status()["keys"] == 405

    second.stop()
    shards.east.script("CREATE TABLE orders_4 (id INT PRIMARY KEY, v INT)", "INSERT INTO orders_4 VALUES (1005, 4)",
                       "ALTER TABLE orders_1 RENAME TO gone")
    third = shards.start(state_dir=tmp_path / "state")
    assert [row and row["v"] for row in third.get_many([0, 1, 2, 1005]).data] == [0, None, 2, 4]

    third.stop()
    (tmp_path / "state/g.shards").write_bytes((tmp_path / "state/g.shards").read_bytes()[:-1])
    fourth = shards.start(state_dir=tmp_path / "state")
    assert "g.shards is damaged" in fourth.log and fourth.get(1005).status == 200


@SQLITE
def test_mirrors_have_the_keys_of_every_shard_and_of_a_new_one(shards, start_redis, tmp_path):
    def mirrored(key):
        return all(redis("GETBIT", "m", bit) for bit in BITS[key])

    redis = start_redis()
    keys = list(BITS)[:4]
    for db, key in zip((shards.east, shards.west), keys):
        db.sql("CREATE TABLE orders_0 (id TEXT PRIMARY KEY)")
        db.sql("INSERT INTO orders_0 VALUES (?)", key)
    mirrors = [{"layout": "redisson", "key": "m", "capacity": 500_000}, {"layout": "file", "path": "mirror"}]
    daemon = shards.start({"mirrors": mirrors}, redis=redis.config)
    wait_until(lambda: {mirror["state"] for mirror in daemon.status()["mirrors"]} == {"fresh"})
    assert list(map(mirrored, keys)) == [True, True, False, False]

    shards.west.sql("CREATE TABLE later (id TEXT PRIMARY KEY)")
    shards.west.sql("INSERT INTO later VALUES (?)", keys[2])
    shards.west.sql("ALTER TABLE later RENAME TO orders_1")
    wait_until(lambda: mirrored(keys[2]))
    wait_until(lambda: [mirror["builds"] for mirror in daemon.status()["mirrors"]] == [1, 2])

    shards.west.path.rename(tmp_path / "away.db")
    wait_until(lambda: daemon.metric("feed_lag_seconds", database="west") > 3.5)
    shards.east.sql("INSERT INTO orders_0 VALUES (?)", keys[3])
    wait_until(lambda: mirrored(keys[3]))


@pytest.mark.parametrize("rows", ["first", "all"])
def test_nodes_share_the_rows_of_shards(shards, start_redis, rows):
    def shared(daemon, key):
        data = wait_until(lambda: (reply := daemon.get(key)).source == "redis" and reply).data
        return data[0] if rows == "all" else data

    redis = start_redis()
    shards.make()
    first, second = (shards.start({"rows": rows}, redis=redis.config, cache={"memory": "0B"}) for _ in range(2))
    for key in (1, 2):
        shared(first, key)
        assert shared(second, key)["v"] == key
        shards.home(key).sql(f"UPDATE orders_{key} SET v = 9 WHERE id = {key}")
        second.settle()
        assert shared(second, key)["v"] == 9
    shards.east.sql("ALTER TABLE orders_1 RENAME TO away")
    wait_for_shards(second, 3)
    shards.east.script("UPDATE away SET v = 10", "ALTER TABLE away RENAME TO orders_1")
    wait_for_shards(second, 4)
    assert shared(second, 1)["v"] == 10


@MARIADB
@pytest.mark.parametrize("way", ["shadow", "announce", "audit"])
def test_a_row_that_was_hidden_from_the_log_is_found(shards, way):
    daemon = shards.make().start({"audit_rate": 10 if way == "audit" else 0})
    shards.west.write_unnoticed("INSERT INTO orders_3 VALUES (100, 3)", beside="UPDATE orders_3 SET v = 4 WHERE id = 3")
    assert daemon.get(100).status == 404
    if way == "shadow":
        daemon.request("PUT", "/v1/shadow/g", {"shadow": True})
        assert (daemon.get(101).status, daemon.get(101).source) == (404, "database")
    elif way == "announce":
        assert daemon.resp()("BF.ADD", "g", "100") == 1
    else:
        wait_until(lambda: daemon.get(100).status == 200)
        assert daemon.status()["audit"]["misses"] == 1
    assert daemon.get(100).data == {"id": 100, "v": 3}


def test_all_shards_are_preloaded(shards):
    daemon = shards.make(rows=3000).start({"preload": True})
    wait_until(lambda: daemon.status()["preload"] == {"state": "warm", "rows": 3000, "loads": 1})
    assert daemon.get_many(range(3000)).source == "cache"


@SQLITE
def test_the_commands_take_a_sharded_guard_as_a_whole(shards):
    daemon = shards.make().start({"filter": "none"})
    assert [daemon.get(key).status for key in (7, 99)] == [200, 404]
    daemon.config.write_text(daemon.config.read_text().replace("127.0.0.1:0", f"127.0.0.1:{daemon.port}", 1))
    assert "4 shards" in run("status", "-c", daemon.config).stdout
    assert run("rebuild", "g", "-c", daemon.config).stdout.startswith("g: generation 2")
    assert "guard g is sharded" in run("bench", "-c", daemon.config).stderr
