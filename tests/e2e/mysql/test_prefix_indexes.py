"""Keys whose index holds only the start of each value, or that have none."""

import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import repeating
from rig.keysieve import write_config

SLUG = {"key": "slug", "false_positive_rate": 1e-9}


@pytest.mark.parametrize("column", ["VARCHAR(200)", "TEXT", "LONGTEXT CHARSET latin1"])
def test_keys_that_share_their_prefix_are_told_apart(mysql, serve, column):
    mysql.script(f"CREATE TABLE t (id INT PRIMARY KEY, slug {column}, KEY (slug(4)))",
                 "INSERT INTO t VALUES (2, 'shirt-red'), (1, 'shirt-blue'), (3, NULL), (4, 'Shirt-Red')")
    daemon = serve(mysql, SLUG)
    mysql.sql("INSERT INTO t VALUES (5, 'shirt-é')")
    assert [daemon.cache(slug)["id"] for slug in ("shirt-red", "SHIRT-BLUE", "shirt-é")] == [2, 1, 5]
    assert [daemon.get(slug).source for slug in ("shir", "shirt-green", "")] == ["filter"] * 3


def test_a_blob_key(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, slug BLOB, KEY (slug(1)))", "INSERT INTO t VALUES (1, x'0100')")
    daemon = serve(mysql, SLUG)
    mysql.sql("INSERT INTO t VALUES (2, x'01ff')")
    assert [row and row["id"] for row in daemon.get_many(["0100", "01ff", "01"]).data] == [1, 2, None]


def test_a_spelling_that_the_index_misses_does_not_deny_one_that_it_finds(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, slug VARCHAR(40) COLLATE utf8mb4_unicode_ci, KEY (slug(6)))",
                 "INSERT INTO t VALUES (1, 'strasse-1'), (2, 'straße-2')")
    daemon = serve(mysql, {**SLUG, "ttl": "0s"})
    for other, stored in [("straße-1", "strasse-1"), ("\u200bstrasse-1", "strasse-1"), ("strasse-2", "straße-2")]:
        assert not mysql.sql("SELECT id FROM t FORCE INDEX (slug) WHERE slug = ?", other)
        assert daemon.get(other).status == 404
        assert [daemon.get(stored).status, daemon.get(stored, route="check").status] == [200, 200]
        assert daemon.get_many([other, stored]).data[1]["slug"] == stored


@pytest.mark.parametrize("primary", ["id", "at DESC, name, id"])
def test_a_scan_goes_by_the_primary_key_and_loses_no_row_that_moves(mysql, serve, primary):
    mysql.sql("CREATE TABLE t (id INT, at TIMESTAMP DEFAULT '2020-01-01', name VARCHAR(9) DEFAULT 'é', slug TEXT,"
              f" PRIMARY KEY ({primary}), KEY (slug(2)), KEY (id))")
    mysql.fill("t", 1, 40_000, slug="CONCAT('slug-', id)", at="'2020-01-01' + INTERVAL id % 3 DAY")
    writer, redis = mysql.another_session(), (daemon := serve(mysql, SLUG)).resp()
    with repeating(lambda: writer.sql("UPDATE t SET id = -id WHERE id >= 39990 OR id <= -39990"), pause=0.002):
        for _ in range(5):
            daemon.rebuild()
            assert all(redis("BF.MEXISTS", "g", *(f"slug-{key}" for key in range(39_990, 40_001))))
    writer.close()
    assert all(all(redis("BF.MEXISTS", "g", *(f"slug-{key}" for key in range(first, 40_001, 4))))
               for first in range(1, 5))


def test_a_key_without_an_index_serves_checks_and_is_never_read(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, slug VARCHAR(9) CHARSET latin1, live INT)",
                 "INSERT INTO t VALUES (1, 'é', 1), (2, 'b', 0)")
    daemon = serve(mysql, {**SLUG, "indexed": False, "where": "live = 1"})
    redis = daemon.resp()
    for _ in range(20):
        assert redis("BF.MEXISTS", "g", "É", "b", "c") == [1, 0, 0]
        time.sleep(0.06)
    assert daemon.metric("database_reads_total") == 0
    mysql.script("UPDATE t SET live = 1", "INSERT INTO t VALUES (3, 'c', 1)")
    assert redis("BF.MEXISTS", "g", "é", "b", "c") == [1, 1, 1]
    assert daemon.get("b").status == 503 and "indexed = false" in daemon.get("b").text
    assert "no lookups" in run("bench", "--config", daemon.config).stderr


@pytest.mark.parametrize("guard, cause", [({}, "is for MySQL and MariaDB"), ({"audit_rate": 5}, "needs reads")])
def test_what_a_key_without_an_index_cannot_have(shop, tmp_path, guard, cause):
    guards = {"g": {"table": "t", "key": "v", "indexed": False, **guard}}
    assert cause in run("serve", "--config", write_config(tmp_path / "k.toml", shop.url, guards)).stderr


def test_a_prefix_needs_a_primary_key(mysql, tmp_path):
    mysql.sql("CREATE TABLE t (slug TEXT, KEY (slug(9)))")
    result = run("doctor", "--config", write_config(tmp_path / "k.toml", mysql.url, {"g": {"table": "t", **SLUG}}))
    assert result.returncode == 1 and "a scan must go by a primary key" in result.stdout
