"""Settings and schemas of MySQL and MariaDB that reads and scans must cope with."""

import re

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from rig.keysieve import write_config
from rig.process import wait_until


def test_hostile_defaults_and_init_connect(own_mysql, serve):
    db = own_mysql()
    db.sql("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v CHAR(5) DEFAULT 'é')")
    db.fill("t", 1, 50_000)
    defaults = ["sql_select_limit = 1", "max_join_size = 1", "sql_safe_updates = 1", "autocommit = 0",
                "completion_type = 'CHAIN'", "sql_quote_show_create = 0", "wait_timeout = 1"]
    if db.mariadb:
        defaults += ["max_statement_time = 0.005", "sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH'",
                     "tx_isolation = 'SERIALIZABLE'", "query_cache_size = 1048576", "query_cache_type = ON"]
    else:
        defaults += ["max_execution_time = 5", "sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'",
                     "transaction_isolation = 'SERIALIZABLE'", "range_optimizer_max_mem_size = 1"]
    db.sql("SET GLOBAL init_connect = 'SET NAMES latin1, autocommit = 1, sql_select_limit = 2; START TRANSACTION'")
    db.script(*(f"SET GLOBAL {default}" for default in defaults))
    daemon = serve(db)
    assert (daemon.status()["keys"], daemon.status()["capacity"]) == (50_000, 65_000)
    assert daemon.get_many(["1", "2", "50000"]).data == [{"id": key, "v": "é"} for key in ("1", "2", "50000")]
    db.sql("INSERT INTO t (id) VALUES ('new')")
    assert daemon.cache("NEW")["id"] == "new"
    db.script("SET lock_wait_timeout = 3", "ALTER TABLE t COMMENT 'no transaction is open'")


def test_a_global_limit_that_ends_the_first_statement(own_mysql, serve, put_proxy_before):
    db = own_mysql()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    db.sql("SET GLOBAL " + ("max_statement_time = 0.05" if db.mariadb else "max_execution_time = 50"))
    replaced = put_proxy_before(db).replace_once(b"SELECT CAST(CONCAT(@@version) AS BINARY) LIMIT 1",
                                                 b"SELECT SLEEP(9) UNION SELECT SLEEP(9)")
    assert serve(db).status()["state"] == "trusted" and replaced.is_set()


def test_a_slow_count_gives_way_to_the_estimate(mysql, serve, put_proxy_before):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    mysql.fill("t", 1, 20_000)  # A smaller table is counted another way.
    mysql.sql("ANALYZE TABLE t")
    waiting = "SELECT info FROM information_schema.processlist WHERE user = 'keysieve' AND state LIKE '%lock%'"
    stalled = put_proxy_before(mysql).stall_at(b"TABLE_ROWS")
    daemon = serve(mysql, wait=False)
    stalled.result(30)
    mysql.sql("LOCK TABLES t WRITE")
    stalled.result().flowing.set()
    wait_until(lambda: "COUNT(*)" in str(mysql.sql(waiting)))
    wait_until(lambda: "ORDER BY" in str(mysql.sql(waiting)), 10)
    mysql.sql("UNLOCK TABLES")
    daemon.wait_trusted()
    assert (daemon.status()["keys"], "cannot build" in daemon.log) == (20_000, False)


def test_a_count_that_is_ended_part_of_the_way_gives_way_to_the_estimate(mysql, serve, put_proxy_before):
    if mysql.mariadb:
        pytest.skip("only MySQL counts in parallel, and reports that count's end with another error")
    mysql.sql("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY)")
    mysql.fill("t", 1, 100_000)
    shortened = []

    def shorten(requests):
        if b"max_execution_time = 1000" in requests:
            shortened.append(requests)
        return requests.replace(b"max_execution_time = 1000", b"max_execution_time = 0001")

    put_proxy_before(mysql).rewrite_requests = shorten
    daemon = serve(mysql, wait=False)
    wait_until(lambda: "cannot build" in daemon.log or daemon.status()["state"] == "trusted", 60)
    assert shortened and "cannot build" not in daemon.log
    assert daemon.get("100000").status == 200


@pytest.mark.parametrize("column, options", [
    ("VARCHAR(1000) COLLATE utf8mb4_bin NOT NULL DEFAULT 'a,b' COMMENT 'c (d)'", ""),
    ("VARCHAR(1000) UNIQUE", ""),
    ("VARCHAR(255)", "ROW_FORMAT = COMPACT"),
    ("VARCHAR(20), UNIQUE t_code_key (id, code)", ""),
    ("TINYTEXT", ""),
])
def test_the_advice_for_a_key_without_a_usable_index_works(mysql, tmp_path, column, options):
    if "1000) UNIQUE" in column and not mysql.mariadb:
        pytest.skip("only MariaDB has hashed unique indexes")
    mysql.script(f"CREATE TABLE t (id INT PRIMARY KEY, code {column}) {options}", "INSERT INTO t VALUES (1, 'one')")
    rest = ("SELECT collation_name, is_nullable, column_default, column_comment FROM information_schema.columns"
            " WHERE table_schema = 'shop' AND column_name = 'code'")
    before = mysql.sql(rest)
    config = write_config(tmp_path / "k.toml", mysql.url, {"g": {"table": "t", "key": "code"}})
    mysql.sql(re.search(r"make one with: (.*);", run("doctor", "--config", config).stdout)[1])
    assert run("doctor", "--config", config).returncode == 0
    assert mysql.sql(rest) == before


def test_a_uuid_key_is_refused_where_mariadb_compares_them_wrongly(start_mysql, tmp_path):
    with start_mysql("mariadb", "--version=10.11.10-MariaDB") as server:
        db = Mysql(server)
        db.sql("CREATE TABLE t (id UUID PRIMARY KEY)")
        result = run("serve", "--config", write_config(tmp_path / "k.toml", db.url, {"g": {"table": "t", "key": "id"}}))
    assert result.returncode == 1 and "upgrade to 10.11.11" in result.stderr


def test_a_timestamp_is_served_in_the_zone_of_the_server(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL)",
                 "INSERT INTO t VALUES (1, FROM_UNIXTIME(86400))",
                 "SET GLOBAL time_zone = '+08:00'")
    try:
        assert serve(mysql).get(1).data["at"] == "1970-01-02 08:00:00"
    finally:
        mysql.sql("SET GLOBAL time_zone = DEFAULT")
