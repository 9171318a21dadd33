"""`big_integers` and `uuid`."""

import uuid

import pytest

from e2e.harness.daemon import run
from rig.keysieve import write_config

OLD, NEW = uuid.UUID("6ccd780c-baba-1026-9564-5b8c656024db"), uuid.UUID("01020304-0506-0708-090a-0b0c00000000")


def swapped(value):
    return value.bytes[6:8] + value.bytes[4:6] + value.bytes[:4] + value.bytes[8:]


def test_integers_beyond_doubles_become_strings(db, serve):
    db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, v BIGINT, f DOUBLE PRECISION)")
    values = [7, 2**53, -2**53, 2**53 + 1, -2**53 - 1, 2**63 - 1]
    for value in values:
        db.sql("INSERT INTO t VALUES (?, ?, 1e16)", value, value)
    table = {"table": "t", "key": "id", "columns": ["*"]}
    daemon = serve(db, guards={"g": {**table, "big_integers": "string"}, "numbers": table})
    assert [row["v"] for row in daemon.get_many(values, "numbers").data] == values
    assert daemon.get_many(values).data == [{"id": value, "v": value, "f": 1e16}
                                            for value in [*values[:3], *map(str, values[3:])]]


@pytest.mark.parametrize("kind, stored", [("plain", lambda value: value.bytes), ("swapped", swapped)])
@pytest.mark.parametrize("key", [["id"], ["id", "n"]])
def test_a_uuid_in_a_binary_column(db, serve, kind, stored, key):
    db.sql(f"CREATE TABLE t (id {db.binary_type}, n INT, PRIMARY KEY ({', '.join(key)}))")
    db.sql("INSERT INTO t VALUES (?, 1)", stored(OLD))
    daemon = serve(db, {"key": key, "uuid": kind, "false_positive_rate": 1e-9})
    db.sql("INSERT INTO t VALUES (?, 1)", stored(NEW))
    for value in (OLD, NEW):
        for spelling in (str(value), value.hex.upper()):
            assert daemon.get((spelling, 1)[:len(key)]).data == {"id": str(value), "n": 1}
    assert daemon.get((uuid.UUID(int=5), 1)[:len(key)]).source == "filter"
    assert daemon.get(("0102", 1)[:len(key)]).status == 400


@pytest.mark.parametrize("flavour", ["mysql"])
def test_swapped_is_what_mysql_stores(mysql):
    assert mysql.sql("SELECT UUID_TO_BIN(?, 1)", str(OLD)) == [(swapped(OLD),)]


def test_swapped_needs_a_binary_key(shop, tmp_path):
    config = write_config(tmp_path / "k.toml", shop.url, {"g": {"table": "t", "key": "id", "uuid": "swapped"}})
    assert "needs a binary column" in run("serve", "--config", config).stderr
