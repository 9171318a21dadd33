"""Restores, and other writes with sql_log_bin = 0."""

import contextlib
import itertools
import time

import pytest

from e2e.harness import dumps
from e2e.harness.databases import Mysql
from e2e.harness.promise import repeating
from rig.process import wait_until

ROWS = range(1, 301)
GTIDS = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]


def next_second():
    """The catalog's times are whole seconds."""
    time.sleep(1.01 - time.time() % 1)


def make_table(db, name="t", rows=ROWS):
    db.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT)")
    db.sql(f"INSERT INTO {name} VALUES " + ",".join(f"({key}, 1)" for key in rows))
    return db


def assert_served_within_3_seconds(daemon, keys=ROWS):
    time.sleep(3)
    assert None not in daemon.get_many(keys).data
    assert {daemon.get(key, route="check").status for key in keys[::7]} == {200}
    daemon.settle()


@contextlib.contextmanager
def attack_and_writes(db, daemon, table="t"):
    ids = itertools.count(10**6)

    def write():
        with contextlib.suppress(Exception):  # The restore drops the table.
            session.sql(f"INSERT INTO {table} (id) VALUES (?)", next(ids))

    with contextlib.closing(db.another_session()) as session:
        with repeating(write, lambda: daemon.get_many(range(-100, 0)), pause=0.03):
            yield


@pytest.fixture(scope="module")
def gtid_server(start_mysql):
    with start_mysql("mysql", *GTIDS) as server:
        yield server


@pytest.mark.xdist_group("gtids")
@pytest.mark.parametrize("options", [[], ["--no-create-info", "--insert-ignore"]], ids=["whole", "data alone"])
def test_mysqldump_of_a_server_with_gtids(gtid_server, serve, tmp_path, options):
    db = make_table(Mysql(gtid_server))
    restore = dumps.mysqldump(db, tmp_path / "shop.sql", *options)
    db.sql("DELETE FROM t WHERE id > 1")
    daemon = serve(db)
    with attack_and_writes(db, daemon):
        next_second()
        restore()
        assert_served_within_3_seconds(daemon)


def test_myloader_and_shards(mysql, serve, tmp_path):
    for number in range(3):
        make_table(mysql, f"t_{number}", ROWS[number::3])
    restore = dumps.mydumper(mysql, tmp_path / "export")
    mysql.script("DELETE FROM t_0", "DELETE FROM t_1 WHERE id > 50", "DROP TABLE t_2")
    daemon = serve(mysql, guards={"g": {"tables": ["t_*"], "key": "id"}})
    with attack_and_writes(mysql, daemon, "t_0"):
        next_second()
        restore()
        assert_served_within_3_seconds(daemon)
    assert daemon.status()["shards"]["count"] == 3


