"""A Laravel detail page on MySQL behind nginx, with the middleware and the trait: under attack, and without."""

import contextlib
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import shop
import traffic
from rig.laravel import install_laravel
from rig.process import free_port
from rig.web import PhpFpm

ROUNDS = 3
CONNECTIONS = 32
ALONE = "Laravel alone"
HOT_ROWS = 200
# By name: requests in a round, the share of absent ids, the real ids that are asked for, and the rate.
LOADS = {"An attack, as fast as it is answered": (2000, 0.8, traffic.ROWS, 0),
         "An ordinary load": (300, 0.05, HOT_ROWS, 50)}


def serve_each_way(stack: contextlib.ExitStack, folder: Path, url: str) -> dict[str, tuple[int, str]]:
    """By name: the port and the path that an id follows."""
    app = install_laravel(folder / "app")

    def pool(daemon: shop.Daemon, fresh: str = "true") -> str:
        settings = {"DATABASE_URL": url, "KEYSIEVE_QUERIES": "false", "KEYSIEVE_FRESH": fresh,
                    "KEYSIEVE_URL": f"http://127.0.0.1:{daemon.port}"}
        php = stack.enter_context(PhpFpm(Path(tempfile.mkdtemp(dir=folder)), settings))
        return php.fastcgi(app / "public/index.php")

    guard = {"columns": ["*"]}
    daemon = stack.enter_context(shop.Daemon(folder, url, guard, prefix=[]))
    peer = stack.enter_context(shop.unpaced(folder, url, guard, threads=1))
    plain, trailing, unpaced = (free_port() for _ in range(3))
    pools = {plain: pool(daemon), trailing: pool(daemon, fresh="false"), unpaced: pool(peer)}
    sites = "".join(f"server {{ listen 127.0.0.1:{port}; location / {{ {php} }} }}" for port, php in pools.items())
    stack.enter_context(shop.nginx(folder, plain, sites))
    return {ALONE: (plain, "/coupons/"), "Middleware": (plain, "/checked/"),
            "Middleware, unpaced": (unpaced, "/checked/"), "Binding": (plain, "/bound/"),
            "Binding, not fresh": (trailing, "/bound/")}


def measure(server: shop.Mysql, way: tuple[int, str], ids: list[int], rate: int) -> dict[str, float]:
    statements, cpu = server.counter("Questions"), server.cpu_seconds()
    outcome = traffic.send(way[0], ids, CONNECTIONS, rate, way[1])
    cpu = server.cpu_seconds() - cpu
    assert outcome.errors == 0, f"{outcome.errors} wrong answers from {way[1]}"
    return {"requests/s": outcome.rate,
            "statements": (server.counter("Questions") - statements) / len(ids),
            "MySQL's µs": cpu * 1e6 / len(ids),
            "real, ms": statistics.median(outcome.of_real(outcome.microseconds)) / 1000,
            "absent, ms": statistics.median(outcome.of_absent(outcome.microseconds)) / 1000}


def report(rounds: dict[str, list[dict[str, float]]]) -> None:
    medians = {name: {figure: statistics.median(each[figure] for each in results) for figure in results[0]}
               for name, results in rounds.items()}
    print(" " * 20, *(f"{figure:>18}" for figure in medians[ALONE]))
    for name, figures in medians.items():
        print(f"{name:20}", *(f"{value:11,.2f} ({value / medians[ALONE][figure]:4.2f})"
                              for figure, value in figures.items()))


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(shop.Mysql("mysql", folder))
        server.make_coupons(traffic.ROWS)
        server.sql("ALTER TABLE coupons ADD deleted_at TIMESTAMP NULL")
        ways = serve_each_way(stack, folder, server.url)
        for way in ways.values():
            measure(server, way, [*range(1, HOT_ROWS + 1), traffic.ROWS + 1], 0)

        print(f"Medians of {ROUNDS} rounds, on {CONNECTIONS} connections; in brackets, over {ALONE}")
        for load, (requests, absent_share, rows, rate) in LOADS.items():
            ids = traffic.attack(requests * ROUNDS * len(ways), absent_share, rows)
            rounds = defaultdict(list)
            for start, name in zip(range(0, len(ids), requests), list(ways) * ROUNDS):
                rounds[name].append(measure(server, ways[name], ids[start:start + requests], rate))
            print(f"\n{load}: {absent_share:.0%} absent ids")
            report(rounds)


if __name__ == "__main__":
    main()
