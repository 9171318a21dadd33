"""What a fleet leaves of a server with default limits, and whether /healthz answers when clients fill a node.

Arguments choose among mysql, postgres and healthz.
"""

import collections
import contextlib
import functools
import http.client
import itertools
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import shop
from rig.keysieve import BINARY, Keysieve, write_config
from rig.postgres import PostgresServer, initialise, program
from rig.process import output, wait_until

ROWS = 100_000
BINARIES = {"keysieve": BINARY, **({"baseline": shop.BASELINE} if shop.BASELINE else {})}


def start_node(folder: Path, url: str, binary: str, prefix: Sequence[str] = (), flags: Sequence[str] = ()) -> Keysieve:
    config = Path(tempfile.mkdtemp(dir=folder), "keysieve.toml")
    write_config(config, url, {"coupon": {"table": "coupons", "key": "id"}}, listen={"threads": 1})
    return Keysieve(config, binary, prefix, flags)


@contextlib.contextmanager
def fleet(folder: Path, url: str, binary: str, size: int) -> Iterator[list[Keysieve]]:
    """All start at the same moment."""
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor(size) as threads:
            nodes = list(threads.map(
                lambda _: stack.enter_context(start_node(folder, url, binary, flags=["--wait"])), range(size)))
        yield nodes


def get(node: Keysieve, path: str) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", node.port, timeout=10)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()


def guard_of(node: Keysieve) -> dict[str, object]:
    return dict(json.loads(get(node, "/v1/status")[1])["guards"]["coupon"])


@contextlib.contextmanager
def repeating(pause: float, *steps: Callable[[], object]) -> Iterator[None]:
    """Each step on a thread of its own."""
    done = Event()

    def repeat(step: Callable[[], object]) -> None:
        while not done.wait(pause):
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()


class Lookups:
    """Of keys that no node has cached. Every fifth is absent."""

    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.verdicts: list[str] = []

    def ask(self, node: Keysieve) -> None:
        number = next(self.numbers)
        key, right = (ROWS + number, 404) if number % 5 == 0 else (number % ROWS, 200)
        status = get(node, f"/v1/lookup/coupon/{key}")[0]
        self.verdicts.append("right" if status == right else "503" if status == 503 else "wrong")

    def __str__(self) -> str:
        return ", ".join(f"{self.verdicts.count(each):,} {each}" for each in ("right", "503", "wrong"))


def lock_under_twenty(folder: Path, server: shop.Mysql, binary: str) -> None:
    with (contextlib.closing(shop.Session(server, subprocess.PIPE)) as admin,
          fleet(folder, server.url.replace("root@", "keysieve:secret@"), binary, 20) as nodes):
        def counter(name: str) -> int:
            admin.send(f"SHOW GLOBAL STATUS LIKE '{name}'")
            assert admin.process.stdout
            return int(admin.process.stdout.readline().split()[1])

        def application() -> None:
            exits.append(subprocess.run([*server.client, "-uapp", "-e", "SELECT 1"], capture_output=True).returncode)

        admin.run("FLUSH STATUS")
        wait_until(lambda: all(guard_of(node)["state"] == "trusted" for node in nodes), 120, pause=0.2)
        time.sleep(8)
        statements = counter("Questions")
        time.sleep(5)
        print(f"  idle: {counter('Threads_connected') - 1} connections,"
              f" {(counter('Questions') - statements - 2) / 5 / len(nodes):.1f} statements a second a node")

        lookups, connects = Lookups(), counter("Connections")
        with repeating(0.1, *(functools.partial(lookups.ask, node) for node in nodes)):
            time.sleep(10)
        print(f"  10 s of light traffic: {counter('Connections') - connects} new connections; lookups: {lookups}")

        exits: list[int] = []
        lookups, connects = Lookups(), counter("Connections")
        askers = [functools.partial(lookups.ask, node) for node in nodes * 10]
        with repeating(0.02, application):
            with repeating(0.2, *askers):
                time.sleep(1)
                admin.run("LOCK TABLES coupons WRITE")
                time.sleep(2)
                admin.run("UNLOCK TABLES")
                time.sleep(1)
            time.sleep(10)
        print(f"  a lock of 2 s: a peak of {counter('Max_used_connections')} of 151 connections, with the"
              f" application's; {counter('Threads_connected') - 1} held 10 s later;"
              f" {counter('Connections') - connects - len(exits)} new connections")
        print(f"  the application: {len(exits) - exits.count(0)} of {len(exits)} connects failed; lookups: {lookups}")


