"""Changes of the schema, and the transactions after them, succeed as they do without keysieve."""

import contextlib
import subprocess
import sys
import time

import pytest

from e2e.harness.databases import Sqlite
from e2e.harness.promise import count_denials, repeating

REMAKE = ["BEGIN IMMEDIATE", "CREATE TABLE new (id INTEGER PRIMARY KEY, w TEXT)", "INSERT INTO new SELECT * FROM t",
          "DROP TABLE t", "ALTER TABLE new RENAME TO t", "COMMIT"]


@pytest.fixture(params=["WAL", "DELETE"])
def either(request, tmp_path):
    with contextlib.closing(Sqlite(tmp_path / "shop.db", request.param)) as db:
        db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
        db.fill("t", 1, 100)
        yield db


def test_a_transaction_that_reads_after_a_table_was_remade_and_writes_later(either, serve):
    daemon = serve(either)
    either.script(*REMAKE, "BEGIN", "SELECT * FROM t")
    daemon.wait_logged("keeps a transaction open")
    assert (daemon.get(7).data, daemon.get(200).status) == ({"id": 7, "w": None}, 404)
    either.script("INSERT INTO t (id) VALUES (200)", "COMMIT")
    assert daemon.get(200).status == 200
    daemon.wait_trusted(generation=2)
    assert count_denials(either, daemon, range(300, 320)) == 0


def test_the_triggers_come_back_between_the_transactions_of_a_busy_application(either, serve):
    daemon = serve(either, {"ttl": "0s"})
    for generation in (2, 3, 4):
        either.script(*REMAKE)
        with repeating(lambda: daemon.get(1)):
            deadline = time.monotonic() + 60
            while daemon.status()["generation"] < generation:
                assert time.monotonic() < deadline
                for _ in range(20):
                    either.sql("BEGIN")
                    [(key,)] = either.sql("SELECT max(id) + 1 FROM t")
                    time.sleep(0.001)
                    either.script(f"INSERT INTO t (id) VALUES ({key})", "COMMIT")
                assert daemon.get(key).status != 404


def test_a_reader_that_stays_does_not_keep_the_triggers_away(shop, serve):
    with contextlib.closing(shop.another_session()) as reader:
        reader.script("BEGIN", "SELECT * FROM t")
        shop.sql("INSERT INTO t (id) VALUES (200)")
        assert count_denials(shop, serve(shop), range(300, 320)) == 0


def test_a_start_beside_an_open_transaction(either, serve):
    either.script("BEGIN", "SELECT * FROM t")
    daemon = serve(either, wait=False)
    assert [daemon.get(key).status for key in (7, 200)] == [200, 404]
    either.script("INSERT INTO t (id) VALUES (200)", "COMMIT")
    daemon.wait_trusted()
    assert daemon.get(200).status == 200


def test_guarding_another_table_rebuilds_no_guard(shop, serve):
    shop.sql("CREATE TABLE other (id INTEGER PRIMARY KEY)")
    daemon = serve(shop)
    serve(shop, {"table": "other"})
    assert count_denials(shop, daemon, range(200, 210)) == 0
    assert "untrusted" not in daemon.log


@pytest.mark.parametrize("index, guard", [
    ("UNIQUE INDEX i ON t (a)", {}), ("UNIQUE INDEX i ON t (b, a COLLATE NOCASE)", {}),
    ("UNIQUE INDEX i ON t (a, id)", {}), ("UNIQUE INDEX i ON t (b) WHERE a = ''", {"where": "a != 'x'"}),
    ("UNIQUE INDEX i ON t (a)", {"key": "a"}), ("INDEX i ON t (a, b)", {"key": ["a", "b"]})])
def test_an_indexed_column_is_dropped(sqlite, serve, index, guard):
    sqlite.script("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT NOT NULL DEFAULT '', b INT, c TEXT UNIQUE)",
                  f"CREATE {index}", "INSERT INTO t VALUES (1, 'a', 1, 'c')")
    serve(sqlite, guard).stop()
    sqlite.script("DROP INDEX i", "ALTER TABLE t DROP COLUMN a", "REPLACE INTO t VALUES (2, 2, 'c')",
                  "ALTER TABLE t DROP COLUMN b", "ALTER TABLE t RENAME COLUMN c TO d", "ALTER TABLE t RENAME TO u",
                  "UPDATE u SET id = 3", "INSERT INTO u VALUES (4, 'e')", "DELETE FROM u WHERE id = 4")
    assert sqlite.sql("SELECT * FROM u") == [(3, "c")]


