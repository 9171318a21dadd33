"""How soon many guards start, and what a flood costs MySQL when it is spread over them, or is thin.

KEYSIEVE_BASELINE names a binary to run beside this one.
"""

import contextlib
import json
import random
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import shop
import traffic
from rig.keysieve import Keysieve, write_config
from rig.postgres import PostgresServer, initialise, program
from rig.process import wait_until

TABLES = 1000
SECONDS = 6
FLOODS = [(1, 160), (300, 160), (300, 3000), (1000, 3000)]  # Guards, and absent ids a second.


def tables(first: int, count: int) -> str:
    rows = ", ".join(f"({key})" for key in range(1, 101))
    return "".join(f"CREATE TABLE t{table} (id BIGINT PRIMARY KEY, amount INT NOT NULL DEFAULT 1);"
                   f"INSERT INTO t{table} (id) VALUES {rows};" for table in range(first, first + count))


def all_are_trusted(daemon: Keysieve) -> bool:
    with urllib.request.urlopen(f"http://127.0.0.1:{daemon.port}/v1/status") as response:
        return all(guard["state"] == "trusted" for guard in json.load(response)["guards"].values())


def start(url: str, folder: Path, binary: str, guards: int) -> Keysieve:
    config = write_config(Path(tempfile.mkdtemp(dir=folder), "keysieve.toml"), url,
                          {f"t{table}": {"table": f"t{table}", "key": "id"} for table in range(guards)})
    began = time.monotonic()
    with contextlib.ExitStack() as on_failure:
        daemon = on_failure.enter_context(Keysieve(config, binary))
        wait_until(lambda: daemon.log.count("built generation") >= guards and all_are_trusted(daemon), 600, 0.1)
        on_failure.pop_all()
    print(f"  {guards:5,} guards are ready in {time.monotonic() - began:5.1f} s", flush=True)
    return daemon


def flood(server: shop.Mysql, daemon: Keysieve, guards: int, rate: int) -> None:
    dice = random.Random(1)
    paths = [f"/v1/check/t{dice.randrange(guards)}/{dice.randrange(1000, 10**9)}" for _ in range(rate * SECONDS)]
    time.sleep(2)
    with server.measured() as cost:
        statuses = traffic.get(daemon.port, paths, 500, rate)[1]
    print(f"    {rate:5,} absent ids a second: {cost.statements / cost.seconds:6.1f} statements a second,"
          f" {cost.cpu_seconds / cost.seconds:.1%} of a core; {statuses.count(404) / len(paths):.1%} denied")


def on_mysql(folder: Path) -> None:
    with shop.Mysql("mysql", folder) as server:
        for first in range(0, TABLES, 50):
            server.sql(tables(first, 50))
        shop.wait_closely(server.is_at_rest)
        for label, binary in shop.BINARIES.items():
            print(f"MySQL, {label}")
            for guards in sorted({guards for guards, _ in FLOODS}):
                with start(server.url, folder, binary, guards) as daemon:
                    for rate in (rate for its_guards, rate in FLOODS if its_guards == guards):
                        flood(server, daemon, guards, rate)


def on_postgres(folder: Path) -> None:
    initialise(folder / "template")
    with PostgresServer(folder / "template") as server:
        url = f"postgres://postgres@127.0.0.1:{server.port}/postgres"
        publish = f"CREATE PUBLICATION keysieve FOR TABLE {', '.join(f't{table}' for table in range(TABLES))}"
        subprocess.run([program("psql"), "--quiet", url], input=tables(0, TABLES) + publish, text=True, check=True)
        for label, binary in shop.BINARIES.items():
            print(f"PostgreSQL, {label}")
            start(url, folder, binary, TABLES).close()


def on_sqlite(folder: Path) -> None:
    with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {tables(0, TABLES)} COMMIT")
    print("SQLite, keysieve")
    start(f"sqlite:{folder}/shop.db", folder, shop.BINARIES["keysieve"], TABLES).close()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        on_mysql(Path(name))
        on_postgres(Path(name))
        on_sqlite(Path(name))


if __name__ == "__main__":
    main()
