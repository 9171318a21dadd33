"""Keys that are not unique, on each database."""

import contextlib
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql, Postgres, Sqlite
from rig.keysieve import write_config
from rig.process import wait_until

FIRST = {"table": "t", "key": "k", "columns": ["*"], "false_positive_rate": 1e-9}
GUARDS = {"g": FIRST, "all": {**FIRST, "rows": "all", "max_rows": 50}}
INDEXES = pytest.mark.parametrize("index", ["k", "k, v", "k, id"])


def ids(daemon, *keys):
    """Of each key's rows, after checking that the other guard serves the first of them."""
    daemon.settle()
    lists = daemon.get_many(keys, "all").data
    assert daemon.get_many(keys).data == [rows and rows[0] for rows in lists]
    return [rows and [row["id"] for row in rows] for rows in lists]


@pytest.mark.sanitized
@INDEXES
def test_the_first_row_and_all_rows_follow_the_table(db, serve, index):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(9), v INT)")
    db.sql(f"CREATE INDEX i ON t ({index})")
    db.sql("INSERT INTO t VALUES (5, 'a', 1), (3, 'a', 2), (9, 'a', 0), (4, 'b', 0), (6, NULL, 0)")
    daemon = serve(db.log_old_rows("t"), guards=GUARDS)
    assert ids(daemon, "a", "b", "c", "a") == [[3, 5, 9], [4], None, [3, 5, 9]]
    assert daemon.status()["keys"] == 2
    for change, expected in [("INSERT INTO t VALUES (1, 'a', 7)", [[1, 3, 5, 9], [4], None]),
                             ("DELETE FROM t WHERE id < 4", [[5, 9], [4], None]),
                             ("UPDATE t SET k = 'c' WHERE id = 5", [[9], [4], [5]]),
                             ("UPDATE t SET k = 'a' WHERE id = 4", [[4, 9], None, [5]]),
                             ("UPDATE t SET id = 2 WHERE id = 9", [[2, 4], None, [5]])]:
        for guard in GUARDS:
            daemon.cache("a", guard)
        db.sql(change)
        assert ids(daemon, "a", "b", "c") == expected
    assert daemon.status()["generation"] == 1


@INDEXES
def test_a_list_is_never_cut_short(db, serve, index):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, k INT, v INT)")
    db.sql(f"CREATE INDEX i ON t ({index})")
    db.fill("t", 1, 101)
    db.sql("UPDATE t SET k = id % 2, v = -id")
    daemon = serve(db, guards=GUARDS)
    assert ids(daemon, 0) == [list(range(2, 101, 2))]
    reply = daemon.get(1, "all")
    assert reply.status == 503 and "more than 50 rows" in reply.text
    assert [daemon.get(1).data["id"], daemon.get(1, "all", "check").status] == [1, 200]
    # A key that is known to exist is not read again and again for checks.
    for _ in range(2):
        reads = daemon.metric("database_reads_total")
        for _ in range(50):
            assert daemon.get(1, "all", "check").status == 200
            time.sleep(0.02)
    assert daemon.metric("database_reads_total") - reads <= 1
    # Nor for lookups, until it changes.
    assert daemon.metric("answers_total", guard="all", source="cache", result="unavailable") == 0
    assert daemon.get(1, "all").text == reply.text
    assert daemon.metric("answers_total", guard="all", source="cache", result="unavailable") == 1
    db.sql("DELETE FROM t WHERE id = 1")
    assert ids(daemon, 1) == [list(range(3, 102, 2))]


