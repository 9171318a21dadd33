"""A database, a Redis and two keysieve nodes, and all that a fault run does to them."""

import contextlib
import itertools
import re
import signal
import subprocess
import sys

from daemon import Daemon
from databases import Mysql, Postgres, Sqlite
from proxy import Proxy
from redis_server import RedisServer
from rig.keysieve import BINARY, write_config
from rig.process import free_port, freeze, wait_until
from servers import start_mysql, start_postgres

# Commits that have returned must outlive the process.
DURABLE = "--innodb-flush-log-at-trx-commit=2"
HOLD_SQLITE = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)
db.executescript("BEGIN EXCLUSIVE; INSERT INTO t (id, v) VALUES (1, 0)")
print(flush=True)
sys.stdin.read()"""


class Node:
    def __init__(self, name, folder, url, redis_port, binary):
        self.name, self.binary = name, binary
        self.http_port, self.resp_port = free_port(), free_port()
        guard = {"table": "t", "key": "id", "columns": ["*"]}
        self.config = write_config(
            folder / f"{name}.toml", url, {"strict": guard, "bounded": {**guard, "consistency": "bounded"}},
            listen={"http": f"127.0.0.1:{self.http_port}", "resp": f"127.0.0.1:{self.resp_port}"},
            state_dir=folder / name, cache={"memory": "1MB", "null_memory": "1MB"},
            redis={"nodes": [f"127.0.0.1:{redis_port}"]})
        self.start()

    def start(self):
        """It refuses to start without its database, and on a busy machine the proxies can stall. Then it is
        started again, as by its systemd unit."""
        for attempts_left in (2, 1, 0):
            try:
                self.daemon = Daemon(self.config, binary=self.binary)
                return
            except AssertionError as failure:
                if not attempts_left or not re.search(r"^keysieve: .* at 127.0.0.1:", str(failure), re.M):
                    raise


@contextlib.contextmanager
def frozen(*processes):
    for process in processes:
        freeze(process)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def cut_off(proxy, silently):
    proxy.silent, proxy.refusing = silently, not silently
    if not silently:
        proxy.cut()
    try:
        yield
    finally:
        proxy.silent = proxy.refusing = False
        proxy.cut()


@contextlib.contextmanager
def stalled_feed(proxy):
    """Fences and reads go on."""
    streams = [link for link in proxy.links[:] if b"heartbeat" in link.sent or b"START_REPLICATION" in link.sent]
    assert streams
    for link in streams:
        link.frozen = True
    try:
        yield
    finally:
        for link in streams:
            link.close()


class Rig:
    """The node `steady` is never killed, so that its memory can be watched."""

    def __init__(self, kind, folder, templates, stack, binary=BINARY):
        def own(resource):
            return stack.enter_context(contextlib.closing(resource))

        self.kind = kind
        self.swaps = itertools.count()
        if kind == "sqlite":
            self.db = own(Sqlite(folder / "shop.db"))
        elif kind == "postgres":
            self.db = Postgres(own(start_postgres(templates)))
        else:
            self.db = Mysql(own(start_mysql(kind, templates, folder / "data", DURABLE)))
        self.db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, v INT)")
        self.redis = own(RedisServer(folder))
        self.nodes, self.proxies = [], {}
        for name in ("steady", "mortal"):
            url = self.db.url
            if kind != "sqlite":
                self.proxies[f"{name} from the database"] = proxy = own(Proxy(self.db.server.port))
                url = self.db.url_at(proxy.port)
            self.proxies[f"{name} from Redis"] = proxy = own(Proxy(self.redis.port))
            self.nodes.append(node := Node(name, folder, url, proxy.port, binary))
            stack.callback(lambda node=node: node.daemon.kill())
        self.steady, self.mortal = self.nodes

    def faults(self):
        """Each is a context manager, by name, in groups of which one at a time may be in force."""
        database = {"kill the database": self.killed_database, "freeze the database": self.frozen_database}
        if self.kind == "sqlite":
            database = {"kill a writer that holds the database": self.locked_sqlite}
        keysieve = {"kill keysieve": lambda: self.restarted_node(Daemon.kill),
                    "stop keysieve": lambda: self.restarted_node(Daemon.stop),
                    **{f"freeze {node.name}": lambda node=node: frozen(node.daemon.process) for node in self.nodes}}
        network = {f"cut {name}{' silently' * silently}": lambda p=proxy, s=silently: cut_off(p, s)
                   for name, proxy in self.proxies.items() for silently in (False, True)}
        network |= {f"stall the feed of {name}": lambda p=proxy: stalled_feed(p)
                    for name, proxy in self.proxies.items() if "database" in name}
        redis = {"kill Redis": self.killed_redis, "freeze Redis": lambda: frozen(self.redis.process)}
        # They end in the reverse order, so a node starts again only once it can reach the database.
        return {"keysieve": keysieve, "network": network, "redis": redis, "database": database}

    @contextlib.contextmanager
    def killed_database(self):
        self.db.server.kill()
        yield
        self.db.server.start(*[] if self.kind == "postgres" else [DURABLE])

    def frozen_database(self):
        return self.db.server.frozen() if self.kind == "postgres" else frozen(self.db.server.process)

    @contextlib.contextmanager
    def locked_sqlite(self):
        with subprocess.Popen([sys.executable, "-c", HOLD_SQLITE, self.db.path], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as writer:
            assert writer.stdout.readline()
            yield
            writer.kill()

    @contextlib.contextmanager
    def killed_redis(self):
        self.redis.close()
        yield
        self.redis.start()

    @contextlib.contextmanager
    def restarted_node(self, end):
        end(self.mortal.daemon)
        yield
        self.mortal.start()

    def schema_changes(self, writer):
        """By name. Each takes a session, and needs the writers to be still."""
        def add_and_drop(session):
            session.sql("ALTER TABLE t ADD COLUMN extra INT")
            session.sql("ALTER TABLE t DROP COLUMN extra")

        def swap(session):
            """The new table has a row that never passed through the old one."""
            key, value = writer.take_absent(), next(writer.values)
            key_type = "INT" if next(self.swaps) % 2 == 0 else "BIGINT"
            renames = ["BEGIN", "ALTER TABLE t RENAME TO old_t", "ALTER TABLE new_t RENAME TO t", "COMMIT"]
            if self.kind in ("mysql", "mariadb"):
                renames = ["RENAME TABLE t TO old_t, new_t TO t"]
            writer.commit({key: value}, f"CREATE TABLE new_t (id {key_type} PRIMARY KEY, v INT)",
                          "INSERT INTO new_t SELECT id, v FROM t", f"INSERT INTO new_t VALUES ({key}, {value})",
                          *renames, session=session)
            writer.recent.extend([key] * 10)
            session.sql("DROP TABLE old_t")

        return {"add and drop a column": add_and_drop, "swap the table": swap}

    def wait_trusted(self):
        for node in self.nodes:
            assert node.daemon.process.poll() is None, f"{node.name} crashed:\n{node.daemon.log[-2000:]}"
            wait_until(lambda: all(node.daemon.status(guard)["state"] == "trusted" for guard in ("strict", "bounded")),
                       60)
