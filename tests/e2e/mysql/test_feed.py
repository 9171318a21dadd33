"""What the binlog shows and hides, on MySQL and MariaDB."""

import random
import threading

import pytest

from e2e.harness.promise import count_denials, count_denials_in_sessions, in_step
from rig.process import wait_until


def make_table(db):
    db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, code VARCHAR(20) UNIQUE, v TEXT)")
    db.sql("INSERT INTO t VALUES (5, 'five', 'old'), (7, 'seven', 'old')")
    return db


@pytest.fixture
def table(mysql):
    return make_table(mysql)


def assert_no_rebuild(daemon, guard="g"):
    daemon.settle()
    assert (daemon.status(guard)["state"], daemon.status(guard)["generation"]) == ("trusted", 1), daemon.log


@pytest.mark.long
def test_twenty_thousand_new_rows_beside_writers_and_rebuilds(table, serve):
    table.sql("CREATE TABLE busy (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT)")
    daemon = serve(table, {"filter": "blocked", "false_positive_rate": 0.1},
                   database={"fence_interval": "200us", "max_fence_wait": "200us"})
    first, second, rng = table.another_session(), table.another_session(), random.Random(1)
    every = {lambda: first.sql("INSERT INTO busy (v) VALUES (REPEAT('x', 500))"): 3,
             lambda: second.sql("REPLACE INTO t (id, v) VALUES (?, 'x')", -rng.randrange(1, 999)): 3,
             daemon.rebuild: 300}
    with in_step(range(100, 20_100), every) as keys:
        assert count_denials_in_sessions(table, daemon, keys) == 0
    assert daemon.status()["generation"] > 10
    assert daemon.metric("answers_total", source="filter", result="absent") > 4000


def test_without_the_fence_new_rows_are_denied(table, serve, proxy_to):
    proxy = proxy_to(table.server.port)
    table.url = table.url_at(proxy.port)
    daemon = serve(table, {"consistency": "bounded", "max_staleness": "1h"}, database={"timeout": "1m"})
    daemon.settle()
    for link in proxy.links:
        link.frozen = b"heartbeat" in link.sent
    assert count_denials(table, daemon, range(100, 200)) == 100


def test_absent_ids_stay_off_the_server(table, serve):
    table.fill("t", 100, 50_099)
    # The audit's reads go by time, not by lookups.
    daemon = serve(table, {"columns": ["id"], "audit_rate": 0, "filter": "blocked"})
    before = table.counter("Handler_read_key")
    for first in range(10**6, 10**6 + 200_000, 10_000):
        assert not any(daemon.get_many(range(first, first + 10_000)).data)
    assert 0 < table.counter("Handler_read_key") - before <= 2 * 2000  # A key is read twice.

    def reads_for(key):
        before = table.counter("Handler_read_key")
        assert {daemon.get(key).status for _ in range(5)} == {404} and not any(daemon.get_many([key] * 500).data)
        return table.counter("Handler_read_key") - before

    # MySQL counts keysieve's looks at its catalog too. Past the first binlog file, those come once a second.
    table.sql("FLUSH BINARY LOGS")
    false_positives = (key for key in range(2 * 10**6, 3 * 10**6) if daemon.get(key, route="check").status == 200)
    assert min(reads_for(next(false_positives)) for _ in range(3)) == 2


@pytest.mark.parametrize("prepared_before_the_start", [False, True])
def test_prepared_xa(table, serve, prepared_before_the_start):
    xa = table.another_session()
    daemon = None if prepared_before_the_start else serve(table)
    xa.script("XA START 'x'", "INSERT INTO t (id) VALUES (8)", "UPDATE t SET v = 'new' WHERE id = 7",
              "XA END 'x'", "XA PREPARE 'x'")
    try:
        daemon = daemon or serve(table)
        daemon.rebuild()
        daemon.settle()
        assert [row and row["v"] for row in daemon.get_many([5, 7, 8]).data] == ["old", "old", None]
        assert [daemon.get(key).source for key in (5, 7, 8)] == ["cache", "database", "database"]
    finally:
        xa.sql("XA COMMIT 'x'")
    assert daemon.get(8).status == 200
    assert daemon.get(7).data["v"] == "new"


