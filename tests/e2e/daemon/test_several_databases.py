"""Several databases in one daemon, of which one may be down."""

import signal

import pytest

from e2e.harness.shards import GUARD
from rig.keysieve import write_config
from rig.process import wait_until

SERVERS = pytest.mark.parametrize("shards", ["mariadb+mariadb", "mysql+postgres"], indirect=True)
ONE_EACH = {name: {"databases": [name], "table": table, "key": "id"}
            for name, table in (("east", "orders_0"), ("west", "orders_2"))}


def reload(daemon, guards, sections):
    """Returns the line that tells how it went."""
    def outcomes():
        return [line for line in daemon.log.splitlines() if "reloaded" in line or "config stays" in line]

    before = len(outcomes())
    write_config(daemon.config, None, guards, **sections)
    daemon.process.send_signal(signal.SIGHUP)
    return wait_until(lambda: outcomes()[before:])[0]


@SERVERS
@pytest.mark.sanitized
@pytest.mark.parametrize("silently", [False, True])
def test_a_database_that_is_down_affects_only_its_guards(shards, put_proxy_before, silently):
    proxy = put_proxy_before(shards.make().west)
    daemon = shards.start(guards=ONE_EACH)
    proxy.silent, proxy.refusing = silently, not silently
    if not silently:
        proxy.cut()
    shards.west.sql("INSERT INTO orders_3 VALUES (100, 3)")
    assert [daemon.get(100, route=route).status for route in ("lookup", "check")] == [503, 200]
    assert [daemon.get(key).status for key in (0, 1, 2, 99)] == [200, 200, 503, 503]
    assert "database west" in daemon.get(99).json["error"]
    assert (daemon.get(99, "east").source, daemon.get(4, "east").status) == ("filter", 200)

    status = daemon.request("GET", "/v1/status").json
    assert {name: guard["state"] for name, guard in status["guards"].items()} == {
        "g": "untrusted", "east": "trusted", "west": "untrusted"}
    assert [name for name, database in status["databases"].items() if database["problem"]] == ["west"]
    assert [(each["database"], each["table"]) for each in status["guards"]["g"]["shards"]["attention"]] == [
        ("west", None)]
    assert daemon.metric("shards_untrusted") == 2
    assert "reloaded" in reload(daemon, {"g": GUARD, **ONE_EACH, "more": ONE_EACH["east"]}, shards.sections)

    proxy.silent = proxy.refusing = False
    proxy.cut()
    daemon.wait_trusted()
    wait_until(lambda: daemon.get(100).status == 200)
    assert daemon.get(99).status == 404


def test_each_database_has_its_own_feed_setting_and_budget(shards):
    shards.make(rows=4000)
    west = {"url": shards.west.url, "feed": "none", "max_reads_per_second": 1, "timeout": "400ms"}
    daemon = shards.serve(None, guards=ONE_EACH, **{**shards.sections, "databases.west": west})
    assert "database west: feed = \"none\"" in daemon.log
    assert 503 in [daemon.get(key, "west").status for key in range(2, 20, 4)]
    assert {daemon.get(key, "east").status for key in range(0, 200, 4)} == {200}
    assert daemon.metric("fences_total", database="west") == 0 < daemon.metric("fences_total", database="east")


@pytest.mark.sanitized
def test_a_reload_can_add_a_database_and_change_a_sharded_guard(shards):
    shards.make()
    east = {"databases.east": shards.sections["databases.east"]}
    daemon = shards.serve(None, guards={"g": {"tables": ["orders_*"], "key": "id"}}, **east)
    assert daemon.get(2).status == 404
    assert "database west: " in reload(daemon, {"g": GUARD}, {**east, "databases.west": {"url": "sqlite:missing.db"}})
    assert "reloaded" in reload(daemon, {"g": GUARD}, shards.sections)
    assert daemon.get(2).data == {"id": 2, "v": 2}
    daemon.wait_trusted()
    assert daemon.get(99).status == 404
    assert "[databases.west] needs a restart" in reload(daemon, {"g": ONE_EACH["east"]}, east)
    assert "reloaded" in reload(daemon, {"g": ONE_EACH["east"]}, shards.sections)
    assert daemon.status()["shards"] is None
