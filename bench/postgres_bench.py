"""How long a PostgreSQL fence takes, and what it costs the server. An argument gives the table so many partitions."""

import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shop
from rig.postgres import PostgresServer, initialise, program
from rig.process import cpu_seconds, wait_until

SECONDS = 5
LOADS = {"Idle": None, "1,000 commits/s": "on", "The same, asynchronous": "off"}


def round_trips(port: int) -> list[float]:
    """One absent key at a time, so that each waits for a fence of its own."""
    times = []
    with socket.create_connection(("127.0.0.1", port)) as connection:
        end = time.monotonic() + SECONDS
        while (start := time.monotonic()) < end:
            connection.sendall(b"BF.EXISTS coupon -1\r\n")
            if connection.recv(16) != b":0\r\n":
                raise RuntimeError("the guard is not trusted")
            times.append(time.monotonic() - start)
            time.sleep(0.003)  # So that under writes, nearly every fence has a commit to wait for.
    return times


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        initialise(folder / "template")
        port = stack.enter_context(PostgresServer(folder / "template")).port  # Its defaults, but for wal_level.
        client = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]

        def sql(statement: str) -> str:
            return subprocess.run([program("psql"), *client, "-Atc", statement], check=True, capture_output=True,
                                  text=True).stdout

        partitions = int(sys.argv[1]) if sys.argv[1:] else 0
        sql("CREATE TABLE coupons (id BIGSERIAL PRIMARY KEY)" + " PARTITION BY HASH (id)" * (partitions > 0))
        for first in range(0, partitions, 100):
            sql("".join(f"CREATE TABLE part{number} PARTITION OF coupons FOR VALUES WITH"
                        f" (MODULUS {partitions}, REMAINDER {number});"
                        for number in range(first, min(partitions, first + 100))))
        (folder / "insert.sql").write_text("INSERT INTO coupons DEFAULT VALUES")
        daemon = stack.enter_context(shop.Daemon(folder, f"postgres://postgres@127.0.0.1:{port}/postgres",
                                                 database={"fence_interval": "0s", "max_fence_wait": "0s"}, prefix=[]))
        fencer = int(wait_until(
            lambda: sql("SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT pg_current_wal_insert_lsn%'")))
        print(f"PostgreSQL {sql('SHOW server_version').split()[0]}; {SECONDS} s each")
        for name, synchronous in LOADS.items():
            with subprocess.Popen(
                    [program("pgbench"), *client, "-nf", folder / "insert.sql", "-c4", "-R1000", f"-T{SECONDS}"]
                    if synchronous else ["/bin/true"], stdout=subprocess.DEVNULL,
                    env={"PGOPTIONS": f"-c synchronous_commit={synchronous}", "PGDATABASE": "postgres"}) as load:
                cpu = cpu_seconds(fencer)
                times = round_trips(daemon.resp_port)
                cost = (cpu_seconds(fencer) - cpu) / len(times)
            if load.returncode != 0:
                raise RuntimeError("pgbench failed")
            print(f"  {name:24} median {statistics.median(times) * 1e3:.2f} ms,"
                  f" p99 {statistics.quantiles(times, n=100)[98] * 1e3:.2f} ms;"
                  f" {cost * 1e6:.0f} µs of the server's CPU a fence")


if __name__ == "__main__":
    main()
