"""What MySQL spends at each rate of requests, which come at random times. An argument names a file for the chart."""

import contextlib
import dataclasses
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import chart
import shop
import traffic
import usual

RATES = [10, 40, 160, 640, 2500, 10_000, 20_000]
SECONDS = 6
CONNECTIONS = 900
ROUNDS = 3
COLD, WARM = "The usual stack, cold", "The usual stack, warm"

# Asks for ids at a rate. Returns the p99 of the absent ones in microseconds, or 0 if it does not time them.
Sender = Callable[[list[int], int], int]


@dataclasses.dataclass
class Cost:
    statements: float  # A second.
    cpu: float  # In percent of a core.
    p99: int


def over_http(port: int, path: str = "/v1/lookup/coupon/") -> Sender:
    def send(ids: list[int], rate: int) -> int:
        outcome = traffic.send(port, ids, CONNECTIONS, rate, path)
        if outcome.errors:
            raise RuntimeError(f"{outcome.errors} answers were wrong or missing")
        return traffic.p99(outcome.of_absent(outcome.microseconds))

    return send


@contextlib.contextmanager
def straight_to(server: shop.Mysql) -> Iterator[Sender]:
    """One SELECT a request and nothing else, over eight open connections."""
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(contextlib.closing(shop.Session(server, subprocess.DEVNULL))) for _ in range(8)]
        time.sleep(0.5)

        def send(ids: list[int], rate: int) -> int:
            dice, due = random.Random(1), time.monotonic()
            for number, key in enumerate(ids):
                due += dice.expovariate(rate)
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                sessions[number % len(sessions)].send(f"SELECT * FROM coupons WHERE id = {key}")
            return 0

        yield send


def measure(server: shop.Mysql, send: Sender, rate: int, absent_share: float = 0.8) -> Cost | None:
    """None if the rate could not be kept."""
    ids = traffic.attack(rate * SECONDS, absent_share)
    with server.measured() as cost:
        p99 = send(ids, rate)
    statements, cpu, seconds = cost.statements, cost.cpu_seconds, cost.seconds
    # At a low rate, chance alone can take a quarter longer.
    return Cost(statements / seconds, 100 * cpu / seconds, p99) if rate < 160 or seconds < SECONDS / 0.85 else None


def keysieve(server: shop.Mysql, folder: Path, warm: bool) -> shop.Daemon:
    daemon = shop.Daemon(folder, server.url, {"columns": ["*"]}, prefix=[], threads=0)
    if warm:
        traffic.send(daemon.port, traffic.attack(2000, 0), 64)
        shop.wait_closely(lambda: daemon.status()["preload"]["state"] == "warm")
        traffic.send(daemon.port, traffic.attack(2000, 1), 64, 1000)
    return daemon


def sweep(server: shop.Mysql, folder: Path) -> dict[str, list[Cost | None]]:
    costs: dict[str, list[Cost | None]] = {"No protection": [], COLD: [], WARM: [], "keysieve, cold": []}
    for rate in RATES:
        with straight_to(server) as send:
            costs["No protection"].append(measure(server, send, rate))
    with usual.Stack(server, folder) as stack:
        for name, rate in ((name, rate) for name in (COLD, WARM) for rate in RATES):
            stack.empty_cache()
            if name == WARM:
                stack.fill_cache()
            overloaded = None in costs[name]
            costs[name].append(None if overloaded else measure(server, over_http(stack.port, "/both/"), rate))
    for rate in RATES:
        with keysieve(server, folder, warm=False) as daemon:
            costs["keysieve, cold"].append(measure(server, over_http(daemon.port), rate))
    with keysieve(server, folder, warm=True) as daemon:
        costs["keysieve, warm"] = [measure(server, over_http(daemon.port), rate) for rate in RATES]
    return costs


def absent_ids_alone(server: shop.Mysql, folder: Path, rate: int) -> None:
    def cpu(send: Sender) -> float:
        return (measure(server, send, rate, absent_share=1) or sys.exit("The machine is too busy.")).cpu

    pairs = []
    for _ in range(ROUNDS):
        with straight_to(server) as send:
            unprotected = cpu(send)
        with keysieve(server, folder, warm=True) as daemon:
            pairs.append((cpu(over_http(daemon.port)), unprotected))
    ratios = sorted(ours / theirs for ours, theirs in pairs)
    print(f"{rate} absent ids a second: {statistics.median(ours for ours, _ in pairs):.1f}% of a core, which is"
          f" {statistics.median(ratios):.2f} of the unprotected CPU ({ratios[0]:.2f} to {ratios[-1]:.2f})")


def idle(server: shop.Mysql, folder: Path) -> None:
    def wait(_ids: list[int], _rate: int) -> int:
        time.sleep(2 * SECONDS)
        return 0

    alone = measure(server, wait, 0)
    with keysieve(server, folder, warm=False):
        ours = measure(server, wait, 0)
    if alone and ours:
        print(f"Idle: {ours.statements:.1f} statements a second and {ours.cpu:.2f}% of a core;"
              f" without keysieve {alone.statements:.1f} and {alone.cpu:.2f}%")


def main() -> None:
    usual.require_redisbloom()
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        server.make_coupons(traffic.ROWS)
        title = f"MySQL {server.sql('SELECT VERSION()')}, {traffic.ROWS:,} rows: 80% of the requests are for absent ids"
        shop.wait_closely(server.is_at_rest)
        idle(server, Path(name))
        absent_ids_alone(server, Path(name), 160)
        costs = sweep(server, Path(name))

    def each(figure: Callable[[Cost], float]) -> dict[str, list[float | None]]:
        return {name: [figure(cost) if cost else None for cost in row] for name, row in costs.items()}

    panels = {"Database CPU, % of a core": each(lambda cost: cost.cpu),
              "Statements a second": each(lambda cost: cost.statements)}
    print(f"{title}; {SECONDS} s at each rate\n{'Requests a second':26}" + "".join(f"{rate:10,}" for rate in RATES))
    for heading, rows in {**panels, "Absent answers' p99, ms": each(lambda cost: cost.p99 / 1000)}.items():
        print(heading)
        for name, row in rows.items():
            print(f"  {name:24}" + "".join(f"{'-':>10}" if value is None else f"{value:10,.1f}" for value in row))
    for file in sys.argv[1:]:
        Path(file).write_text(chart.lines(title, "Requests a second", RATES, panels))


if __name__ == "__main__":
    main()
