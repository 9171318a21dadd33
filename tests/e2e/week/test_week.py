"""An operator's week: migrations, backups, restores and uninstalling, under attack and with the application writing."""

import contextlib
import itertools
import json
import os
import random
import shutil
import threading
import time
from pathlib import Path

import pytest

from e2e.harness import dumps
from e2e.harness.daemon import run
from e2e.harness.databases import Mysql, Postgres, Sqlite
from e2e.harness.promise import repeating
from rig.process import output, wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.long]

HERE = Path(__file__).parent
ROWS = range(1, 2001)
GUARDS = {"g": {"table": "shop_coupon", "key": "id", "columns": ["id", "code"]},
          "code": {"table": "shop_coupon", "key": "code", "columns": ["id"]}}


def django(db, version):
    if isinstance(db, Sqlite):
        settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(db.path)}
    else:
        engine, user = ("mysql", "root") if isinstance(db, Mysql) else ("postgresql", "postgres")
        settings = {"ENGINE": f"django.db.backends.{engine}", "NAME": "shop", "USER": user, "HOST": "127.0.0.1",
                    "PORT": db.server.port, "OPTIONS": {} if isinstance(db, Mysql) else {"options": "-c role=app"}}
    output("/usr/bin/python3", "-B", HERE / "manage.py", "migrate", "shop", version,
           env={**os.environ, "DJANGO_DATABASE": json.dumps(settings)})


def rails(db, version):
    if isinstance(db, Sqlite):
        url = f"sqlite3:{db.path}?timeout=5000"
    elif isinstance(db, Mysql):
        url = f"mysql2://root@127.0.0.1:{db.server.port}/shop"
    else:
        url = f"postgresql://postgres@127.0.0.1:{db.server.port}/shop?options=-c%20role%3Dapp"
    output("ruby", HERE / "migrate.rb", version, env={**os.environ, "DATABASE_URL": url})


class Traffic:
    """Visitors, an attacker, and an application that inserts and updates rows and reads them back."""

    def __init__(self, db, daemon):
        self.db, self.daemon = db, daemon
        self.session = db.another_session()
        self.ids = itertools.count(1_000_000)
        self.written = 0
        self.writing = threading.Lock()
        self.restores = 0  # Odd while rows are really gone, or may be denied after a hidden write.
        self.random = random.Random(1)

    def must_exist(self, key, guard, restores):
        statuses = [self.daemon.get(key, guard, route).status for route in ("check", "lookup")]
        assert 404 not in statuses or restores % 2 == 1 or restores != self.restores, (key, statuses, self.daemon.log)

    def visit(self):
        key = self.random.choice(ROWS)
        self.must_exist(key, "g", self.restores)
        self.must_exist(f"C{key}", "code", self.restores)

    def attack(self):
        assert self.daemon.get_many(self.random.sample(range(-10**9, 0), 100)).status in (200, 503)

    def write(self):
        with self.writing:
            key, restores = next(self.ids), self.restores
            try:
                self.session.sql("INSERT INTO shop_coupon (id, code) VALUES (?, ?)", key, f"C{key}")
                self.session.sql("UPDATE shop_coupon SET amount = 1 WHERE id = ?", key)
            except Exception:
                if restores % 2 == 0 and restores == self.restores:
                    raise
                return  # The restore has dropped the table.
            self.must_exist(key, "g", restores)
            self.written += 1

    def settle(self):
        """Returns once keysieve denies keys again, and the application has written since."""
        self.daemon.wait_trusted()
        wait_until(lambda: self.daemon.get(-1, route="check").status == 404)
        written = self.written
        wait_until(lambda: self.written > written + 2)

    @contextlib.contextmanager
    def application_stopped(self):
        with self.writing:
            self.session.close()
            self.db.close()
            yield
            self.session = Sqlite(self.db.path)
            self.db.connection = Sqlite(self.db.path).connection

    def migrate(self, framework, version):
        # On SQLite these migrations fail beside any writer.
        with self.writing if isinstance(self.db, Sqlite) else contextlib.nullcontext():
            framework(self.db, version)
        self.settle()

    def lose_rows_and(self, restore, seconds=0):
        """All the rows must be served within `seconds` of the restore."""
        self.restores += 1
        self.db.sql("DELETE FROM shop_coupon WHERE id BETWEEN 2 AND 1000")
        for guard in GUARDS:
            self.daemon.rebuild(guard)
        restore()
        time.sleep(seconds)
        self.restores += 1
        reply = self.daemon.get_many(ROWS)
        if seconds == 0 and reply.status == 503:
            reply = wait_until(lambda: (again := self.daemon.get_many(ROWS)).status == 200 and again)
        assert reply.data == [{"id": key, "code": f"C{key}"} for key in ROWS]
        self.settle()


