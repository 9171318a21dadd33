"""How long a PostgreSQL fence takes, idle and under writes, and what it costs the server."""

import contextlib
import os
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rig

SECONDS = 5
BIN = max(Path("/usr/lib/postgresql").glob("*/bin"))
USER: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}  # It will not run as root.
LOADS = {"Idle": None, "1,000 commits/s": "on", "The same, asynchronous": "off"}


@contextlib.contextmanager
def postgres(folder: Path, port: int) -> Iterator[list[str]]:
    """The server's defaults, but for wal_level. Yields the options that its clients need."""
    if USER:
        shutil.chown(folder, **USER)
    subprocess.run([BIN / "initdb", "-D", "data", "-U", "postgres"], cwd=folder, check=True, capture_output=True,
                   **USER)
    client = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
    with subprocess.Popen([str(BIN / "postgres"), "-D", "data", *client[:4], "-k", "", "--wal_level=logical"],
                          cwd=folder, stderr=subprocess.DEVNULL, **USER) as server:
        try:
            rig.wait_until(lambda: subprocess.run([BIN / "pg_isready", "-q", *client]).returncode == 0)
            yield client
        finally:
            server.send_signal(signal.SIGINT)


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
        port, resp = rig.free_port(), rig.free_port()
        client = stack.enter_context(postgres(folder, port))

        def sql(statement: str) -> str:
            return subprocess.run([BIN / "psql", *client, "-Atc", statement], check=True, capture_output=True,
                                  text=True).stdout

        sql("CREATE TABLE coupons (id BIGSERIAL PRIMARY KEY)")
        (folder / "insert.sql").write_text("INSERT INTO coupons DEFAULT VALUES")
        stack.enter_context(rig.keysieve(folder, f"postgres://postgres@127.0.0.1:{port}/postgres",
                                         "false_positive_rate = 1e-6", f'resp = "127.0.0.1:{resp}"', prefix=[],
                                         database='fence_interval = "0s"'))
        fencer = int(sql("SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT pg_current_wal_insert_lsn%'"))
        print(f"PostgreSQL {sql('SHOW server_version').split()[0]}; {SECONDS} s each")
        for name, synchronous in LOADS.items():
            with subprocess.Popen(
                    [str(BIN / "pgbench"), *client, "-nf", str(folder / "insert.sql"), "-c4", "-R1000", f"-T{SECONDS}"]
                    if synchronous else ["/bin/true"], stdout=subprocess.DEVNULL,
                    env={"PGOPTIONS": f"-c synchronous_commit={synchronous}", "PGDATABASE": "postgres"}) as load:
                cpu = rig.cpu_seconds(fencer)
                times = round_trips(resp)
                cost = (rig.cpu_seconds(fencer) - cpu) / len(times)
            if load.returncode != 0:
                raise RuntimeError("pgbench failed")
            print(f"  {name:24} median {statistics.median(times) * 1e3:.2f} ms,"
                  f" p99 {statistics.quantiles(times, n=100)[98] * 1e3:.2f} ms;"
                  f" {cost * 1e6:.0f} µs of the server's CPU a fence")


if __name__ == "__main__":
    main()
