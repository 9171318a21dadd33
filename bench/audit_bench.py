"""What the audit and the counting of absent keys cost, beside a daemon with audit_rate = 0.

The two daemons share one core and are loaded at the same time, so that noise hits both alike.
"""

import contextlib
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import http_bench
import resp_bench
import shop
from machine import wrk

ROUNDS = 9


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        script = folder / "absent.lua"
        script.write_text(http_bench.ABSENT_IDS)
        url = shop.sqlite_coupons(folder, resp_bench.ROWS)
        daemons = [stack.enter_context(shop.Daemon(folder, url, {"consistency": "bounded", "audit_rate": rate}))
                   for rate in (0, 10)]

        def cost(load: str, daemon: shop.Daemon) -> float:
            if load != "HTTP":
                return resp_bench.measure(daemon, daemon.resp_port, load)[0]
            before = daemon.cpu_seconds()
            requests, _ = wrk(daemon.port, script, 4, 64)
            return (daemon.cpu_seconds() - before) / requests * 1e9

        pool = stack.enter_context(ThreadPoolExecutor())
        print(f"Server CPU a key, without and with the audit; the median of {ROUNDS} rounds")
        for load in ("HTTP", "BF.EXISTS"):
            rounds = [[future.result() for future in [pool.submit(cost, load, daemon) for daemon in daemons]]
                      for _ in range(ROUNDS)]
            off, on = (statistics.median(costs[i] for costs in rounds) for i in range(2))
            loss = statistics.median(1 - without / with_it for without, with_it in rounds)
            print(f"  {load:10} {off:7.0f} ns, {on:7.0f} ns: {loss:+.1%} of throughput")


if __name__ == "__main__":
    main()
