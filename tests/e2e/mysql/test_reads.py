"""What reads and scans hold on MySQL and MariaDB, and in keysieve."""

import base64
import contextlib
import signal
import threading

import pymysql
import pytest

from e2e.harness.promise import repeating
from rig.process import freeze, wait_until

UNCACHED = {"ttl": "0s", "null_ttl": "0s", "filter": "none"}
OURS = "FROM information_schema.processlist WHERE user = 'keysieve'"


def ask_in_background(daemon, keys):
    def ask():
        with contextlib.suppress(Exception):
            daemon.get_many(keys)
    threading.Thread(target=ask, daemon=True).start()


def is_sending(db):
    return db.sql(f"SELECT 1 {OURS} AND state IN ('Writing to net', 'Sending to client') AND command = 'Query'")


def assert_lets_go(db, update):
    db.script("SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 8", "BEGIN", "SELECT 1 FROM t FOR UPDATE NOWAIT",
              update, "COMMIT", "ALTER TABLE t COMMENT 'changed'")


def test_locking_statements_never_notice_reads_or_scans(mysql, serve):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    mysql.fill("t", 1, 128)
    daemon = serve(mysql, {"ttl": "0s"})
    with repeating(lambda: daemon.get_many(range(1, 129)).data, daemon.rebuild):
        for turn in range(1500):
            lock = "NOWAIT" if turn % 2 else "SKIP LOCKED"
            assert mysql.sql(f"SELECT id FROM t WHERE id = 1 FOR UPDATE {lock}") == [(1,)]
    assert daemon.metric("database_reads_total") > 30


def test_a_read_is_three_statements_and_is_counted_so(own_mysql, serve):
    db = own_mysql()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    db.sql("INSERT INTO t VALUES (1, REPEAT('x', 100000))")
    daemon = serve(db, {**UNCACHED, "audit_rate": 0}, database={"feed": "none"})
    daemon.get(1)
    counts = [(db.counter("Bytes_sent"), db.counter("Questions"), daemon.metric("database_reads_total"))]
    assert len(daemon.get(1).data["v"]) == 100_000
    counts.append((db.counter("Bytes_sent"), db.counter("Questions"), daemon.metric("database_reads_total")))
    sent, questions, reads = (after - before for before, after in zip(*counts))
    assert (questions - 2, reads) == (3, 3)
    assert sent < 110_000


@pytest.mark.parametrize("rows, size", [(128, 100_000), (2, 15_000_000)])
def test_a_stalled_read_holds_nothing_for_long(mysql, serve, put_proxy_before, rows, size):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGTEXT)")
    mysql.fill("t", 1, rows)
    mysql.sql(f"UPDATE t SET v = REPEAT('z', {size})")
    stalled = put_proxy_before(mysql).stall_at(b"z" * 99)
    daemon = serve(mysql, database={"timeout": "60s", "feed": "none"})
    ask_in_background(daemon, range(1, rows + 1))
    stalled.result(30)
    assert_lets_go(mysql, "UPDATE t SET n = 1 WHERE id = 1")


def test_a_scan_by_a_frozen_keysieve_holds_nothing_for_long(mysql, serve, put_proxy_before):
    mysql.sql("CREATE TABLE t (id VARBINARY(1500) PRIMARY KEY, n INT)")
    mysql.fill("t", 1, 10_000)
    mysql.sql("UPDATE t SET id = RPAD(id, 1500, 'z')")
    stalled = put_proxy_before(mysql).stall_at(b"z" * 99)
    daemon = serve(mysql, database={"timeout": "60s"}, wait=False)
    stalled.result(30)
    freeze(daemon.process)
    try:
        wait_until(lambda: is_sending(mysql))
        assert_lets_go(mysql, "UPDATE t SET n = 1 LIMIT 1")
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_reads_behind_a_table_lock_neither_linger_nor_pile_up(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    wait_until(lambda: not mysql.sql(f"SELECT 1 {OURS} AND command NOT LIKE 'Binlog%'"))
    daemon = serve(mysql, UNCACHED, database={"timeout": "100ms", "connections": 1, "feed": "none"})
    mysql.sql("LOCK TABLES t WRITE")
    for _ in range(12):
        assert daemon.get(1).status == 503
        assert len(mysql.sql(f"SELECT 1 {OURS} AND command = 'Query'")) <= 3
    mysql.sql("UNLOCK TABLES")
    wait_until(lambda: daemon.get(1).status == 200)


def test_a_scan_waits_out_a_table_lock_in_short_statements(mysql, serve, put_proxy_before):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    mysql.fill("t", 1, 30_000)
    locker = mysql.another_session()
    stalled = put_proxy_before(mysql).stall_at(b"\x049999")  # Near the end of the first page.
    daemon = serve(mysql, wait=False)
    stalled.result(30)
    locker.sql("LOCK TABLES t WRITE")
    stalled.result().flowing.set()
    pages = set()
    wait_until(lambda: pages.update(mysql.sql(f"SELECT info {OURS} AND state LIKE '%lock%'")) or len(pages) > 1)
    locker.sql("UNLOCK TABLES")
    daemon.wait_trusted()
    assert (daemon.status()["keys"], "cannot build" in daemon.log) == (30_000, False)
    assert all(daemon.get_many(range(9_900, 10_100)).data)


@pytest.mark.parametrize("small_rows_first", [False, True])
def test_large_rows_are_read_a_few_at_a_time(mysql, serve, small_rows_first):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    mysql.fill("t", 1, 90)
    mysql.sql("UPDATE t SET v = REPEAT('x', 2000000) WHERE id <= 60")
    daemon = serve(mysql, {"ttl": "0s", "filter": "none"}, database={"timeout": "60s", "connections": 1})
    for key in range(61, 71) if small_rows_first else []:
        daemon.get(key)
    before = daemon.peak_memory()
    assert daemon.resp()("EXISTS", *(f"g:{key}" for key in range(1, 101))) == 90
    assert daemon.peak_memory() - before < 40 << 20


def test_a_row_over_the_limit_stays_on_the_server(mysql, serve):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, a LONGBLOB, b LONGTEXT, j JSON)")
    mysql.script("INSERT INTO t (id, a) VALUES (1, REPEAT('x', 80000000)), (4, 'x')",
                 "INSERT INTO t (id, a, b) VALUES (2, REPEAT('x', 9000000), REPEAT('x', 9000000))",
                 "INSERT INTO t (id, j) VALUES (3, JSON_ARRAY(REPEAT('x', 17000000)))")
    daemon = serve(mysql, database={"timeout": "60s"})
    before = daemon.peak_memory()
    for key in (1, 2, 3):
        reply = daemon.get(key)
        assert reply.status == 503 and "16 MiB" in reply.text
    assert daemon.cache(4)["a"] == "eA=="
    assert daemon.peak_memory() - before < 8 << 20


