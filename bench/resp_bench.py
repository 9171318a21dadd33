"""Server CPU a key for BF.EXISTS and BF.MEXISTS, beside RedisBloom.

REDISBLOOM_SO names the module. KEYSIEVE_BASELINE names another keysieve binary to measure in the same rounds.
One of the two must be set.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shop
from machine import CLIENT_CORE, SERVER_CORE
from rig.process import Server
from rig.redis import RedisServer

ROWS = 500_000
ROUNDS = 5
# The command's keys, the pipeline's depth, and the commands of a round.
LOADS = {"BF.EXISTS": (1, 32, 4_000_000), "BF.MEXISTS": (1000, 1, 30_000)}


def fill(port: int) -> None:
    """With the keys as redis-benchmark writes them."""
    lines = [f"BF.RESERVE coupon 0.01 {ROWS}"]
    lines += ["BF.MADD coupon " + " ".join(f"{key + 1:012}" for key in range(first, first + 1000))
              for first in range(0, ROWS, 1000)]
    subprocess.run(["redis-cli", "-p", str(port), "--pipe"], input="\n".join(lines) + "\n", text=True, check=True,
                   stdout=subprocess.DEVNULL)


def measure(server: Server, port: int, command: str) -> tuple[float, float]:
    """Returns nanoseconds of CPU a key, and keys a second. 80% of the keys are absent."""
    keys, depth, count = LOADS[command]
    cpu, start = server.cpu_seconds(), time.monotonic()
    subprocess.run([*CLIENT_CORE, "redis-benchmark", "-p", str(port), "-c", "50", "-P", str(depth), "-n",
                    str(count), "-r", str(5 * ROWS), command, "coupon", *["__rand_int__"] * keys],
                   check=True, capture_output=True)
    return (server.cpu_seconds() - cpu) / (keys * count) * 1e9, keys * count / (time.monotonic() - start)


def main() -> None:
    module = os.environ.get("REDISBLOOM_SO")
    if not module and not shop.BASELINE:
        sys.exit("Set REDISBLOOM_SO to the path of RedisBloom's module, or KEYSIEVE_BASELINE to another keysieve.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = shop.sqlite_coupons(folder, ROWS)
        servers: dict[str, tuple[Server, int]] = {}
        if module:
            redis = stack.enter_context(RedisServer(folder, f"loadmodule {os.path.abspath(module)}",
                                                    prefix=SERVER_CORE))
            fill(redis.port)
            servers["RedisBloom"] = (redis, redis.port)
        for name, daemon in stack.enter_context(shop.contenders(folder, url)).items():
            servers[name] = (daemon, daemon.resp_port)

        for command, (keys, depth, _) in LOADS.items():
            rounds = [{name: measure(*servers[name], command) for name in shop.in_turn(list(servers), number)}
                      for number in range(ROUNDS)]
            costs, rates = ({name: [figures[name][i] for figures in rounds] for name in servers} for i in range(2))
            print(f"{command}: {keys} keys, pipelined by {depth}, 50 connections; the median of {ROUNDS} rounds")
            for name in servers:
                cost, rate = statistics.median(costs[name]), statistics.median(rates[name])
                share = f", {cost / statistics.median(costs['RedisBloom']):.2f} of RedisBloom" if module else ""
                print(f"  {name:18} {cost:7.1f} ns of CPU a key{share}; {rate:12,.0f} keys/s")
            shop.print_beside_baseline(rates, costs)


if __name__ == "__main__":
    main()
