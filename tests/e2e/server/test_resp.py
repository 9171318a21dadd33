"""The Redis protocol, on the wire."""

import contextlib
import json
import random

import pytest

from e2e.harness.resp import Error, encode

ROW = '{"id":7,"v":null}'
EXACT = {"false_positive_rate": 1e-9, "aliases": ["bloom:coupon"]}


def test_rows(shop, serve):
    redis = serve(shop, EXACT).resp()
    assert [redis("GET", "g:7"), redis("get", "g:007"), redis("GET", "g:999")] == [ROW, ROW, None]
    assert redis("MGET", "g:999", "g:7") == [None, ROW]
    assert redis("EXISTS", "g:7", "g:999", "g:7") == 2
    assert redis("EXISTS", "bloom:coupon") == 1
    assert [redis("DEL", "g:7", "g:999"), redis("DEL", "g:7"), redis("GET", "g:7")] == [1, 0, ROW]
    assert "keysieve rebuild g" in redis("DEL", "bloom:coupon")


@pytest.mark.parametrize("protocol, kind", [(2, int), (3, bool)])
def test_bloom_commands(shop, serve, protocol, kind):
    redis = serve(shop, EXACT).resp()
    redis("HELLO", protocol)
    replies = [redis("BF.EXISTS", "bloom:coupon", 7), *redis("BF.MEXISTS", "g", 999, "malformed"),
               redis("BF.ADD", "g", 999), *redis("BF.MADD", "g", 7, 998), redis("BF.EXISTS", "g", 999)]
    assert replies == [1, 0, 1, 1, 0, 1, 1] and {type(reply) for reply in replies} == {kind}
    assert [redis("BF.RESERVE", "g", 0.01, 1000), redis("BF.CARD", "g")] == ["ERR item exists", 102]
    assert redis("BF.INFO", "g", "capacity") == ([1000] if protocol == 2 else {"Capacity": 1000})
    info = redis("BF.INFO", "g")
    assert (info[::2] if protocol == 2 else list(info)) == [
        "Capacity", "Size", "Number of filters", "Number of items inserted", "Expansion rate"]


def test_bf_insert_ignores_its_options(shop, serve):
    redis = serve(shop, EXACT).resp()
    assert redis("BF.INSERT", "bloom:coupon", "ITEMS", 7, 999) == [0, 1]
    assert redis("BF.INSERT", "g", "capacity", 5, "ERROR", 0.5, "EXPANSION", 2, "NOCREATE", "NONSCALING", "items",
                 998) == [1]
    assert redis("BF.MEXISTS", "g", 999, 998, 5000) == [1, 1, 0]


@pytest.mark.parametrize("command, cause", [
    (["BF.INSERT", "g", 7, 8], "unknown option '7'"), (["BF.INSERT", "g", "NOCREATE", "ITEMS"], "needs ITEMS"),
    (["BF.INSERT", "g", "ITEMS", *[1] * 10_001], "10,000 keys"), (["BF.INSERT", "typo", "ITEMS", 7], "NOGUARD"),
    (["BF.EXISTS", "typo", 7], "NOGUARD"), (["BF.ADD", "typo", 7], "'typo'"), (["MGET", "g:7", "7"], "NOGUARD"),
    (["MGET", "g:7", "g:7abc"], "BADKEY malformed"), (["BF.EXISTS", "g", "1" * 5000], "4 KiB"),
    (["SET\r\n+OK", "a", "b"], "unknown command 'SET\\x0d\\x0a+OK'"), (["GET"], "wrong number"),
    (["MGET", *["g:1"] * 10_001], "10,000 keys"), (["HELLO", 4], "NOPROTO"), (["EXEC"], "no MULTI"),
    (["CONFIG", "SET", "a", "b"], "'SET'"), (["CLIENT", "KILL"], "'KILL'"),
])
def test_an_error_names_its_cause_and_keeps_its_place(shop, serve, command, cause):
    before, error, after = serve(shop).resp().pipeline([["GET", "g:7"], command, ["MGET", "g:999", "g:7"]])
    assert (before, after) == (ROW, [None, ROW])
    assert isinstance(error, Error) and cause in error


def test_a_failed_read_is_unavailable_and_not_nil(shop, serve):
    redis = serve(shop).resp()
    shop.sql("DROP TABLE t")
    for command in ("GET", "MGET", "EXISTS"):
        assert redis(command, "g:999").startswith("UNAVAILABLE")
    assert redis("BF.EXISTS", "g", 999) == 1


@pytest.mark.sanitized
@pytest.mark.parametrize("consistency", ["strict", "bounded"])
def test_a_random_pipeline_keeps_its_order(shop, serve, consistency):
    guard = {"table": "t", "key": "id", "false_positive_rate": 1e-9, "consistency": consistency}
    redis, rng = serve(shop, guards={"a": guard, "b": guard}).resp(), random.Random(1)
    commands, expected = [], []
    for _ in range(4000):
        keys = [rng.randrange(1, 200) for _ in range(rng.randrange(1, 5))]
        names = [f"{rng.choice('aaab')}:{key}" for key in keys]
        rows = [f'{{"id":{key}}}' if key <= 100 else None for key in keys]
        command, reply = rng.choices([
            (["GET", names[0]], rows[0]), (["MGET", *names], rows), (["EXISTS", *names], sum(map(bool, rows))),
            (["BF.EXISTS", "a", keys[0]], bool(rows[0])), (["BF.MEXISTS", "b", *keys], list(map(bool, rows))),
            (["ECHO", keys[0]], str(keys[0]))], [9, 9, 9, 9, 9, 1])[0]
        commands.append(command)
        expected.append(reply)
    assert redis.pipeline(commands) == expected


