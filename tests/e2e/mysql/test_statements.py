"""Statements that are logged as text cause a rebuild unless they provably leave the guarded table alone."""

import pytest

OWN_TABLES = "mysql.rds_heartbeat2, mysql.rds_sysinfo, mysql.heartbeat, mysql.ha_health_check"


@pytest.fixture
def cloud(mysql):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (7, 0)",
                 "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)",
                 "CREATE TABLE mysql.rds_sysinfo (name VARCHAR(99), value VARCHAR(99))",
                 "CREATE TABLE mysql.heartbeat (id INT PRIMARY KEY, master_time DATETIME(6))",
                 "CREATE TABLE mysql.ha_health_check (id BIGINT, type CHAR(1) PRIMARY KEY)",
                 "INSERT INTO mysql.rds_heartbeat2 VALUES (1, 1)")
    yield mysql
    mysql.script(f"DROP TABLE {OWN_TABLES}", "DROP VIEW IF EXISTS mysql.w")


def assert_untouched(daemon):
    daemon.settle()
    assert "untrusted" not in daemon.log
    assert [daemon.get(key).source for key in (7, 8)] == ["cache", "filter"]


def test_the_clouds_heartbeats_cause_nothing(cloud, serve):
    daemon = serve(cloud)
    daemon.cache(7)
    cloud.script(
        "SET binlog_format = STATEMENT",
        "SET STATEMENT max_statement_time = 60 FOR " * cloud.mariadb +
        "INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1734128356976) ON DUPLICATE KEY UPDATE value = 17341",
        "INSERT INTO mysql.rds_sysinfo(name, value) values ('innodb_txn_key','Thu Sep 19 19:38:23 UTC 2019')",
        "DELETE FROM mysql.rds_sysinfo where name = 'innodb_txn_key'",
        "INSERT INTO mysql.heartbeat(id, master_time) VALUE(1, UTC_TIMESTAMP(6))",
        "/* rds internal mark */ CREATE TABLE IF NOT EXISTS mysql.ha_health_check (id BIGINT)",
        "/* rds internal mark */ INSERT INTO mysql.ha_health_check (id, type) VALUES (1, 'm')"
        " ON DUPLICATE KEY UPDATE id = 2",
        "USE mysql", "UPDATE `heartbeat` SET master_time = NOW(6) WHERE id = 1",
        "REPLACE rds_heartbeat2 SET id = 1, value = UNIX_TIMESTAMP()")
    assert_untouched(daemon)


def test_ddl_that_leaves_the_table_alone_causes_nothing(cloud, serve):
    daemon = serve(cloud)
    daemon.cache(7)
    cloud.script("CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY)", "CREATE DATABASE IF NOT EXISTS shop",
                 "CREATE TABLE /*!32312 IF NOT EXISTS*/ `shop`.`t` (a INT, FOREIGN KEY (a) REFERENCES t (id))",
                 "CREATE TABLE T LIKE t", "CREATE TABLE IF NOT EXISTS t LIKE T", "DROP TABLE IF EXISTS T, none",
                 "DROP DATABASE IF EXISTS SHOP", "OPTIMIZE TABLE t", "ANALYZE TABLE t",
                 r"""CREATE TABLE a (b VARCHAR(99) DEFAULT "\" select") COMMENT 'it\'s a table t'""",
                 "CREATE TABLE p (a INT) PARTITION BY RANGE (a) (PARTITION p0 VALUES LESS THAN (1))",
                 "CREATE OR REPLACE VIEW w AS SELECT * FROM t", "DROP VIEW w")
    assert_untouched(daemon)


@pytest.mark.parametrize("statements", [
    ["INSERT INTO mysql.rds_heartbeat2 VALUES (2, add_row())"],
    ["INSERT INTO mysql.rds_heartbeat2 VALUES (2, 1 /*!50000 + shop.add_row() */)"],
    ["INSERT INTO mysql.rds_heartbeat2 SELECT 2, n FROM adding"],
    ["UPDATE mysql.rds_heartbeat2 AS h, t SET h.value = 2, t.id = 8"],
    ["CREATE VIEW mysql.w AS SELECT * FROM shop.t", "INSERT INTO mysql.w VALUES (8, 0)"],
    ["CREATE DATABASE other", "CREATE TABLE other.a (a INT)", "USE other",
     "CREATE TRIGGER copy AFTER INSERT ON a FOR EACH ROW INSERT INTO shop.t VALUES (8, 0)", "INSERT INTO a VALUES (1)"],
    ["SET sql_mode = 'NO_BACKSLASH_ESCAPES'",
     r"INSERT INTO mysql.rds_sysinfo VALUES ('\', add_row()), ('\', '')"],
    ["CREATE TABLE IF NOT EXISTS a SELECT add_row() AS n"],
    ["/*!99999 COMMIT */ /*M!999999 COMMIT */ INSERT INTO t VALUES (8, 0)"],
], ids=["function", "comment", "reading-view", "two-tables", "view", "trigger", "backslash", "create", "skipped"])
def test_a_statement_that_only_looks_harmless(cloud, serve, statements):
    if "SELECT add_row() AS n" in statements[0] and not cloud.mariadb:
        pytest.skip("MySQL refuses the statement")
    cloud.script("CREATE FUNCTION add_row() RETURNS INT DETERMINISTIC BEGIN INSERT INTO t VALUES (8, 0); RETURN 1; END",
                 "CREATE VIEW adding AS SELECT add_row() AS n")
    daemon = serve(cloud)
    cloud.script("SET binlog_format = STATEMENT", *statements)
    assert daemon.get(8).status == 200


def test_a_statement_in_the_mysql_schema_that_cascades(cloud, serve):
    cloud.script("INSERT INTO mysql.rds_heartbeat2 VALUES (7, 0)",
                 "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES mysql.rds_heartbeat2 (id) ON DELETE CASCADE")
    try:
        daemon = serve(cloud)
        daemon.cache(7)
        cloud.script("SET binlog_format = STATEMENT", "DELETE FROM mysql.rds_heartbeat2")
        daemon.settle()
        assert daemon.get(7).status == 404
    finally:
        cloud.sql("DROP TABLE t")
