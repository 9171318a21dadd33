import contextlib

import pytest

from daemon import Daemon, write_config
from databases import Sqlite


@pytest.fixture
def sqlite(tmp_path):
    with contextlib.closing(Sqlite(tmp_path / "shop.db")) as database:
        yield database


@pytest.fixture(params=["sqlite-wal", "sqlite-rollback"])
def db(request, tmp_path):
    """An empty database of each kind."""
    journal = {"sqlite-wal": "WAL", "sqlite-rollback": "DELETE"}[request.param]
    with contextlib.closing(Sqlite(tmp_path / "shop.db", journal)) as database:
        yield database


@pytest.fixture
def serve(tmp_path):
    """Starts a daemon. Unless `guards` is given it has one, g, on t.id; `guard` changes its settings."""
    daemons = []

    def start(db, guard=None, guards=None, wait=True, **sections):
        guards = guards or {"g": {"table": "t", "key": "id", "columns": ["*"], **(guard or {})}}
        config = write_config(tmp_path / f"keysieve{len(daemons)}.toml", db.url, guards, **sections)
        daemon = Daemon(config, sections.get("listen", {}).get("token"))
        daemons.append(daemon)
        if wait:
            daemon.wait_trusted()
        return daemon

    yield start
    with contextlib.ExitStack() as stack:
        for daemon in daemons:
            print(daemon.log)
            stack.callback(daemon.process.kill)
            if daemon.process.returncode is None:
                stack.callback(daemon.stop)


@pytest.fixture
def shop(sqlite):
    """A SQLite table t with the rows 1 to 100."""
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    sqlite.fill("t", 1, 100)
    return sqlite
