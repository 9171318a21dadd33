"""An upgrade in place from the first release, aa44181: its config, and all that its daemon left."""

import contextlib
import fcntl
import shutil
from pathlib import Path

import pytest

from e2e.harness.daemon import Daemon, run
from e2e.harness.databases import Sqlite
from e2e.harness.mirror_reader import mirror_reader
from e2e.harness.redis_server import RedisServer
from rig import ROOT
from rig.process import wait_until

# The stored Redis entries are named after the database's absolute path, so the folder must be where it was.
# They have the longest ttl that there is, which ends in December 2036.
HOME = Path("/tmp/keysieve-upgrade-v1")
STORED_IDS = [number for number in range(1, 302) if number != 13]


@pytest.fixture
def home():
    with open(ROOT / "tests/e2e/stored/v1-service/keysieve.toml") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOME, ignore_errors=True)
        shutil.copytree(Path(lock.name).parent, HOME)
        yield HOME
        shutil.rmtree(HOME)


@pytest.fixture
def shop(home):
    with contextlib.closing(Sqlite(home / "shop.db")) as database:
        yield database


@pytest.fixture
def cache(home, monkeypatch):
    with RedisServer(home) as server:
        monkeypatch.setenv("REDIS", server.address)
        monkeypatch.setenv("TOKEN", "secret")
        yield server


@pytest.fixture
def upgrade(home, cache):
    with contextlib.ExitStack() as stack:
        def start():
            daemon = stack.enter_context(Daemon(home / "keysieve.toml", "secret"))
            daemon.wait_trusted()
            return daemon
        yield start


def test_snapshots_and_shared_rows_are_used_and_the_schema_stays(home, shop, upgrade):
    schema = shop.sql("SELECT * FROM sqlite_master ORDER BY name")
    daemon = upgrade()
    wait_until(lambda: daemon.log.count("(from its snapshot)") == 2)

    by_id, by_code = daemon.get(7, "coupon"), daemon.get("C9", "code")
    assert (by_id.source, by_id.data) == ("redis", {"id": 7, "code": "C7", "amount": 7})
    assert (by_code.source, by_code.data) == ("redis", {"id": 9, "code": "C9"})
    assert [row["id"] for row in daemon.get_many(STORED_IDS, "coupon").data] == STORED_IDS
    assert all(daemon.get_many([f"C{number}" for number in STORED_IDS], "code").data)
    assert daemon.get(13, "coupon").status == 404
    assert shop.sql("SELECT * FROM sqlite_master ORDER BY name") == schema
    assert run("doctor", "--config", home / "keysieve.toml").returncode == 0


def test_writes_during_and_after_the_upgrade_are_seen(shop, upgrade):
    shop.sql("INSERT INTO coupons VALUES (1000, 'DURING', 1)")
    shop.sql("UPDATE coupons SET amount = 99 WHERE id = 7")
    daemon = upgrade()
    wait_until(lambda: daemon.log.count("(from its snapshot)") == 2)
    shop.sql("INSERT INTO coupons VALUES (1001, 'AFTER', 1)")

    assert [row["code"] for row in daemon.get_many([1000, 1001], "coupon").data] == ["DURING", "AFTER"]
    assert daemon.get("DURING", "code").data["id"] == 1000
    assert daemon.get(7, "coupon").data["amount"] == 99


def test_routes_aliases_and_tokens_mean_what_they_did(upgrade):
    daemon = upgrade()
    wait_until(lambda: daemon.request("GET", "/v1/gate/coupons/5001").status == 404, pause=0)  # Past the allowance.
    daemon.edit_config("routes =", "miss_allowance = 0\nroutes =")
    daemon.reload()
    for path in ("/coupons/{}", "/shops/3/coupons/{}.json"):
        assert [daemon.request("GET", "/v1/gate" + path.format(key)).status for key in (7, 5000)] == [200, 404]
    assert daemon.request("POST", "/v1/rebuild/coupon").status == 403
    assert daemon.request("POST", "/v1/rebuild/coupon", headers={"Authorization": "Bearer admin"}).status == 202
    client = daemon.resp()
    client("AUTH", "secret")
    assert [client("BF.EXISTS", "laravel_database_bloom:coupon", key) for key in (7, 5000)] == [1, 0]


def test_the_redisson_mirror_keeps_its_size_and_its_keys(shop, cache, upgrade):
    def bits():
        return int.from_bytes(cache("GET", "couponBloom").ljust(4096, b"\0"), "big")

    settings, before = cache("HMGET", "{couponBloom}:config", "size", "hashIterations"), bits()
    shop.sql("INSERT INTO coupons VALUES (13, 'C13', 13), (1000, 'NEW', 1)")
    upgrade()
    wait_until(lambda: bits() != before)
    assert before and bits() & before == before
    assert cache("HMGET", "{couponBloom}:config", "size", "hashIterations") == settings


def test_a_reader_of_the_stored_mirror_runs_across_the_upgrade(home, shop, upgrade):
    with mirror_reader(home / "mirror") as absent:
        assert not absent(5000)  # The old file's lease is over.
        upgrade()
        wait_until(lambda: absent(5000))
        assert not any(map(absent, STORED_IDS))
        shop.sql("INSERT INTO coupons VALUES (5000, 'NEW', 1)")
        wait_until(lambda: not absent(5000))


def test_a_stored_filter_takes_new_keys_and_keeps_its_own(tmp_path):
    """It was made from the lines 1 to 300."""
    stored = shutil.copy(ROOT / "tests/fuzz/corpus/filter_file/v1-blocked", tmp_path)
    keys = "".join(f"{key}\n" for key in [*range(1, 301), "new"])
    assert run("filter", "check", stored, "--absent", input=keys).stdout == "new\n"
    assert run("filter", "add", stored, input="new\n").returncode == 0
    assert run("filter", "check", stored, input=keys).stdout == keys
