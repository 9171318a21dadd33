"""The file mirror, read by PHP through the C API."""

import contextlib
import signal
import time

import pytest

from e2e.harness.mirror_reader import mirror_reader
from e2e.harness.promise import repeating
from rig.process import freeze, wait_until

STALENESS = 0.1


@pytest.fixture
def mirrored(serve, tmp_path):
    path = tmp_path / "mirror"
    guard = {"false_positive_rate": 1e-7, "mirrors": [{"layout": "file", "path": "mirror"}]}
    with contextlib.ExitStack() as stack:
        def start(db, **settings):
            daemon = serve(db, {**guard, **settings})
            wait_until(lambda: daemon.status()["mirrors"][0]["state"] in ("fresh", "failing"))
            return daemon, stack.enter_context(mirror_reader(path))

        yield start


@pytest.mark.sanitized
def test_a_reader_follows_inserts_rebuilds_and_restarts(shop, mirrored, tmp_path):
    daemon, absent = mirrored(shop)
    wait_until(lambda: absent(999))
    assert not any(absent(key) for key in (7, "007", "+7", "malformed"))
    with repeating(daemon.rebuild):
        for key in range(200, 215):
            shop.sql("INSERT INTO t (id) VALUES (?)", key)
            time.sleep(STALENESS)
            assert not any(absent(old) for old in range(200, key + 1))
    assert daemon.status()["mirrors"][0]["builds"] > 3
    wait_until(lambda: absent(999))
    daemon.stop()
    assert not absent(999)
    shop.sql("INSERT INTO t (id) VALUES (999)")
    mirrored(shop)
    wait_until(lambda: absent(998))
    assert not absent(999)
    (tmp_path / "mirror").unlink()
    wait_until((tmp_path / "mirror").exists)


@pytest.mark.parametrize("fault", ["frozen", "killed", "untrusted"])
def test_the_lease_runs_out(shop, mirrored, fault):
    daemon, absent = mirrored(shop)
    wait_until(lambda: absent(999))
    {"frozen": lambda: freeze(daemon.process), "killed": daemon.kill,
     "untrusted": lambda: shop.sql("ALTER TABLE t RENAME TO u")}[fault]()
    time.sleep(STALENESS)
    assert not absent(999)
    if fault == "frozen":
        daemon.process.send_signal(signal.SIGCONT)
        wait_until(lambda: absent(999))


def test_a_reader_compares_text_as_the_server_does(mysql, mirrored):
    mysql.sql("CREATE TABLE t (id VARCHAR(20) COLLATE utf8mb4_unicode_ci PRIMARY KEY)")
    mysql.sql("INSERT INTO t VALUES ('Straße'), ('券😀')")
    _, absent = mirrored(mysql)
    for key in ("strasse", "STRÁSSE ", "strase", " strasse", "券😀", "券😁", "券"):
        if mysql.sql("SELECT 1 FROM t WHERE id = ?", key):
            assert not absent(key)
        else:
            wait_until(lambda: absent(key))


@pytest.mark.parametrize("column, stored, same", [
    ("TEXT COLLATE NOCASE", "abc", "ABC"), ("TEXT COLLATE RTRIM", "abc", "abc  "), ("BLOB", b"\xab\xcd", "ABcd")])
def test_a_reader_compares_keys_as_sqlite_does(sqlite, mirrored, column, stored, same):
    sqlite.sql(f"CREATE TABLE t (id {column} PRIMARY KEY)")
    sqlite.sql("INSERT INTO t VALUES (?)", stored)
    _, absent = mirrored(sqlite)
    wait_until(lambda: absent("abce"))
    assert not absent(same)


def test_another_file_at_the_path_is_kept(shop, mirrored, tmp_path):
    (tmp_path / "mirror").write_text("precious")
    daemon, absent = mirrored(shop)
    assert "will not overwrite" in daemon.status()["mirrors"][0]["problem"]
    assert not absent(999) and (tmp_path / "mirror").read_text() == "precious"


def test_a_second_daemon_leaves_the_path_alone(shop, mirrored):
    _, absent = mirrored(shop)
    second, _ = mirrored(shop)
    assert "another guard or daemon" in second.status()["mirrors"][0]["problem"]
    wait_until(lambda: absent(999))


def test_an_exact_set_is_mirrored_as_a_bloom_filter_that_grows_with_it(shop, mirrored, tmp_path):
    shop.fill("t", 101, 30_000)
    daemon, absent = mirrored(shop)
    size = (tmp_path / "mirror").stat().st_size
    shop.fill("t", 30_001, 90_000)
    time.sleep(STALENESS)
    wait_until(lambda: (tmp_path / "mirror").stat().st_size > size and absent(90_001))
    assert not any(absent(key) for key in range(1, 90_001, 97))
    assert daemon.status()["filter"] == "exact"
    assert (tmp_path / "mirror").read_bytes()[8:16] == bytes([1, 0, 0, 0, 0, 0, 0, 0])  # Version 1, blocked.


def test_a_reader_knows_each_part_of_a_key(mysql, mirrored):
    mysql.script("CREATE TABLE t (a VARCHAR(9) COLLATE utf8mb4_general_ci, id BINARY(16), n INT, live INT,"
                 " KEY (a, id, n))", f"INSERT INTO t VALUES ('x:y', x'{'01' * 8}{'02' * 8}', 7, 0)")
    absent = mirrored(mysql, key=["a", "id", "n"], uuid="swapped", where="live = 1")[1]
    key = "X%3Ay:01010101-0101-0101-0202-020202020202:007"
    wait_until(lambda: absent(key))
    mysql.sql("UPDATE t SET live = 1")
    time.sleep(STALENESS)
    assert not absent(key) and not absent("malformed")
    wait_until(lambda: absent(key + "0"))
