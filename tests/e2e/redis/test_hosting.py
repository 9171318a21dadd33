"""Redis as clouds run it: behind an address that moves, behind a proxy that reads scripts, with another module."""

import os
import itertools
import re
from pathlib import Path

import pytest

from e2e.harness.daemon import run
from e2e.harness.redis_server import in_sync
from e2e.redis.test_mirrors import builds, state
from e2e.redis.test_shared_cache import NO_MEMORY, shared
from rig.process import free_port, wait_until

DEMOTIONS = {
    "READONLY": lambda old, new: old("REPLICAOF", "127.0.0.1", new.port),
    "MASTERDOWN": lambda old, new: (old("CONFIG", "SET", "replica-serve-stale-data", "no"),
                                    old("REPLICAOF", "127.0.0.1", free_port())),
    "NOREPLICAS": lambda old, new: old("CONFIG", "SET", "min-replicas-to-write", 1),
}


def mirror(layout):
    return {"mirrors": [{"layout": layout, "key": "m", "capacity": 1000}]}


def behind(proxy):
    return {"nodes": [f"localhost:{proxy.port}"]}


def bloom_module():
    return Path(os.environ.get("REDISBLOOM_SO") or pytest.skip("REDISBLOOM_SO does not name the RedisBloom module"))


@pytest.mark.parametrize("error", DEMOTIONS)
def test_a_mirror_follows_the_address_to_the_new_primary(shop, serve, start_redis, proxy_to, error):
    old = start_redis()
    new = start_redis(f"replicaof 127.0.0.1 {old.port}")
    proxy = proxy_to(old.port)
    daemon = serve(shop, mirror("redisson"), redis=behind(proxy))
    wait_until(lambda: state(daemon) == "fresh" and in_sync(new) and new("EXISTS", "m"))
    new("REPLICAOF", "NO", "ONE")
    bits = new("BITCOUNT", "m")
    DEMOTIONS[error](old, new)
    shop.fill("t", 101, 110)
    wait_until(lambda: error in (daemon.status()["mirrors"][0]["problem"] or ""), 10)
    proxy.target = new.port  # Connections that are open stay where they are.
    wait_until(lambda: state(daemon) == "fresh" and new("BITCOUNT", "m") > bits, 10)


def test_a_demoted_server_that_only_gets_reads_is_left(shop, serve, start_redis, proxy_to):
    old, new = start_redis(), start_redis()
    proxy = proxy_to(old.port)
    daemon = serve(shop, redis=behind(proxy), cache=NO_MEMORY)
    shared(daemon)
    old("REPLICAOF", "127.0.0.1", free_port())  # It keeps its entries.
    wait_until(lambda: daemon.get(7).source == "database", 10)
    assert "READONLY" in run("doctor", "--config", daemon.config).stdout
    proxy.target = new.port
    shared(daemon)
    assert new("KEYS", "keysieve:row:*")


@pytest.mark.parametrize("error", [
    b"ERR Error running script (call to f_0): @user_script:6: @user_script: 6: -READONLY You can't write against a"
    b" read only replica.",
    b"ERR READONLY You can't write against a read only instance.",
    b"LOADING Redis is loading the dataset in memory"], ids=["Redis 6", "Aliyun", "loading"])
def test_other_wordings_of_a_demotion(shop, serve, start_redis, proxy_to, error):
    proxy = proxy_to(start_redis().port)
    daemon = serve(shop, mirror("redisson"), redis=behind(proxy))
    wait_until(lambda: state(daemon) == "fresh")
    [link] = [link for link in proxy.links if b"EVAL" in link.sent]
    link.rewrite = lambda replies: replies.replace(b":2\r\n", b"-" + error + b"\r\n")  # What the scripts return.
    wait_until(lambda: error.decode() in daemon.log, 10)
    wait_until(lambda: state(daemon) == "fresh", 10)


@pytest.mark.parametrize("layout", ["redisson", "redisbloom"])
def test_scripts_keep_to_aliyuns_rules(shop, serve, start_redis, proxy_to, layout):
    proxy = proxy_to(start_redis(f"loadmodule {bloom_module()}" if layout == "redisbloom" else "").port)
    daemon = serve(shop, mirror(layout), redis=behind(proxy))
    wait_until(lambda: state(daemon) == "fresh")
    assert run("doctor", "--config", daemon.config).returncode == 0
    daemon.stop()
    scripts = set(re.findall(r"EVAL\r\n\$\d+\r\n([^\r]*)\r\n\$\d+\r\n(\d+)",
                             b"".join(link.sent for link in proxy.links).decode("latin1")))
    assert any("RENAME" in script for script, _ in scripts) and any("'UNLINK', KEYS[1]" in s for s, _ in scripts)
    for script, key_count in scripts:
        assert int(key_count) > 0 and "unpack" not in script
        for call in re.split(r"redis\.p?call", script)[1:]:
            command = re.match(r"\('([A-Z.]+)', KEYS\[\d\](, KEYS\[\d\])*[,)]", call)
            assert command and (command[1] != "RENAME" or command[2]), call
            assert 0 in itertools.accumulate({"(": 1, ")": -1}.get(c, 0) for c in call), f"calls are nested: {call}"


def test_a_filter_of_valkey_blooms_type(shop, serve, start_redis, tmp_path):
    """A copy of RedisBloom whose type is renamed stands in for that module."""
    module = tmp_path / "bloom.so"
    module.write_bytes(bloom_module().read_bytes().replace(b"MBbloom--", b"bloomfltr"))
    module.chmod(0o755)
    redis = start_redis(f"loadmodule {module}")
    redis("BF.RESERVE", "m", 0.01, 5000)
    assert redis("TYPE", "m") == b"bloomfltr"
    daemon = serve(shop, {"mirrors": [{"layout": "redisbloom", "key": "m"}]}, redis=redis.config)
    wait_until(lambda: state(daemon) == "fresh", 10)
    shop.fill("t", 101, 110)
    wait_until(lambda: all(redis("BF.MEXISTS", "m", *range(1, 111))))
    assert builds(daemon) == 1 and redis("BF.INFO", "m")[1] == 5000
    assert run("doctor", "--config", daemon.config).returncode == 0


def test_a_filter_that_refuses_keys_is_rebuilt(shop, serve, start_redis):
    redis = start_redis(f"loadmodule {bloom_module()}")
    daemon = serve(shop, mirror("redisbloom"), redis=redis.config)
    wait_until(lambda: state(daemon) == "fresh")
    for command in (["MULTI"], ["DEL", "m"], ["BF.RESERVE", "m", 1e-6, 100, "NONSCALING"],
                    ["BF.MADD", "m", *range(1, 101)], ["EXEC"]):  # As full as one at valkey-bloom's memory limit.
        redis(*command)
    shop.fill("t", 101, 110)
    wait_until(lambda: all(redis("BF.MEXISTS", "m", *range(1, 111))), 10)
