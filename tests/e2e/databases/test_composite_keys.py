"""Keys of several columns, on each database."""

import json
import random
from urllib.parse import quote

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql, Postgres, Sqlite
from e2e.harness.promise import repeating
from rig.keysieve import write_config
from rig.process import wait_until

SKU = {"key": ["tenant", "sku"], "false_positive_rate": 1e-9}
ODD = ["a:b", "100%", "%3A", "a/b", "é ß", "'; --", ":", ""]


@pytest.fixture
def skus(db):
    db.sql(f"CREATE TABLE t (id {db.auto_id}, tenant INT, sku VARCHAR(40), v INT, UNIQUE (tenant, sku))")
    db.sql("INSERT INTO t (tenant, sku, v) VALUES (7, 'AB-1', 1), (8, 'CD-2', 2), (7, NULL, 3), (NULL, 'x', 4)")
    return db.log_old_rows("t")


@pytest.mark.sanitized
def test_each_way_to_write_a_key(skus, serve):
    daemon = serve(skus, SKU)
    redis = daemon.resp()
    row = {"id": 1, "tenant": 7, "sku": "AB-1", "v": 1}
    assert daemon.cache((7, "AB-1")) == daemon.get(("007", "AB-1")).data == json.loads(redis("GET", "g:7:AB-1")) == row
    assert (daemon.get((8, "AB-1")).status, daemon.get((8, "AB-1")).source) == (404, "filter")
    keys = [[7, "AB-1"], [8, "AB-1"], ["8", "CD-2"], "7:AB-1"]
    assert [row and row["v"] for row in daemon.get_many(keys).data] == [1, None, 2, 1]
    assert daemon.request("POST", "/v1/check/g", {"keys": keys}).data == [True, False, True, True]
    assert redis("BF.MEXISTS", "g", "7:AB-1", "7:CD-2", "7", "x:AB-1") == [1, 0, 1, 1]
    assert daemon.status()["keys"] == 2


@pytest.mark.parametrize("path, body, cause", [
    ("lookup/g/7", None, "2 segments"), ("check/g/7/a/b", None, "tenant/sku"), ("lookup/g/x/a", None, "(part 1)"),
    ("lookup/g", [[7]], "2 parts"), ("check/g", [[7, "a", "b"]], "2 parts"), ("check/g", [7, "a"], "2 parts"),
    ("announce/g", [[7, ["a"]]], "2 parts")])
def test_a_key_of_another_shape_is_refused(sqlite, serve, path, body, cause):
    sqlite.sql("CREATE TABLE t (tenant INT, sku TEXT, PRIMARY KEY (tenant, sku))")
    reply = serve(sqlite, SKU).request("POST" if body else "GET", f"/v1/{path}", body and {"keys": body})
    assert reply.status == 400 and cause in reply.json["error"]


def test_parts_do_not_run_into_each_other(db, serve):
    db.sql("CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (b, a))")
    keys = [(a, b) for a in ODD for b in ODD]
    stored = keys[::3]
    for key in stored[::2]:
        db.sql("INSERT INTO t VALUES (?, ?)", *key)
    daemon = serve(db, {**SKU, "key": ["a", "b"]})
    for key in stored[1::2]:
        db.sql("INSERT INTO t VALUES (?, ?)", *key)
    expected = [dict(zip("ab", key)) if key in stored else None for key in keys]
    assert daemon.get_many(keys).data == [daemon.get(key).json.get("data") for key in keys] == expected
    joined = [a.replace("%", "%25").replace(":", "%3A") + ":" + b for a, b in keys]
    assert daemon.resp()("BF.MEXISTS", "g", *joined) == [key in stored for key in keys]


