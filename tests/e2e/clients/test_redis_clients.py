"""Real Redis clients, as they connect by default."""

import json
import os
import subprocess

import pytest
import redis

from e2e.harness.resp import encode
from rig import ROOT

PROGRAMS = ROOT / "tests/e2e/programs"
ROW = '{"id":7,"v":null}'


@pytest.fixture
def port(shop, serve):
    return serve(shop, {"false_positive_rate": 1e-9, "aliases": ["bloom:coupon"]},
                 listen={"token": "secret", "key_prefix": "laravel_database_"}).resp_port


def output(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, timeout=60,
                          **options).stdout


def test_phpredis(port):
    assert json.loads(output("php", PROGRAMS / "phpredis.php", port)) == [
        ROW, [False, ROW], [1, 0], [1, False], [False, 1], "NOGUARD", "NOGUARD", "BADKEY"]


def test_redis_py(port):
    client = redis.Redis("127.0.0.1", port, 2, "secret", client_name="test", decode_responses=True)
    assert client.pipeline().get("g:7").mget("g:999", "g:7").exists("g:999").execute() == [ROW, [None, ROW], 0]
    assert [client.bf().exists("bloom:coupon", 7), client.bf().mexists("bloom:coupon", 999, 7)] == [1, [0, 1]]
    assert client.bf().info("g").insertedNum == 100
    assert client.info()["loading"] == 0
    with pytest.raises(redis.ResponseError, match="SET"):
        client.set("a", "b")


def test_redis_cli(port):
    cli = ["redis-cli", "-p", port, "--no-auth-warning", "-a", "secret"]
    assert output(*cli, "GET", "g:7") == ROW + "\n"
    assert output(*cli, "-3", input="BF.EXISTS g 7\nBF.EXISTS g 999\n").split() == ["(true)", "(false)"]
    assert "errors: 0, replies: 99" in output(*cli, "--pipe", input=encode("BF.ADD", "g", 5).decode() * 99)


def test_node_redis_and_ioredis(port):
    node = os.environ.get("KEYSIEVE_NODE_PREFIX")
    if not node:
        assert not os.environ.get("CI"), "CI needs Node.js"
        pytest.skip("Node.js is not installed: that needs micromamba")
    results = output(f"{node}/bin/node", PROGRAMS / "node.cjs", port, env={"NODE_PATH": f"{node}/lib/node_modules"})
    assert json.loads(results) == {"redis": [ROW, True, [True, False], 100, [[None, ROW], 1], "NOGUARD"],
                                   "ioredis": [True, ROW, [1, 0], [[None, None], [None, 1]]]}