def test_large_lists_are_whole_or_an_error(db, serve):
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY, k INT, v {'LONGTEXT' if isinstance(db, Mysql) else 'TEXT'})")
    db.sql("CREATE INDEX i ON t (k, id)" if isinstance(db, Postgres) else "CREATE INDEX i ON t (k)")
    for key in range(60):
        db.sql("INSERT INTO t VALUES (?, ?, ?)", key, min(key // 6, 5), "x" * 200_000)
    daemon = serve(db, guards=GUARDS, database={"timeout": "60s"})
    assert ids(daemon, *range(5), 9) == [*(list(range(key * 6, key * 6 + 6)) for key in range(5)), None]
    assert "limit of 4 MiB" in daemon.get(5, "all").text and daemon.get(5).data["id"] == 30


@pytest.mark.parametrize("primary", ["id", "id, at"])
@pytest.mark.parametrize("index", ["k", "k, at"])
def test_rows_of_mixed_sizes_keep_their_order_and_none_is_lost(db, serve, primary, index):
    text = "LONGTEXT" if isinstance(db, Mysql) else "TEXT"
    db.script(f"CREATE TABLE t (id INT, at TIMESTAMP NOT NULL, k INT, v {text}, j JSON, PRIMARY KEY ({primary}))",
              f"CREATE INDEX i ON t ({index})")
    for row in range(180):
        body = "x" * (400_000 if row == 90 else [10, 500, 3000, 5000, 3000, 3000, 100][row % 7])
        db.sql("INSERT INTO t VALUES (?, '2020-01-01', ?, ?, ?)", row, row % 60, body, f'["{body}"]')
    daemon = serve(db, guards=GUARDS, database={"timeout": "60s"})
    assert ids(daemon, *range(60)) == [[key, key + 60, key + 120] for key in range(60)]


@contextlib.contextmanager
def reading_at_most(db, rows):
    """SQLite counts nothing that another process can see."""
    def read():
        if isinstance(db, Mysql):
            return sum(db.counter(f"Handler_read_{how}") for how in ("next", "prev", "rnd_next"))
        wait_until(lambda: not db.sql("SELECT FROM pg_stat_activity WHERE usename = 'keysieve'"))
        db.sql("SELECT pg_stat_force_next_flush()")
        return db.sql("SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"
                      " + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)")[0][0]

    before = read()
    yield
    assert 0 < read() - before < rows


@pytest.mark.parametrize("db", ["mariadb", "mysql", "postgres"], indirect=True)
@pytest.mark.parametrize("index", ["k", "k, v"])
def test_a_key_with_very_many_rows_is_not_read_whole(db, serve, index):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, k INT DEFAULT 1, v INT)")
    db.fill("t", 100, 300_000)
    db.sql("INSERT INTO t VALUES (1, 0, 0), (2, 2, 0), (400000, 3, 0)")
    db.script(f"CREATE INDEX i ON t ({index})", "ANALYZE t" if isinstance(db, Postgres) else "ANALYZE TABLE t")
    with reading_at_most(db, 30_000):
        daemon = serve(db, guards={**GUARDS, "bare": {**FIRST, "filter": "none"}})
        assert [row and row["id"] for row in daemon.get_many(range(5), "bare").data] == [1, 100, 2, 400_000, None]
        assert daemon.get(1, "all").status == 503
        assert daemon.resp()("BF.MEXISTS", "g", *range(5)) == [1, 1, 1, 1, 0]
        daemon.stop()


def closed_accounts(db, *indexes):
    """Key 1 has only deleted rows, key 2 has mostly live ones, and key 3 has few."""
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, k INT DEFAULT 1, v INT, deleted INT DEFAULT 1)")
    db.fill("t", 1, 220_000)
    db.script("UPDATE t SET k = 2, deleted = CASE WHEN id < 100 THEN 1 ELSE 0 END WHERE id <= 12000",
              "UPDATE t SET k = 3 WHERE id BETWEEN 12001 AND 12050",
              "UPDATE t SET deleted = 0 WHERE id IN (12040, 12045)")
    db.script(*(f"CREATE INDEX i{number} ON t ({index})" for number, index in enumerate(indexes)))
    db.sql("ANALYZE TABLE t" if isinstance(db, Mysql) else "ANALYZE t")
    return {name: {**guard, "where": "deleted = 0", "filter": "none"} for name, guard in GUARDS.items()}


@pytest.mark.parametrize("index", ["k", "k, v"])
def test_very_many_rows_that_fail_the_condition_are_not_read_whole(db, serve, index):
    guards = closed_accounts(db, index)
    with contextlib.nullcontext() if isinstance(db, Sqlite) else reading_at_most(db, 200_000):
        daemon = serve(db, guards=guards)
        assert ids(daemon, 3, 4) == [[12040, 12045], None] and daemon.get(2).data["id"] == 100
        for guard in [*GUARDS] * 20:
            reply = daemon.get(1, guard)
            assert reply.status == 503 and "an index of the key followed by deleted" in reply.text
            assert daemon.get(1, guard, "check").status == 200
        daemon.stop()


def test_an_index_that_has_the_condition_is_preferred(db, serve):
    guards = closed_accounts(db, "k", "k, deleted")
    with contextlib.nullcontext() if isinstance(db, Sqlite) else reading_at_most(db, 10_000):
        daemon = serve(db, guards=guards)
        assert ids(daemon, 1, 3) == [None, [12040, 12045]]
        daemon.stop()


def test_doctor_refuses_what_serve_refuses(sqlite, tmp_path):
    sqlite.script("CREATE TABLE t (id INT PRIMARY KEY, k TEXT)", "CREATE INDEX i ON t (k)")
    for setting, cause in [({"preload": True}, "needs a unique key"), ({"filter": "exact"}, "not an integer"),
                           ({"key": "k,id"}, "as a list"), ({"uuid": True}, '"plain" or "swapped"'),
                           ({"where": "WHERE id > 0"}, "the word WHERE"), ({"routes": ["/*/{key}"]}, "{any}"),
                           ({"routes": ["/{key:[0-9]+}"]}, "takes no pattern")]:
        config = write_config(tmp_path / "k.toml", sqlite.url, {"g": {**FIRST, **setting}})
        for command in ("doctor", "serve"):
            result = run(command, "--config", config)
            assert result.returncode == 1 and cause in result.stdout + result.stderr


