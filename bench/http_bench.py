"""Absent answers over HTTP on one thread, beside nginx's `return 404`.

KEYSIEVE_BASELINE names another keysieve binary to measure in the same rounds.
"""

import contextlib
import statistics
import tempfile
from pathlib import Path

import shop
from machine import SERVER_CORE, wrk
from rig.process import Server, free_port

ROUNDS = 5
SECONDS = 4
CONNECTIONS = 64

# The requests are made beforehand, so that the load generator is not what is measured.
ABSENT_IDS = """
local requests, at = {}, 0
init = function()
  for i = 1, 200000 do requests[i] = wrk.format(nil, "/v1/lookup/coupon/" .. (1000000000 + i)) end
end
request = function() at = at % #requests + 1; return requests[at] end
"""


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        script = folder / "absent.lua"
        script.write_text(ABSENT_IDS)
        url = shop.sqlite_coupons(folder, 500_000)
        port = free_port()
        site = f"server {{ listen 127.0.0.1:{port}; location / {{ return 404; }} }}"
        servers: dict[str, Server] = {
            "nginx, return 404": stack.enter_context(shop.nginx(folder, port, site, SERVER_CORE)),
            **stack.enter_context(shop.contenders(folder, url))}

        rates: dict[str, list[float]] = {name: [] for name in servers}
        costs: dict[str, list[float]] = {name: [] for name in servers}
        for number in range(ROUNDS):
            for name in shop.in_turn(list(servers), number):
                server = servers[name]
                before = server.cpu_seconds()
                requests, rate = wrk(server.port, script, SECONDS, CONNECTIONS)
                rates[name].append(rate)
                costs[name].append((server.cpu_seconds() - before) / requests * 1e6)

    peer = statistics.median(rates["nginx, return 404"])
    print(f"{CONNECTIONS} connections; the median of {ROUNDS} rounds of {SECONDS} s")
    print(f"{'':20} {'requests/s':>11} {'of nginx':>9} {'server CPU, µs a request':>25}")
    for name in servers:
        rate = statistics.median(rates[name])
        print(f"{name:20} {rate:11,.0f} {rate / peer:9.2f} {statistics.median(costs[name]):25.2f}")
    shop.print_beside_baseline(rates, costs)


if __name__ == "__main__":
    main()