@pytest.mark.parametrize("drop", ["logged", "hidden"])
def test_a_table_that_is_filled_long_after_it_was_made_while_the_application_writes(mysql, serve, drop):
    daemon = serve(make_table(mysql, rows=[1]), {"audit_rate": 0})
    with attack_and_writes(mysql, daemon):
        next_second()
        mysql.script(f"SET sql_log_bin = {int(drop == 'logged')}", "DROP TABLE t", "SET sql_log_bin = 0",
                     "CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        daemon.wait_trusted(generation=2)
        time.sleep(1.5)
        mysql.fill("t", ROWS[0], ROWS[-1])
        assert_served_within_3_seconds(daemon)


@pytest.mark.parametrize("db", ["mariadb", "mysql", "mysql57"], indirect=True)
@pytest.mark.parametrize("write", ["INSERT INTO t VALUES (500, 1)", "UPDATE t SET id = 500 WHERE id = 1"])
def test_any_write_to_a_quiet_table(db, serve, write):
    daemon = serve(make_table(db), {"audit_rate": 0})
    next_second()
    db.script("SET sql_log_bin = 0", write)
    assert_served_within_3_seconds(daemon, [500])
    assert "without the binlog" in daemon.log


@pytest.mark.parametrize("columns, wait", [("v BIGINT, id INT PRIMARY KEY", False),
                                           ("v INT, id INT PRIMARY KEY", True)])
def test_logged_writes_to_a_table_whose_columns_have_changed_places(mysql, serve, columns, wait):
    daemon = serve(make_table(mysql))
    daemon.cache(7)
    if wait:
        next_second()
    mysql.script("SET sql_log_bin = 0", "DROP TABLE t", f"CREATE TABLE t ({columns})", "INSERT INTO t VALUES (1, 7)",
                 "SET sql_log_bin = 1", "INSERT INTO t VALUES (2, 500)", "UPDATE t SET v = 3 WHERE id = 7")
    assert daemon.get(500, route="check").status == 200
    assert daemon.request("GET", "/v1/lookup/g/7?fresh=1").data == {"id": 7, "v": 3}


@pytest.mark.parametrize("writes", [["DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, v INT)"], []],
                         ids=["made anew", "filled"])
def test_no_snapshot_outlives_a_restore_while_keysieve_is_stopped(mysql, serve, tmp_path, writes):
    first = serve(make_table(mysql), state_dir=tmp_path)
    wait_until((tmp_path / "g.snapshot").exists)
    first.stop()
    next_second()
    mysql.script("SET sql_log_bin = 0", *writes, "INSERT INTO t VALUES (500, 1)")
    daemon = serve(mysql, state_dir=tmp_path)
    assert daemon.get(500).status == 200
    assert "without the binlog" in daemon.log


def test_the_shared_cache_does_not_bring_back_a_row_from_before_a_restore(mysql, serve, start_redis):
    redis = start_redis()
    daemon = serve(make_table(mysql), redis=redis.config)
    wait_until(lambda: daemon.resp()("DEL", "g:7") is not None and daemon.get(7).data and
               redis("KEYS", "keysieve:row:*"))
    next_second()
    mysql.script("SET sql_log_bin = 0", "DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, v INT)",
                 "INSERT INTO t VALUES (7, 2)")
    daemon.wait_trusted(generation=2)
    assert daemon.get(7).data["v"] == 2


def test_ordinary_work_is_not_taken_for_a_hidden_write(mysql, serve):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2)",
                 "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)",
                 "INSERT INTO t VALUES (1, 1), (2, 2)")
    daemon = serve(mysql)
    for statements in (["BEGIN", "INSERT INTO t VALUES (3, 1), (4, 1)"], ["ROLLBACK", "FLUSH TABLES"],
                       ["DELETE FROM parent WHERE id = 2"], ["OPTIMIZE TABLE t"], ["INSERT INTO t VALUES (5, 1)"]):
        mysql.script(*statements)
        time.sleep(1.2)
    assert daemon.status()["generation"] == 1 and "untrusted" not in daemon.log


def test_what_the_looks_cost(own_mysql, serve):
    db = own_mysql()
    guards = {f"g{number}": {"table": f"t{number}", "key": "id", "audit_rate": 0} for number in range(5)}
    for guard in guards.values():
        make_table(db, guard["table"])
    daemon = serve(db, guards=guards)
    db.script("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON", "SET sql_log_off = 1")

    def statements_a_second(like):
        start = time.monotonic()
        db.sql("TRUNCATE mysql.general_log")
        time.sleep(4)
        logged = db.sql("SELECT argument FROM mysql.general_log WHERE user_host LIKE ? AND argument LIKE ?",
                        "%keysieve%", like)
        return sum(str(text).count(";") + 1 for text, in logged) / (time.monotonic() - start)

    assert 1 < statements_a_second("%") <= 5
    with repeating(*(lambda name=name: daemon.get(-1, name) for name in guards), pause=0.02):
        assert 0 < statements_a_second("%UPDATE_TIME%") <= 1.3
