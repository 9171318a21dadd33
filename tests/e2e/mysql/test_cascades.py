"""Changes that the binlog shows in another form than they have: cascades, and MariaDB's system versioning."""

import contextlib
import re

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from rig.keysieve import write_config
from rig.process import wait_until

DECLARED = ("s {0} GENERATED ALWAYS AS ROW START, e {0} GENERATED ALWAYS AS ROW END, PERIOD FOR SYSTEM_TIME (s, e), ")


@pytest.fixture
def mariadb(shared_mysql):
    with contextlib.closing(Mysql(shared_mysql("mariadb"))) as database:
        yield database


def after(db, daemon, *writes):
    """Row 7, which was cached before the writes, or "kept" if it still is."""
    daemon.cache(7)
    db.script(*writes)
    daemon.settle()
    reply = daemon.get(7)
    assert daemon.status()["generation"] == 1
    return "kept" if reply.source == "cache" else None if reply.status == 404 else reply.data


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.parametrize("action, result", [("CASCADE", "2021-01-01"), ("SET NULL", None)])
def test_only_an_update_of_the_referenced_column_drops_the_cache(mysql, serve, image, action, result):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY, note TEXT, day DATE UNIQUE)",
                 "CREATE TABLE t (id INT PRIMARY KEY, day DATE, FOREIGN KEY (day) REFERENCES parent (day)"
                 f" ON UPDATE {action})", "INSERT INTO parent VALUES (1, '', '2020-01-01'), (2, '', NULL)",
                 "INSERT INTO t VALUES (7, '2020-01-01')", f"SET binlog_row_image = {image}")
    daemon = serve(mysql, {"columns": ["day"]})
    assert after(mysql, daemon, "UPDATE parent SET note = 'new', id = -id", "DELETE FROM parent WHERE id = -2",
                 "ALTER TABLE parent ADD more INT, ADD INDEX (id)", "CREATE TABLE IF NOT EXISTS parent (a INT)",
                 "UPDATE parent SET more = 1") == "kept"
    assert after(mysql, daemon, "UPDATE parent SET day = '2021-01-01'") == {"day": result}


def test_a_parent_whose_columns_move(mysql, serve):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1)",
                 "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON UPDATE CASCADE)",
                 "INSERT INTO t VALUES (7, 1)")
    daemon = serve(mysql, {"columns": ["p"]})
    mysql.sql("ALTER TABLE parent ADD a INT FIRST")
    daemon.settle()
    assert after(mysql, daemon, "UPDATE parent SET id = 2") == {"p": 2}


def test_grandparents_count_as_far_as_their_changes_reach(mysql, serve):
    mysql.script("CREATE TABLE a (v INT, id INT PRIMARY KEY)", "CREATE TABLE aside (id INT PRIMARY KEY)",
                 "CREATE TABLE b (id INT UNIQUE, x INT, FOREIGN KEY (x) REFERENCES aside (id) ON UPDATE CASCADE,"
                 " FOREIGN KEY (id) REFERENCES a (id) ON UPDATE CASCADE ON DELETE SET NULL)",
                 "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES b (id) ON UPDATE CASCADE)",
                 "INSERT INTO a VALUES (0, 1)", "INSERT INTO aside VALUES (1)", "INSERT INTO b VALUES (1, 1)",
                 "INSERT INTO t VALUES (7, 1)")
    daemon = serve(mysql, {"columns": ["p"]})
    assert after(mysql, daemon, "UPDATE a SET v = 1", "UPDATE aside SET id = 2") == "kept"
    assert after(mysql, daemon, "UPDATE a SET id = 2") == {"p": 2}
    assert after(mysql, daemon, "DELETE FROM a") == {"p": None}


