"""One guard over many tables in several databases: lookups, and tables that come, change and go."""

import itertools
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import repeating
from e2e.harness.shards import GUARD, keys_of_the_last_scan, wait_for_shards
from rig.keysieve import write_config
from rig.process import wait_until

MYSQL_FIRST = pytest.mark.parametrize("shards", ["mariadb+mariadb", "mysql+postgres"], indirect=True)
SQLITE = pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)


def doctor(shards, tmp_path, **guard):
    return run("doctor", "-c", write_config(tmp_path / "doctor.toml", None, {"g": {**GUARD, **guard}},
                                            **shards.sections))


@pytest.mark.sanitized
def test_a_lookup_reads_only_the_database_that_has_its_key(shards):
    daemon = shards.make().start({"audit_rate": 0})
    assert daemon.get_many([0, 4, 5, 99]).data == [{"id": 0, "v": 0}, {"id": 4, "v": 0}, {"id": 5, "v": 1}, None]
    assert (daemon.get(99).source, daemon.get(99, route="check").status) == ("filter", 404)
    assert daemon.metric("database_reads_total", database="west") == 0
    assert daemon.get(7).data == {"id": 7, "v": 3}
    status = daemon.status()
    assert (status["keys"], status["shards"]) == (40, {
        "count": 4, "by_database": {"east": 2, "west": 2}, "untrusted": 0, "routing_bytes": 0, "attention": []})

    for key in range(100, 160):
        number = key * 7 % 4
        assert daemon.get(key).status == 404
        shards.home(number).sql(f"INSERT INTO orders_{number} VALUES ({key}, 1)")
        assert daemon.get(key, route="check" if key % 3 == 0 else "lookup").status == 200
    shards.west.sql("DELETE FROM orders_3 WHERE id = 7")
    wait_until(lambda: daemon.get(7).status == 404)


@pytest.mark.sanitized
def test_a_new_table_is_taken_up_and_a_dropped_one_leaves(shards):
    daemon = shards.make().start()
    for number, db in enumerate([shards.east, shards.west] * 2, 4):
        assert daemon.get(100 * number).status == 404
        db.sql(f"CREATE TABLE orders_{number} (id BIGINT PRIMARY KEY, v INT)")
        for key in range(100 * number, 100 * number + 20):
            db.sql(f"INSERT INTO orders_{number} VALUES ({key}, {number})")
            assert daemon.get(key, route="check").status == 200
            assert daemon.get(key).status in (200, 503)
        wait_for_shards(daemon, number + 1)
        assert keys_of_the_last_scan(daemon) <= 20
        assert daemon.get(100 * number + 19).data["v"] == number
    daemon.rebuild()
    assert daemon.status()["keys"] == 120

    shards.east.sql("DROP TABLE orders_4")
    shards.west.sql("ALTER TABLE orders_5 RENAME TO archived")
    wait_for_shards(daemon, 6)
    assert [row and row["v"] for row in daemon.get_many([400, 500, 600]).data] == [None, None, 6]
    assert daemon.status()["keys"] == 80
    wait_until(lambda: daemon.get(401, route="check").status == 404)

    shards.west.sql("ALTER TABLE archived RENAME TO orders_9")
    assert daemon.get(500).status in (200, 503)
    wait_for_shards(daemon, 7)
    assert daemon.get(500).data["v"] == 5


def test_a_change_to_one_shard_has_only_that_one_scanned(shards):
    daemon = shards.make(rows=400).start()
    for number in (1, 2):
        before = daemon.status()["generation"]
        shards.home(number).sql(f"ALTER TABLE orders_{number} ADD COLUMN extra INT")
        daemon.wait_trusted(before + 1)
        assert keys_of_the_last_scan(daemon) == 100
        assert daemon.get(number).data == {"id": number, "v": number, "extra": None}
    assert daemon.get(3).data == {"id": 3, "v": 3}
    daemon.rebuild()
    assert keys_of_the_last_scan(daemon) == 400