def test_a_renamed_column_is_dropped_once_the_triggers_are_renewed(shop, serve):
    shop.sql("CREATE UNIQUE INDEX i ON t (v)")
    daemon = serve(shop)
    shop.sql("ALTER TABLE t RENAME COLUMN v TO w")
    daemon.wait_trusted(generation=2)
    shop.script("BEGIN", "DROP INDEX i", "ALTER TABLE t DROP COLUMN w", "INSERT INTO t VALUES (200)", "COMMIT")
    daemon.wait_trusted(generation=3)
    assert daemon.get(200).data == {"id": 200}


@pytest.mark.parametrize("key", ["a", ["a", "b"]])
def test_a_key_whose_columns_can_be_dropped_is_followed(sqlite, serve, key):
    def asked(a):
        return a if key == "a" else (a, 1)

    sqlite.script("CREATE TABLE t (a TEXT, b INT, c TEXT UNIQUE)", f"CREATE UNIQUE INDEX i ON t ({', '.join(key)})")
    daemon = serve(sqlite, {"key": key})
    for write, there, gone in [("INSERT INTO t VALUES ('x', 1, 'c')", "x", "y"), ("UPDATE t SET a = 'y'", "y", "x"),
                               ("REPLACE INTO t VALUES ('z', 1, 'c')", "z", "y")]:
        sqlite.sql(write)
        assert [daemon.get(asked(a)).status for a in (there, gone)] == [200, 404]
        daemon.cache(asked(there))
    assert daemon.status()["generation"] == 1


def test_writes_do_not_scan_the_table_once_a_unique_index_is_gone(shop, serve):
    shop.fill("t", 101, 5000)
    shop.sql("CREATE UNIQUE INDEX i ON t (v)")
    serve(shop).stop()
    shop.sql("DROP INDEX i")
    thousands = []
    shop.connection.set_progress_handler(lambda: thousands.append(1), 1000)
    shop.sql("UPDATE t SET v = id WHERE id <= 10")
    assert len(thousands) < 10


DJANGO = """
import sys, time, django
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}})
django.setup()
from django.db import connection, migrations as m, models as f, transaction
from django.db.migrations.state import ProjectState
state = ProjectState()
for step in [
        m.CreateModel("T", [("id", f.AutoField(primary_key=True))], {"db_table": "t"}),
        m.AddField("T", "code", f.CharField(max_length=9, null=True, unique=True)),
        m.AddField("T", "shop", f.IntegerField(null=True)),
        m.AlterUniqueTogether("T", {("shop", "code")}),
        m.RenameField("T", "code", "sku"),
        m.AlterUniqueTogether("T", set()),
        m.AddIndex("T", f.Index(fields=["shop"], name="by_shop")),
        m.RemoveIndex("T", "by_shop"),
        m.RemoveField("T", "sku")]:
    migration = m.Migration("step", "app")
    migration.operations = [step]
    with connection.schema_editor() as editor:
        state = migration.apply(state, editor)
    rows = state.apps.get_model("app", "T").objects
    with transaction.atomic():
        key = rows.count() + 1
        time.sleep(0.15)
        rows.create(id=key)
    print(key, flush=True)
    input()
"""

RAILS = """
require "active_record"
ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ARGV[0], timeout: 5000)
db = ActiveRecord::Base.connection
[-> { db.create_table :t },
 -> { db.add_column :t, :code, :string; db.add_index :t, :code, unique: true },
 -> { db.add_column :t, :shop, :integer, null: false, default: 0; db.add_index :t, [:shop, :code], unique: true },
 -> { db.rename_column :t, :code, :sku },
 -> { db.change_column :t, :shop, :bigint },
 -> { db.remove_index :t, [:shop, :sku]; db.execute "ALTER TABLE t DROP COLUMN shop" },
 -> { db.remove_column :t, :sku }].each do |step|
  db.transaction(&step)
  db.transaction do
    key = db.select_value("SELECT count(*) + 1 FROM t")
    sleep 0.15
    db.execute "INSERT INTO t (id) VALUES (#{key})"
    @key = key
  end
  puts @key
  STDOUT.flush
  STDIN.gets
end
"""


@pytest.mark.frameworks
@pytest.mark.long
@pytest.mark.parametrize("command", [[sys.executable, "-c", DJANGO], ["ruby", "-e", RAILS]], ids=["django", "rails"])
def test_a_frameworks_migrations(sqlite, serve, command):
    """After each step, a transaction reads, waits and inserts the row whose key the program prints."""
    with subprocess.Popen([*command, sqlite.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as app:
        daemon = None
        for line in app.stdout:
            daemon = daemon or serve(sqlite)
            assert daemon.get(int(line)).status in (200, 503)
            daemon.settle()
            assert daemon.get(int(line)).status == 200
            print(file=app.stdin, flush=True)
    assert app.returncode == 0
