"""A read keeps a bounded number of bytes, on every database."""

import pytest

from e2e.harness.databases import Postgres, Sqlite
from rig.process import wait_until

MIB = 1 << 20


def repeated(db, count):
    return f"printf('%.{count}c', 'x')" if isinstance(db, Sqlite) else f"REPEAT('x', {count})"


def make_table(db, name):
    db.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY, v {'TEXT' if isinstance(db, Postgres) else 'LONGTEXT'})")


def test_a_request_for_more_than_a_reply_holds_is_refused_near_that_limit(db, serve):
    make_table(db, "t")
    db.fill("t", 1, 256)
    db.sql(f"UPDATE t SET v = {repeated(db, 2_000_000)} WHERE id <= 80")
    daemon = serve(db, {"ttl": "0s"}, database={"timeout": "60s", "connections": 2})
    before = daemon.peak_memory()
    reply = daemon.get_many(range(1, 257))
    assert reply.status == 413 and "64 MiB" in reply.text
    assert daemon.peak_memory() - before < 110 * MIB
    assert [len(row["v"] or "") for row in daemon.get_many(range(71, 91)).data] == [2_000_000] * 10 + [0] * 10


@pytest.mark.parametrize("kind, value", [("jsonb", "to_jsonb({})"), ("json", "to_json({})"), ("text[]", "ARRAY[{}]"),
                                         ("bytea", "convert_to({}, 'UTF8')")])
def test_a_compressed_value_that_is_too_large_stays_on_the_server(postgres, serve, kind, value):
    postgres.sql(f"CREATE TABLE t (id INT PRIMARY KEY, v {kind})")
    for key, size in enumerate([30_000_000, 100_000], 1):
        postgres.sql(f"INSERT INTO t VALUES ({key}, {value.format(repeated(postgres, size))})")
    daemon = serve(postgres, database={"timeout": "60s"})
    before = daemon.peak_memory()
    reply = daemon.get(1)
    assert reply.status == 503 and "16 MiB" in reply.text
    assert daemon.peak_memory() - before < 20 * MIB
    assert len(daemon.get(2).text) > 100_000


def test_the_memory_for_a_large_change_is_given_back(db, serve):
    make_table(db, "t")
    daemon = serve(db, database={"timeout": "60s"})
    before = daemon.memory()
    db.sql(f"INSERT INTO t VALUES (1, {repeated(db, 60_000_000)})")
    daemon.settle()
    wait_until(lambda: daemon.memory() - before < 20 * MIB, 15)
    assert daemon.get(1, route="check").status == 200 and daemon.status()["generation"] == 1