@SQLITE
def test_sqlite_scans_all_shards_of_a_file_if_a_trigger_may_have_been_away(shards):
    daemon = shards.make().start()
    [(name, sql)] = shards.east.sql("SELECT name, sql FROM sqlite_master WHERE name LIKE '%orders_1% after insert'")
    shards.east.script("BEGIN", f'DROP TRIGGER "{name}"', "INSERT INTO orders_1 VALUES (101, 1)", sql,
                       "CREATE TABLE other (id INT)", "COMMIT")
    assert daemon.get(101).status in (200, 503)
    daemon.wait_trusted(2)
    assert daemon.get(101).status == 200


@pytest.mark.long
def test_a_row_that_moves_is_never_denied(shards):
    daemon = shards.make().start({"ttl": "0s"}, {"bounded": {**GUARD, "ttl": "0s", "consistency": "bounded"}})
    places = itertools.cycle([2, 1, 3, 0])
    at, answers = [0], []

    def move():
        to = next(places)
        shards.home(to).sql(f"INSERT INTO orders_{to} VALUES (8, 0)")
        shards.home(at[0]).sql(f"DELETE FROM orders_{at[0]} WHERE id = 8")
        at[0] = to

    def ask(guard, route):
        return lambda: answers.append(daemon.get(8, guard, route).status)

    with repeating(move, ask("g", "lookup"), ask("g", "check"), ask("bounded", "lookup"), ask("bounded", "check"),
                   daemon.rebuild, lambda: daemon.rebuild("bounded")):
        time.sleep(4)
    assert set(answers) <= {200, 503} and answers.count(200) > 0.9 * len(answers) > 100


def test_rows_of_one_key_are_gathered_in_the_order_of_their_primary_keys(shards):
    shards.make()
    for number in range(4):
        db = shards.home(number)
        db.script(f"UPDATE orders_{number} SET v = id % 3 + 5", f"CREATE INDEX by_v_{number} ON orders_{number} (v)")
        db.log_old_rows(f"orders_{number}")
    lists = {"key": "v", "rows": "all", "max_rows": 14}
    daemon = shards.start(lists, {"first": {**GUARD, "key": "v"}})
    assert [row["id"] for row in daemon.cache(7)] == list(range(2, 40, 3))
    assert daemon.get(7, "first").data == {"id": 2, "v": 7}
    assert daemon.get(8).status == 404

    shards.west.sql("INSERT INTO orders_3 VALUES (-1, 7)")
    assert daemon.request("GET", "/v1/lookup/g/7?fresh=1").data[0]["id"] == -1
    assert daemon.request("GET", "/v1/lookup/first/7?fresh=1").data["id"] == -1
    shards.east.sql("INSERT INTO orders_0 VALUES (100, 7)")
    assert "more than 14 rows" in daemon.request("GET", "/v1/lookup/g/7?fresh=1").json["error"]


@pytest.mark.parametrize("shards", ["mariadb+mariadb", "sqlite+postgres"], indirect=True)
def test_composite_text_keys_under_a_condition(shards):
    for number in range(4):
        shards.home(number).script(
            f"CREATE TABLE orders_{number} (shop INT, code VARCHAR({20 + number}), live INT, PRIMARY KEY (shop, code))",
            f"INSERT INTO orders_{number} VALUES (1, 'é-{number}', 1), (2, 'é-{number}', 0)")
    daemon = shards.start({"key": ["shop", "code"], "where": "live = 1"})
    assert [daemon.get((shop, f"é-{number}")).status for shop in (1, 2) for number in (0, 3)] == [200, 200, 404, 404]
    shards.west.sql("UPDATE orders_3 SET live = 1")
    assert daemon.get((2, "é-3")).status == 200