def test_each_part_has_its_own_type_and_collation(db, serve):
    caseless, exact = {Sqlite: ("NOCASE", "BINARY"), Mysql: ("latin1_swedish_ci", "utf8mb4_bin"),
                       Postgres: ('"POSIX"', '"C"')}[type(db)]
    db.sql(f"CREATE TABLE t (a VARCHAR(9) COLLATE {caseless}, b VARCHAR(9) COLLATE {exact}, c {db.binary_type},"
           " d BIGINT, PRIMARY KEY (a, b, c, d))")
    db.sql("INSERT INTO t VALUES ('Old', 'Old', ?, -1)", bytes(16))
    daemon = serve(db, {**SKU, "key": list("abcd")})
    db.sql("INSERT INTO t VALUES ('New', 'New', ?, -1)", bytes(16))
    keys = [(a, b, "00" * 16, -1) for word in ("Old", "New") for a in (word, word.upper(), "中")
            for b in (word, word.upper())]
    expected = [a != "中" and bool(db.sql("SELECT 1 FROM t WHERE a = ? AND b = ?", a, b)) for a, b, *_ in keys]
    assert [row is not None for row in daemon.get_many(keys).data] == expected
    assert daemon.request("POST", "/v1/check/g", {"keys": keys}).data == expected


def test_changes_to_any_part_are_followed(skus, serve):
    daemon = serve(skus, SKU)
    now = (7, "AB-1")
    for change, key in [("v = 9", now), ("tenant = 9", (9, "AB-1")), ("sku = 'Z'", (9, "Z")), ("sku = NULL", None),
                        ("sku = 'Y', tenant = 1", (1, "Y"))]:
        if now:
            daemon.cache(now)
        skus.sql(f"UPDATE t SET {change} WHERE id = 1")
        assert not key or daemon.get(key, route="check").status == 200
        daemon.settle(absent_key=(0, "none"))
        assert not key or daemon.get(key).data["v"] == 9
        assert now in (None, key) or daemon.get(now).status == 404
        now = key
    assert daemon.status()["generation"] == 1


@pytest.mark.parametrize("index", ["a, b, c", "c DESC, a, b DESC", "b, a DESC, c, v"])
def test_a_scan_of_many_pages_loses_no_key(db, serve, index):
    db.sql(f"CREATE TABLE t (id {db.auto_id}, a INT, b VARCHAR(9), c INT, v INT)")
    db.fill("t", 1, 40_000, a="id % 2", b="CASE WHEN id % 3 = 0 THEN 'x' ELSE 'y' END",
            c="CASE WHEN id % 1000 > 0 THEN id END")
    db.sql(f"CREATE UNIQUE INDEX i ON t ({index})")
    daemon = serve(db, {**SKU, "key": ["a", "b", "c"]})
    keys = [":".join(map(str, row)) for row in db.sql("SELECT a, b, c FROM t WHERE c IS NOT NULL")]
    assert daemon.status()["keys"] == len(keys)
    assert all(all(daemon.resp()("BF.MEXISTS", "g", *keys[i:i + 10_000])) for i in range(0, len(keys), 10_000))


def test_the_gate_takes_parts_by_name(sqlite, serve):
    sqlite.sql("CREATE TABLE t (tenant INT, sku TEXT, PRIMARY KEY (tenant, sku))")
    sqlite.sql("INSERT INTO t VALUES (7, 'AB-1'), (7, 'a:b')")
    daemon = serve(sqlite, {**SKU, "miss_allowance": 0,
                            "routes": ["/shops/{tenant}/p/{sku}", "/p/{sku}-{tenant}", "/f/{tenant}/{sku*}",
                                       "/item?sku={sku}&shop={tenant}"]})
    passed = ["/shops/7/p/AB-1", "/shops/7/p/a:b", "/shops/x/p/AB-1", "/shops/8/p/new", "/p/AB-1-7", "/item?shop=8",
              "/item?shop=7&sku=AB-1", "/item?shop=8&sku=AB-1&shop=7", "/item?shop[]=8&sku=x", "/f/7/AB-1/", "/f/8"]
    denied = ["/shops/8/p/AB-1", "/shops/7/p/AB-2", "/p/AB-1-8", "/item?shop=8&sku=AB-1", "/f/7/AB-1/x"]
    assert {path: daemon.request("GET", "/v1/gate" + path).status for path in passed + denied} == {
        **dict.fromkeys(passed, 200), **dict.fromkeys(denied, 404)}


@pytest.mark.parametrize("guard, cause", [
    ({"key": []}, "a list of up to 16"), ({"key": ["tenant", "TENANT"]}, "twice"),
    ({"routes": ["/p/{key}"]}, "each of {tenant}, {sku} once"), ({"filter": "exact"}, "not an integer"),
    ({"preload": True}, "preload = true needs"), ({"key": ["sku", "v"]}, "CREATE INDEX")])