def test_runs_of_every_length_lose_no_key(db, serve):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, k INT, live INT DEFAULT 0)")
    db.fill("t", 1, 40_000, k="CASE WHEN id < 9000 THEN id WHEN id < 20000 THEN id - id % 70 ELSE id - id % 3000 END")
    db.sql("CREATE INDEX i ON t (k)")
    last = [last for last, in db.sql("SELECT max(id) FROM t GROUP BY k")]
    db.sql(f"UPDATE t SET live = 1 WHERE id IN ({', '.join(map(str, last))})")
    keys = [key for key, in db.sql("SELECT DISTINCT k FROM t")]
    daemon = serve(db, {**FIRST, "where": "live = 1"})
    assert all(daemon.resp()("BF.MEXISTS", "g", *keys)) and daemon.status()["keys"] == len(keys)


def test_a_table_without_a_primary_key(db, serve):
    db.sql("CREATE TABLE t (k CHAR(5), id INT, v TEXT)")
    db.script("CREATE INDEX i ON t (k)", "INSERT INTO t VALUES ('a', 1, 'x'), ('a', 1, 'x'), ('b', 2, NULL)")
    daemon = serve(db.log_old_rows("t"), guards=GUARDS)
    assert ids(daemon, "a", "b", "c") == [[1, 1], [2], None]
    assert daemon.cache("b")["v"] is None


def test_all_rows_of_a_unique_key_are_a_list_of_one(db, serve):
    db.script("CREATE TABLE t (k INT PRIMARY KEY, id INT)", "INSERT INTO t VALUES (1, 5)")
    assert ids(serve(db, guards=GUARDS), 1, 2) == [[5], None]


@pytest.mark.parametrize("db", ["mariadb", "mysql", "postgres"], indirect=True)
@pytest.mark.parametrize("time_type", ["DATE", "TIMESTAMP"])
def test_the_first_column_of_a_partitioned_primary_key(db, serve, time_type):
    table = f"CREATE TABLE t (k INT, at {time_type} NOT NULL, id INT, PRIMARY KEY (k, at)) PARTITION BY"
    if isinstance(db, Mysql):
        db.sql(f"{table} KEY (at) PARTITIONS 3")
    else:
        db.script(f"{table} RANGE (at)", "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2021-01-01')",
                  "CREATE TABLE t2 PARTITION OF t DEFAULT")
    db.sql("INSERT INTO t VALUES (1, '2022-01-01', 2), (1, '2020-01-01', 1)")
    daemon = serve(db, guards=GUARDS)
    assert ids(daemon, 1, 2) == [[1, 2], None]
    db.sql("INSERT INTO t VALUES (2, '2023-01-01', 3), (1, '2019-01-01', 0)")
    assert ids(daemon, 1, 2) == [[0, 1, 2], [3]]
    assert daemon.status()["filter"] == "exact"


def test_a_unique_index_that_turns_plain(db, serve):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, k INT)", "CREATE UNIQUE INDEX u ON t (k)",
              "CREATE INDEX i ON t (k)", "INSERT INTO t VALUES (5, 1)")
    daemon = serve(db, guards=GUARDS)
    daemon.cache(1)
    db.script("DROP INDEX u ON t" if isinstance(db, Mysql) else "DROP INDEX u", "INSERT INTO t VALUES (2, 1), (9, 1)")
    daemon.wait_trusted(generation=2)
    assert ids(daemon, 1) == [[2, 5, 9]]


def test_the_advice_is_a_plain_index_and_works(db, tmp_path):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, k VARCHAR(999), UNIQUE (a, id))")
    db.sql("INSERT INTO t VALUES (1, 1, 'x'), (2, 1, 'x')")
    config = write_config(tmp_path / "k.toml", db.url, {"g": {**FIRST, "key": ["k", "a"]}})
    advice = run("doctor", "--config", config).stdout.split("make one with: ")[1].split(";")[0]
    assert advice.startswith("CREATE INDEX")
    db.sql(advice)
    assert run("doctor", "--config", config).returncode == 0


def test_rows_of_another_spelling_join_the_list(db, serve):
    collation = {Sqlite: "COLLATE NOCASE", Mysql: "COLLATE utf8mb4_unicode_ci", Postgres: ""}[type(db)]
    db.script(f"CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(9) {collation})", "CREATE INDEX i ON t (k)")
    daemon = serve(db, guards=GUARDS)
    spellings = ["é", "É", "e", "E", "e\u0301", "f"]
    for number, spelling in enumerate(spellings):
        db.sql("INSERT INTO t VALUES (?, ?)", -number, spelling)
        expected = [[row for row, in db.sql("SELECT id FROM t WHERE k = ? ORDER BY id", key)] or None
                    for key in spellings]
        wait_until(lambda: daemon.get_many(spellings, "all").status == 200)
        wait_until(lambda: [rows and [row["id"] for row in rows]
                            for rows in daemon.get_many(spellings, "all").data] == expected, 5)