@MYSQL_FIRST
def test_the_working_tables_of_an_online_schema_change_are_no_shards(shards):
    daemon = shards.make().start({"tables": ["*orders*"]})
    db = shards.east
    db.script("CREATE TABLE _orders_0_ghc (hint VARCHAR(64))", "INSERT INTO _orders_0_ghc VALUES ('state')",
              "CREATE TABLE _orders_0_gho (id BIGINT PRIMARY KEY, v INT, extra INT)",
              "INSERT INTO _orders_0_gho SELECT *, 1 FROM orders_0", "INSERT INTO _orders_0_gho VALUES (100, 0, 1)",
              "CREATE TABLE _orders_1_new LIKE orders_1", "CREATE TABLE IF NOT EXISTS orders_1 (id INT)")
    assert (daemon.get(100).source, daemon.status()["generation"]) == ("filter", 1)
    db.sql("RENAME TABLE orders_0 TO _orders_0_del, _orders_0_gho TO orders_0")
    assert daemon.get(100).status in (200, 503)
    daemon.wait_trusted(2)
    assert (daemon.get(100).data["extra"], daemon.status()["shards"]["count"]) == (1, 4)


def test_a_table_with_another_kind_of_key_is_refused_by_name(shards, tmp_path):
    daemon = shards.make().start()
    shards.west.script("CREATE TABLE orders_odd (id VARCHAR(9) PRIMARY KEY, v INT)",
                       "INSERT INTO orders_odd VALUES ('77', 1)")
    assert daemon.get(77, route="check").status == 200
    [trouble] = wait_until(lambda: [each for each in daemon.status()["shards"]["attention"]
                                    if "is text" in each["reason"]])
    assert (trouble["database"], trouble["table"].split(".")[-1]) == ("west", "orders_odd")
    assert daemon.get(7).status == 200 and daemon.metric("shards_untrusted") == 1
    assert daemon.get(77).status == 503 and "orders_odd" in daemon.get(77).json["error"]

    checked = doctor(shards, tmp_path)
    assert checked.returncode == 1
    assert "orders_odd in database west is text in" in checked.stdout and "is an integer" in checked.stdout
    refused = run("serve", "-c", tmp_path / "doctor.toml")
    assert refused.returncode == 1 and "orders_odd" in refused.stderr
    shards.west.sql("DROP TABLE orders_odd")
    wait_for_shards(daemon, 4)
    assert daemon.get(77).status == 404


def test_collations_must_agree_and_a_guard_follows_a_change_of_all(mysql, serve, tmp_path):
    def alter(number):
        mysql.sql(f"ALTER TABLE orders_{number} MODIFY id VARCHAR(9) COLLATE utf8mb4_general_ci")

    for number in range(3):
        mysql.script(f"CREATE TABLE orders_{number} (id VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)",
                     f"INSERT INTO orders_{number} VALUES ('Key{number}')")
    daemon = serve(mysql, guards={"g": {"tables": ["orders_*"], "key": "id"}})
    assert daemon.get("KEY1").status == 404
    alter(1)
    assert daemon.get("KEY1").status == 503
    assert ("the key of shop.orders_1 in database default is text in utf8mb4_general_ci, but that of shop.orders_0 in"
            " database default is text in utf8mb4_bin") in run("doctor", "-c", daemon.config).stdout
    alter(0)
    alter(2)
    wait_for_shards(daemon, 3)
    assert [daemon.get(key).status for key in ("KEY1", "key2", "key3")] == [200, 200, 404]


def test_doctor_names_what_matches_nothing_and_a_server_that_is_listed_twice(shards, tmp_path):
    shards.make()
    assert doctor(shards, tmp_path).stdout.endswith("ok: nothing stands in the way of keysieve serve\n")
    assert 'blocker: guard g: no table matches "order_*" in east or west' in doctor(
        shards, tmp_path, tables=["order_*"]).stdout
    found = doctor(shards, tmp_path, tables=["orders_0", "ordrs_1", "old_*"]).stdout
    assert 'blocker: guard g: no table matches "ordrs_1"' in found
    assert 'warning: guard g: no table matches "old_*"' in found
    assert "warning: guard g: database west has none of its tables" in found
    shards.west.url = shards.east.url
    assert "in database west is the same table as" in doctor(shards, tmp_path).stdout


