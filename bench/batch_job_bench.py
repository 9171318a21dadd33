"""One transaction of 355 MB on an unguarded table, beside a flood through the gate and lookups of real and new rows.

Arguments pick from DATABASES. With KEYSIEVE_BASELINE set, that binary takes a turn too.
"""

import contextlib
import dataclasses
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import shop
from gate_floods import FIRST_ADDRESS, gate
from rig.keysieve import BINARY
from rig.postgres import PostgresServer, initialise, program
from rig.visitor import Reply, Request, send

T = TypeVar("T")

COUPONS = 100_000
RATE = 500
SETTLING = 8  # Seconds of flood before the job, which use up the allowance.
MOST_SECONDS = 300
LEDGER = "CREATE TABLE ledger (id BIGINT, note VARCHAR(1200))"


@dataclasses.dataclass
class Database:
    name: str
    url: str
    client: list[str]  # Reads statements from its input, and prints each result as it comes.
    job: str
    log_bytes: Callable[[], int]


def run_sql(client: list[str], statements: str) -> str:
    return subprocess.run(client, input=statements, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextlib.contextmanager
def mysql(folder: Path, flavour: str = "mysql", setting: str = "") -> Iterator[Database]:
    def log_bytes() -> int:
        return sum(int(line.split()[1]) for line in server.sql("SHOW BINARY LOGS").splitlines())

    with shop.Mysql(flavour, folder, "1G") as server:
        server.make_coupons(COUPONS)
        server.sql(LEDGER)
        # The binlog packs rows into events of 8 KiB. Wide ones give the feed the same work, and are written sooner.
        job = (f"{setting} INSERT INTO ledger SELECT a.id, RPAD(MD5(a.id * b.id), 1166, 'x')"
               " FROM coupons a, coupons b WHERE b.id <= 3")
        # At the default level, the job would lock the end of the coupons against new ones.
        yield Database(server.sql("SELECT VERSION()"), server.url, [*server.client, "--unbuffered", "shop"],
                       f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {job}", log_bytes)


@contextlib.contextmanager
def postgres(folder: Path) -> Iterator[Database]:
    initialise(folder / "template")
    with PostgresServer(folder / "template") as server:
        url = f"postgres://postgres@127.0.0.1:{server.port}/postgres"
        client = [str(program("psql")), url, "-XAtq", "-vON_ERROR_STOP=1"]
        run_sql(client, f"{LEDGER}; CREATE TABLE coupons (id BIGINT PRIMARY KEY);"
                        f" INSERT INTO coupons SELECT generate_series(1, {COUPONS})")
        job = "INSERT INTO ledger SELECT i, rpad(md5(i::text), 112, 'x') FROM generate_series(1, 2012000) i"
        yield Database(run_sql(client, "SHOW server_version").split()[0], url, client, job,
                       lambda: int(run_sql(client, "SELECT pg_current_wal_lsn() - '0/0'")))


DATABASES: dict[str, Callable[[Path], contextlib.AbstractContextManager[Database]]] = {
    "postgres": postgres,
    "mysql": mysql,
    "mariadb": lambda folder: mysql(folder, "mariadb"),
    "mysql-compressed": lambda folder: mysql(folder, setting="SET binlog_transaction_compression = ON;"),
}


def until(ended: threading.Event, items: Iterable[T]) -> Iterator[T]:
    for item in items:
        if ended.is_set():
            return
        yield item


def ask_for(port: int, keys: Iterable[int], connections: int, rate: int) -> list[Reply]:
    """From the 100 addresses of the flood."""
    requests = (Request(f"/coupons/{key}", forwarded_for=str(FIRST_ADDRESS + key % 100)) for key in keys)
    return send(port, requests, connections, rate)


def new_keys(database: Database, most: int) -> Iterator[int]:
    """Each as soon as its insert has returned."""
    with subprocess.Popen(database.client, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as session:
        assert session.stdin and session.stdout
        for key in range(COUPONS + 1, COUPONS + 1 + most):
            session.stdin.write(f"INSERT INTO coupons (id) VALUES ({key});\nSELECT 1;\n".encode())
            if not session.stdout.readline():
                raise RuntimeError("an insert failed")
            yield key
            time.sleep(0.05)


def untrusted_spans(daemon: shop.Daemon, ended: threading.Event) -> list[tuple[float, float]]:
    """From each look that found the guard untrusted to the next look."""
    spans = []
    while not ended.is_set():
        looked, trusted = time.monotonic(), daemon.status()["state"] == "trusted"
        time.sleep(0.02)
        if not trusted:
            spans.append((looked, time.monotonic()))
    return spans


def run_job(database: Database, daemon: shop.Daemon) -> tuple[float, float]:
    """Returns when it began and ended, once the guard has been trusted for two seconds."""
    began = time.monotonic()
    run_sql(database.client, database.job)
    committed = doubted = time.monotonic()
    while time.monotonic() < doubted + 2:
        if daemon.status()["state"] != "trusted":
            doubted = time.monotonic()
        if doubted > began + MOST_SECONDS:
            raise RuntimeError("the guard stays untrusted")
        time.sleep(0.1)
    return began, committed


def share_passed(replies: list[Reply]) -> str:
    passed = sum(reply.status == 200 for reply in replies)
    return f"{passed:,} of {len(replies):,} ({passed / max(1, len(replies)):.1%})"


def measure(name: str, database: Database, daemon: shop.Daemon, port: int) -> None:
    dice, ended = random.Random(1), threading.Event()
    absent = (dice.randrange(10**9, 2 * 10**9) for _ in range(RATE * MOST_SECONDS))
    real = (dice.randint(1, COUPONS) for _ in range(50 * MOST_SECONDS))
    with ThreadPoolExecutor(4) as pool:
        try:
            start = time.monotonic()
            flood = pool.submit(ask_for, port, until(ended, absent), 200, RATE)
            asking = [pool.submit(ask_for, port, until(ended, real), 8, 50),
                      pool.submit(ask_for, port, until(ended, new_keys(database, 20 * MOST_SECONDS)), 1, 0)]
            time.sleep(SETTLING)
            watch = pool.submit(untrusted_spans, daemon, ended)
            memory, log_bytes, before = daemon.peak_memory(), database.log_bytes(), daemon.status()
            began, committed = run_job(database, daemon)
        finally:
            ended.set()
    spans, after = watch.result(), daemon.status()
    unsure = after["gate"]["requests"]["unsure"] - before["gate"]["requests"]["unsure"]
    during = [reply for reply in flood.result() if start + reply.sent >= began]
    unfenced = [reply for reply in during if any(first <= start + reply.sent < last for first, last in spans)]
    stopped = [f"{sum(reply.status != 200 for reply in each.result())} of {len(each.result()):,}" for each in asking]
    print(f"{name}: {(database.log_bytes() - log_bytes) / 1e6:.0f} MB of log in {committed - began:.1f} s\n"
          f"  Untrusted for {sum(last - first for first, last in spans):.2f} s,"
          f" with {after['generation'] - before['generation']} rebuilds\n"
          f"  Of the flood, {share_passed(during)} passed; while untrusted, {share_passed(unfenced)}\n"
          f"  The gate was unsure of {unsure:,}. Any others passed by the allowance, or by nginx's timeout\n"
          f"  Wrong answers: {stopped[0]} real rows, and {stopped[1]} new ones\n"
          f"  Peak memory: {daemon.peak_memory() / 1e6:.0f} MB, from {memory / 1e6:.0f} MB", flush=True)


def main() -> None:
    binaries = {"keysieve": BINARY, **({"baseline": shop.BASELINE} if shop.BASELINE else {})}
    for kind in sys.argv[1:] or ["postgres", "mysql"]:
        for name, binary in binaries.items():
            with (tempfile.TemporaryDirectory() as folder, DATABASES[kind](Path(folder)) as database,
                  gate(Path(folder), database.url, binary) as (daemon, port)):
                measure(f"{name} on {kind} {database.name}", database, daemon, port)


if __name__ == "__main__":
    main()
