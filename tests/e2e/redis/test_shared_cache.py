"""Rows that nodes share through Redis, and what no fault of Redis may do to them."""

import signal
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.redis_server import in_sync
from e2e.harness.tls import certificate
from rig.process import free_port, freeze, wait_until

NO_MEMORY = {"memory": "0B"}  # So that every lookup of a row goes on to Redis.


def shared(daemon, key=7, guard="g"):
    """The key's row, once it comes from Redis."""
    return wait_until(lambda: (reply := daemon.get(key, guard)).source == "redis" and reply).data


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))")
    db.sql("INSERT INTO t VALUES (5, 'old'), (7, 'old')")
    return db


@pytest.mark.sanitized
def test_a_row_read_by_one_node_serves_another_until_it_changes(table, serve, start_redis):
    redis = start_redis()
    first, second = (serve(table, redis=redis.config, cache=NO_MEMORY) for _ in range(2))
    shared(first)
    assert shared(second) == {"id": 7, "v": "old"}
    [name] = redis("KEYS", "keysieve:row:*")
    assert 3000 < redis("TTL", name) <= 3600
    old_entry = redis("GET", name)

    table.sql("UPDATE t SET v = 'other' WHERE id = 5")
    second.settle()
    assert second.get(7).source == "redis"
    table.sql("UPDATE t SET v = 'new' WHERE id = 7")
    for node in (first, second):
        node.settle()
        assert shared(node)["v"] == "new"
    for node in (first, second):
        redis("SET", name, old_entry)  # As a slow fill or a failover would.
        assert node.get(7).data["v"] == "new"
    table.sql("DELETE FROM t WHERE id = 7")
    second.settle()
    assert second.get(7).status == 404


def test_a_change_while_no_node_runs(table, serve, start_redis):
    sections = {"redis": start_redis().config, "cache": NO_MEMORY}
    first = serve(table, **sections)
    shared(first)
    first.stop()
    table.sql("UPDATE t SET v = 'new'")
    second = serve(table, **sections)
    assert second.get(7).data["v"] == "new"
    assert shared(second)["v"] == "new"


@pytest.mark.parametrize("feed_has_passed", [True, False])
def test_a_file_put_back_to_an_older_copy_repeats_its_positions(shop, serve, start_redis, feed_has_passed):
    sections = {"redis": start_redis().config, "cache": NO_MEMORY}
    serve(shop).stop()
    copy = shop.connection.serialize()
    first = serve(shop, **sections)
    shop.sql("UPDATE t SET v = 'undone' WHERE id = 7")
    if feed_has_passed:
        first.settle()
    first.get(7)
    time.sleep(0.01)
    first.stop()
    shop.close()
    shop.path.write_bytes(copy)
    shop.__init__(shop.path)
    second = serve(shop, **sections)
    if feed_has_passed:
        shop.sql("UPDATE t SET v = 'other' WHERE id = 5")
        second.settle()
    assert second.get(7).data["v"] is None


def test_other_tables_and_columns_have_other_entries(shop, serve, start_redis):
    redis = start_redis()
    shop.sql("CREATE TABLE u (id INTEGER PRIMARY KEY, v TEXT)")
    shop.sql("INSERT INTO u VALUES (7, 'u')")
    daemon = serve(shop, redis=redis.config, cache=NO_MEMORY, guards={
        "g": {"table": "t", "key": "id", "columns": ["*"]}, "ids": {"table": "t", "key": "id"},
        "u": {"table": "u", "key": "id", "columns": ["*"]}})
    assert [shared(daemon, 7, guard) for guard in ("g", "ids", "u")] == [
        {"id": 7, "v": None}, {"id": 7}, {"id": 7, "v": "u"}]
    assert daemon.get_many(range(1000, 3000)).data == [None] * 2000
    assert len(redis("KEYS", "keysieve:row:*")) == 3


def test_an_altered_entry_is_a_miss_and_del_drops_one(shop, serve, start_redis):
    redis = start_redis()
    daemon = serve(shop, redis=redis.config, cache=NO_MEMORY)
    shared(daemon)
    [name] = redis("KEYS", "keysieve:row:*")
    for entry in (b"", b"\x01", redis("GET", name).replace(b"null", b"1234")):
        shared(daemon)
        redis("SET", name, entry)
        assert daemon.get(7).source == "database"
    shared(daemon)
    daemon.resp()("DEL", "g:7")
    assert daemon.get(7).source == "database"


