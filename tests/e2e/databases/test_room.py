"""keysieve keeps to its share of a server's connections, walsenders and slots."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pymysql
import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Postgres
from e2e.harness.promise import count_denials
from rig.keysieve import write_config
from rig.process import wait_until

GUARDS = {"g": {"table": "t", "key": "id"}}
PATIENT = {"timeout": "120s"}
SERVERS = ["mariadb", "mysql", "mysql57", "postgres"]


def make_table(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    db.fill("t", 1, 2000)
    return db


def doctor(db, tmp_path):
    return run("doctor", "-c", write_config(tmp_path / "doctor.toml", db.url, GUARDS))


def held(db):
    """The ids of keysieve's connections."""
    return set(db.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'keysieve'" if isinstance(db, Postgres) else
                      "SELECT id FROM information_schema.processlist WHERE user = 'keysieve'"))


def read_behind_a_lock(db, daemon, until):
    """Has lookups pile up, one after another, until the condition holds. Returns their statuses."""
    asked = []
    with ThreadPoolExecutor(200) as threads, contextlib.closing(db.another_session()) as session:
        session.sql("BEGIN; LOCK t" if isinstance(db, Postgres) else "LOCK TABLES t WRITE")
        wait_until(lambda: asked.append(threads.submit(daemon.status_of, len(asked) + 1)) or until(), 25, pause=0.05)
    return {each.result() for each in asked}


@pytest.mark.long
@pytest.mark.sanitized
@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_reads_stop_short_of_an_accounts_limit_and_idle_connections_go_back(db, serve):
    make_table(db)
    postgres = isinstance(db, Postgres)
    if postgres:
        db.as_superuser("ALTER ROLE keysieve CONNECTION LIMIT 10")
    else:
        db.sql("ALTER USER keysieve WITH MAX_USER_CONNECTIONS 10")
    daemon = serve(db, {"audit_rate": 0}, database=PATIENT)
    daemon.settle()
    wait_until(lambda: len(held(db)) == 3)
    statuses = read_behind_a_lock(db, daemon, lambda: len(held(db)) == 6 and daemon.metric("connections") > 20)
    assert len(held(db)) <= 7  # One may be closing.
    assert statuses <= ({200, 503} if postgres else {200})  # PostgreSQL waits only briefly for a lock.
    wait_until(lambda: len(held(db)) == 3)
    assert daemon.get(2000).status == 200 and count_denials(db, daemon, range(3000, 3005)) == 0


@pytest.mark.parametrize("db", SERVERS, indirect=True)
def test_doctor_reads_the_limits_with_the_manuals_grants(db, tmp_path):
    make_table(db)
    if isinstance(db, Postgres):
        assert "room for 8 more nodes: max_wal_senders is 10" in doctor(db, tmp_path).stdout
        db.sql("ALTER DATABASE shop CONNECTION LIMIT 15")
        limit = "the database's CONNECTION LIMIT"
    else:
        assert "more nodes: max_connections is 151" in doctor(db, tmp_path).stdout
        db.sql("ALTER USER keysieve WITH MAX_USER_CONNECTIONS 15")
        limit = "max_user_connections"
    wait_until(lambda: f"room for 3 more nodes: {limit} is 15" in doctor(db, tmp_path).stdout)


@pytest.mark.long
@pytest.mark.parametrize("flavour", ["mysql"])
@pytest.mark.parametrize("kind", ["mysql", "postgres"])
def test_when_the_application_fills_the_server(kind, request, flavour, serve, tmp_path):
    db = make_table(request.getfixturevalue(f"own_{kind}")("max_connections=40" if kind == "postgres" else
                                                           "--max-connections=40"))
    daemon = serve(db, {"audit_rate": 0}, database=PATIENT)
    daemon.settle()
    wait_until(lambda: len(held(db)) == 3)
    before, sessions = held(db), []
    with contextlib.suppress(pymysql.OperationalError, psycopg2.OperationalError):
        while len(sessions) < 50:
            sessions.append(db.another_session())
    with ThreadPoolExecutor(16) as threads:
        assert set(threads.map(daemon.status_of, range(1, 500))) == {200}
    assert count_denials(db, daemon, range(3000, 3005)) == 0
    assert daemon.get(-1, route="check").status == 404 and daemon.status()["generation"] == 1

    for _ in range(6):  # That is still within the last fifth.
        sessions.pop().close()
    told = wait_until(lambda: "room for 0 more nodes" in (said := doctor(db, tmp_path).stdout) and said)
    assert "warning: another node needs room first" in told and "nothing stands" not in told
    late = serve(db, flags=["--wait"], wait=False)
    wait_until(lambda: "of max_connections (40) to the application" in (late.status()["reason"] or ""))
    assert late.get(1).status == 503
    wait_until(lambda: held(db) == before)

    for session in sessions:
        session.close()
    late.wait_trusted()


@pytest.mark.long
@pytest.mark.parametrize("setting", ["max_wal_senders", "max_replication_slots"])
def test_nodes_leave_two_walsenders_and_slots_and_those_without_a_feed_stay_safe(own_postgres, serve, setting):
    db = make_table(own_postgres(f"{setting}=4"))
    db.script("ALTER TABLE t REPLICA IDENTITY FULL", "CREATE PUBLICATION keysieve FOR TABLE t")
    nodes = [serve(db, flags=["--wait"], wait=False) for _ in range(4)]

    def sorted_out():
        statuses = [node.status() for node in nodes]
        fed = [node for node, status in zip(nodes, statuses) if status["state"] == "trusted"]
        starved = [node for node, status in zip(nodes, statuses) if f"last 2 of {setting} (4)" in str(status["reason"])]
        return len(fed) == len(starved) == 2 and (fed, starved)

    fed, starved = wait_until(sorted_out, 60)
    assert len(db.sql("SELECT FROM pg_replication_slots")) == len(db.sql("SELECT FROM pg_stat_replication")) == 2
    for key, node in enumerate(starved, 5000):
        wait_until(lambda: node.get(key).status == 404)
        db.sql(f"INSERT INTO t VALUES ({key})")
        assert node.get(key).status == node.get(key, route="check").status == 200
    for node in fed:
        node.stop()
    for node in starved:
        node.wait_trusted()


def test_a_node_without_a_feed_does_not_wait_for_it_once_for_each_guard(own_postgres, serve):
    db = make_table(own_postgres("max_wal_senders=3"))
    serve(db)
    # At 3 s a guard, the rig would give up on its start.
    starved = serve(db, guards={f"g{number}": GUARDS["g"] for number in range(45)}, wait=False)
    assert starved.get(1, "g44").status == 200
