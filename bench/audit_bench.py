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
import rig

ROUNDS = 9


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        script = folder / "absent.lua"
        script.write_text(http_bench.ABSENT_IDS)
        url = rig.sqlite_coupons(folder, resp_bench.ROWS)
        daemons = []
        for rate in (0, 10):
            resp = rig.free_port()
            process, http = stack.enter_context(rig.keysieve(
                folder, url, f'consistency = "bounded"\naudit_rate = {rate}', f'resp = "127.0.0.1:{resp}"'))
            daemons.append((process.pid, http, resp))

        def cost(load: str, pid: int, http: int, resp: int) -> float:
            if load != "HTTP":
                return resp_bench.measure(pid, resp, load)[0]
            before = rig.cpu_seconds(pid)
            requests, _ = rig.wrk(http, script, 4, 64)
            return (rig.cpu_seconds(pid) - before) / requests * 1e9

        pool = stack.enter_context(ThreadPoolExecutor())
        print(f"Server CPU a key, without and with the audit; the median of {ROUNDS} rounds")
        for load in ("HTTP", "BF.EXISTS"):
            rounds = [[future.result() for future in [pool.submit(cost, load, *daemon) for daemon in daemons]]
                      for _ in range(ROUNDS)]
            off, on = (statistics.median(costs[i] for costs in rounds) for i in range(2))
            loss = statistics.median(1 - without / with_it for without, with_it in rounds)
            print(f"  {load:10} {off:7.0f} ns, {on:7.0f} ns: {loss:+.1%} of throughput")


if __name__ == "__main__":
    main()
