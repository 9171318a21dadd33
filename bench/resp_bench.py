"""Server CPU a key for BF.EXISTS and BF.MEXISTS, beside RedisBloom. REDISBLOOM_SO names the module."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rig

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


def measure(pid: int, port: int, command: str) -> tuple[float, float]:
    """Returns nanoseconds of CPU a key, and keys a second. 80% of the keys are absent."""
    keys, depth, count = LOADS[command]
    cpu, start = rig.cpu_seconds(pid), time.monotonic()
    subprocess.run([*rig.CLIENT_CORE, "redis-benchmark", "-p", str(port), "-c", "50", "-P", str(depth), "-n",
                    str(count), "-r", str(5 * ROWS), command, "coupon", *["__rand_int__"] * keys],
                   check=True, capture_output=True)
    return (rig.cpu_seconds(pid) - cpu) / (keys * count) * 1e9, keys * count / (time.monotonic() - start)


def main() -> None:
    module = os.environ.get("REDISBLOOM_SO") or sys.exit("Set REDISBLOOM_SO to the path of RedisBloom's module.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = rig.sqlite_coupons(folder, ROWS)
        port = rig.free_port()
        redis = stack.enter_context(rig.redis(folder, port, "--loadmodule", module, prefix=rig.SERVER_CORE))
        fill(port)
        servers = {"RedisBloom": (redis.pid, port)}
        for mode in ("bounded", "strict"):
            port = rig.free_port()
            daemon, _ = stack.enter_context(rig.keysieve(folder, url, f'consistency = "{mode}"',
                                                         f'resp = "127.0.0.1:{port}"'))
            servers[f"keysieve, {mode}"] = (daemon.pid, port)

        for command, (keys, depth, _) in LOADS.items():
            rounds = [{name: measure(*server, command) for name, server in servers.items()} for _ in range(ROUNDS)]
            print(f"{command}: {keys} keys, pipelined by {depth}, 50 connections; the median of {ROUNDS} rounds")
            peer = statistics.median(figures["RedisBloom"][0] for figures in rounds)
            for name in servers:
                cost, rate = (statistics.median(figures[name][i] for figures in rounds) for i in range(2))
                print(f"  {name:18} {cost:7.1f} ns of CPU a key, {cost / peer:.2f} of RedisBloom; {rate:12,.0f} keys/s")


if __name__ == "__main__":
    main()
