"""Filters in Redis that keysieve keeps fresh for clients that never ask it."""

import json
import os
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import repeating
from e2e.harness.redis_server import in_sync
from rig import ROOT
from rig.keysieve import write_config
from rig.process import wait_until

VECTORS = json.loads((ROOT / "tests/unit/redis/redisson_vectors.json").read_text())["vectors"]
SIZE = "n=500000,p=0.01"
CODECS = {"StringCodec": "string", "Kryo5Codec": "kryo5", "MarshallingCodec": "marshalling"}
# Keys whose bits Redisson itself worked out.
BITS = {v["key"]: v["positions"][SIZE] for v in VECTORS if (v["codec"], v["java_type"]) == ("StringCodec", "String")}
OLD, NEW = list(BITS)[:-3], list(BITS)[-3:]


def state(daemon):
    return daemon.status()["mirrors"][0]["state"]


def builds(daemon):
    return daemon.status()["mirrors"][0]["builds"]


class Layout:
    """A table of text keys, a Redis for the layout, and its client's way to read the mirror m."""

    def __init__(self, name, db, start_redis, serve):
        self.name, self.db, self.serve = name, db, serve
        module = os.environ.get("REDISBLOOM_SO")
        if name == "redisbloom" and not module:
            pytest.skip("REDISBLOOM_SO does not name the RedisBloom module")
        self.start_redis = lambda *lines: start_redis(*lines, f"loadmodule {module}" if name == "redisbloom" else "")
        self.redis = self.start_redis()
        db.sql("CREATE TABLE t (id TEXT PRIMARY KEY)")
        db.fill("t", 7_001_000, 7_006_000)
        self.insert(*OLD)

    def insert(self, *keys):
        for key in keys:
            self.db.sql("INSERT INTO t VALUES (?)", key)

    def start(self):
        mirror = {"layout": self.name, "key": "m", "capacity": 500_000}
        return self.serve(self.db, {"mirrors": [mirror]}, redis=self.redis.config)

    def fresh(self):
        daemon = self.start()
        wait_until(lambda: state(daemon) == "fresh")
        return daemon

    def has(self, *keys):
        if self.name == "redisbloom":
            return all(self.redis("BF.MEXISTS", "m", *keys))
        return all(self.redis("BITFIELD_RO", "m", *(word for key in keys for bit in BITS[key]
                                                    for word in ("GET", "u1", bit))))

    def add(self, key):
        self.redis("BF.ADD", "m", key) if self.name == "redisbloom" else self.redis("SETBIT", "m", 4_792_528, 1)


@pytest.fixture(params=["redisson", "redisbloom"])
def layout(request, sqlite, start_redis, serve):
    return Layout(request.param, sqlite, start_redis, serve)


@pytest.mark.sanitized
def test_readers_see_no_gap_through_ten_rebuilds(layout):
    daemon = layout.fresh()
    assert not any(layout.has(key) for key in NEW)

    def poll():
        assert layout.has(*OLD)

    with repeating(poll):
        for number in range(10):
            daemon.rebuild()
            layout.insert(*NEW[number:number + 1])
            wait_until(lambda: builds(daemon) == number + 2)
    wait_until(lambda: layout.has(*NEW))
    assert layout.redis("TTL", "m") == -1


@pytest.mark.parametrize("fault", ["evicted", "evicted, then made by a client", "flushed", "restarted"])
def test_a_lost_mirror_is_rebuilt(layout, fault):
    daemon = layout.fresh()
    if fault == "restarted":
        layout.redis.close()
        layout.insert(NEW[0])
        layout.redis.start()
    else:
        layout.redis("MULTI")
        layout.redis("FLUSHALL") if fault == "flushed" else layout.redis("DEL", "m")
        if "client" in fault:
            layout.add("x")
        layout.redis("EXEC")
        layout.insert(NEW[0])
    wait_until(lambda: "needs a rebuild" in daemon.log, 2)
    wait_until(lambda: builds(daemon) == 2)
    assert layout.has(*OLD, NEW[0])


def test_a_mirror_rolled_back_by_a_failover_is_rebuilt(layout):
    daemon = layout.fresh()
    behind = layout.start_redis(f"replicaof 127.0.0.1 {layout.redis.port}")
    wait_until(lambda: in_sync(behind))
    behind("REPLICAOF", "NO", "ONE")
    layout.insert(NEW[0])
    wait_until(lambda: layout.has(NEW[0]))
    layout.redis("REPLICAOF", "127.0.0.1", behind.port)
    wait_until(lambda: in_sync(layout.redis))
    assert not layout.has(NEW[0])
    layout.redis("REPLICAOF", "NO", "ONE")
    wait_until(lambda: "needs a rebuild" in daemon.log, 2)
    wait_until(lambda: layout.has(NEW[0]))


