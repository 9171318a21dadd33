"""Shards that the log tells of late or never, keys that are written all the time, and shards that fail."""

import threading
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import repeating
from e2e.harness.shards import wait_for_shards
from e2e.redis.test_mirrors import BITS
from rig.keysieve import write_config
from rig.process import wait_until

GUARD = {"tables": ["orders_*"], "key": "id", "columns": ["*"]}
MARIADB = pytest.mark.parametrize("flavour", ["mariadb"])


@pytest.mark.parametrize("flavour", ["mysql"])
def test_a_table_that_is_logged_before_the_start_and_visible_after_it(own_mysql, serve):
    db = own_mysql("--plugin-load-add=semisync_source.so")
    db.script("CREATE TABLE orders_0 (id INT PRIMARY KEY)", "CREATE TABLE staged (id INT PRIMARY KEY)",
              "INSERT INTO staged VALUES (5)", "SET GLOBAL rpl_semi_sync_source_timeout = 600000",
              "SET GLOBAL rpl_semi_sync_source_enabled = 1")
    renaming = threading.Thread(target=db.another_session().sql, args=["RENAME TABLE staged TO orders_1"])
    renaming.start()
    wait_until(lambda: db.counter("Rpl_semi_sync_source_wait_sessions"))
    daemon = serve(db, guards={"g": GUARD}, wait=False)
    wait_until(lambda: "semi-synchronous" in str(daemon.status()["shards"]["attention"]))
    assert daemon.get(5).status == 503
    db.sql("SET GLOBAL rpl_semi_sync_source_enabled = 0")
    renaming.join()
    assert wait_until(lambda: (status := daemon.get(5).status) != 503 and status) == 200


@MARIADB
def test_a_table_that_is_hidden_from_the_log_is_found(mysql, serve):
    mysql.sql("CREATE TABLE orders_0 (id INT PRIMARY KEY)")
    daemon = serve(mysql, guards={"g": GUARD})
    mysql.script("SET sql_log_bin = 0", "CREATE TABLE staged (id INT PRIMARY KEY)", "INSERT INTO staged VALUES (7)",
                 "RENAME TABLE staged TO orders_1")
    wait_for_shards(daemon, 2)
    assert daemon.get(7).status == 200


@MARIADB
def test_a_wildcard_schema_is_refused_if_the_binlog_could_leave_a_match_out(own_mysql, tmp_path):
    db = own_mysql("--binlog-do-db=shop_0")
    db.script("CREATE DATABASE shop_0", "CREATE TABLE shop_0.orders (id INT PRIMARY KEY)",
              r"GRANT SELECT ON `shop\_%`.* TO keysieve")
    for tables, refused in [(["shop_*.orders"], True), (["shop_0.orders*"], False)]:
        result = run("doctor", "-c", write_config(tmp_path / "k.toml", db.url, {"g": {**GUARD, "tables": tables}}))
        assert ("could keep a schema that matches shop_*" in result.stdout, result.returncode) == (refused, refused)


def test_a_row_that_passes_through_a_short_lived_table(postgres, serve):
    postgres.script("CREATE TABLE orders_0 (id INT PRIMARY KEY)", "INSERT INTO orders_0 VALUES (5)")
    daemon = serve(postgres, guards={"g": {**GUARD, "audit_rate": 0, "ttl": "0s"}},
                   database={"fence_interval": "400ms"})
    statuses = []
    for _ in range(3):
        daemon.get(-1)
        postgres.script("CREATE TABLE orders_1 (id INT PRIMARY KEY)", "INSERT INTO orders_1 VALUES (5)",
                        "DELETE FROM orders_0")
        asking = threading.Thread(target=lambda: statuses.append(daemon.get(5).status))
        asking.start()
        time.sleep(0.1)
        postgres.script("INSERT INTO orders_0 VALUES (5)", "DROP TABLE orders_1")
        asking.join()
        daemon.wait_trusted()
    assert len(statuses) == 3 and 404 not in statuses


@pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)
def test_a_mirror_gets_a_new_shard_of_a_guard_without_a_filter(shards, start_redis):
    redis, key = start_redis(), next(iter(BITS))
    shards.east.sql("CREATE TABLE orders_0 (id TEXT PRIMARY KEY)")
    daemon = shards.start({"filter": "none", "mirrors": [{"layout": "redisson", "key": "m", "capacity": 500_000}]},
                          redis=redis.config)
    wait_until(lambda: daemon.status()["mirrors"][0]["state"] == "fresh")
    shards.west.script("BEGIN", "CREATE TABLE orders_1 (id TEXT PRIMARY KEY)")
    shards.west.sql("INSERT INTO orders_1 VALUES (?)", key)
    shards.west.sql("COMMIT")
    wait_until(lambda: all(redis("GETBIT", "m", bit) for bit in BITS[key]))


def test_lists_from_many_shards_in_shadow_mode_and_after_announcing(sqlite, serve):
    sqlite.sql("BEGIN")
    for i in range(70):
        sqlite.script(f"CREATE TABLE orders_{i:02} (id INTEGER PRIMARY KEY, u INT)",
                      f"CREATE INDEX i{i} ON orders_{i:02} (u)", f"INSERT INTO orders_{i:02} VALUES ({i}, {i})")
    sqlite.script("CREATE TABLE orders_items (x)", "COMMIT")
    lists = {**GUARD, "tables": ["orders_??"], "key": "u", "rows": "all"}
    daemon = serve(sqlite, guards={"g": lists, "shadow": {**lists, "shadow": True},
                                   "bare": {**lists, "filter": "none"}})
    assert "guard bare: without a filter, each cache miss reads every shard" in daemon.log
    daemon.request("POST", "/v1/announce/g", {"keys": list(range(20))})
    for guard in ("g", "shadow"):
        assert [daemon.get(key, guard).data for key in range(20)] == [[{"id": i, "u": i}] for i in range(20)]


@pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)
def test_a_key_that_is_written_all_the_time_in_one_of_its_shards_gets_its_list(shards):
    for number, db in enumerate([shards.east, shards.west]):
        db.script(f"CREATE TABLE orders_{number} (id INTEGER PRIMARY KEY, u INT)",
                  f"CREATE INDEX i ON orders_{number} (u)", f"INSERT INTO orders_{number} VALUES ({number}, 7)")
    daemon = shards.start({"key": "u", "rows": "all", "ttl": "0s"})
    with repeating(lambda: shards.west.script("INSERT INTO orders_1 VALUES (9, 7)",
                                              "DELETE FROM orders_1 WHERE id = 9")):
        for _ in range(50):
            assert [row["id"] for row in daemon.get(7).data][:2] == [0, 1]


@pytest.mark.long
@MARIADB
def test_a_listing_that_keeps_failing_is_tried_less_and_less(own_mysql, serve):
    db = own_mysql()
    db.sql("CREATE TABLE orders_0 (id INT PRIMARY KEY)")
    daemon = serve(db, guards={"g": GUARD})
    time.sleep(10)  # So that the shard's next change is news.
    db.script("REVOKE SELECT ON shop.* FROM keysieve", "GRANT SELECT ON shop.orders_0 TO keysieve")
    db.sql("ALTER TABLE orders_0 ADD v INT")
    wait_until(lambda: "GRANT SELECT" in str(daemon.status()["shards"]["attention"]))
    before = db.counter("Questions")
    time.sleep(3)
    assert db.counter("Questions") - before < 200


@MARIADB
def test_a_rebuild_does_not_scan_the_other_shards_again_while_one_fails(mysql, serve):
    for number in range(3):
        mysql.sql(f"CREATE TABLE orders_{number} (id INT PRIMARY KEY)")
        mysql.fill(f"orders_{number}", 1000 * number, 1000 * number + 999)
    daemon = serve(mysql, guards={"g": {**GUARD, "audit_rate": 0}}, database={"timeout": "300ms"})
    mysql.sql("LOCK TABLES orders_2 WRITE")
    for failures, scanned in [(1, 2000), (2, 0)]:
        daemon.request("POST", "/v1/rebuild/g")
        report = wait_until(lambda: (now := daemon.status()["rebuild"])["failures"] >= failures and now)
        assert report["scanned"] == scanned
    mysql.sql("UNLOCK TABLES")
    daemon.rebuild()
    assert daemon.status()["keys"] == 3000