def test_a_database_may_start_without_a_shard(shards):
    shards.east.sql("CREATE TABLE orders_0 (id INT PRIMARY KEY)")
    daemon = shards.start()
    assert daemon.get(1).status == 404
    shards.west.script("CREATE TABLE orders_1 (id BIGINT PRIMARY KEY)", "INSERT INTO orders_1 VALUES (1)")
    assert daemon.get(1).status in (200, 503)
    wait_for_shards(daemon, 2)
    assert daemon.get(1).status == 200


def test_schemas_can_have_a_star_if_the_account_sees_them_all(mysql, serve, tmp_path):
    for number in (0, 1):
        mysql.script(f"DROP DATABASE IF EXISTS part_{number}", f"CREATE DATABASE part_{number}")
    mysql.script("CREATE TABLE part_0.orders (id INT PRIMARY KEY)", "CREATE VIEW part_0.orders_view AS SELECT 1 AS id",
                 "GRANT SELECT ON part_0.orders TO keysieve")
    for pattern, grant in (("part_0.orders*", "`part_0`.*"), ("part_*.orders", r"`part\_%`.*")):
        config = write_config(tmp_path / "k.toml", mysql.url, {"g": {"tables": [pattern], "key": "id"}})
        assert f"GRANT SELECT ON {grant} TO 'keysieve'@'%';" in run("doctor", "-c", config).stdout
    mysql.sql(r"GRANT SELECT ON `part\_%`.* TO keysieve")
    daemon = serve(mysql, guards={"g": {"tables": ["part_*.orders*"], "key": "id"}})
    mysql.script("SET sql_log_bin = 0", "CREATE TABLE part_1.orders (id INT PRIMARY KEY)", "SET sql_log_bin = 1",
                 "INSERT INTO part_1.orders VALUES (5)")
    assert daemon.get(5).status in (200, 503)
    wait_for_shards(daemon, 2)
    assert daemon.get(5).status == 200
    mysql.script("DROP DATABASE part_0", "DROP DATABASE part_1")
    wait_for_shards(daemon, 0)
    assert daemon.get(5).status == 404


def test_a_partition_is_left_to_its_table(postgres, serve):
    postgres.script("CREATE TABLE orders (id INT PRIMARY KEY) PARTITION BY RANGE (id)",
                    "CREATE TABLE orders_low PARTITION OF orders FOR VALUES FROM (0) TO (10)",
                    "INSERT INTO orders VALUES (1)")
    daemon = serve(postgres, guards={"g": {"tables": ["Orders*"], "key": "id", "rows": "all"}})
    assert (daemon.get(1).data, daemon.status()["shards"]["count"]) == ([{"id": 1}], 1)
    postgres.sql("ALTER TABLE orders DETACH PARTITION orders_low")
    wait_for_shards(daemon, 2)
    assert daemon.get(1).data == [{"id": 1}]


@MYSQL_FIRST
def test_a_locked_shard_holds_up_no_other(shards):
    shards.make()
    shards.east.sql("LOCK TABLES orders_1 WRITE")
    daemon = shards.start(wait=False)
    wait_until(lambda: daemon.request("GET", "/readyz").status == 200)
    assert [daemon.get(key).status for key in (0, 1, 2, 99)] == [200, 503, 200, 503]
    assert [(each["table"], "is locked" in each["reason"]) for each in daemon.status()["shards"]["attention"]] == [
        ("shop.orders_1", True)]
    shards.east.sql("UNLOCK TABLES")
    wait_for_shards(daemon, 4)
    assert [daemon.get(key).status for key in (1, 99)] == [200, 404]