def mysql(folder: Path) -> None:
    with shop.Mysql("mysql", folder, buffer_pool="128M") as server:
        server.make_coupons(ROWS)
        server.sql("CREATE USER app, keysieve IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO keysieve;"
                   " GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO keysieve")
        for name, binary in BINARIES.items():
            print(f"{name}, 20 nodes on MySQL")
            lock_under_twenty(folder, server, binary)
            wait_until(lambda: server.counter("Threads_connected") == 1, pause=0.2)


def stream_to_twelve(folder: Path, port: int, sql: Callable[[str], str], binary: str) -> None:
    senders: list[int] = []
    with (repeating(0.01, lambda: senders.append(int(sql("SELECT count(*) FROM pg_stat_replication")))),
          fleet(folder, f"postgres://keysieve@127.0.0.1:{port}/postgres", binary, 12) as nodes):
        time.sleep(10)
        slots = int(sql("SELECT count(*) FROM pg_replication_slots"))
        print(f"  left: {10 - senders[-1]} of 10 walsenders, and never under {10 - max(senders)} in {len(senders)}"
              f" samples; {10 - slots} of 10 slots")
        backup = subprocess.run([program("pg_basebackup"), "-h127.0.0.1", f"-p{port}", "-Upostgres", "--no-sync",
                                 "--checkpoint=fast", "-D", tempfile.mkdtemp(dir=folder)], capture_output=True)
        print(f"  pg_basebackup {'works' if backup.returncode == 0 else 'fails'}")
        guards = [guard_of(node) for node in nodes]
        for (state, reason), count in collections.Counter((each["state"], each["reason"]) for each in guards).items():
            print(f"  {count} {state}" + (f": {reason}" if reason else ""))
        lookups = Lookups()
        for node in [node for node, guard in zip(nodes, guards) if guard["state"] != "trusted"] * 50:
            lookups.ask(node)
        print(f"  lookups on the nodes without a feed: {lookups}")


def postgres(folder: Path) -> None:
    initialise(folder / "template")
    with PostgresServer(folder / "template") as server:
        def sql(statement: str) -> str:
            return output(program("psql"), "-h127.0.0.1", f"-p{server.port}", "-Upostgres", "-Atc", statement).strip()

        sql(f"CREATE TABLE coupons (id BIGINT PRIMARY KEY); INSERT INTO coupons SELECT generate_series(1, {ROWS});"
            " CREATE ROLE keysieve LOGIN REPLICATION; GRANT SELECT ON coupons TO keysieve;"
            " ALTER TABLE coupons REPLICA IDENTITY FULL; CREATE PUBLICATION keysieve FOR TABLE coupons")
        for name, binary in BINARIES.items():
            print(f"{name}, 12 nodes on PostgreSQL")
            stream_to_twelve(folder, server.port, sql, binary)
            wait_until(lambda: sql("SELECT count(*) FROM pg_stat_replication") == "0", pause=0.2)


def probe(node: Keysieve) -> bool:
    with contextlib.suppress(OSError):
        return get(node, "/healthz")[0] == 200
    return False


def healthz(folder: Path) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    url = shop.sqlite_coupons(folder, 100)
    for (name, binary), (descriptors, clients) in itertools.product(BINARIES.items(), [(most, 10_000), (1024, 1024)]):
        with (start_node(folder, url, binary, ["prlimit", f"--nofile={descriptors}"]) as node,
              contextlib.ExitStack() as stack):
            def connect(count: int) -> None:
                for _ in range(count):
                    stack.enter_context(socket.create_connection(("127.0.0.1", node.port)))

            connect(clients)
            alive, slowest = 0, 0.0
            for _ in range(100):
                connect(20)
                start = time.monotonic()
                alive += probe(node)
                slowest = max(slowest, time.monotonic() - start)
            print(f"{name}, ulimit -n {descriptors}, {clients:,} silent clients and 20 more before each probe:"
                  f" /healthz is 200 for {alive} of 100, the slowest in {slowest * 1000:.0f} ms")


def main() -> None:
    parts = {"mysql": mysql, "postgres": postgres, "healthz": healthz}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
