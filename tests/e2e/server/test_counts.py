"""The status and the metrics count what callers saw, and what the database got."""

import pytest

from rig.process import wait_until

GUARD = {"table": "t", "key": "id"}


def counted(daemon, guard="g"):
    return {name: count for name, count in daemon.status(guard)["totals"].items() if count}


def database(daemon):
    return daemon.request("GET", "/v1/status").json["databases"]["default"]


def test_a_batch_that_fails_counts_all_its_keys_as_failed(sqlite, serve):
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v INT)")
    sqlite.sql("INSERT INTO t VALUES (1, 0)")
    daemon = serve(sqlite, guards={"g": {**GUARD, "columns": ["v"]}, "well": GUARD})
    sqlite.sql("ALTER TABLE t RENAME COLUMN v TO w")
    daemon.wait_trusted(generation=2)
    assert daemon.get_many(range(1, 21)).status == 503
    assert daemon.resp()("MGET", "g:2", "g:1", "g:3").startswith("UNAVAILABLE")
    assert daemon.get_many([2, 3]).data == [None, None]
    assert daemon.resp()("MGET", "well:1", "g:1", "well:2").startswith("UNAVAILABLE")
    assert (counted(daemon), counted(daemon, "well")) == ({"failed": 24, "filter": 2}, {"failed": 2})


def test_shadow_mode_counts_what_the_null_cache_would_deny(shop, serve):
    daemon = serve(shop, {"shadow": True})
    [(key,)] = shop.sql("SELECT min(id) FROM t")
    shop.sql("DELETE FROM t WHERE id = ?", key)
    wait_until(lambda: daemon.get(key).status == 404 and daemon.status()["would_reject"] > 0)
    before = daemon.status()["would_reject"]
    assert {daemon.get(key).status for _ in range(29)} == {404}
    assert daemon.status()["would_reject"] - before == 29


def test_a_request_counts_once_however_many_guards_and_meanings_it_has(shop, serve):
    shop.script("CREATE TABLE old (id INTEGER PRIMARY KEY)", "INSERT INTO old VALUES (500)")
    guard = {**GUARD, "routes": ["/c/{key}"], "miss_allowance": 0}
    daemon = serve(shop, guards={"g": guard, "old": {**guard, "table": "old"}})
    paths = ["/c/7", "/c/500", "/c/999", "/c/998", "/elsewhere", "/elsewhere"]
    assert [daemon.request("GET", f"/v1/gate{path}").status for path in paths] == [200, 200, 404, 404, 200, 200]
    assert [daemon.metric("answers_total", result=result) for result in ("maybe", "absent")] == [2, 2]
    assert daemon.metric("gate_unrouted_total") == daemon.request("GET", "/v1/status").json["unrouted"] == 2


def test_keys_that_are_refused_for_their_form_are_counted(shop, serve):
    daemon = serve(shop)
    assert [daemon.get(key).status for key in ("x", (1, 2))] == [400, 400]
    assert daemon.get_many([1, "x", 2]).status == 400
    assert daemon.resp()("MGET", "g:1", "g:x").startswith("BADKEY")
    assert counted(daemon) == {"malformed": 7} and daemon.metric("malformed_keys_total") == 7


def test_the_database_gets_scans_and_no_reads_of_a_missing_table(shop, serve):
    daemon = serve(shop, guards={"g": GUARD, "gone": {**GUARD, "table": "gone"}}, flags=["--wait"], wait=False)
    wait_until(lambda: daemon.status()["state"] == "trusted")
    daemon.rebuild()
    assert {daemon.get(key, "gone").status for key in range(5)} == {503}
    assert counted(daemon, "gone") == {"failed": 5}
    assert [database(daemon)[name] for name in ("reads", "failed_reads", "scanned_keys")] == [0, 0, 200]
    assert daemon.metric("database_scanned_keys_total") == 200


@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_without_a_feed_a_dead_database_is_noticed_though_nobody_asks(db, serve, put_proxy_before):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    proxy = put_proxy_before(db)
    daemon = serve(db, database={"feed": "none"})
    assert database(daemon)["problem"] is None
    proxy.refusing = True
    proxy.cut()
    wait_until(lambda: database(daemon)["problem"], pause=0.2)
    assert daemon.metric("database_failing") == 1
    proxy.refusing = False
    wait_until(lambda: not database(daemon)["problem"], pause=0.2)