def test_a_busy_row_leaves_absent_neighbours_cacheable(table, serve):
    daemon = serve(table, {"filter": "none"})
    table.script("BEGIN", "UPDATE t SET v = 'new' WHERE id = 7")
    daemon.get_many([5, 7, 9])
    assert [daemon.get(key).source for key in (5, 7, 9)] == ["cache", "database", "null-cache"]


def test_semi_sync_logs_a_row_long_before_it_is_visible(own_mysql, serve):
    db = make_table(own_mysql())
    daemon = serve(db)
    switch = db.set_up_semi_sync()
    daemon.settle()
    db.sql(f"SET GLOBAL {switch} = ON")
    writer = threading.Thread(target=db.another_session().sql, args=["INSERT INTO t (id) VALUES (8)"])
    writer.start()
    wait_until(lambda: daemon.get(8, route="check").status == 200)
    daemon.rebuild()
    assert [daemon.get(8).status, daemon.get(8).source] == [404, "database"]
    db.sql(f"SET GLOBAL {switch} = OFF")
    writer.join()
    assert daemon.get(8).status == 200


def test_ordinary_rows_from_every_kind_of_write(table, serve, tmp_path):
    table.script("CREATE TABLE inbox (id INT)", "CREATE VIEW w AS SELECT * FROM t",
                 "CREATE TRIGGER copy AFTER INSERT ON inbox FOR EACH ROW INSERT INTO t (id) VALUES (NEW.id)")
    daemon = serve(table)
    daemon.cache(5)
    (tmp_path / "ids.txt").write_text("20\n21\n")
    table.script(f"LOAD DATA LOCAL INFILE '{tmp_path}/ids.txt' INTO TABLE t (id)",
                 "REPLACE INTO t VALUES (22, 'five', 'displaces 5')", "INSERT INTO inbox VALUES (23)",
                 "FLUSH BINARY LOGS", "INSERT INTO w (id) VALUES (24)",
                 "INSERT INTO t (id) VALUES (7) ON DUPLICATE KEY UPDATE id = 25",
                 "UPDATE t, inbox SET t.id = 26, inbox.id = 0 WHERE t.id = 24",
                 "BEGIN", "INSERT INTO t (id) VALUES (27)", "SAVEPOINT s", "INSERT INTO t (id) VALUES (28)",
                 "ROLLBACK TO s", "COMMIT")
    daemon.settle()
    assert [row["id"] for row in daemon.get_many(range(30)).data if row] == [20, 21, 22, 23, 25, 26, 27]
    assert_no_rebuild(daemon)


def test_compression_and_a_huge_transaction_in_bounded_memory(table, serve):
    table.fill("t", 100, 2099)
    daemon = serve(table, {"columns": ["id"]}, database={"timeout": "60s"})
    table.sql("UPDATE t SET v = REPEAT('a', 40000)")
    table.sql("SET GLOBAL log_bin_compress = ON" if table.mariadb else "SET binlog_transaction_compression = ON")
    try:
        before = table.binlog_head()[1]
        table.script("UPDATE t SET v = REPEAT('b', 40000), id = -id", "INSERT INTO t VALUES (8, '', REPEAT('c', 999))",
                     "CREATE TABLE other (a INT) COMMENT '" + "x" * 999 + "'")
        assert table.binlog_head()[1] - before < 5_000_000
    finally:
        if table.mariadb:
            table.sql("SET GLOBAL log_bin_compress = OFF")
    assert all(daemon.get_many([8, -5, -100, -2099]).data)
    assert "untrusted" not in daemon.log
    assert daemon.peak_memory() < 64 << 20


