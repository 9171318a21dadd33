"""The audit, shadow mode and reloading."""


import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials, repeating
from rig.keysieve import write_config
from rig.process import wait_until

EXACT = {"table": "t", "key": "id", "false_positive_rate": 1e-7}


def test_the_audit_finds_a_write_that_was_hidden_from_the_binlog(mysql, serve):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = serve(mysql)
    mysql.write_unnoticed("UPDATE t SET id = id + 7", beside="INSERT INTO t VALUES (1), (2)")
    assert daemon.get(8).status == 404
    wait_until(lambda: daemon.status()["audit"]["misses"] == 1)
    assert daemon.get(8).status == 200
    daemon.wait_trusted(generation=2)
    assert daemon.get(9).status == 200
    daemon.wait_logged('had rejected the key "8"')
    assert daemon.metric("audit_misses_total") == 1


def test_rows_inserted_just_after_their_lookup_are_no_misses(db, serve):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = serve(db, {"audit_rate": 1000})

    def racer(first):
        session, keys = db.another_session(), iter(range(first, first + 10**6))

        def look_up_and_insert():
            key = next(keys)
            assert daemon.status_of(key) == 404
            session.sql("INSERT INTO t VALUES (?)", key)

        return look_up_and_insert

    # A key is checked only if the feed has not yet reported its row, so some must stay absent.
    with repeating(racer(10**6), racer(2 * 10**6), racer(3 * 10**6), lambda: daemon.get_many(range(-3, 0)),
                   pause=0.002):
        wait_until(lambda: (now := daemon.status())["keys"] > 2000 and now["audit"]["checked"] > 50, 120, pause=0.1)
    assert daemon.status()["audit"]["misses"] == 0


def test_shadow_mode_rejects_nothing_and_counts(shop, serve):
    guard = {**EXACT, "shadow": True, "routes": ["/c/{key}"], "malformed_keys": "reject", "miss_allowance": 0}
    daemon = serve(shop, guard, listen={"token": "user", "admin_token": "admin"})
    redis = daemon.resp()
    redis("AUTH", "user")

    def answers():
        return [daemon.get(999, route="check").status, daemon.request("GET", "/v1/gate/c/999").status,
                redis("BF.EXISTS", "g", 999), daemon.get("x", route="check").status, daemon.get(999).source]

    def switch(body, token="admin"):
        return daemon.request("PUT", "/v1/shadow/g", body, {"Authorization": f"Bearer {token}"}).status

    assert answers() == answers() == [200, 200, 1, 200, "database"]
    assert daemon.get(7).status == 200
    assert daemon.status()["would_reject"] == 10
    wait_until(lambda: daemon.status()["audit"]["checked"] > 0)
    assert [switch({"shadow": False}, "user"), switch({"shadow": "no"}), switch({"shadow": False})] == [403, 400, 200]
    assert answers() == [404, 404, 0, 404, "filter"]
    assert switch({"shadow": True}) == switch({"shadow": True}) == 200
    assert daemon.status()["shadow"] and daemon.log.count("is in shadow mode") == 1


@pytest.mark.sanitized
def test_a_reload_adds_changes_and_removes_guards_under_traffic(db, serve):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    db.sql("CREATE TABLE u (id INT PRIMARY KEY)")
    db.sql("INSERT INTO t VALUES (7, 1)")
    daemon = serve(db, guards={"g": EXACT, "kept": EXACT, "gone": EXACT})
    redis, writer, keys = daemon.resp(), db.another_session(), iter(range(100, 10**6))

    def traffic():
        assert count_denials(writer, daemon, [next(keys)]) == 0
        assert redis("BF.EXISTS", "g", 7) == 1

    daemon.get(-1, "kept")
    daemon.request("PUT", "/v1/shadow/g", {"shadow": True})
    with repeating(traffic):
        for number in range(5):
            write_config(daemon.config, db.url, {"g": {**EXACT, "columns": ["v"], "ttl": f"{number + 1}h"},
                                                 "kept": EXACT, "new": {"table": "u", "key": "id"}})
            assert " reloaded " in daemon.reload()
            assert daemon.status()["shadow"] == (number == 0)
            daemon.request("PUT", "/v1/shadow/g", {"shadow": False})
    daemon.wait_trusted()
    assert daemon.get(7).data == {"v": 1}
    assert [daemon.get(7, "gone").status, daemon.get(7, "new").status] == [400, 404]
    assert daemon.status("kept")["answers"]["filter"] == 1


