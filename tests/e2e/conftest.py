import contextlib
import functools
import os

import pytest

from daemon import Daemon, write_config
from databases import Mysql, Postgres, Sqlite
from mysql_server import MysqlServer, initialise, mysqld
from postgres_server import PostgresServer
from proxy import Proxy
from redis_server import Cluster, RedisServer

FLAVOURS = ["mariadb", "mysql"]


@pytest.fixture
def sqlite(tmp_path):
    with contextlib.closing(Sqlite(tmp_path / "shop.db")) as database:
        yield database


@pytest.fixture(scope="session")
def start_mysql(tmp_path_factory):
    """Starts a server of a flavour, with options. The caller closes it."""
    @functools.cache
    def template(flavour):
        return initialise(flavour, tmp_path_factory.mktemp("template") / "data")

    def start(flavour, *options):
        if flavour == "mysql" and not mysqld():
            assert not os.environ.get("CI"), "CI needs MySQL"
            pytest.skip("MySQL is not installed: that needs micromamba")
        return MysqlServer(flavour, template(flavour), tmp_path_factory.mktemp(flavour) / "data", *options)

    return start


@pytest.fixture(scope="session")
def shared_mysql(start_mysql):
    """One server of each flavour, for the tests that leave it as it was."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda flavour: stack.enter_context(contextlib.closing(start_mysql(flavour))))


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param


@pytest.fixture
def mysql(flavour, shared_mysql):
    with contextlib.closing(Mysql(shared_mysql(flavour))) as database:
        yield database


@pytest.fixture
def own_mysql(flavour, start_mysql):
    """Starts a server that the test may reconfigure or kill."""
    with contextlib.ExitStack() as stack:
        yield lambda *options: Mysql(stack.enter_context(contextlib.closing(start_mysql(flavour, *options))))


@pytest.fixture(scope="session")
def shared_postgres():
    with contextlib.closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def postgres(shared_postgres):
    with contextlib.closing(Postgres(shared_postgres)) as database:
        yield database


@pytest.fixture
def own_postgres():
    with contextlib.ExitStack() as stack:
        yield lambda *settings: Postgres(stack.enter_context(contextlib.closing(PostgresServer(*settings))))


@pytest.fixture(params=["sqlite-wal", "sqlite-rollback", *FLAVOURS, "postgres"])
def db(request, tmp_path, shared_mysql):
    """An empty database of each kind."""
    if request.param in FLAVOURS:
        database = Mysql(shared_mysql(request.param))
    elif request.param == "postgres":
        database = Postgres(request.getfixturevalue("shared_postgres"))
    else:
        database = Sqlite(tmp_path / "shop.db", "WAL" if request.param == "sqlite-wal" else "DELETE")
    with contextlib.closing(database):
        yield database


@pytest.fixture
def start_redis(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda *lines, **options: stack.enter_context(
            contextlib.closing(RedisServer(tmp_path_factory.mktemp("redis"), *lines, **options)))


@pytest.fixture
def cluster(start_redis):
    return Cluster(start_redis)


@pytest.fixture
def proxy_to():
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(contextlib.closing(Proxy(port)))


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