def back_up_and_restore(db, traffic, folder):
    if isinstance(db, Mysql):
        traffic.lose_rows_and(dumps.mysqldump(db, folder / "shop.sql"), seconds=3)
        traffic.lose_rows_and(dumps.mydumper(db, folder / "export"), seconds=3)
    elif isinstance(db, Postgres):
        traffic.lose_rows_and(dumps.pg_dump(db, folder / "shop.dump"))
    else:
        shell = ["sqlite3", "-cmd", ".timeout 5000", db.path]
        output(*shell, f".backup {folder}/online.db")
        traffic.lose_rows_and(lambda: output(*shell, f".restore {folder}/online.db"))

        with traffic.application_stopped():
            time.sleep(3)
            shutil.copy(db.path, folder / "copy.db")
            committed = output(*shell, "SELECT count(*) FROM shop_coupon")
        assert output("sqlite3", folder / "copy.db", "SELECT count(*) FROM shop_coupon") == committed

        def copy_back():
            with traffic.application_stopped():
                time.sleep(3)
                shutil.copy(folder / "copy.db", db.path)

        traffic.lose_rows_and(copy_back)
        assert db.sql("PRAGMA integrity_check") == [("ok",)]


def traces(db):
    if isinstance(db, Sqlite):
        return db.sql("SELECT name FROM sqlite_master WHERE name LIKE '%keysieve%'")
    return db.sql("SELECT pubname FROM pg_publication") if isinstance(db, Postgres) else []


@pytest.fixture(params=["sqlite", "mariadb", "mysql", "postgres"])
def db(request, start_mysql):
    if request.param in ("sqlite", "postgres"):
        yield request.getfixturevalue(request.param)
        return
    options = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"] if request.param == "mysql" else []
    with start_mysql(request.param, *options) as server:
        yield Mysql(server)


def test_a_week(db, serve, tmp_path):
    django(db, "0001")
    db.sql("INSERT INTO shop_coupon (id, code) VALUES " + ",".join(f"({key}, 'C{key}')" for key in ROWS))
    settings = {}
    if isinstance(db, Postgres):
        db.sql("CREATE PUBLICATION keysieve FOR TABLE shop_coupon")
        settings = {"manage_publication": False}
    daemon = serve(db, guards=GUARDS, database=settings, state_dir=tmp_path / "state")
    traffic = Traffic(db, daemon)

    with repeating(traffic.visit, traffic.attack, traffic.write, pause=0.02):
        for version in ("0002", "0003", "0004"):
            traffic.migrate(django, version)
        for version in ("1", "2", "3"):
            traffic.migrate(rails, version)
        back_up_and_restore(db, traffic, tmp_path)

    daemon.stop()
    assert bool(traces(db)) != isinstance(db, Mysql)
    uninstalled = run("uninstall", "--config", daemon.config)
    assert uninstalled.returncode == 0, uninstalled.stderr
    assert traces(db) == []
    db.sql("UPDATE shop_coupon SET amount = 2")
