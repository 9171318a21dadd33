"""An attack on MySQL from a cold cache, beside PHP, Redis and RedisBloom. An argument names a file for the chart."""

import contextlib
import dataclasses
import sys
import tempfile
from pathlib import Path

import chart
import shop
import traffic
import usual

REQUESTS = 1_000_000
CONNECTIONS = 256


@dataclasses.dataclass
class Figures:
    rate: float
    statements: int
    database_cpu: float
    p99: int
    errors: int


def measure(server: shop.Mysql, port: int, path: str, rate: int = 0) -> Figures:
    ids = traffic.attack(REQUESTS, 0.8)
    statements, cpu = server.counter("Questions"), server.cpu_seconds()
    outcome = traffic.send(port, ids, CONNECTIONS, rate, path)
    return Figures(outcome.rate, server.counter("Questions") - statements, server.cpu_seconds() - cpu,
                   traffic.p99(outcome.microseconds), outcome.errors)


def usual_stack(server: shop.Mysql, folder: Path, strategy: str) -> Figures:
    with contextlib.closing(usual.Stack(server, folder)) as stack:
        return measure(server, stack.port, f"/{strategy}/")


def keysieve(server: shop.Mysql, folder: Path, rate: int = 0) -> Figures:
    with shop.Daemon(folder, server.url, {"columns": ["*"]}, prefix=[], threads=0) as daemon:
        return measure(server, daemon.port, "/v1/lookup/coupon/", rate)


def main() -> None:
    usual.require_redisbloom()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(shop.Mysql("mysql", folder))
        server.make_coupons(traffic.ROWS)
        title = (f"MySQL {server.sql('SELECT VERSION()')}, {traffic.ROWS:,} rows: {REQUESTS:,} requests,"
                 " 80% for absent ids, from a cold cache")
        shop.wait_closely(server.is_at_rest)
        alone, both = (usual_stack(server, folder, strategy) for strategy in ("alone", "both"))
        # Fewer requests share each fence and each read.
        paced, ours = keysieve(server, folder, round(both.rate)), keysieve(server, folder)

    results = {"PHP and Redis, cache alone": alone, "With a filter and a null cache": both,
               "keysieve, held to that rate": paced, "keysieve, at full speed": ours}
    print(f"{title}; {CONNECTIONS} connections")
    print(f"{'':31} {'requests/s':>10} {'p99 ms':>7} {'statements':>11} {'database CPU s':>15} {'errors':>7}")
    for name, row in results.items():
        print(f"{name:31} {row.rate:10,.0f} {row.p99 / 1000:7.1f} {row.statements:11,} {row.database_cpu:15.1f}"
              f" {row.errors:7}")
    for name, row in list(results.items())[2:]:
        print(f"{name}: {row.statements / REQUESTS:.4f} statements a request; of the stack with a filter,"
              f" 1/{both.database_cpu / row.database_cpu:.1f} of the database CPU and"
              f" {row.rate / both.rate:.1f} times the requests a second")
    for file in sys.argv[1:]:
        Path(file).write_text(chart.bars(title, list(results), {
            "Requests a second": [row.rate for row in results.values()],
            "Statements at the database": [row.statements for row in results.values()],
            "Database CPU, seconds": [row.database_cpu for row in results.values()]}))


if __name__ == "__main__":
    main()
