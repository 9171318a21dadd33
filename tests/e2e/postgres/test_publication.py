"""The publication: who makes it, what it does to the application's writes and restores, and how it goes."""

import os
import re
import subprocess

import psycopg2
import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from rig.keysieve import write_config
from rig.postgres import program
from rig.process import output, wait_until

BY_DEFAULT = {"manage_publication": None}
GUARD = {"table": "t", "key": "id"}
SHARDS = {"tables": ["orders_*"], "key": "id"}


@pytest.fixture
def db(postgres):
    postgres.script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (7, 'old')")
    return postgres


@pytest.fixture
def command(postgres, tmp_path):
    def run_it(name, guard=GUARD):
        return run(name, "--config", write_config(tmp_path / "k.toml", postgres.url, {"g": guard}, BY_DEFAULT))

    return run_it


def statements(text):
    return re.findall(r"(?:ALTER|CREATE|DROP) .*?;", text)


def published(db):
    return [name for (name,) in db.sql("SELECT tablename FROM pg_publication_tables ORDER BY 1")]


def wait_for_error(daemon, text):
    def error():
        message = daemon.status()["rebuild"]["last_error"] or ""
        return text in message and message

    return wait_until(error)


def test_by_default_it_changes_nothing_and_prints_the_sql(db, serve, command):
    doctor, start = command("doctor"), command("serve")
    assert doctor.returncode == start.returncode == 1 and "CREATE PUBLICATION keysieve;" in start.stderr
    daemon = serve(db, database=BY_DEFAULT, flags=["--wait"], wait=False)
    wait_until(lambda: "CREATE PUBLICATION keysieve;" in str(daemon.status()))
    assert db.sql("SELECT FROM pg_publication") == []
    db.as_superuser(*statements(doctor.stdout))
    daemon.wait_trusted()
    assert count_denials(db, daemon, range(100, 120)) == 0 and "publication" not in command("doctor").stdout


def test_a_database_without_shards_gets_no_empty_publication(db, serve, command):
    daemon = serve(db, guards={"g": SHARDS}, database=BY_DEFAULT, flags=["--wait"], wait=False)
    wait_until(lambda: daemon.status()["rebuild"]["failures"] > 1)
    assert "CREATE PUBLICATION keysieve;" in command("doctor", SHARDS).stdout
    assert db.sql("SELECT FROM pg_publication") == []


def test_the_advice_for_shards_breaks_no_write(db, serve, command):
    db.script("CREATE TABLE log (v INT)", "CREATE TABLE orders_0 (id INT PRIMARY KEY)",
              "CREATE TABLE orders_1 (id INT PRIMARY KEY, v INT)")
    db.as_superuser("CREATE PUBLICATION another FOR TABLE orders_1 (id)")  # Which a full identity would break.
    db.as_superuser(*statements(command("doctor", SHARDS).stdout))
    db.script("UPDATE log SET v = 1", "DELETE FROM orders_0", "DELETE FROM orders_1")
    daemon = serve(db, guards={"g": SHARDS}, database=BY_DEFAULT)
    db.script("CREATE TABLE orders_2 (id INT PRIMARY KEY)", "INSERT INTO orders_2 VALUES (8)")
    assert daemon.get(8).status != 404
    db.as_superuser(*statements(wait_for_error(daemon, "orders_2 is not published")))
    wait_until(lambda: daemon.get(8).status == 200)


@pytest.mark.parametrize("partitioned", [False, True])
def test_after_the_advice_a_migration_can_drop_the_primary_key(postgres, command, partitioned):
    if postgres.connection.server_version >= 180000:
        pytest.skip("there, a full identity would break a migration that adds a generated column")
    postgres.sql("CREATE TABLE t (id INT PRIMARY KEY)" +
                 " PARTITION BY RANGE (id); CREATE TABLE p PARTITION OF t DEFAULT" * partitioned)
    postgres.as_superuser(*statements(command("doctor").stdout))
    assert published(postgres)
    postgres.sql("INSERT INTO t VALUES (1); ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = id + 1;"
                 " ALTER TABLE t ADD PRIMARY KEY (id), ADD n INT GENERATED ALWAYS AS (id * 2) STORED; DELETE FROM t")


def test_a_managed_publication_prints_what_such_a_migration_needs(db, serve):
    if db.connection.server_version >= 180000:
        pytest.skip("there, a full identity would break a migration that adds a generated column")
    [warning] = [line for line in serve(db).log.splitlines() if "drops its primary key" in line]
    db.script(*statements(warning))
    db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = 8; ALTER TABLE t ADD PRIMARY KEY (id)")


def test_a_managed_publication_lets_go_of_a_table_without_its_primary_key(db, serve):
    daemon = serve(db)
    assert "keysieve uninstall" in daemon.log
    db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    wait_until(lambda: not published(db))
    db.script("UPDATE t SET id = 8", "ALTER TABLE t ADD PRIMARY KEY (id)")
    daemon.wait_trusted(generation=2)
    assert (daemon.get(8).status, published(db)) == (200, ["t"])


@pytest.mark.parametrize("columns, tables", [
    ("v INT", "TABLES IN SCHEMA public"), ("v INT", "ALL TABLES"), ("v INT PRIMARY KEY DEFERRABLE", "TABLE t, u"),
    ("id INT PRIMARY KEY, v INT", "TABLE t, u (v)"), ("id INT PRIMARY KEY, v INT", "TABLE t, u WHERE (v > 0)"),
    ("v INT, w INT GENERATED ALWAYS AS (v) STORED", "TABLE t, u")])
