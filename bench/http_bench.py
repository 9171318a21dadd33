"""Absent answers over HTTP on one thread, beside nginx's `return 404`."""

import contextlib
import statistics
import tempfile
from pathlib import Path

import rig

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
        url = rig.sqlite_coupons(folder, 500_000)
        port = rig.free_port()
        site = f"server {{ listen 127.0.0.1:{port}; location / {{ return 404; }} }}"
        servers = {"nginx, return 404": (stack.enter_context(rig.nginx(folder, port, site, rig.SERVER_CORE)), port)}
        for mode in ("bounded", "strict"):
            servers[f"keysieve, {mode}"] = stack.enter_context(rig.keysieve(folder, url, f'consistency = "{mode}"'))

        rates: dict[str, list[float]] = {name: [] for name in servers}
        costs: dict[str, list[float]] = {name: [] for name in servers}
        for _ in range(ROUNDS):
            for name, (process, port) in servers.items():
                before = rig.cpu_seconds(process.pid)
                requests, rate = rig.wrk(port, script, SECONDS, CONNECTIONS)
                rates[name].append(rate)
                costs[name].append((rig.cpu_seconds(process.pid) - before) / requests * 1e6)

    peer = statistics.median(rates["nginx, return 404"])
    print(f"{CONNECTIONS} connections; the median of {ROUNDS} rounds of {SECONDS} s")
    print(f"{'':20} {'requests/s':>11} {'of nginx':>9} {'server CPU, µs a request':>25}")
    for name in servers:
        rate = statistics.median(rates[name])
        print(f"{name:20} {rate:11,.0f} {rate / peer:9.2f} {statistics.median(costs[name]):25.2f}")


if __name__ == "__main__":
    main()