@pytest.mark.parametrize("change, cause", [
    ({"guards": {"g": {**EXACT, "tll": "1h"}}}, 'did you mean "ttl"'),
    ({"guards": {"g": {**EXACT, "table": "nope"}}}, 'no table "nope"'),
    ({"guards": {"h": EXACT}, "cache": {"memory": "1MB"}}, "[cache] needs a restart")])
def test_a_bad_file_leaves_the_running_config(shop, serve, change, cause):
    daemon = serve(shop)
    write_config(daemon.config, shop.url, **change)
    assert cause in daemon.reload()
    assert count_denials(shop, daemon, range(200, 210)) == 0


@pytest.mark.sanitized
def test_a_reload_changes_the_token_and_hands_a_mirror_over(shop, serve, start_redis, tmp_path):
    redis = start_redis()
    guard = {**EXACT, "mirrors": [{"layout": "redisson", "key": "m", "capacity": 1000},
                                  {"layout": "file", "path": "mirror"}]}
    daemon = serve(shop, guard, redis=redis.config)
    write_config(daemon.config, shop.url, {"g": {**guard, "ttl": "1m"}}, listen={"token": "new"}, redis=redis.config)
    daemon.reload()
    assert daemon.get(7).status == 401
    daemon.token = "new"
    wait_until(lambda: [mirror["state"] for mirror in daemon.status()["mirrors"]] == ["fresh"] * 2, 4)
    assert run("doctor", "--config", daemon.config).returncode == 0


def test_an_attack_and_a_broken_table_do_not_flood_the_log(shop, serve):
    daemon = serve(shop)
    shop.sql("DROP TABLE t")
    for first in range(0, 50_000, 100):
        assert daemon.get_many(range(first, first + 100)).status == 503
    assert len(daemon.log.splitlines()) < 12


def test_a_change_of_shadow_alone_keeps_the_guard(shop, serve):
    daemon = serve(shop, guards={"g": EXACT})
    daemon.cache(7)
    for shadow in (True, False):
        write_config(daemon.config, shop.url, {"g": {**EXACT, "shadow": shadow}})
        daemon.reload()
        assert (daemon.status()["shadow"], daemon.get(7).source) == (shadow, "cache")


def test_keys_announced_during_a_reload_reach_the_successor(shop, serve):
    shop.fill("t", 1000, 500_000)
    daemon = serve(shop, guards={"g": EXACT}, database={"feed": "none"})
    announced = []

    def insert_and_announce():
        shop.sql("INSERT INTO t (id) VALUES (?)", key := -1 - len(announced))
        daemon.request("POST", "/v1/announce/g", {"keys": [key]})
        announced.append(key)

    write_config(daemon.config, shop.url, {"g": {**EXACT, "ttl": "1m"}}, database={"feed": "none"})
    with repeating(insert_and_announce, pause=0.002):
        daemon.reload()
    assert all(daemon.get_many(announced).data)


def test_shadow_mode_audits_a_hidden_row_that_it_served_and_no_snapshot_outlives_that(mysql, serve, tmp_path):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = serve(mysql, {**EXACT, "shadow": True}, state_dir=tmp_path)
    for misses, key in enumerate((8, 9), 1):  # The second one's rebuild has to wait.
        wait_until(lambda: daemon.status()["generation"] == misses and (tmp_path / "g.snapshot").exists())
        mysql.write_unnoticed(f"UPDATE t SET id = {key} WHERE id = {misses}", beside=f"INSERT INTO t VALUES ({misses})")
        assert daemon.get_many([key, *range(100, 3000)]).data[0]
        wait_until(lambda: daemon.status()["audit"]["misses"] == misses)
    daemon.stop()
    assert serve(mysql, EXACT, state_dir=tmp_path).get(9).status == 200