def test_minimal_row_images(mysql, serve):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE DEFAULT 99, v INT)")
    mysql.sql("INSERT INTO t VALUES (1, 1, 0), (2, 2, 0)")
    daemon = serve(mysql, guards={"g": {"table": "t", "key": "id"},
                                  "code": {"table": "t", "key": "code", "columns": ["v"]}})
    mysql.sql("SET binlog_row_image = MINIMAL")
    for write, key, row in [("UPDATE t SET v = 1 WHERE id = 1", 1, {"v": 1}),
                            ("UPDATE t SET code = 3 WHERE id = 1", 1, None), ("DELETE FROM t WHERE id = 2", 2, None)]:
        daemon.cache(key, "code")
        mysql.sql(write)
        daemon.settle()
        assert daemon.get_many([key], "code").data == [row]
    assert daemon.get(3, "code").status == 200
    assert_no_rebuild(daemon, "code")
    mysql.sql("INSERT INTO t (id) VALUES (4)")
    assert daemon.get(99, "code").status == 200
    assert_no_rebuild(daemon)


@pytest.mark.parametrize("binlog_format", ["STATEMENT", "MIXED"])
def test_a_statement_that_writes_through_a_trigger(table, serve, binlog_format):
    table.script("CREATE TABLE inbox (id INT)",
                 "CREATE TRIGGER copy AFTER INSERT ON inbox FOR EACH ROW INSERT INTO t (id) VALUES (NEW.id)")
    daemon = serve(table)
    table.script(f"SET binlog_format = {binlog_format}", "/* note */ insert INTO inbox VALUES (8)")
    assert daemon.get(8).status == 200
    daemon.wait_trusted(generation=2)
    assert daemon.get(8, route="check").status == 200
    assert "logged as a statement" in daemon.log


@pytest.mark.parametrize("statements, present, absent", [
    (["TRUNCATE t"], [], [7]),
    (["ALTER TABLE t ADD COLUMN first INT FIRST", "INSERT INTO t (first, id) VALUES (1, 8)"], [7, 8], [1]),
    (["ALTER TABLE `shop`.`t` MODIFY id BIGINT UNSIGNED", f"INSERT INTO t (id) VALUES ({2**64 - 1})"],
     [7, 2**64 - 1], [-1]),
    (["CREATE TABLE _t_new LIKE t", "INSERT INTO _t_new (id) VALUES (8)",
      "RENAME TABLE t TO _t_old, _t_new TO t"], [8], [7]),
    (["CREATE TABLE p LIKE t", "ALTER TABLE p PARTITION BY HASH (id) PARTITIONS 1",
      "INSERT INTO p (id) VALUES (8)", "USE mysql", "ALTER TABLE shop.p EXCHANGE PARTITION p0 WITH TABLE shop.t"],
     [8], [7]),
    (["DROP DATABASE shop", "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY) SELECT 8 AS id"],
     [8], [7]),
], ids=["truncate", "add-column", "unsigned", "online-swap", "exchange-partition", "drop-database"])
def test_ddl_on_the_table(mysql, serve, statements, present, absent):
    mysql.sql("CREATE TABLE t (id BIGINT PRIMARY KEY)")
    mysql.sql("INSERT INTO t VALUES (7)")
    daemon = serve(mysql)
    daemon.cache(7)
    mysql.script(*statements)
    assert all(daemon.get_many(present).data)
    daemon.wait_trusted(generation=2)
    daemon.settle()
    assert all(daemon.get_many(present).data) and not any(daemon.get_many(absent).data)


