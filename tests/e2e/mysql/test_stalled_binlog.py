"""While a server writes a large transaction to its binlog, it does not say where that log ends."""

import pytest

from e2e.harness.promise import count_denials
from rig.process import wait_until


def check(daemon, key):
    return daemon.get(key, route="check").status


@pytest.fixture
def stalled(mysql, serve, proxy_to):
    """A daemon whose question for the log's end gets no answer, and which rejects keys all the same."""
    def hold_back_the_end(link, data):
        if b"binlog.0" in data and not link.is_feed:
            link.stall()

    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE big (v LONGBLOB)")
    proxy = proxy_to(mysql.server.port)
    mysql.url = mysql.url_at(proxy.port)
    daemon = serve(mysql)
    proxy.on_reply = hold_back_the_end
    wait_until(lambda: check(daemon, -1) == 404)
    yield daemon, proxy
    proxy.on_reply = lambda link, data: None
    for link in proxy.links:
        link.flowing.set()


@pytest.mark.sanitized
def test_fences_pass_and_hide_no_row(mysql, stalled):
    daemon, proxy = stalled
    assert count_denials(mysql, daemon, range(100, 106)) == 0
    for key, before in [(8, "DO 0"), (9, "INSERT INTO big VALUES (REPEAT('a', 2000000))")]:
        wait_until(lambda: check(daemon, -1) == 404)
        feeds = [link for link in proxy.links if link.is_feed]
        for link in feeds:
            link.stall()
        mysql.script(before, f"INSERT INTO t VALUES ({key})")
        assert check(daemon, key) == 200
        for link in feeds:
            link.flowing.set()
    wait_until(lambda: check(daemon, -1) == 404)
    assert [check(daemon, 8), check(daemon, 9)] == [200, 200]


def test_no_fence_passes_once_the_server_is_read_only(mysql, stalled):
    daemon, _ = stalled
    mysql.sql("SET GLOBAL read_only = ON")
    try:
        assert check(daemon, -1) == 200
    finally:
        mysql.sql("SET GLOBAL read_only = OFF")