def test_a_pipeline_shares_a_fence_and_new_rows_are_never_denied(shop, serve):
    daemon = serve(shop, EXACT)
    redis = daemon.resp()
    before = daemon.metric("fences_total")
    assert not any(redis.pipeline([["BF.EXISTS", "g", -key] for key in range(2000)]))
    assert daemon.metric("fences_total") - before < 100
    for key in range(200, 700):
        shop.sql("INSERT INTO t (id) VALUES (?)", key)
        assert all(redis.pipeline([["BF.EXISTS", "g", key], ["GET", f"g:{key}"]]))


def test_transactions(shop, serve):
    redis = serve(shop).resp()
    assert redis.pipeline([["MULTI"], ["GET", "g:7"], ["PING"], ["GET", "g:999"], ["EXEC"]]) == [
        "OK", "QUEUED", "QUEUED", "QUEUED", [ROW, "PONG", None]]
    assert redis.pipeline([["MULTI"], ["BF.ADD", "g", 999], ["DISCARD"], ["BF.CARD", "g"]])[-1] == 100
    assert redis.pipeline([["MULTI"], ["SET", "a", "b"], ["PING"], ["EXEC"]])[-1].startswith("EXECABORT")
    assert "10,000 keys" in redis.pipeline([["MULTI"], *[["MGET", *["g:1"] * 6000]] * 2, ["EXEC"]])[-1]


def test_tokens(shop, serve):
    daemon = serve(shop, listen={"token": "secret"})
    redis = daemon.resp()
    for command in (["GET", "g:7"], ["BF.ADD", "g", 1], ["MULTI"], ["HELLO", 3], ["PING"]):
        assert redis(*command).startswith("NOAUTH")
    for command in (["AUTH", "wrong"], ["AUTH", "secret", ""], ["HELLO", 3, "AUTH", "default", "wrong"]):
        assert redis(*command).startswith("WRONGPASS")
    assert redis("HELLO", 3, "AUTH", "default", "secret")["proto"] == 3
    assert redis("GET", "g:7") == ROW
    assert "64 KiB before AUTH" in daemon.resp()("ECHO", "x" * 70_000)


def test_inline_commands(shop, serve):
    redis = serve(shop).resp()
    redis.socket.sendall(b"\r\nget  \"g:7\"\r\nECHO 'a b'\nQUIT\r\nPING\r\n")
    assert [redis.read() for _ in range(3)] == [ROW, "a b", "OK"] and redis.closed()


@pytest.mark.parametrize("frame, cause", [
    (b"*1\r\n" * 9999, "bulk strings"), (b"*1\r\n$-1\r\n", "bulk strings"), (b"*1\r\n$1\r\nab\r\n", "bulk strings"),
    (b"*1\r\n$99999999999\r\n", "8 MiB"), (b"*99999999999\r\n", "arguments"), (b"*" + b"9" * 99, "bulk strings"),
    (b"x" * 70_000, "64 KiB"), (b"POST / HTTP/1.1\r\n\r\nBF.ADD g 999\r\n", "Redis protocol"),
], ids=range(8))
def test_a_broken_frame_ends_only_its_own_connection(shop, serve, frame, cause):
    daemon = serve(shop)
    bystander, redis = daemon.resp(), daemon.resp()
    redis.socket.sendall(encode("GET", "g:7") + frame)
    assert redis.read() == ROW and cause in redis.read() and redis.closed()
    assert bystander("BF.CARD", "g") == 100


@pytest.mark.parametrize("command", [["GET", "g:7"], ["BF.EXISTS", "g", 999], ["INFO"]])
def test_a_client_that_never_reads_takes_bounded_memory(shop, serve, command):
    shop.sql("UPDATE t SET v = ? WHERE id = 7", "x" * 1_000_000)
    daemon = serve(shop)
    daemon.cache(7)
    redis = daemon.resp()
    redis.socket.settimeout(1)
    with pytest.raises(TimeoutError), contextlib.closing(redis.socket):
        for _ in range(2000):
            redis.socket.sendall(encode(*command) * 10_000)
    assert json.loads(daemon.resp()("GET", "g:7"))["id"] == 7
    assert daemon.peak_memory() < 64 << 20


def test_the_rows_that_one_client_names_take_bounded_memory(shop, serve):
    shop.fill("t", 101, 3000)
    shop.sql("UPDATE t SET v = printf('%.200000c', 'x')")
    daemon = serve(shop, cache={"memory": "1MB"}, database={"connections": 1, "timeout": "60s"})
    names = [f"g:{key}" for key in range(1, 3001)]
    assert daemon.resp()("EXISTS", *names) == 3000
    assert daemon.resp()("MGET", *names).startswith("LIMIT")
    assert daemon.get_many(range(1, 3001)).status == 413
    assert daemon.peak_memory() < 400 << 20, "the rows are 600 MB"


def test_del_comes_after_the_lookups_before_it(shop, serve):
    daemon = serve(shop)
    daemon.cache(7)
    assert daemon.resp().pipeline([["GET", "g:7"], ["DEL", "g:7"]]) == [ROW, 1]
    assert daemon.get(7).source == "database"