def test_doctor_names_a_table_that_the_publication_harms(db, command, columns, tables):
    db.sql(f"CREATE TABLE u ({columns})")
    db.as_superuser(f"CREATE PUBLICATION keysieve FOR {tables}")
    with pytest.raises(psycopg2.Error, match="cannot update"):
        db.sql("UPDATE u SET v = 1")
    [harm] = [line for line in command("doctor").stdout.splitlines() if "fail on" in line]
    assert "public.u" in harm
    db.as_superuser(*statements(harm))
    db.sql("UPDATE u SET v = 1")
    assert "fail on" not in command("doctor").stdout


def test_an_exception_to_all_tables_is_noticed(db, serve, command):
    """FOR ALL TABLES EXCEPT is stood in for by what it does to the catalog."""
    db.as_superuser("CREATE PUBLICATION keysieve FOR ALL TABLES")
    daemon = serve(db, database=BY_DEFAULT)
    db.as_superuser("SET allow_system_table_mods = on", """
        ALTER VIEW pg_publication_tables RENAME TO every_table;
        CREATE VIEW pg_catalog.pg_publication_tables AS SELECT * FROM every_table WHERE tablename <> 't';
        GRANT SELECT ON pg_publication_tables TO PUBLIC;
        INSERT INTO pg_publication_rel (oid, prpubid, prrelid) SELECT 99999, oid, 't'::regclass FROM pg_publication;
        ANALYZE t""")
    assert daemon.get(8).source != "filter"
    wait_for_error(daemon, "leaves changes of public.t out")
    assert command("doctor").returncode == 1


def test_a_row_of_a_swapped_table_that_nobody_published_is_not_kept(db, serve):
    db.as_superuser("REVOKE app FROM keysieve", "CREATE PUBLICATION keysieve FOR TABLE t",
                    "GRANT SELECT ON t TO keysieve")
    daemon = serve(db, {"ttl": "1h"})
    client = daemon.resp()
    db.sql("CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (8), (9); GRANT SELECT ON u TO keysieve;"
           " ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t")
    wait_for_error(daemon, "ALTER PUBLICATION keysieve ADD TABLE public.t;")
    assert daemon.get(8).status == 200 and client("GET", "g:9")
    db.sql("DELETE FROM t")
    wait_until(lambda: daemon.get(8).status == 404 and client("GET", "g:9") is None, seconds=5)


@pytest.mark.parametrize("managed, tool", [(True, "pg_restore"), (True, "psql"), (False, "pg_restore")])
def test_the_tables_owner_restores_a_dump(db, serve, command, tmp_path, managed, tool):
    """The slow index keeps the restore between the primary key and the publication for a while."""
    db.script("CREATE FUNCTION slow(v TEXT) RETURNS TEXT IMMUTABLE LANGUAGE plpgsql AS $$BEGIN"
              " PERFORM pg_sleep(2) WHERE current_setting('application_name') <> ''; RETURN v; END$$",
              "CREATE INDEX ON t (slow(v))", "GRANT SELECT ON t TO keysieve")
    db.as_superuser("ALTER ROLE app LOGIN")
    if not managed:
        db.as_superuser(*statements(command("doctor").stdout))
    daemon = serve(db, database={"manage_publication": managed})
    client = ["-h", "127.0.0.1", "-p", str(db.server.port), "-U", "app", "-d", "shop"]
    clean, dump = ["--clean", "--if-exists"], tmp_path / "dump"
    output(program("pg_dump"), *client, *(clean if tool == "psql" else ["-Fc"]), "-f", dump)
    db.sql("DELETE FROM t")
    daemon.settle()
    flags = ["-Xv", "ON_ERROR_STOP=1", "-f"] if tool == "psql" else [*clean, "--exit-on-error"]
    restore = subprocess.run([program(tool), *client, *flags, dump], capture_output=True, text=True,
                             env={"PATH": os.defpath})
    assert restore.returncode == 0, restore.stderr
    assert daemon.get(7).status != 404
    daemon.wait_trusted(generation=2)
    assert daemon.get(7).data["v"] == "old" and count_denials(db, daemon, range(100, 120)) == 0


def test_doctor_gives_the_publication_to_the_role_that_restores(db, command):
    db.as_superuser("CREATE PUBLICATION keysieve FOR TABLE t")
    assert statements(command("doctor").stdout) == ["ALTER PUBLICATION keysieve OWNER TO app;"]


def test_a_managed_publication_that_was_dropped_comes_back(db, serve):
    daemon = serve(db)
    db.script("DROP PUBLICATION keysieve", "INSERT INTO t VALUES (8)")
    assert daemon.get(8).status == 200
    daemon.wait_trusted(generation=2)
    assert published(db) == ["t"]


def test_uninstall(db, serve, command):
    daemon = serve(db)
    refused = command("uninstall")
    assert refused.returncode == 1 and "still streams" in refused.stderr and published(db) == ["t"]
    daemon.stop()
    db.as_superuser("REVOKE app FROM keysieve")
    refused = command("uninstall")
    assert refused.returncode == 1 and statements(refused.stderr) == ["DROP PUBLICATION keysieve;"]
    db.as_superuser("GRANT app TO keysieve")
    first, second = command("uninstall"), command("uninstall")
    assert (first.returncode, statements(first.stdout)) == (0, ["DROP PUBLICATION keysieve;"])
    assert (second.returncode, statements(second.stdout)) == (0, [])
    assert db.sql("SELECT FROM pg_publication UNION ALL SELECT FROM pg_replication_slots") == []
