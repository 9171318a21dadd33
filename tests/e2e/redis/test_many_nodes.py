"""Several nodes on one database and one Redis."""

import itertools
import random
import time

import pytest

from e2e.harness.promise import repeating
from rig.process import wait_until


def test_one_node_scans_at_a_time_and_a_dead_one_gives_way(mysql, serve, start_redis, put_proxy_before):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7654321)")
    redis, proxy = start_redis(), put_proxy_before(mysql)
    first, second = (serve(mysql, redis=redis.config, database={"timeout": "20s"}) for _ in range(2))
    scan = proxy.stall_at(b"7654321")
    first.request("POST", "/v1/rebuild/g")
    scan.result(30)
    [lock] = wait_until(lambda: redis("KEYS", "keysieve:scan:*"))
    owner = redis("GET", lock)
    second.request("POST", "/v1/rebuild/g")
    time.sleep(6)  # Longer than the lock lasts without renewal.
    assert redis("GET", lock) == owner
    assert second.status()["rebuild"]["waiting"]
    first.kill()
    wait_until(lambda: second.status()["generation"] == 2, 10)
    wait_until(lambda: not redis("EXISTS", lock))


def test_a_node_releases_only_its_own_lock(mysql, serve, start_redis):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)")
    redis = start_redis()
    daemon = serve(mysql, redis=redis.config)
    wait_until(lambda: not redis("KEYS", "keysieve:scan:*"))
    mysql.sql("LOCK TABLES t WRITE")
    daemon.request("POST", "/v1/rebuild/g")
    [lock] = wait_until(lambda: redis("KEYS", "keysieve:scan:*"))
    redis("SET", lock, "another")
    mysql.sql("UNLOCK TABLES")
    daemon.wait_trusted(generation=2)
    daemon.stop()
    assert redis("GET", lock) == b"another"


@pytest.mark.long
def test_three_nodes_through_faults_of_a_cluster(mysql, serve, cluster):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 0)")
    mysql.fill("t", 1, 50)
    mirror = {"layout": "redisson", "key": "m", "capacity": 100_000}

    def start():
        return serve(mysql, {"mirrors": [mirror]}, redis=cluster.config, cache={"memory": "4KB"})

    nodes = [start() for _ in range(3)]
    writer, numbers, chance = mysql.another_session(), itertools.count(100), random.Random(1)
    rounds = []

    def write_and_check():
        number, key = next(numbers), chance.randint(1, 50)
        writer.sql("INSERT INTO t (id) VALUES (?)", number)
        writer.sql("UPDATE t SET v = ? WHERE id = ?", number, key)
        for node in list(nodes):
            assert node.get(number).status == 200
            node.settle()
            assert node.get(key).data["v"] == number
        rounds.append(number)

    def read():
        for node in list(nodes):
            assert all(node.get_many(range(1, 51)).data)

    def under_load():
        """Until Redis has served rows again, and one node keeps the mirror."""
        before, served = len(rounds), nodes[0].metric("answers_total", source="redis")
        wait_until(lambda: len(rounds) > before + 50 and
                   nodes[0].metric("answers_total", source="redis") > served + 100 and
                   [node.status()["mirrors"][0]["state"] for node in nodes].count("fresh") == 1, 60)

    with repeating(write_and_check, read):
        under_load()
        victim = next(node for node in nodes if node.status()["mirrors"][0]["state"] == "fresh")
        nodes.remove(victim)
        last_asked = len(rounds)
        wait_until(lambda: len(rounds) > last_asked + 20)
        victim.kill()
        under_load()
        nodes.append(start())
        cluster.kill_first_primary()
        under_load()
        for key in ["m", *cluster.primaries[1]("KEYS", "keysieve:row:*")[:5]]:
            with cluster.migrating(cluster.slot_of(key)):
                time.sleep(0.1)
        under_load()
        for primary in cluster.primaries:
            primary("FLUSHALL")
        under_load()
    wait_until(lambda: cluster.owner(cluster.slot_of("m"))("EXISTS", "m"))


def test_a_writer_that_has_lost_its_feed_gives_the_mirror_up(mysql, serve, start_redis, proxy_to):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)")
    redis, proxy, direct = start_redis(), proxy_to(mysql.server.port), mysql.url
    nodes = []
    for mysql.url in (mysql.url_at(proxy.port), direct):
        nodes.append(serve(mysql, {"mirrors": [{"layout": "redisson", "key": "m", "capacity": 100}]},
                           redis=redis.config))
        wait_until(lambda: nodes[0].status()["mirrors"][0]["state"] == "fresh")
    proxy.refusing = True
    proxy.cut()
    mysql.sql("INSERT INTO t VALUES (7)")
    wait_until(lambda: nodes[0].status()["mirrors"][0]["state"] == "failing", 2)
    wait_until(lambda: redis("BITCOUNT", "m") > 0)
