"""The first build beside the command-line client's dump, and the feed beside a bulk insert."""

import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import shop

ROWS = 5_000_000
BULK_ROWS = 1_000_000  # Within the filter's headroom, so that no rebuild does the feed's work.
ROUNDS = 5


def measure(server: shop.Mysql, folder: Path) -> None:
    server.make_coupons(ROWS)
    dumps, builds, inserts, lags, costs = [], [], [], [], []
    for _ in range(ROUNDS):
        start = time.monotonic()
        subprocess.run([*server.client, "shop", "--quick", "-e", "SELECT id FROM coupons"], check=True,
                       stdout=subprocess.DEVNULL)
        dumps.append(time.monotonic() - start)

        start = time.monotonic()
        with shop.Daemon(folder, server.url, {"filter": "blocked"}, prefix=[]) as daemon:
            builds.append(time.monotonic() - start)
            cpu, start = daemon.cpu_seconds(), time.monotonic()
            server.sql(f"INSERT INTO coupons (id) SELECT id + {ROWS} FROM coupons WHERE id <= {BULK_ROWS}")
            committed = time.monotonic()
            shop.wait_closely(lambda: daemon.status()["keys"] == ROWS + BULK_ROWS)
            inserts.append(committed - start)
            lags.append(time.monotonic() - committed)
            costs.append(daemon.cpu_seconds() - cpu)
            urllib.request.urlopen(f"http://127.0.0.1:{daemon.port}/v1/check/coupon/{ROWS + BULK_ROWS}").close()
            if daemon.status()["generation"] != 1:
                raise RuntimeError("the filter was rebuilt")
        server.sql(f"DELETE FROM coupons WHERE id > {ROWS}; OPTIMIZE TABLE coupons")

    dump, build, insert, lag, cost = (statistics.median(x) for x in (dumps, builds, inserts, lags, costs))
    print(f"{server.sql('SELECT VERSION()')}; the median of {ROUNDS} rounds")
    print(f"  {ROWS:,} keys: the client's dump {dump:.2f} s, the first build {build:.2f} s, ratio {build / dump:.2f}")
    print(f"  {BULK_ROWS:,} rows by INSERT ... SELECT: {insert:.2f} s; all applied {lag:.2f} s after the commit,"
          f" with {cost:.2f} s of keysieve's CPU; the feed is {insert / max(lag, cost):.1f} times as fast")


def main() -> None:
    for flavour in ("mariadb", "mysql"):
        with tempfile.TemporaryDirectory() as folder, shop.Mysql(flavour, Path(folder)) as server:
            measure(server, Path(folder))


if __name__ == "__main__":
    main()
