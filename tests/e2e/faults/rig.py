"""Two databases, a replica, a Redis and two keysieve nodes, and all that a fault run does to them."""

import contextlib
import functools
import itertools
import re
import signal
import socket
import subprocess
import sys

from e2e.faults.load import IntegerTable, SoftTable, TextTable
from e2e.faults.shards import ShardedTable
from e2e.harness.daemon import Daemon
from e2e.harness.databases import Mysql, Postgres, Sqlite
from e2e.harness.proxy import Proxy
from e2e.harness.redis_server import RedisServer
from e2e.harness.servers import start_mysql, start_postgres, start_standby
from rig.keysieve import BINARY, write_config
from rig.process import free_port, freeze

# Commits that have returned must outlive the process.
DURABLE = "--innodb-flush-log-at-trx-commit=2"
HOLD_SQLITE = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)
db.executescript("BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS t (id, v); INSERT INTO t (id, v) VALUES (1, 0)")
print(flush=True)
sys.stdin.read()"""

GUARD = {"table": "t", "key": "id", "columns": ["*"]}
SOFT = {**GUARD, "table": "c", "key": ["shop", "id"], "where": SoftTable.live}
SHARDED = {"databases": ["default", "west"], "tables": [ShardedTable.name], "key": "id", "columns": ["*"]}
GUARDS = {"strict": GUARD, "bounded": {**GUARD, "consistency": "bounded"}, "text": {**GUARD, "table": "s"},
          "fresh": {**GUARD, "fresh_rows": True, "filter": "exact", "preload": True, "ttl": "3s"},
          "uncached": {**GUARD, "table": "s", "filter": "none", "ttl": "0s"},
          "composite": SOFT, "lists": {**SOFT, "rows": "all"}, "sharded": SHARDED,
          "sharded-uncached": {**SHARDED, "filter": "blocked", "ttl": "0s"},
          "sharded-bounded": {**SHARDED, "consistency": "bounded", "ttl": "0s"}}
# Nearly all misses are past this allowance.
GUARDS = {name: {**guard, "miss_allowance": 0.1,
                 "routes": [f"/{name}/{{key}}" if guard["key"] == "id" else f"/{name}/{{shop}}/{{id}}"]}
          for name, guard in GUARDS.items()}


class Node:
    def __init__(self, name, folder, url, west_url, redis_port, binary):
        self.name, self.binary = name, binary
        self.http_port, self.resp_port = free_port(), free_port()
        self.config = write_config(
            folder / f"{name}.toml", url, GUARDS,
            listen={"http": f"127.0.0.1:{self.http_port}", "resp": f"127.0.0.1:{self.resp_port}"},
            state_dir=folder / name, cache={"memory": "1MB", "null_memory": "1MB"},
            redis={"nodes": [f"127.0.0.1:{redis_port}"]}, **{"databases.west": {"url": west_url}})
        self.start()
        self.session = ""
        self.session_sql = self.daemon.request("GET", f"/v1/query/session/{url.partition(':')[0]}").json["sql"]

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
    streams = [link for link in proxy.links[:] if link.is_feed]
    assert streams
    for link in streams:
        link.frozen = True
    try:
        yield
    finally:
        for link in streams:
            link.close()


@contextlib.contextmanager
def stalled_replies(proxy, node):
    """Each long reply stops part of the way, and is then sent on. A rebuild makes some."""
    def stall(link, data):
        if len(data) > 4000 and not link.is_feed:
            link.stall()

    proxy.on_reply = stall
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", node.http_port), timeout=1) as client:
        client.sendall(b"POST /v1/rebuild/text HTTP/1.1\r\nContent-Length: 0\r\n\r\n")
    try:
        yield
    finally:
        proxy.on_reply = lambda link, data: None
        for link in proxy.links[:]:
            link.flowing.set()


class Rig:
    """The node `steady` is never killed, so that its memory can be watched. Each node reaches its database
    through a balancer, which sends every fourth connection to a replica that has the tables and no rows.
    The second database, `west`, has only shards."""

    def __init__(self, kind, folder, templates, stack, large_rows, binary=BINARY):
        def own(resource):
            return stack.enter_context(contextlib.closing(resource))

        self.kind = kind
        self.swaps = itertools.count()
        if kind == "sqlite":
            self.db, self.west = (own(Sqlite(folder / f"{name}.db")) for name in ("shop", "west"))
        elif kind == "postgres":
            self.db, self.west = (Postgres(own(start_postgres(templates))) for _ in range(2))
        else:
            self.db, self.west = (Mysql(own(start_mysql(kind, templates, folder / name, DURABLE)))
                                  for name in ("data", "west"))
        ignores_case = kind in ("mysql", "mariadb")
        self.small, self.large, self.soft = IntegerTable(), TextTable(ignores_case), SoftTable(ignores_case)
        self.large_rows = large_rows
        self.make_tables(self.db)
        replica = None if kind == "sqlite" else own(self.start_replica(folder, templates))
        self.fill_large_table()
        self.sharded = ShardedTable([self.db, self.west])
        self.tables = self.small, self.large, self.soft, self.sharded
        self.db.sql(self.soft.rows(SoftTable.DORMANT, 0, live=0))
        self.redis = own(RedisServer(folder))
        self.nodes, self.proxies = [], {}
        for name in ("steady", "mortal"):
            url, west_url = self.db.url, self.west.url
            if kind != "sqlite":
                self.proxies[f"{name} from the database"] = proxy = own(Proxy(self.db.server.port))
                proxy.balance(None, replica.port, None, None)
                url = self.db.url_at(proxy.port)
                self.proxies[f"{name} from the west database"] = proxy = own(Proxy(self.west.server.port))
                west_url = self.west.url_at(proxy.port)
            self.proxies[f"{name} from Redis"] = proxy = own(Proxy(self.redis.port))
            self.nodes.append(node := Node(name, folder, url, west_url, proxy.port, binary))
            stack.callback(lambda node=node: node.daemon.kill())
        self.steady, self.mortal = self.nodes

    @staticmethod
    def make_tables(db):
        db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, v INT)")
        db.sql("CREATE TABLE s (id VARCHAR(40) PRIMARY KEY, v INT)")
        db.sql(f"CREATE TABLE c (n {db.auto_id}, shop INT, id VARCHAR(40), v INT, live INT)")
        db.sql("CREATE INDEX by_key ON c (shop, id, live)")
        db.log_old_rows("c")

    def start_replica(self, folder, templates):
        if self.kind == "postgres":
            standby = start_standby(self.db.server)
            self.db = self.db.another_session()
            return standby
        replica = Mysql(start_mysql(self.kind, templates, folder / "replica"))
        self.make_tables(replica)
        replica.replicate(self.db)
        replica.sql("STOP REPLICA")
        return replica.server

    def fill_large_table(self):
        for first in range(1, self.large_rows, 5000):
            rows = ", ".join(f"({self.large.literal(number)}, 0)" for number in range(first, first + 5000))
            self.db.sql(f"INSERT INTO s VALUES {rows}")
        # A restart loads the saved statistics. With those of the first few rows, a writer's DELETE locks them all.
        if isinstance(self.db, Mysql):
            self.db.sql("ANALYZE TABLE s")

    def faults(self):
        """Each is a context manager, by name, in groups of which one at a time may be in force."""
        harms = {"kill": self.killed_database, "freeze": self.frozen_database}
        if self.kind == "sqlite":
            harms = {"kill a writer that holds": self.locked_sqlite}
        database = {f"{verb} {name}": functools.partial(harm, db) for verb, harm in harms.items()
                    for name, db in (("the database", self.db), ("the west database", self.west))}
        keysieve = {"kill keysieve": lambda: self.restarted_node(Daemon.kill),
                    "stop keysieve": lambda: self.restarted_node(Daemon.stop),
                    **{f"freeze {node.name}": lambda node=node: frozen(node.daemon.process) for node in self.nodes}}
        network = {f"cut {name}{' silently' * silently}": lambda p=proxy, s=silently: cut_off(p, s)
                   for name, proxy in self.proxies.items() for silently in (False, True)}
        network |= {f"stall the feed of {name}": lambda p=proxy: stalled_feed(p)
                    for name, proxy in self.proxies.items() if "database" in name}
        network |= {f"stall the replies to {node.name}": lambda p=proxy, n=node: stalled_replies(p, n)
                    for node in self.nodes if (proxy := self.proxies.get(f"{node.name} from the database"))}
        redis = {"kill Redis": self.killed_redis, "freeze Redis": lambda: frozen(self.redis.process)}
        # They end in the reverse order, so a node starts again only once it can reach the database.
        return {"keysieve": keysieve, "network": network, "redis": redis, "database": database}

    @contextlib.contextmanager
    def killed_database(self, db):
        db.server.kill()
        yield
        db.server.start(*[] if self.kind == "postgres" else [DURABLE])

    def frozen_database(self, db):
        return db.server.frozen() if self.kind == "postgres" else frozen(db.server.process)

    @staticmethod
    @contextlib.contextmanager
    def locked_sqlite(db):
        with subprocess.Popen([sys.executable, "-c", HOLD_SQLITE, db.path], stdin=subprocess.PIPE,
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

    def impatient_session(self):
        """Its statements fail once they have waited 10 s for a lock."""
        session = self.db.another_session()
        session.sql({"sqlite": "PRAGMA busy_timeout = 10000", "postgres": "SET lock_timeout = '10s'"}
                    .get(self.kind, "SET lock_wait_timeout = 10"))
        return session

    def schema_changes(self, writer):
        """By name. Each takes a session, and needs the writers to be still."""
        def add_and_drop(session):
            for table in "tsc":
                session.sql(f"ALTER TABLE {table} ADD COLUMN extra INT")
                session.sql(f"ALTER TABLE {table} DROP COLUMN extra")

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
            try:
                node.daemon.wait_trusted()
            except AssertionError as failure:
                raise AssertionError(f"{node.name} is not trusted:\n{node.daemon.log[-4000:]}") from failure