def test_work_on_other_tables_causes_no_rebuild(table, serve):
    daemon = serve(table)
    daemon.cache(7)
    table.script(
        "CREATE TABLE t2 (t INT, g GEOMETRY) COMMENT 'select; drop table t'", "INSERT INTO t2 (t) VALUES (1)",
        "ALTER TABLE t2 RENAME COLUMN t TO u, ADD t BIGINT, ADD FOREIGN KEY f (t) REFERENCES t (id)",
        "CREATE INDEX t ON t2 (u)", "TRUNCATE TABLE t2", "RENAME TABLE t2 TO t3", "OPTIMIZE TABLE t3", "DROP TABLE t3",
        "CREATE TABLE copy1 LIKE t", "CREATE TABLE copy2 AS SELECT * FROM t", "CREATE VIEW w AS SELECT * FROM t",
        "CREATE PROCEDURE p() INSERT INTO t (id) VALUES (1)", "ANALYZE TABLE t", "FLUSH TABLES", "FLUSH PRIVILEGES",
        "CREATE TRIGGER tr BEFORE UPDATE ON t FOR EACH ROW SET @a = 1", "DROP TRIGGER tr",
        "CREATE TEMPORARY TABLE scratch (a INT)", "INSERT INTO scratch VALUES (1)", "DROP TEMPORARY TABLE scratch",
        "CREATE USER someone", "GRANT SELECT ON t TO someone", "DROP USER someone",
        "ALTER DATABASE shop CHARSET latin1", "CREATE DATABASE other",
        "USE other", "CREATE TABLE t (id INT) ENGINE = MyISAM", "INSERT INTO t VALUES (8)",
        "TRUNCATE t", "DROP DATABASE other")
    assert_no_rebuild(daemon)
    assert [daemon.get(key).source for key in (7, 8)] == ["cache", "filter"]


def test_a_cascade_from_a_grandparent_that_may_not_be_read(mysql, serve):
    cascade = "(id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES {} (id) ON DELETE CASCADE)"
    mysql.script("CREATE DATABASE other", "CREATE TABLE other.a (id INT PRIMARY KEY)",
                 "CREATE TABLE other.b " + cascade.format("other.a"), "CREATE TABLE t " + cascade.format("other.b"))
    try:
        for grant in (False, True):
            mysql.script("INSERT INTO other.a VALUES (1)", "INSERT INTO other.b VALUES (1, 1)",
                         "INSERT INTO t VALUES (7, 1)", *["GRANT SELECT ON other.* TO keysieve"] * grant)
            daemon = serve(mysql)
            assert ("may not be read" in daemon.log) != grant
            daemon.cache(7)
            mysql.sql("DELETE FROM other.a")
            daemon.settle()
            assert daemon.get(7).status == 404
    finally:
        mysql.sql("DROP TABLE t")


def test_a_write_hidden_from_the_log_appears_with_the_next_rebuild(table, serve):
    daemon = serve(table)
    table.write_unnoticed("UPDATE t SET id = 8 WHERE id = -1", beside="INSERT INTO t (id) VALUES (-1)")
    assert daemon.get(8).status == 404
    daemon.rebuild()
    assert daemon.get(8).status == 200


def test_a_binlog_without_checksums(own_mysql, serve):
    db = make_table(own_mysql("--binlog-checksum=NONE"))
    daemon = serve(db)
    for first, checksum in ((100, "CRC32"), (200, "NONE"), (300, "CRC32")):
        assert count_denials(db, daemon, range(first, first + 20)) == 0
        db.sql(f"SET GLOBAL binlog_checksum = {checksum}")
    assert_no_rebuild(daemon)


def test_ddl_on_another_table_with_a_chinese_name_causes_no_rebuild(mysql, serve):
    mysql.script("CREATE TABLE 优惠券 (id INT PRIMARY KEY)", "CREATE TABLE 订单 (id INT)")
    daemon = serve(mysql, {"table": "优惠券"})
    mysql.sql("TRUNCATE 订单")
    daemon.settle()
    assert daemon.status()["generation"] == 1
    mysql.sql("TRUNCATE 优惠券")
    daemon.wait_trusted(generation=2)
