"""The rig's servers as the benchmarks set them up, around a table of coupons."""

import contextlib
import dataclasses
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from machine import SERVER_CORE
from rig.keysieve import BINARY, Keysieve, Section, write_config
from rig.mysql import MysqlServer, initialise
from rig.process import wait_until
from rig.web import Nginx

BASELINE = os.environ.get("KEYSIEVE_BASELINE")
BINARIES = {"keysieve": BINARY, **({"baseline": BASELINE} if BASELINE else {})}
STATEMENTS_OF_A_COUNTER = 4  # The client that reads one sends as many.


def wait_closely(condition: Callable[[], object]) -> None:
    """For a wait that is timed, and may be long."""
    wait_until(condition, seconds=300, pause=0.002)


class Daemon(Keysieve):
    """keysieve with the guard `coupon`, which is trusted. `guard` changes that guard's settings."""

    def __init__(self, folder: Path, url: str | None, guard: Section | None = None, database: Section | None = None,
                 threads: int = 1, prefix: Sequence[str] = SERVER_CORE, binary: str = BINARY,
                 sections: Mapping[str, Any] | None = None) -> None:
        config = Path(tempfile.mkdtemp(dir=folder), "keysieve.toml")
        settings = {"table": "coupons", "key": "id", **(guard or {})}
        guards = {"coupon": {name: value for name, value in settings.items() if value is not None}}
        write_config(config, url, guards, database, {"threads": threads}, **(sections or {}))
        super().__init__(config, binary, prefix)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            wait_closely(lambda: self.status()["state"] == "trusted")
            on_failure.pop_all()

    def status(self) -> dict[str, Any]:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/v1/status") as response:
            return dict(json.load(response)["guards"]["coupon"])

    def close(self) -> None:
        self.stop()


def unpaced(folder: Path, url: str, guard: Section | None = None, threads: int = 0) -> Daemon:
    """A daemon that sends a fence every millisecond while lookups wait: the baseline, if there is one."""
    database = {} if BASELINE else {"max_fence_wait": "1ms"}
    return Daemon(folder, url, guard, database, threads, prefix=[], binary=BASELINE or BINARY)


@contextlib.contextmanager
def contenders(folder: Path, url: str) -> Iterator[dict[str, Daemon]]:
    """By name: keysieve in each mode, each followed by the binary that KEYSIEVE_BASELINE names, if it is set."""
    with contextlib.ExitStack() as stack:
        yield {f"{name}, {mode}": stack.enter_context(Daemon(folder, url, {"consistency": mode}, binary=binary))
               for mode in ("bounded", "strict") for name, binary in BINARIES.items()}


def in_turn(names: Sequence[str], round_number: int) -> Sequence[str]:
    """Beside a baseline, every other round runs backwards, so that neither binary always goes first."""
    return names[::-1] if BASELINE and round_number % 2 else names


def print_beside_baseline(rates: dict[str, list[float]], costs: dict[str, list[float]]) -> None:
    """Compares each round with the baseline's of the same moment."""
    def ratios(figures: dict[str, list[float]], mode: str) -> str:
        each = [ours / theirs for ours, theirs in zip(figures[f"keysieve, {mode}"], figures[f"baseline, {mode}"])]
        return f"{statistics.median(each):.2f} ({min(each):.2f} to {max(each):.2f})"

    for mode in ("bounded", "strict") if BASELINE else ():
        print(f"  {mode}, over the baseline: rate {ratios(rates, mode)}, CPU {ratios(costs, mode)}")


def nginx(folder: Path, port: int, sites: str, prefix: Sequence[str] = ()) -> Nginx:
    return Nginx(folder, port, f"keepalive_requests 1000000000; {sites}", "worker_connections 4096;", prefix)


def sqlite_coupons(folder: Path, rows: int) -> str:
    """Makes a table with the ids 1 to `rows`, and returns its URL."""
    with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE coupons (id INTEGER PRIMARY KEY, amount INT);"
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})"
            " INSERT INTO coupons SELECT i, i % 100 FROM n")
    return f"sqlite:{folder}/shop.db"


@dataclasses.dataclass
class Cost:
    seconds: float = 0
    statements: int = 0
    cpu_seconds: float = 0


class Mysql(MysqlServer):
    """The server's defaults, but for a binlog of rows and a buffer pool that holds the table."""

    def __init__(self, flavour: str, folder: Path, buffer_pool: str = "4G") -> None:
        initialise(flavour, folder / "data")
        super().__init__(flavour, folder / "data", [
            f"--innodb-buffer-pool-size={buffer_pool}", "--loose-max-recursive-iterations=1000000000",
            "--loose-cte-max-recursion-depth=1000000000"])
        self.url = f"mysql://root@127.0.0.1:{self.port}/shop"
        subprocess.run([*self.client, "-e", "CREATE DATABASE shop"], check=True)

    def sql(self, statements: str) -> str:
        return subprocess.run([*self.client, "shop", "-e", statements], check=True, stdout=subprocess.PIPE,
                              text=True).stdout.strip()

    def counter(self, name: str) -> int:
        return int(self.sql(f"SHOW GLOBAL STATUS LIKE '{name}'").split()[1])

    @contextlib.contextmanager
    def measured(self) -> Iterator[Cost]:
        """What the server did meanwhile, which is filled in at the end."""
        cost, statements = Cost(), self.counter("Questions")
        cpu, start = self.cpu_seconds(), time.monotonic()
        yield cost
        cost.cpu_seconds, cost.seconds = self.cpu_seconds() - cpu, time.monotonic() - start
        cost.statements = self.counter("Questions") - statements - STATEMENTS_OF_A_COUNTER

    def is_at_rest(self) -> bool:
        """After a large write it flushes pages for a while."""
        return self.counter("Innodb_buffer_pool_pages_dirty") == 0

    def make_coupons(self, rows: int) -> None:
        """A table with the ids 1 to `rows`."""
        self.sql("CREATE TABLE coupons (id BIGINT PRIMARY KEY, amount INT NOT NULL DEFAULT 1);"
                 " INSERT INTO coupons (id) WITH RECURSIVE n(i) AS"
                 f" (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) SELECT i FROM n")


class Session:
    """One connection to MySQL that stays open. `output` is where its results go, as for Popen."""

    def __init__(self, server: Mysql, output: int) -> None:
        self.process = subprocess.Popen([*server.client, "--unbuffered", "shop"], stdin=subprocess.PIPE, stdout=output,
                                        bufsize=0)

    def send(self, statement: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{statement};\n".encode())

    def run(self, statement: str) -> None:
        """Returns once it has run. That needs an `output` of PIPE."""
        self.send(f"{statement};\nSELECT ''")
        assert self.process.stdout and self.process.stdout.readline()

    def close(self) -> None:
        self.process.communicate()