@pytest.mark.sanitized
@pytest.mark.parametrize("fault", ["killed", "frozen", "full"])
def test_lookups_go_on_without_redis(shop, serve, start_redis, fault):
    redis = start_redis()
    daemon = serve(shop, redis={**redis.config, "timeout": "1s"}, cache=NO_MEMORY)
    shared(daemon)
    {"killed": redis.close, "frozen": lambda: freeze(redis.process),
     "full": lambda: redis("CONFIG", "SET", "maxmemory", 1)}[fault]()
    shop.sql("UPDATE t SET v = 'new'")
    daemon.settle()
    deadline = time.monotonic() + 30  # Waiting for Redis each time would take 100 s.
    assert all(daemon.get(key).data["v"] == "new" and time.monotonic() < deadline for key in range(1, 101))
    daemon.rebuild()
    daemon.wait_logged("without the shared cache")
    assert daemon.log.count("without the shared cache") == 1
    {"killed": redis.start, "frozen": lambda: redis.process.send_signal(signal.SIGCONT),
     "full": lambda: redis("CONFIG", "SET", "maxmemory", 0)}[fault]()
    assert shared(daemon)["v"] == "new"


def test_an_acl_user_with_the_rights_that_the_manual_lists(shop, serve, start_redis):
    redis = start_redis("user keysieve on >s3cret ~keysieve:* ~m ~{m}:config +@all -@dangerous +info")
    login = {**redis.config, "username": "keysieve", "password": "s3cret", "database": 3}
    daemon = serve(shop, {"mirrors": [{"layout": "redisson", "key": "m", "capacity": 100}]}, redis=login,
                   cache=NO_MEMORY)
    shared(daemon)
    wait_until(lambda: daemon.status()["mirrors"][0]["state"] == "fresh")
    assert b"db3:" in redis("INFO", "keyspace") and redis("DBSIZE") == 0
    assert run("doctor", "--config", daemon.config).stdout.startswith("ok")

    wrong = serve(shop, redis={**login, "password": "wr0ng"})
    assert wrong.get(7).source == "database"
    wrong.wait_logged("WRONGPASS")
    assert "wr0ng" not in wrong.log


def test_tls_verifies_the_server(shop, serve, start_redis, tmp_path):
    for name in ("ours", "other"):
        certificate(tmp_path, name)
    port = free_port()
    start_redis(f"tls-port {port}", f"tls-cert-file {tmp_path}/ours.pem", f"tls-key-file {tmp_path}/ours.key",
                f"tls-ca-cert-file {tmp_path}/ours.pem")
    tls = {"nodes": [f"localhost:{port}"], "tls_ca": "ours.pem", "tls_cert": "ours.pem", "tls_key": "ours.key"}
    shared(serve(shop, redis=tls, cache=NO_MEMORY))
    for wrong in ({"tls_ca": "other.pem"}, {"nodes": [f"127.0.0.1:{port}"]}):
        daemon = serve(shop, redis={**tls, **wrong})
        daemon.wait_logged("certificate is not trusted")


def test_sentinels_lead_to_the_new_primary(shop, serve, start_redis):
    primary = start_redis()
    replica = start_redis(f"replicaof 127.0.0.1 {primary.port}")
    wait_until(lambda: in_sync(replica))
    sentinel = start_redis(f"sentinel monitor shop 127.0.0.1 {primary.port} 1", "sentinel failover-timeout shop 3000",
                           "sentinel down-after-milliseconds shop 1000", sentinel=True)
    wait_until(lambda: sentinel("SENTINEL", "REPLICAS", "shop"))
    gone = start_redis()
    gone.close()
    daemon = serve(shop, cache=NO_MEMORY,
                   redis={"nodes": [gone.address, sentinel.address], "mode": "sentinel", "master": "shop"})
    shared(daemon)
    primary.close()
    assert shared(daemon, 8)["id"] == 8
    assert replica("KEYS", "keysieve:row:*:8")


@pytest.mark.sanitized
def test_a_cluster_redirects_while_a_slot_moves(shop, serve, cluster):
    daemon = serve(shop, {"preload": False}, redis=cluster.config, cache=NO_MEMORY)
    for key in range(1, 101):
        shared(daemon, key)
    assert all(node("KEYS", "keysieve:row:*") for node in cluster.primaries)
    name = cluster.primaries[2]("KEYS", "keysieve:row:*")[0]
    key = int(name.split(b":")[-1])
    reads = daemon.metric("database_reads_total")
    with cluster.migrating(cluster.slot_of(name)):
        assert daemon.get(key).source == "redis"
    assert daemon.get(key).source == "redis"
    assert daemon.metric("database_reads_total") == reads
    lone = serve(shop, redis={"nodes": cluster.config["nodes"]})
    lone.get_many(range(1, 101))
    lone.wait_logged('redis.mode = "cluster"')
