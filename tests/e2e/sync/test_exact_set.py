"""filter = "auto" and "exact", in the daemon. The commands' own tests cover their exact sets."""

import pytest

from e2e.harness.daemon import run
from rig.keysieve import write_config
from rig.process import wait_until


def passing(daemon, keys):
    return [key for key, passed in zip(keys, daemon.resp()("BF.MEXISTS", "g", *keys)) if passed]


def test_dense_ids_with_outliers_get_a_set_without_false_positives(db, serve):
    db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY)")
    db.fill("t", 1, 30_000)
    outliers = [-2**63, -5, 10**12, 2**63 - 1]
    db.sql("INSERT INTO t VALUES " + ", ".join(f"({key})" for key in outliers[:2]))
    daemon = serve(db)
    db.sql("INSERT INTO t VALUES " + ", ".join(f"({key})" for key in outliers[2:]))
    near = [key + step for key in outliers for step in (-1, 1)]
    assert passing(daemon, [*range(29_999, 39_000), *near, *outliers]) == [29_999, 30_000, *outliers]
    status = daemon.status()
    assert (status["filter"], status["predicted_false_positive_rate"], status["fill"]) == ("exact", 0, 0)
    assert status["filter_bytes"] < 30_000 // 2


@pytest.mark.parametrize("kind, becomes", [("auto", "blocked"), ("exact", "exact")])
def test_a_table_that_turns_sparse_loses_no_key_nor_does_its_snapshot(sqlite, serve, tmp_path, kind, becomes):
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    sqlite.fill("t", 1, 30_000)
    daemon = serve(sqlite, {"filter": kind}, state_dir=tmp_path / "state")
    assert daemon.status()["filter"] == "exact"
    sqlite.sql("INSERT INTO t SELECT id * 1000003 FROM t WHERE id <= 5000")
    keys = [*range(1, 5001), *range(1000003, 5000 * 1000003, 1000003)]
    assert passing(daemon, keys) == keys
    assert (daemon.status()["filter"], daemon.status()["generation"]) == (becomes, 1)
    daemon.stop()
    daemon = serve(sqlite, {"filter": kind}, state_dir=tmp_path / "state")
    daemon.wait_logged("(from its snapshot)")
    assert daemon.status()["filter"] == becomes
    assert passing(daemon, keys) == keys


def test_text_keys_get_a_blocked_filter_and_cannot_have_an_exact_set(sqlite, serve, tmp_path):
    sqlite.sql("CREATE TABLE t (id TEXT PRIMARY KEY)")
    assert serve(sqlite).status()["filter"] == "blocked"
    config = write_config(tmp_path / "exact.toml", sqlite.url, {"g": {"table": "t", "key": "id", "filter": "exact"}})
    result = run("serve", "--config", config)
    assert result.returncode == 1 and 'its key is not an integer, so filter cannot be "exact"' in result.stderr


def test_an_exact_set_loses_no_key_when_its_column_becomes_text(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    daemon = serve(mysql, {"filter": "exact"})
    mysql.script("ALTER TABLE t MODIFY id VARCHAR(20)", "INSERT INTO t VALUES ('Abc'), ('12345678')")
    wait_until(lambda: daemon.status()["generation"] > 1 and passing(daemon, ["nope"]) == [])
    assert passing(daemon, ["1", "abc", "12345678", "01"]) == ["1", "abc", "12345678"]
    assert daemon.status()["filter"] == "blocked" and "the next start will fail" in daemon.log
