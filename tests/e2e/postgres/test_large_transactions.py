"""Transactions that the server streams while they are open."""

import contextlib
import threading

import pytest

from e2e.harness.promise import count_denials
from rig.process import wait_until

GAP = "guard g is untrusted"


def make_tables(db):
    """A few hundred rows then make a transaction large."""
    db.as_superuser("ALTER ROLE keysieve SET logical_decoding_work_mem = '64kB'")
    db.script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (6, 'old'), (7, 'old')",
              "CREATE TABLE u (id INT PRIMARY KEY)", "CREATE TABLE ballast (id INT)")
    return db


@pytest.fixture
def begin():
    with contextlib.ExitStack() as stack:
        def session_of(db):
            session = stack.enter_context(contextlib.closing(db.another_session()))
            session.sql("BEGIN")
            return session

        yield session_of


def blocks(db):
    return db.sql("SELECT coalesce(sum(stream_count), 0) FROM pg_stat_replication_slots")[0][0]


def stream(db, daemon, session, *statements):
    """Returns once keysieve has been sent what the statements did."""
    before = blocks(db)
    session.script(*statements)
    session.fill("ballast", 1, 2000)
    db.sql("INSERT INTO ballast VALUES (0)")  # A commit, which the next fence must wait for.
    daemon.settle()
    wait_until(lambda: blocks(db) > before)


def checks(daemon, *keys, guard="g"):
    return [daemon.get(key, guard, "check").status for key in keys]


def test_one_on_an_unguarded_table_is_not_put_aside_on_the_server(postgres, serve, begin):
    daemon = serve(make_tables(postgres))
    stream(postgres, daemon, job := begin(postgres))
    assert count_denials(postgres, daemon, range(100, 120)) == 0
    job.sql("COMMIT")
    assert count_denials(postgres, daemon, range(120, 140)) == 0
    assert postgres.sql("SELECT spill_bytes FROM pg_stat_replication_slots") == [(0,)]
    assert daemon.status()["generation"] == 1


@pytest.mark.sanitized
def test_what_is_cached_or_built_before_the_commit_does_not_hide_it(postgres, serve, begin):
    daemon = serve(make_tables(postgres), {"ttl": "1h", "null_ttl": "1h"})
    postgres.script("INSERT INTO t VALUES (9)")
    stream(postgres, daemon, job := begin(postgres), "INSERT INTO t VALUES (8)", "UPDATE t SET v = 'new' WHERE id = 7",
           "DELETE FROM t WHERE id = 6")
    daemon.rebuild()
    postgres.script("INSERT INTO t VALUES (10)", "DELETE FROM t WHERE id = 10")
    stream(postgres, daemon, job, "INSERT INTO t VALUES (10)")
    wait_until(lambda: daemon.get(10).source == "null-cache")
    assert [daemon.cache(key)["v"] for key in (6, 7)] == ["old", "old"]
    wait_until(lambda: daemon.get(8).source == "filter")
    job.sql("COMMIT")
    assert checks(daemon, 8, 10) == [200, 200]
    daemon.settle()
    assert [daemon.get(key).status for key in (6, 8, 10)] == [404, 200, 200] and daemon.get(7).data["v"] == "new"
    assert daemon.status()["keys"] == 4 and GAP not in daemon.log


@pytest.mark.sanitized
def test_interleaved_ones_with_rollbacks(postgres, serve, begin):
    daemon = serve(make_tables(postgres))
    first, second, third = (begin(postgres) for _ in range(3))
    stream(postgres, daemon, first, "INSERT INTO t VALUES (10)", "SAVEPOINT a", "INSERT INTO t VALUES (11)",
           "SAVEPOINT b", "DELETE FROM t WHERE id = 7", "INSERT INTO t VALUES (12)")
    stream(postgres, daemon, second, "INSERT INTO t VALUES (20)")
    stream(postgres, daemon, third, "SAVEPOINT a", "INSERT INTO t VALUES (30)", "RELEASE a")
    stream(postgres, daemon, first, "ROLLBACK TO a", "INSERT INTO t VALUES (13)")
    second.sql("ROLLBACK")
    third.sql("PREPARE TRANSACTION 'x'")
    first.sql("COMMIT")
    postgres.sql("COMMIT PREPARED 'x'")
    assert checks(daemon, 7, 10, 13, 30) == [200] * 4
    postgres.sql("INSERT INTO t VALUES (40)")  # The server does not describe the table again for this.
    wait_until(lambda: checks(daemon, 11, 12, 20, 40) == [404, 404, 404, 200])
    assert daemon.status()["keys"] == 6 and GAP not in daemon.log