@pytest.mark.sanitized
def test_one_node_writes_and_another_takes_over(layout):
    first, second = layout.fresh(), layout.start()
    time.sleep(0.5)
    assert (state(second), builds(second)) == ("standby", 0)
    second.rebuild()
    wait_until(lambda: builds(first) == 2)
    first.kill()
    layout.insert(*NEW)
    wait_until(lambda: state(second) == "fresh", 10)
    assert layout.has(*OLD, *NEW)


def test_other_data_under_the_key_is_kept(layout):
    layout.redis("HSET", "m", "precious", 1)
    daemon = layout.start()
    wait_until(lambda: "will not overwrite" in (daemon.status()["mirrors"][0]["problem"] or ""))
    assert layout.redis("HGET", "m", "precious") == b"1"
    assert run("doctor", "--config", daemon.config).returncode == 1


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("java_type", ["String", "Long", "Integer"])
def test_the_bitmap_is_exactly_what_redisson_would_write(sqlite, serve, start_redis, codec, java_type):
    vectors = [v for v in VECTORS if (v["codec"], v["java_type"]) == (codec, java_type)]
    redis = start_redis()
    sqlite.sql(f"CREATE TABLE t (id {'TEXT' if java_type == 'String' else 'BIGINT'} PRIMARY KEY)")
    mirror = {"layout": "redisson", "key": "m", "codec": CODECS[codec], "java_type": java_type, "capacity": 500_000}
    for number, vector in enumerate(vectors):
        if number == len(vectors) // 2:  # Half by the scan, and half by the feed.
            daemon = serve(sqlite, {"mirrors": [mirror]}, redis=redis.config)
            wait_until(lambda: state(daemon) == "fresh")
        sqlite.sql("INSERT INTO t VALUES (?)", vector["key"])
    bits = {bit for vector in vectors for bit in vector["positions"][SIZE]}
    wait_until(lambda: all(redis("GETBIT", "m", bit) for bit in bits))
    assert redis("BITCOUNT", "m") == len(bits)
    assert redis("HMGET", "{m}:config", "size", "hashIterations", "expectedInsertions", "falseProbability") == [
        b"4792529", b"7", b"500000", b"0.01"]


@pytest.mark.parametrize("capacity", [{}, {"capacity": 9000}])
def test_a_redisson_mirror_keeps_the_size_that_its_clients_chose(shop, serve, start_redis, capacity):
    redis = start_redis()
    settings = [b"size", b"729", b"hashIterations", b"5", b"expectedInsertions", b"100", b"falseProbability", b"0.03"]
    redis("HSET", "{m}:config", *settings)
    daemon = serve(shop, {"mirrors": [{"layout": "redisson", "key": "m", **capacity}]}, redis=redis.config)
    shop.fill("t", 101, 5000)
    wait_until(lambda: "outgrown" in (daemon.status()["mirrors"][0]["problem"] or ""))
    redis("FLUSHALL")
    wait_until(lambda: redis("STRLEN", "m") == 92)
    assert redis("HGETALL", "{m}:config") == settings


def test_doctor(shop, start_redis, tmp_path):
    redis = start_redis("maxmemory-policy allkeys-lru")

    def doctor(layout):
        guard = {"table": "t", "key": "id", "mirrors": [{"layout": layout, "key": "m"}]}
        return run("doctor", "--config", write_config(tmp_path / "k.toml", shop.url, {"g": guard}, redis=redis.config))

    redisson, redisbloom = doctor("redisson"), doctor("redisbloom")
    assert redisson.returncode == 0 and "can evict mirror m" in redisson.stdout and "tryInit" in redisson.stdout
    assert redisbloom.returncode == 1 and "RedisBloom module" in redisbloom.stdout
    assert redis("DBSIZE") == 0


def test_a_key_of_several_columns_is_mirrored_in_its_joined_form(sqlite, start_redis, serve):
    """The same bits must be set as for a text column that holds the joined keys."""
    sqlite.script("CREATE TABLE t (a TEXT, b INT, live INT, UNIQUE (a, b))", "CREATE TABLE joined (id TEXT UNIQUE)",
                  "INSERT INTO t VALUES ('x:%', 7, 1), ('y', -1, 0), ('z', 1, 0)",
                  "INSERT INTO joined VALUES ('x%3A%25:7'), ('y:-1')")
    redis = start_redis()
    guards = {"g": {"table": "t", "key": ["a", "b"], "where": "live = 1"}, "joined": {"table": "joined", "key": "id"}}
    for name, guard in guards.items():
        guard["mirrors"] = [{"layout": "redisson", "key": name, "capacity": 1000}]
    daemon = serve(sqlite, guards=guards, redis=redis.config)
    wait_until(lambda: state(daemon) == "fresh")
    sqlite.sql("UPDATE t SET live = 1 WHERE a = 'y'")
    wait_until(lambda: redis("BITOP", "XOR", "differ", "g", "joined") and redis("BITCOUNT", "differ") == 0)
    assert redis("BITCOUNT", "g") > 7
