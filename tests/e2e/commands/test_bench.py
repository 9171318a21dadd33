"""keysieve bench, against real tables."""

import contextlib
import json
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from e2e.harness.promise import repeating
from rig.keysieve import write_config

GUARD = {"table": "t", "key": "id"}


def bench(db, tmp_path, *options, guards=None, **sections):
    config = write_config(tmp_path / "bench.toml", db.url, guards or {"g": GUARD}, **sections)
    connections = [] if any("--connections" in str(option) for option in options) else ["--connections=8"]
    return run("bench", "--config", config, "--requests", 2000, *connections, *options)


def report(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_four_strategies_beside_a_running_daemon(db, serve, tmp_path):
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    db.fill("t", 1, 50)
    daemon = serve(db)
    figures = report(bench(db, tmp_path, "--json", "--connections=1", guards={"g": {**GUARD, "audit_rate": 0}},
                           listen={"http": f"127.0.0.1:{daemon.port}"}))
    assert (figures["mode"], figures["rows"]) == ("strict", 50)
    cache, nulls, sieve, both = rows = figures["strategies"]
    assert all(row["wrong_answers"] == row["unavailable"] == 0 for row in rows)
    assert all(0 < row["p50_microseconds"] <= row["p99_microseconds"] for row in rows)
    reads = [(row["statements"] - row["fences"]) / (3 if isinstance(db, Mysql) else 1) for row in rows]
    assert reads[0] >= 1650 > reads[1] > 600 > max(reads[2:])
    assert [row["keys_read"] for row in rows] == reads
    assert both["fences"] > 1000 and sieve["memory_bytes"] > cache["memory_bytes"] < nulls["memory_bytes"]
    assert daemon.status()["generation"] == 1


def test_rows_that_come_and_go_are_not_wrong_answers(db, serve, tmp_path):
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    db.fill("t", 1, 50)
    serve(db).stop()
    with contextlib.closing(db.another_session()) as session:
        def flicker():
            session.sql("DELETE FROM t WHERE id <= 40")
            time.sleep(0.02)
            session.fill("t", 1, 40)

        with repeating(flicker, pause=0.05):
            rows = report(bench(db, tmp_path, "--json", "--absent=0.5", "--connections=2"))["strategies"]
    assert [row["wrong_answers"] for row in rows] == [0] * 4


def test_its_count_of_statements_is_the_servers(mysql, tmp_path):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    mysql.fill("t", 1, 5000)
    mysql.script("SET GLOBAL log_output = 'TABLE'", "TRUNCATE mysql.general_log", "SET GLOBAL general_log = 1")
    try:
        rows = report(bench(mysql, tmp_path, "--json", "--choice", "zipf"))["strategies"]
    finally:
        mysql.sql("SET GLOBAL general_log = 0")
    logged = [text for text, in mysql.sql("SELECT CONVERT(argument USING latin1) FROM mysql.general_log")]
    fences = sum(row["fences"] for row in rows)
    selects = sum(text.count("`id` IN (") for text in logged)
    assert sum(row["statements"] for row in rows) - fences == selects * 3 / 2  # One sets up each pair.
    # Each of the four daemons also sends some as it starts.
    heads = sum(text.count("SHOW MASTER STATUS") + text.count("SHOW BINARY LOG STATUS") for text in logged)
    assert fences <= heads < fences + 200


def test_it_keeps_to_the_budget(shop, tmp_path):
    rows = report(bench(shop, tmp_path, "--json", "--connections=64", database={"max_reads_per_second": 50}))
    for row in rows["strategies"]:
        assert row["statements"] - row["fences"] <= 50 * 2000 / row["requests_per_second"] + 3


def test_it_adds_nothing_to_sqlite(shop, tmp_path):
    result = bench(shop, tmp_path)
    assert "no feed and no fences" in result.stderr
    assert "100 rows, no feed" in result.stdout and "cache + both" in result.stdout
    assert shop.sql("SELECT name FROM sqlite_master") == [("t",)]


def test_it_adds_nothing_to_postgres(postgres, tmp_path):
    postgres.script("CREATE TABLE t (id UUID PRIMARY KEY)", "INSERT INTO t VALUES (gen_random_uuid())")
    assert report(bench(postgres, tmp_path, "--json"))["mode"] == "no feed"
    assert postgres.sql("SELECT * FROM pg_publication") == []


@pytest.mark.parametrize("column, keys", [
    ("TEXT COLLATE NOCASE", ["a/b c?#%", "é", "", "..", "x" * 5000]), ("BLOB", [b"\0\xff", b"ab"]),
    ("INTEGER", [-5, 2**63 - 1])])
@pytest.mark.parametrize("share", [0, 1])
def test_any_keys(sqlite, tmp_path, column, keys, share):
    sqlite.sql(f"CREATE TABLE t (id {column} PRIMARY KEY)")
    for key in keys:
        sqlite.sql("INSERT INTO t VALUES (?)", key)
    rows = report(bench(sqlite, tmp_path, "--json", "--absent", share))["strategies"]
    assert [row["wrong_answers"] + row["unavailable"] for row in rows] == [0] * 4
    assert (rows[0]["statements"] > 100) == bool(share)


def test_bad_use_names_its_cause(shop, tmp_path):
    for options, guards, code, cause in [
            (["--absent", "80"], None, 2, "from 0 to 1"), (["--absent", "nan"], None, 2, "from 0 to 1"),
            (["--choice", "normal"], None, 2, "zipf"), (["--connections=1e6"], None, 2, "4,000"),
            (["--guard", "h"], None, 1, 'no guard "h"'), ([], {"a": GUARD, "b": GUARD}, 1, "--guard: a, b")]:
        result = bench(shop, tmp_path, *options, guards=guards)
        assert (result.returncode, result.stdout) == (code, "") and cause in result.stderr
    shop.sql("DELETE FROM t")
    assert "no rows" in bench(shop, tmp_path).stderr
