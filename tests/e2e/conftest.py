import atexit
import contextlib
import functools
import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from e2e.harness import sanitizers, servers
from e2e.harness.daemon import Daemon
from e2e.harness.databases import Mysql, Postgres, Sqlite
from e2e.harness.java_app import install_java
from e2e.harness.once import made_once
from e2e.harness.proxy import Proxy
from e2e.harness.redis_server import Cluster, RedisServer
from e2e.harness.servers import FLAVOURS
from e2e.harness.shards import Shards
from rig import ROOT
from rig.keysieve import write_config
from rig.laravel import install_laravel
from rig.process import output


def memory_folder():
    """/dev/shm, if it has room for the tests' files and may hold programs."""
    with contextlib.suppress(OSError):
        system = os.statvfs("/dev/shm")
        if system.f_bavail * system.f_frsize > 8 << 30 and not system.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            return "/dev/shm"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Gives the run a temporary folder, which its workers inherit. --basetemp keeps the tests' files elsewhere."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.mkdtemp(prefix="keysieve-", dir=memory_folder())
        os.chmod(folder, 0o711)  # PostgreSQL may run as another user.
        os.environ["TMPDIR"] = tempfile.tempdir = folder
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Spreads the long tests over the first half of the run. At its end they would leave the other workers idle,
    and side by side they would starve each other."""
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if not item.get_closest_marker("long")]
    stride = len(items) // (2 * len(long) or 1) + 1
    for number, item in enumerate(long):
        items.insert(number * stride, item)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks through all modules and tests again.


@pytest.fixture(autouse=True)
def no_sanitizer_reports(monkeypatch):
    """Fails the test if any program that it ran reported something, however that program ended."""
    with tempfile.TemporaryDirectory() as folder:
        for name, value in sanitizers.environment(Path(folder)).items():
            monkeypatch.setenv(name, value)
        yield
        if reports := sanitizers.reports(Path(folder)):
            print(reports)  # Of several failures in a teardown, pytest shows only the first.
            pytest.fail("a sanitizer reported something; see the captured output", pytrace=False)


@pytest.fixture
def sqlite(tmp_path):
    with contextlib.closing(Sqlite(tmp_path / "shop.db")) as database:
        yield database


@pytest.fixture(scope="session")
def templates():
    """Where all workers keep what they share, such as the data folders that new servers start from."""
    return Path(tempfile.gettempdir())


@pytest.fixture(scope="session")
def start_mysql(tmp_path_factory, templates):
    """Starts a server of a flavour, with options. The caller closes it."""
    def start(flavour, *options):
        servers.skip_unless_installed(flavour)
        return servers.start_mysql(flavour, templates, tmp_path_factory.mktemp(flavour) / "data", *options)

    return start


@pytest.fixture(autouse=True)
def awake():
    """Shared servers that this test uses. They are stopped after it, as an idle MySQL wakes 100 times a second."""
    yield (used := set())
    for server in used:
        server.process.send_signal(signal.SIGSTOP)


@pytest.fixture(scope="session")
def kept_mysql(start_mysql):
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda flavour, number: stack.enter_context(start_mysql(flavour)))


@pytest.fixture
def shared_mysql(kept_mysql, awake):
    """Servers of each flavour, by number, for the tests that leave them as they were."""
    def wake(flavour, number=1):
        awake.add(server := kept_mysql(flavour, number))
        server.process.send_signal(signal.SIGCONT)
        return server

    return wake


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
        yield lambda *options: Mysql(stack.enter_context(start_mysql(flavour, *options)))


@pytest.fixture(scope="session")
def shared_postgres(templates):
    with servers.start_postgres(templates) as server:
        yield server


@pytest.fixture
def postgres(shared_postgres):
    with contextlib.closing(Postgres(shared_postgres)) as database:
        yield database


@pytest.fixture
def own_postgres(templates):
    with contextlib.ExitStack() as stack:
        yield lambda *settings: Postgres(stack.enter_context(servers.start_postgres(templates, *settings)))


@pytest.fixture(params=["sqlite-wal", "sqlite-rollback", *FLAVOURS, "postgres"])
def db(request, tmp_path, shared_mysql):
    """An empty database of each kind."""
    if request.param in [*FLAVOURS, "mysql57"]:
        database = Mysql(shared_mysql(request.param))
    elif request.param == "postgres":
        database = Postgres(request.getfixturevalue("shared_postgres"))
    else:
        database = Sqlite(tmp_path / "shop.db", "WAL" if request.param == "sqlite-wal" else "DELETE")
    with contextlib.closing(database):
        yield database


@pytest.fixture(params=["sqlite+sqlite", "mariadb+mariadb", "mysql+postgres"])
def shards(request, tmp_path, shared_mysql, serve):
    """Two empty databases, of the kinds that the parameter names."""
    def database(kind, name, number):
        if kind == "postgres":
            return Postgres(request.getfixturevalue("shared_postgres"))
        return Mysql(shared_mysql(kind, number)) if kind in FLAVOURS else Sqlite(tmp_path / f"{name}.db")

    east_kind, west_kind = request.param.split("+")
    with (contextlib.closing(database(east_kind, "east", 1)) as east,
          contextlib.closing(database(west_kind, "west", 2)) as west):
        yield Shards(east, west, serve)


@pytest.fixture
def start_redis(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda *lines, **options: stack.enter_context(
            RedisServer(tmp_path_factory.mktemp("redis"), *lines, **options))


@pytest.fixture
def cluster(start_redis):
    return Cluster(start_redis)


@pytest.fixture
def proxy_to():
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(contextlib.closing(Proxy(port)))


@pytest.fixture
def put_proxy_before(proxy_to):
    """Daemons that start later reach the database through the proxy."""
    def put(db):
        proxy = proxy_to(db.server.port)
        db.url = db.url_at(proxy.port)
        return proxy

    return put


@pytest.fixture
def serve(tmp_path):
    """Starts a daemon. Unless `guards` is given it has one, g, on t.id; `guard` changes its settings."""
    daemons = []

    def start(db, guard=None, guards=None, wait=True, prefix=(), flags=(), **sections):
        guards = guards or {"g": {"table": "t", "key": "id", "columns": ["*"], **(guard or {})}}
        config = write_config(tmp_path / f"keysieve{len(daemons)}.toml", db and db.url, guards, **sections)
        daemon = Daemon(config, sections.get("listen", {}).get("token"), prefix=prefix, flags=flags)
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


@pytest.fixture(scope="session")
def git_url(templates):
    """A repository whose branch main has the files of this checkout as they are now."""
    def commit(folder):
        git = ["git", "--git-dir", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        output(*git, "init", "--bare", "--initial-branch", "main")
        output(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
        output(*git, "--work-tree", ROOT, "commit", "--message", "All files", cwd=ROOT)

    return f"file://{made_once(templates / 'keysieve.git', commit)}"


@pytest.fixture(scope="session")
def laravel_app(templates):
    """All workers share it, so a test that runs the application takes a copy."""
    return made_once(templates / "laravel", install_laravel)


@pytest.fixture(scope="session")
def java_app(tmp_path_factory):
    """Its class path. Maven is slow, so the tests that use it are in one xdist_group."""
    return install_java(tmp_path_factory.mktemp("java"))


@pytest.fixture
def shop(sqlite):
    """A SQLite table t with the rows 1 to 100."""
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    sqlite.fill("t", 1, 100)
    return sqlite