@pytest.mark.parametrize("change", ["TRUNCATE t", "ALTER TABLE t DROP v, ADD w INT, ADD v TEXT"])
def test_a_change_of_the_table_counts_only_if_it_commits(postgres, serve, begin, change):
    daemon = serve(make_tables(postgres), {"audit_rate": 0})
    stream(postgres, daemon, job := begin(postgres), "SAVEPOINT a", change, "INSERT INTO t (id) VALUES (8)")
    job.sql("ROLLBACK TO a")
    postgres.sql("INSERT INTO t VALUES (9)")
    job.sql("COMMIT")
    assert count_denials(postgres, daemon, range(100, 104)) == 0 and checks(daemon, 9) == [200]
    daemon.settle()
    assert daemon.status()["generation"] == 1
    stream(postgres, daemon, job, "BEGIN", change, "INSERT INTO t (id) VALUES (8)")
    job.sql("COMMIT")
    assert checks(daemon, 8) == [200]
    daemon.wait_trusted(generation=2)
    assert checks(daemon, 8) == [200]


def test_a_guard_that_is_added_before_the_commit(postgres, serve, begin):
    make_tables(postgres).sql("CREATE PUBLICATION keysieve FOR TABLE t, u")
    daemon = serve(postgres)
    stream(postgres, daemon, job := begin(postgres), "INSERT INTO u VALUES (8)", "INSERT INTO t VALUES (8)")
    with daemon.config.open("a") as config:
        config.write('[guards.u]\ntable = "u"\nkey = "id"\n')
    daemon.reload()
    daemon.wait_trusted()
    job.sql("COMMIT")
    assert checks(daemon, 8, guard="u") == checks(daemon, 8) == [200]
    daemon.settle("u")
    assert checks(daemon, 8, guard="u") == [200] and daemon.status()["generation"] == 1


def test_a_stream_that_breaks_before_the_commit(postgres, serve, begin):
    daemon = serve(make_tables(postgres))
    stream(postgres, daemon, job := begin(postgres), "INSERT INTO t VALUES (8)")
    postgres.as_superuser("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
    wait_until(lambda: daemon.status()["state"] == "untrusted")
    job.sql("COMMIT")
    assert checks(daemon, 8) == [200]
    daemon.wait_trusted(generation=2)
    assert checks(daemon, 8) == [200]


def test_one_that_has_committed_and_is_not_yet_visible(own_postgres, serve, begin):
    db = make_tables(own_postgres("synchronous_standby_names=absent", "synchronous_commit=local"))
    daemon = serve(db, {"ttl": "1h"})
    daemon.cache(7)
    stream(db, daemon, job := begin(db), "SET synchronous_commit = on", "SAVEPOINT a", "INSERT INTO t VALUES (8)",
           "UPDATE t SET v = 'new' WHERE id = 7")
    committer = threading.Thread(target=job.sql, args=["COMMIT"])
    committer.start()
    wait_until(lambda: daemon.status()["keys"] == 3 and daemon.get(7).source == "database")
    assert [daemon.get(key).source for key in (7, 8, 7, 8)] == ["database"] * 4
    db.as_superuser(f"SELECT pg_cancel_backend({job.connection.get_backend_pid()})")  # Which ends its wait.
    committer.join()
    assert daemon.get(7).data["v"] == "new" and daemon.get(8).status == 200


def test_more_keys_than_are_held_cause_a_rebuild_and_take_bounded_memory(postgres, serve, begin):
    make_tables(postgres).sql("CREATE TABLE wordy (id TEXT PRIMARY KEY)")
    daemon = serve(postgres, {"table": "wordy"}, database={"timeout": "60s"})
    before = daemon.peak_memory()
    stream(postgres, daemon, job := begin(postgres), "INSERT INTO wordy VALUES ('first')", "SAVEPOINT a",
           "INSERT INTO wordy SELECT i || repeat('x', 50000) FROM generate_series(1, 1400) i")
    job.script("ROLLBACK TO a", "COMMIT")
    assert checks(daemon, "first") == [200]
    daemon.wait_trusted(generation=2)
    assert checks(daemon, "first") == [200]
    daemon.wait_logged("were not kept")
    assert daemon.peak_memory() - before < 50 << 20
