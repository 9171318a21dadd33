"""With fresh_rows or ?fresh=1, a caller reads its own update."""

import json

import pytest

from rig.process import wait_until


def make_table(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    db.sql("INSERT INTO t VALUES (1, 0), (2, 0)")
    return db


@pytest.mark.sanitized
def test_a_lookup_straight_after_an_update_is_never_stale(db, serve):
    table = {"table": "t", "key": "id", "columns": ["*"]}
    daemon = serve(make_table(db), guards={"g": table, "fresh": {**table, "fresh_rows": True}})
    redis = daemon.resp()
    ways = [("g", lambda: daemon.request("GET", "/v1/lookup/g/1?fresh=1").data),
            ("g", lambda: daemon.request("POST", "/v1/lookup/g?a=b&fresh=1", {"keys": [2, 1]}).data[1]),
            ("fresh", lambda: daemon.get(1, "fresh").data),
            ("fresh", lambda: json.loads(redis("GET", "fresh:1")))]
    for value in range(1, 101):
        guard, read = ways[value % len(ways)]
        daemon.cache(1, guard)
        db.sql("UPDATE t SET v = ? WHERE id = 1", value)
        assert read()["v"] == value


@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_a_stalled_feed_makes_a_fresh_lookup_read_the_table(db, serve, put_proxy_before):
    proxy = put_proxy_before(make_table(db))
    daemon = serve(db)
    daemon.cache(1)
    assert daemon.request("GET", "/v1/lookup/g/1?fresh=1").source == "cache"
    for link in proxy.links:
        link.frozen |= link.is_feed
    db.sql("UPDATE t SET v = 1")
    assert daemon.request("GET", "/v1/lookup/g/1?fresh=0").data["v"] == 0
    reply = daemon.request("GET", "/v1/lookup/g/1?fresh=1")
    assert (reply.data["v"], reply.source, reply.headers["Keysieve-Stale"]) == (1, "database", None)


def test_without_a_feed_a_fresh_lookup_reads_the_table(sqlite, serve):
    daemon = serve(make_table(sqlite), database={"feed": "none"})
    daemon.cache(1)
    sqlite.sql("UPDATE t SET v = 1")
    assert daemon.get(1).data["v"] == 0
    assert daemon.request("GET", "/v1/lookup/g/1?fresh=1").data["v"] == 1


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_row_that_another_node_shared_is_not_taken_for_fresh(mysql, serve, start_redis):
    redis = {"nodes": [f"127.0.0.1:{start_redis().port}"]}
    make_table(mysql)
    first, second = (serve(mysql, {"fresh_rows": True}, redis=redis) for _ in range(2))
    for value in range(1, 101):
        wait_until(lambda: first.get(1).source == "cache")
        mysql.sql("UPDATE t SET v = ? WHERE id = 1", value)
        assert second.get(1).data["v"] == value