def test_a_table_that_refers_to_itself(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES t (id)"
                 " ON UPDATE CASCADE ON DELETE CASCADE)", "INSERT INTO t VALUES (5, NULL, 0), (6, 5, 0), (7, 6, 0)")
    daemon = serve(mysql)
    assert after(mysql, daemon, "UPDATE t SET v = 1 WHERE id < 7") == "kept"
    assert after(mysql, daemon, "REPLACE INTO t VALUES (5, NULL, 2)") is None


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.parametrize("period", ["", DECLARED.format("TIMESTAMP(6)")], ids=["hidden", "declared"])
def test_a_versioned_parent(mariadb, serve, period, image):
    mariadb.script(f"CREATE TABLE parent ({period} id INT PRIMARY KEY, u TEXT UNIQUE) WITH SYSTEM VERSIONING",
                   "SET system_versioning_alter_history = KEEP", "ALTER TABLE parent ADD v INT, ADD w INT INVISIBLE",
                   "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id)"
                   " ON DELETE CASCADE)", "INSERT INTO parent (id) VALUES (1)", f"SET binlog_row_image = {image}")
    daemon = serve(mariadb)
    for delete in ("REPLACE INTO parent (id) VALUES (1)", "DELETE FROM parent"):
        mariadb.sql("INSERT INTO t VALUES (7, 1)")
        daemon.settle()
        kept = after(mariadb, daemon, "UPDATE parent SET v = 1")
        assert kept == "kept" or image == "MINIMAL"
        assert after(mariadb, daemon, delete) is None
    mariadb.script("ALTER TABLE parent ADD note INT", "INSERT INTO parent (id) VALUES (1)",
                   "INSERT INTO t VALUES (7, 1)")
    daemon.settle()
    assert after(mariadb, daemon, "DELETE FROM parent") is None


@pytest.mark.parametrize("period", ["", DECLARED.format("TIMESTAMP(6)")], ids=["hidden", "declared"])
def test_a_versioned_table_is_guarded(mariadb, serve, period):
    mariadb.script(f"CREATE TABLE t ({period} id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING",
                   "INSERT INTO t (id, v) VALUES (6, 0), (7, 0)", "DELETE FROM t WHERE id = 6")
    daemon = serve(mariadb, {"columns": ["v"]})
    assert daemon.get(6).source == "filter"
    assert after(mariadb, daemon, "UPDATE t SET v = 1") == {"v": 1}
    assert after(mariadb, daemon, "DELETE HISTORY FROM t") == {"v": 1}
    assert after(mariadb, daemon, "DELETE FROM t") is None
    for write, key in [("INSERT INTO t (id) VALUES (7)", 7), ("UPDATE t SET id = 8", 8),
                       ("REPLACE INTO t (id) VALUES (8), (9)", 9)]:
        assert daemon.get(key).status == 404
        mariadb.sql(write)
        assert daemon.get(key).status == 200
    assert daemon.get(7).status == 404


def test_a_table_versioned_by_transactions_is_refused_with_advice_that_works(mariadb, serve, tmp_path):
    mariadb.script(f"CREATE TABLE t ({DECLARED.format('BIGINT UNSIGNED')} id INT PRIMARY KEY, v INT)"
                   " WITH SYSTEM VERSIONING", "INSERT INTO t (id) VALUES (6), (7)", "UPDATE t SET v = 1",
                   "DELETE FROM t WHERE id = 6")
    result = run("doctor", "--config",
                 write_config(tmp_path / "k.toml", mariadb.url, {"g": {"table": "t", "key": "id"}}))
    assert result.returncode == 1
    mariadb.script(*re.findall(r"[^;]+;", re.search(r"with: (.*)", result.stdout)[1]))
    assert serve(mariadb).get_many([6, 7]).data == [None, {"id": 7, "v": 1}]


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_cascade_from_a_schema_that_the_binlog_leaves_out_is_refused(own_mysql, serve):
    db = own_mysql("--binlog-do-db=shop")
    db.script("CREATE DATABASE other", "CREATE TABLE other.parent (id INT PRIMARY KEY)",
              "CREATE TABLE t (id INT PRIMARY KEY, p INT)")
    daemon = serve(db)
    db.sql("ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES other.parent (id) ON DELETE CASCADE")
    wait_until(lambda: "changes cascade to shop.t" in (daemon.status()["rebuild"]["last_error"] or ""))
    assert daemon.status()["state"] == "untrusted"
    for grant in ("DO 0", "GRANT SELECT ON other.* TO keysieve"):
        db.sql(grant)
        result = run("doctor", "-c", daemon.config)
        assert result.returncode == 1 and "keeps other out of the binlog" in result.stdout
