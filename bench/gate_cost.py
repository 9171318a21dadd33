"""What a request costs the gate itself: one server thread on one core, and wrk on the other."""

import contextlib
import json
import statistics
from pathlib import Path

import shop
from machine import wrk
from rig.keysieve import BINARY
from traffic import ROWS

CONNECTIONS = 64
# N stands for the route's number. Requests are for the last route.
SHAPES = ["/sectionN/{key}", "/{shop}/sectionN/{key}/*", "/p/{key}-kindN.html", "/p/kindN-{key}",
          "/index.php?route=pageN&id={key}"]
# The headers are those of the nginx example.
REQUESTS = """
local requests, at = {}, 0
init = function()
  for i = 1, 50000 do
    requests[i] = wrk.format(nil, "/v1/gate", {["X-Original-URI"] = string.format(URL, FIRST + i),
      ["X-Original-Method"] = "GET", ["Keysieve-Client"] = "127.1.0.1", ["Keysieve-Deny"] = "403",
      ["Keysieve-Timeout"] = "100ms"})
  end
end
request = function() at = at % #requests + 1; return requests[at] end
"""

Figures = dict[str, list[float]]


def script(path: Path, route: str, first_key: int) -> Path:
    url = route.format(shop="east", key="%d").replace("*", "reviews")
    path.write_text(f"local URL, FIRST = {json.dumps(url)}, {first_key}{REQUESTS}")
    return path


def measure(loads: dict[str, tuple[shop.Daemon, Path]], rounds: int, seconds: int) -> tuple[Figures, Figures]:
    """Each round's requests a second, and its µs of the server's CPU a request."""
    rates: Figures = {name: [] for name in loads}
    costs: Figures = {name: [] for name in loads}
    for number in range(rounds):
        for name in shop.in_turn(list(loads), number):
            daemon, requests = loads[name]
            before = daemon.cpu_seconds()
            count, rate = wrk(daemon.port, requests, seconds, CONNECTIONS)
            rates[name].append(rate)
            costs[name].append((daemon.cpu_seconds() - before) / count * 1e6)
    return rates, costs


def require_verdict(daemon: shop.Daemon, verdict: str) -> None:
    counts = daemon.status()["gate"]["requests"]
    if counts[verdict] < 0.95 * sum(counts.values()):
        raise RuntimeError(f"expected {verdict}: {counts}")


def routes(folder: Path) -> None:
    url = shop.sqlite_coupons(folder, ROWS)
    print(f"{'µs of CPU a request':34} {'10 routes':>10} {'10,000':>10} {'ratio':>6}")
    for shape in SHAPES:
        with contextlib.ExitStack() as stack:
            loads = {}
            for count in (10, 10_000):
                patterns = [shape.replace("N", str(number)) for number in range(count)]
                loads[str(count)] = (stack.enter_context(shop.Daemon(folder, url, {"routes": patterns})),
                                     script(folder / f"{count}.lua", patterns[-1], 0))
            few, many = (statistics.median(costs) for costs in measure(loads, 3, 1)[1].values())
            for daemon, _ in loads.values():
                require_verdict(daemon, "passed")
        print(f"{shape:34} {few:10.1f} {many:10.1f} {many / few:6.2f}")


def denials(folder: Path) -> None:
    url, route = shop.sqlite_coupons(folder, ROWS), "/coupons/{key}"
    absent = script(folder / "absent.lua", route, 10**9)
    binaries = {"keysieve": BINARY, **({"baseline": shop.BASELINE} if shop.BASELINE else {})}
    with contextlib.ExitStack() as stack:
        daemons = {f"{name}, {mode}": stack.enter_context(
                       shop.Daemon(folder, url, {"routes": [route], "consistency": mode}, binary=binary))
                   for mode in ("bounded", "strict") for name, binary in binaries.items()}
        rates, costs = measure({name: (daemon, absent) for name, daemon in daemons.items()}, 11, 1)
        for mode in ("bounded", "strict"):
            require_verdict(daemons[f"keysieve, {mode}"], "denied")
    for name in daemons:
        print(f"{name}: {statistics.median(rates[name]):,.0f} denials a second,"
              f" at {statistics.median(costs[name]):.1f} µs of CPU each")
    shop.print_beside_baseline(rates, costs)
