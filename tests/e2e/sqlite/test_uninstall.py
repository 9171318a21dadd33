"""keysieve uninstall, on SQLite."""

import contextlib
import shutil

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Sqlite
from rig import ROOT
from rig.keysieve import write_config

SCHEMA = "SELECT type, name, sql FROM sqlite_master ORDER BY name"


def uninstall(db, **settings):
    config = write_config(db.path.parent / "other.toml", db.url, {"g": {"table": "any", "key": "id"}}, **settings)
    return run("uninstall", "--config", config)


def test_all_of_ours_goes_and_all_of_theirs_stays(shop, serve):
    shop.script("CREATE UNIQUE INDEX i ON t (v)", 'CREATE TABLE "keysieve notes" (note)', "ANALYZE",
                """CREATE TRIGGER "keysieve t(v) mine" AFTER DELETE ON t
                   BEGIN INSERT INTO "keysieve notes" VALUES (1); END""")
    schema = shop.sql(SCHEMA)
    shop.sql('CREATE TABLE "odd ""]" (id INTEGER PRIMARY KEY)')
    daemon = serve(shop, guards={"g": {"table": "t", "key": "id"}, "odd": {"table": 'odd "]', "key": "id"}})
    daemon.stop()
    assert "keysieve_log" in daemon.log and "keysieve uninstall" in daemon.log
    shop.script('ALTER TABLE "odd ""]" RENAME TO renamed', "ANALYZE")
    added = len(shop.sql(SCHEMA)) - len(schema) - 1

    *statements, last = uninstall(shop).stdout.splitlines()
    assert (len(statements), statements[-1]) == (added, 'DROP TABLE "keysieve_log";')
    assert last == "ok: nothing of keysieve's is left"
    assert [row for row in shop.sql(SCHEMA) if row[1] != "renamed"] == schema
    assert not shop.sql("SELECT * FROM sqlite_stat1 WHERE tbl = 'keysieve_log'")
    assert uninstall(shop).stdout == "ok: keysieve has added nothing\n"


@pytest.mark.parametrize("stored", ["v1/shop.db", "v1-service/shop.db", "v2-service/east.db"])
def test_what_earlier_releases_added(tmp_path, stored):
    path = shutil.copyfile(ROOT / "tests/e2e/stored" / stored, tmp_path / "shop.db")
    with contextlib.closing(Sqlite(path)) as db:
        theirs = [row for row in db.sql(SCHEMA) if "keysieve" not in row[1]]
        assert uninstall(db).returncode == 0
        assert db.sql(SCHEMA) == theirs


def test_an_open_transaction_is_not_failed(shop, serve):
    serve(shop).stop()
    schema = shop.sql(SCHEMA)
    shop.script("BEGIN", "SELECT * FROM t")
    result = uninstall(shop, database={"timeout": "100ms"})
    assert (result.returncode, result.stdout) == (1, "") and "transaction open" in result.stderr
    shop.script("DELETE FROM t", "COMMIT")
    assert shop.sql(SCHEMA) == schema