def test_buffers_are_given_back_after_a_large_row(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE big (v LONGBLOB)")
    daemon = serve(mysql, database={"timeout": "60s"})
    before = daemon.memory()
    mysql.sql("INSERT INTO big VALUES (REPEAT('x', 60000000))")
    daemon.settle()
    wait_until(lambda: daemon.memory() - before < 20 << 20, 10)


def test_long_values_of_every_type_are_cached(mysql, serve):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, a TEXT CHARSET latin1, b LONGTEXT CHARSET utf16, c MEDIUMBLOB,"
              " d VARCHAR(2000) CHARSET utf8mb3, e JSON, f GEOMETRY, g LONGTEXT CHARSET gbk, h VARBINARY(2000))")
    mysql.script("""INSERT INTO t VALUES (1, 'é', '😀', x'00ff', '中', '{"a": "é"}', POINT(1, 2), '中', x'ff')""",
                 "INSERT INTO t VALUES (2, '', '', '', '', 'null', NULL, '', '')", "INSERT INTO t (id) VALUES (3)")
    daemon = serve(mysql)
    rows = daemon.get_many([1, 2, 3]).data
    assert [rows[0][column] for column in "abcdegh"] == ["é", "😀", "AP8=", "中", {"a": "é"}, "中", "/w=="]
    assert len(base64.b64decode(rows[0]["f"])) == 25
    assert [daemon.get(key).source for key in (1, 2, 3)] == ["cache"] * 3


AN_ID = "123e4567-e89b-42d3-a456-426614174000"


@pytest.mark.parametrize("old, new, stored, asked", [
    ("INT", "VARCHAR(9)", "007", ["7", "007"]),
    ("BINARY(16)", "CHAR(36)", AN_ID, [AN_ID]),
    ("UUID", "CHAR(36) CHARSET latin1", AN_ID, [AN_ID]),
    ("VARCHAR(9) COLLATE ascii_bin", "VARBINARY(9)", "a", ["a ", "a"]),
    ("VARCHAR(9) COLLATE ascii_bin", "INT", "0", ["x", "0"]),
    ("VARCHAR(9) COLLATE ascii_general_ci", "VARCHAR(9) COLLATE ascii_bin", "abc", ["ABC", "abc"]),
    ("VARCHAR(9) COLLATE ascii_bin", "VARCHAR(9) COLLATE ascii_general_ci", "abc", ["ABC"]),
    ("VARCHAR(9) COLLATE latin1_swedish_ci", "VARCHAR(9) COLLATE ascii_general_ci", "e", ["é", "e"]),
])
def test_a_key_column_that_changed_unseen_is_not_read_as_before(mysql, serve, old, new, stored, asked):
    try:
        mysql.sql(f"CREATE TABLE t (id {old} PRIMARY KEY)")
    except pymysql.Error:
        assert old == "UUID" and not mysql.mariadb
        pytest.skip("only MariaDB has the type")
    daemon = serve(mysql, {"filter": "none"}, database={"feed": "none"})
    mysql.script(f"ALTER TABLE t MODIFY id {new}", f"INSERT INTO t VALUES ('{stored}')")
    for key in asked:
        reply = daemon.get(key)
        assert reply.status == 503 and "changed its type or collation" in reply.text
    daemon.rebuild()
    assert daemon.get(stored.encode().hex() if "BINARY" in new else stored).status == 200
