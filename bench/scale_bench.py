"""The first build's time and memory on MySQL, as the table grows tenfold and tenfold again."""

import statistics
import tempfile
import time
from pathlib import Path

import shop

SIZES = (500_000, 5_000_000, 50_000_000)
ROUNDS = 3


def build(server: shop.Mysql, folder: Path, rows: int) -> tuple[float, float, float]:
    """Seconds, and the megabytes of the filter and of the process at its peak."""
    start = time.monotonic()
    with shop.Daemon(folder, server.url, {"filter": "blocked"}, prefix=[], threads=0) as daemon:
        seconds = time.monotonic() - start
        status = daemon.status()
        peak = daemon.peak_memory()
    if status["keys"] != rows or status["fill"] > 1:
        raise RuntimeError(status)
    return seconds, status["filter_bytes"] / 1e6, peak / 1e6


def main() -> None:
    print(f"The median of {ROUNDS} rounds")
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        step = SIZES[0]
        server.make_coupons(step)
        for held, rows in zip((step, *SIZES), SIZES):
            for offset in range(held, rows, step):
                server.sql(f"SET sql_log_bin = 0; INSERT INTO coupons (id) SELECT id + {offset} FROM coupons"
                           f" WHERE id <= {step}")
            server.sql("ANALYZE TABLE coupons; FLUSH TABLES coupons FOR EXPORT")  # So that the server is at rest.
            rounds = [build(server, Path(name), rows) for _ in range(ROUNDS)]
            seconds, size, peak = (statistics.median(figures[i] for figures in rounds) for i in range(3))
            print(f"{rows:11,} rows: {seconds:6.2f} s, {seconds / rows * 1e9:4.0f} ns a row;"
                  f" the filter {size:5.1f} MB, the process {peak:5.1f} MB", flush=True)


if __name__ == "__main__":
    main()
