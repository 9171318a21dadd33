"""What f0c2232 stored: an exact set, and the snapshots of an exact, a composite and two sharded guards.

Each guard has a row for each of STORED, with that number as its `v`. The rows up to 100 and the two outliers were
scanned, 101 to 104 came while the daemon ran, and 105 to 108 are only in the logs. The row 13 of `skus` is not live.
"""

import contextlib
import shutil

import pytest

from e2e.harness.daemon import Daemon, run
from e2e.harness.databases import Sqlite
from rig import ROOT
from rig.process import wait_until

STORED = [number for number in [-7, *range(1, 109), 10**12] if number != 13]
ABSENT = [-8, 0, 13, *range(109, 200), 10**12 + 1]
KEY_OF = {"exact": int, "composite": lambda number: (number % 3, f"A:{number}"),
          "sharded": int, "sharded_text": "C{}".format}


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(ROOT / "tests/e2e/stored/v2-service", tmp_path / "home")


@pytest.fixture
def east(home):
    with contextlib.closing(Sqlite(home / "east.db", "DELETE")) as database:
        yield database


@pytest.fixture
def west(home):
    with contextlib.closing(Sqlite(home / "west.db", "DELETE")) as database:
        yield database


@contextlib.contextmanager
def resumed(home):
    """A daemon whose guards all start from their snapshots, and scan nothing."""
    with Daemon(home / "keysieve.toml") as daemon:
        daemon.wait_trusted()
        wait_until(lambda: daemon.log.count("(from its snapshot)") == len(KEY_OF), 10)
        yield daemon
        for guard in KEY_OF:
            status = daemon.status(guard)
            assert (status["generation"], status["rebuild"]["scanned"]) == (1, 0), daemon.log
        daemon.stop()


def values(daemon, guard, numbers):
    return [row and row["v"] for row in daemon.get_many(map(KEY_OF[guard], numbers), guard).data]


def test_every_stored_key_is_served_without_a_scan_and_the_schemas_stay(home, east, west):
    def schemas():
        return [db.sql("SELECT * FROM sqlite_master ORDER BY name") for db in (east, west)]

    before = schemas()
    with resumed(home) as daemon:
        for guard in KEY_OF:
            assert values(daemon, guard, STORED) == STORED, guard
            absent = daemon.get_many(map(KEY_OF[guard], ABSENT), guard)
            assert (absent.source, any(absent.data)) == ("filter", False), guard
        assert daemon.status("exact")["filter"] == "exact"
    assert schemas() == before
    assert run("doctor", "--config", home / "keysieve.toml").returncode == 0


def test_writes_during_and_after_the_upgrade_are_seen(home, east, west):
    def insert(number):
        east.sql("INSERT INTO coupons VALUES (?, ?)", number, number)
        east.sql("INSERT INTO skus VALUES (?, ?, ?, 1)", number % 3, f"a:{number}", number)
        west.sql("INSERT INTO orders_2 VALUES (?, ?, ?)", number, f"C{number}", number)

    insert(1000)
    east.script("UPDATE skus SET live = 1 WHERE v = 13", "INSERT INTO coupons VALUES (13, 13)",
                "INSERT INTO orders_0 VALUES (13, 'C13', 13)")
    west.sql("INSERT INTO orders_3 VALUES (8, 'C8', 8)")  # It moves to the other database.
    east.sql("DELETE FROM orders_0 WHERE id = 8")
    for table in ("coupons", "skus", "orders_1"):
        east.sql(f"DELETE FROM {table} WHERE v = 5")
    for new in (1001, 1002):  # The second start is from the snapshots that the first one wrote.
        with resumed(home) as daemon:
            insert(new)
            numbers = [8, 13, *range(1000, new + 1)]
            for guard in KEY_OF:
                assert values(daemon, guard, [5, *numbers]) == [None, *numbers], guard


def test_triggers_that_are_now_written_otherwise_are_replaced_without_a_scan(home):
    """Each UNIQUE becomes an index that can be dropped. f0c2232 wrote the same triggers for both."""
    for name in ("east.db", "west.db"):
        with contextlib.closing(Sqlite(home / name, "DELETE")) as db:
            db.script("PRAGMA writable_schema = ON",
                      "UPDATE sqlite_master SET sql = replace(sql, ' UNIQUE', '') WHERE name GLOB 'orders_?'",
                      "UPDATE sqlite_master SET name = 'by_' || tbl_name,"
                      " sql = printf('CREATE UNIQUE INDEX by_%s ON %s (code)', tbl_name, tbl_name)"
                      " WHERE name GLOB 'sqlite_autoindex_orders_*'")
    with contextlib.closing(Sqlite(home / "west.db", "DELETE")) as west:
        west.sql("INSERT INTO orders_2 VALUES (1000, 'C1000', 1000)")
        with resumed(home) as daemon:
            west.sql("INSERT INTO orders_3 VALUES (1001, 'C1001', 1001)")
            for guard in KEY_OF:
                numbers = [*STORED, 1000, 1001] if guard.startswith("sharded") else STORED
                assert values(daemon, guard, numbers) == numbers, guard
        west.script("DROP INDEX by_orders_2", "ALTER TABLE orders_2 DROP COLUMN code")


def test_the_exact_set_holds_its_integers_and_takes_more(home):
    def held():
        asked = "".join(f"{key}\n" for key in [*range(-10, 70_000), 10**12, 10**12 + 1])
        return list(map(int, run("filter", "check", home / "ids.filter", input=asked).stdout.split()))

    assert held() == [-7, *range(1, 13), *range(14, 40_001), 10**12]
    assert run("filter", "add", home / "ids.filter", input="13\n60000\n").returncode == 0
    assert held() == [-7, *range(1, 40_001), 60_000, 10**12]