def test_what_cannot_work_stops_the_start(sqlite, tmp_path, guard, cause):
    sqlite.sql("CREATE TABLE t (tenant INT, sku TEXT, v INT, PRIMARY KEY (tenant, sku))")
    config = write_config(tmp_path / "k.toml", sqlite.url, {"g": {"table": "t", **SKU, **guard}})
    result = run("serve", "--config", config)
    assert result.returncode == 1 and cause in result.stderr


SHAPES = pytest.mark.parametrize("shape", [{}, {"rows": "all", "where": "v < 100"}],
                                 ids=["unique", "conditional lists"])


@SHAPES
@pytest.mark.parametrize("db", ["sqlite-wal", "mariadb", "mysql"], indirect=True)
def test_a_snapshot_serves_only_the_same_guard(skus, serve, tmp_path, shape):
    first = serve(skus, {**SKU, **shape}, state_dir=tmp_path / "state")
    wait_until((tmp_path / "state/g.snapshot").exists)
    first.stop()
    skus.sql("INSERT INTO t (tenant, sku, v) VALUES (9, 'a:b', 5)")
    second = serve(skus, {**SKU, **shape}, state_dir=tmp_path / "state")
    second.wait_logged("(from its snapshot)")
    assert second.resp()("BF.MEXISTS", "g", "9:a:b", "7:AB-1", "9:a") == [1, 1, 0]
    second.stop()
    serve(skus, {**SKU, **shape, "where": "v < 200"}, state_dir=tmp_path / "state").wait_logged("cannot resume")


def test_the_shared_cache_keeps_guards_apart_and_follows_changes(skus, serve, start_redis):
    table = {"table": "t", "columns": ["v"], **SKU}
    guards = {"g": table, "lists": {**table, "rows": "all"}, "small": {**table, "where": "v < 5"}}
    daemon = serve(skus, guards=guards, redis=start_redis().config, cache={"memory": "0B"})

    def shared(guard):
        return wait_until(lambda: (reply := daemon.get((7, "AB-1"), guard)).source == "redis" and reply).data

    assert list(map(shared, guards)) == [{"v": 1}, [{"v": 1}], {"v": 1}]
    skus.sql("UPDATE t SET v = 5")
    daemon.settle(absent_key=(0, "none"))
    assert [shared("g"), shared("lists"), daemon.get((7, "AB-1"), "small").status] == [{"v": 5}, [{"v": 5}], 404]


@SHAPES
def test_the_audit_finds_a_hidden_row(mysql, serve, shape):
    mysql.sql("CREATE TABLE t (tenant INT, sku VARCHAR(9), v INT, PRIMARY KEY (tenant, sku))")
    daemon = serve(mysql, {**SKU, **shape})
    mysql.write_unnoticed("UPDATE t SET tenant = tenant + 7",
                          beside="INSERT INTO t VALUES (1, 'a:b', 1), (2, 'a', 100)")
    assert [daemon.get(key).status for key in [(8, "a:b"), (9, "b")]] == [404, 404]
    wait_until(lambda: daemon.status()["audit"]["misses"] == 1)
    assert daemon.get((8, "a:b")).status == 200


@SHAPES
def test_bench_beside_a_writer(skus, tmp_path, shape):
    for number in range(200):
        skus.sql("INSERT INTO t (tenant, sku, v) VALUES (?, ?, ?)", number % 5, f"s/{quote(chr(number + 40))}{number}",
                 number)
    config = write_config(tmp_path / "k.toml", skus.url, {"g": {"table": "t", **SKU, **shape}})
    writer, dice = skus.another_session(), random.Random(1)
    with repeating(lambda: writer.sql("UPDATE t SET v = v + 1 WHERE id = ?", dice.randrange(50)), pause=0.01):
        result = run("bench", "--config", config, "--requests", 1000, "--json")
    writer.close()
    assert result.returncode == 0, result.stderr
    cache, *_, both = json.loads(result.stdout)["strategies"]
    assert both["keys_read"] < cache["keys_read"] / 2
