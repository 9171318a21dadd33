"""miss_allowance: misses go to the application until they flood."""

import collections
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.daemon import run
from rig.process import wait_until

FLOODER = {"Keysieve-Client": "203.0.113.9"}
VISITOR = {"Keysieve-Client": "198.51.100.1"}
ROUTES = {"routes": ["/c/{key}", "!/c/popular"], "miss_allowance": 0.1}
ABSENT = itertools.count(10**6)


def ask(daemon, path, headers=FLOODER, method="GET"):
    return daemon.request(method, "/v1/gate" + path, headers=headers)


def verdict(daemon, path, headers=FLOODER, method="GET"):
    return ask(daemon, path, headers, method).headers["Keysieve-Verdict"]


def flood(daemon, count, headers=FLOODER):
    """Sends them at once, and counts the statuses."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    requests = "".join(f"HEAD /v1/gate/c/{next(ABSENT)} HTTP/1.1\r\nHost: k\r\n{lines}\r\n" for _ in range(count))
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=30) as connection:
        connection.sendall(requests.encode())
        statuses = (int(line.split()[1]) for line in connection.makefile("rb") if line.startswith(b"HTTP/"))
        return collections.Counter(itertools.islice(statuses, count))


@pytest.mark.sanitized
def test_by_default_a_flooder_is_stopped_and_others_are_not(shop, serve):
    daemon = serve(shop, {"routes": ["/c/{key}"]})
    reply = ask(daemon, "/c/999")
    assert (reply.status, reply.headers["Keysieve-Miss"]) == (200, "allowed")
    assert daemon.get(999, route="check").status == 404
    assert 49 <= flood(daemon, 1000)[200] <= 70
    assert [ask(daemon, path).status for path in ("/c/998", "/c/998x", "/c/7", "/c/7;a", "/c/top")] == [
        404, 429, 200, 200, 200]
    assert [verdict(daemon, path, VISITOR) for path in ("/c/998", "/c/998x")] == ["allowed"] * 2
    assert verdict(daemon, "/c/998", method="POST") == "other-method"
    shop.sql("INSERT INTO t (id) VALUES (998)")
    assert [ask(daemon, path).status for path in ("/c/998x", "/c/998")] == [200, 200]

    gate = daemon.status()["gate"]
    assert (gate["flood"], [each["client"] for each in gate["clients"]]) == (True, ["203.0.113.9"])
    assert sum(gate["requests"].values()) == daemon.metric("gate_requests_total") == 1011
    assert [gate["requests"][name] for name in ("refused", "no-key", "other-method", "passed")] == [1, 1, 1, 4]
    assert daemon.metric("gate_flood") == 1 and daemon.metric("gate_client_misses", client="203.0.113.9") > 250
    daemon.edit_config('http = "127.0.0.1:0"', f'http = "127.0.0.1:{daemon.port}"')
    assert "flood, from 203.0.113.9" in run("status", "--config", daemon.config).stdout


def test_who_the_client_is(shop, serve):
    daemon = serve(shop, {"routes": ["/c/{key}"]})
    flood(daemon, 1000, {"X-Forwarded-For": "198.51.100.1, 2001:db8::1"})
    assert [verdict(daemon, "/c/999", headers) for headers in (
        {"Keysieve-Client": "2001:db8::2"}, {"X-Forwarded-For": "a", "x-forwarded-for": "b,[2001:db8::3]:80"},
        {"X-Forwarded-For": "2001:db8::1, 198.51.100.1"}, {**VISITOR, "X-Forwarded-For": "2001:db8::1"},
        {"Keysieve-Client": "2001:db8:0:1::1"}, {})] == ["denied"] * 2 + ["allowed"] * 4


def test_a_refusal_never_becomes_a_404(shop, serve):
    daemon = serve(shop, ROUTES)
    flood(daemon, 5)

    def answer(path, headers):
        reply = ask(daemon, path, {"Keysieve-Deny": "403", **headers})
        return reply.status, reply.headers["Keysieve-Status"], reply.text

    assert answer("/c/999", FLOODER) == answer("/c/999", {}) == (403, None, "")
    assert answer("/c/999x", FLOODER) == (403, "429", "")
    assert answer("/c/999x", {}) == answer("/c/999x", {"X-Forwarded-For": "10.0.0.1"}) == (200, None, "")
    assert ask(daemon, "/c/999x").headers["Retry-After"] == "1"
    assert ask(daemon, "/c/999", {"Keysieve-Timeout": "soon"}).status == 400


@pytest.mark.parametrize("url, status", [("https://shop:8443/c/999?a=b", 404), ("http://shop?x/c/999", 404),
                                         ("http://shop/c/7?next=http://a/c/999", 200), ("http://shop", 200)])
def test_a_whole_url(shop, serve, url, status):
    daemon = serve(shop, {**ROUTES, "miss_allowance": 0})
    assert daemon.request("GET", "/v1/gate", headers={"X-Original-URL": url}).status == status


def test_shadow_mode_marks_a_flood_and_audits_allowed_keys(shop, serve):
    daemon = serve(shop, {**ROUTES, "shadow": True})
    assert ask(daemon, "/c/999").headers["Keysieve-Would-Deny"] is None
    wait_until(lambda: daemon.status()["audit"]["checked"] == 1)
    for path in ("/c/998", "/c/998x"):
        reply = ask(daemon, path)
        assert (reply.status, reply.headers["Keysieve-Would-Deny"]) == (200, "true")


def test_a_reload_keeps_a_flood_stopped_and_changes_the_allowance_without_a_scan(shop, serve):
    daemon = serve(shop, ROUTES)
    flood(daemon, 100)
    daemon.edit_config('"!/c/popular"', '"!/c/top"')
    daemon.reload()
    assert verdict(daemon, "/c/999") == "denied"
    wait_until(lambda: daemon.status()["audit"]["checked"] == 1)
    daemon.edit_config("miss_allowance = 0.1", "miss_allowance = 0")
    daemon.reload()
    assert daemon.status()["gate"]["requests"]["denied"] == 1
    assert [verdict(daemon, path, VISITOR) for path in ("/c/999", "/c/999x")] == ["denied", "unsure"]
    daemon.edit_config("miss_allowance = 0", "miss_allowance = -1")
    assert "miss_allowance" in daemon.reload()


def test_shards_share_one_allowance(shards):
    daemon = shards.make().start(ROUTES)
    assert [verdict(daemon, path) for path in ("/c/98", "/c/99", "/c/99x", "/c/1x", "/c/11")] == [
        "allowed", "denied", "refused", "passed", "passed"]
    shards.west.sql("INSERT INTO orders_3 (id) VALUES (99)")
    assert verdict(daemon, "/c/99x") == "passed"


@pytest.mark.sanitized
@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_a_flood_is_read_in_batches_while_the_feed_is_late_or_down(db, serve, put_proxy_before):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    proxy = put_proxy_before(db)
    daemon = serve(db, ROUTES | {"audit_rate": 0}, database={"timeout": "20s"})  # The audit would add to the reads.
    flood(daemon, 5)
    feeds = [link for link in proxy.links if link.is_feed]
    for link in feeds:
        link.stall()
    db.sql("INSERT INTO t VALUES (7)")
    assert [verdict(daemon, path) for path in ("/c/7", "/c/8", "/c/8x")] == ["passed", "denied", "refused"]
    assert daemon.status()["state"] == "trusted"  # No fence has failed yet.
    reads, keys = daemon.metric("database_reads_total"), daemon.metric("database_keys_total")
    # A batch is what waits together. The database holds its replies until all wait, however slow this machine is.
    all_wait = threading.Event()
    proxy.on_reply = lambda link, data: all_wait.wait(10)
    with ThreadPoolExecutor(20) as pool:
        floods = pool.map(lambda _: flood(daemon, 25), range(20))
        wait_until(lambda: daemon.metric("database_keys_total") - keys + daemon.metric("database_queued_keys") == 500)
        all_wait.set()
    assert sum(floods, collections.Counter()) == {404: 500}
    assert 0 < daemon.metric("database_reads_total") - reads < 50

    proxy.silent = True
    assert verdict(daemon, "/c/9", {"Keysieve-Timeout": "100ms"}) == "unsure"
    proxy.silent = False
    proxy.cut()
