"""On MySQL: what strict mode costs, what an attack does to real lookups, and an attack with the feed cut."""

import statistics
import tempfile
from pathlib import Path

import shop
import traffic

CONNECTIONS = 256
ROUNDS = 7
HOT_ROWS = 20_000
RATE = 20_000
STREAM_CONNECTIONS = 900  # Each absent id holds one for up to max_fence_wait.


def strict_beside_bounded(server: shop.Mysql, folder: Path) -> None:
    ids = traffic.attack(300_000, 1)
    with (shop.Daemon(folder, server.url, prefix=[], threads=0) as strict,
          shop.Daemon(folder, server.url, {"consistency": "bounded"}, prefix=[], threads=0) as bounded):
        rounds = [[traffic.send(daemon.port, ids, CONNECTIONS) for daemon in (strict, bounded)] for _ in range(ROUNDS)]
    rates = [statistics.median(pair[side].rate for pair in rounds) for side in (0, 1)]
    print(f"Absent answers a second: strict {rates[0]:,.0f}, bounded {rates[1]:,.0f}, ratio {rates[0] / rates[1]:.2f};"
          f" {sum(outcome.errors for pair in rounds for outcome in pair)} errors")


def cached_rows_under_attack(server: shop.Mysql, folder: Path) -> None:
    mixes = [traffic.attack(4 * RATE, share, HOT_ROWS) for share in (0.8, 0)]
    with shop.Daemon(folder, server.url, prefix=[], threads=0) as daemon:
        traffic.send(daemon.port, list(range(1, HOT_ROWS + 1)), CONNECTIONS)
        rounds = [[traffic.send(daemon.port, ids, STREAM_CONNECTIONS, RATE) for ids in mixes] for _ in range(ROUNDS)]
    attacked, calm = (statistics.median(traffic.p99(pair[side].of_real(pair[side].microseconds)) for pair in rounds)
                      for side in (0, 1))
    print(f"A cached row's p99 at {RATE:,} requests a second: {attacked} µs if 80% are absent, {calm} µs if none are,"
          f" ratio {attacked / calm:.2f}; {sum(outcome.errors for pair in rounds for outcome in pair)} errors")


def feed_cut(server: shop.Mysql, folder: Path, budget: int, connections: int) -> None:
    server.sql("DROP USER IF EXISTS cut; CREATE USER cut; GRANT SELECT ON shop.* TO cut;"
               " GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cut")
    ids = traffic.attack(500_000, 0.8)
    with shop.Daemon(folder, server.url.replace("root@", "cut@"), prefix=[], threads=0,
                     database={"max_reads_per_second": budget}) as daemon:
        dump = server.sql("SELECT MAX(ID) FROM information_schema.PROCESSLIST"  # The server keeps closed ones a while.
                          " WHERE USER = 'cut' AND COMMAND LIKE 'Binlog%'")
        server.sql(f"REVOKE REPLICATION SLAVE ON *.* FROM cut; KILL {dump}")
        shop.wait_closely(lambda: daemon.status()["state"] == "untrusted")
        before = server.counter("Questions")
        outcome = traffic.send(daemon.port, ids, connections)
        statements = server.counter("Questions") - before
        if daemon.status()["state"] != "untrusted":
            raise RuntimeError("the feed came back")
    real = outcome.of_real(outcome.statuses)
    print(f"The feed cut, a budget of {budget:,}, {connections} connections: {outcome.rate:,.0f} requests and"
          f" {statements / outcome.seconds:,.0f} statements a second; {real.count(200) / len(real):.2%} of real rows"
          f" found, {real.count(404)} denied; {outcome.statuses.count(503) / len(ids):.1%} of all requests shed")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        server.make_coupons(traffic.ROWS)
        print(f"{CONNECTIONS} connections; the median of {ROUNDS} rounds")
        strict_beside_bounded(server, Path(name))
        cached_rows_under_attack(server, Path(name))
        feed_cut(server, Path(name), 5000, CONNECTIONS)
        feed_cut(server, Path(name), 200, 900)


if __name__ == "__main__":
    main()
