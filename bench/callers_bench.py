"""On MySQL: what the paced fence does to callers that block, what they cost, and how soon writes show.

The peer is the binary that KEYSIEVE_BASELINE names, or else this one with a fence that is not paced.
"""

import contextlib
import http.client
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import shop
import traffic
from machine import wrk

ROUNDS = 5
SECONDS = 3
CALLERS = [(1, 0), (8, 0), (64, 0), (8, 2), (32, 10), (100, 50)]  # How many, and their milliseconds of other work.
PATTERNS = [(1, 0), (2, 0), (8, 0), (32, 0), (64, 0), (200, 0), (1000, 0), (1, 1), (8, 2), (32, 10), (100, 50)]


def write_script(script: Path, work: int) -> None:
    script.write_text('request = function() return wrk.format(nil, "/v1/lookup/coupon/-" .. math.random(1e9)) end\n'
                      + (f"delay = function() return {work} end" if work else ""))


def blocking_callers(server: shop.Mysql, folder: Path) -> None:
    script = folder / "absent.lua"
    with (shop.Daemon(folder, server.url, prefix=[], threads=0) as ours, shop.unpaced(folder, server.url) as peer):
        for callers, work in CALLERS:
            write_script(script, work)
            rounds = []
            for _ in range(ROUNDS):
                traffic.send(ours.port, traffic.attack(1500, 1), 64, 1000)  # So that the fence starts out slow.
                rounds.append([wrk(daemon.port, script, SECONDS, callers, prefix=[])[1] for daemon in (ours, peer)])
            rate, peers = (statistics.median(pair[side] for pair in rounds) for side in (0, 1))
            print(f"{callers:3} callers that work {work:2} ms: {rate:7,.0f} absent answers a second, beside"
                  f" {peers:7,.0f}: {rate / peers:.2f}")


def cost_of_callers(server: shop.Mysql, folder: Path, patterns: list[tuple[int, int]]) -> None:
    script = folder / "absent.lua"
    with contextlib.ExitStack() as stack:
        daemons = {name: stack.enter_context(shop.Daemon(folder, server.url, prefix=[], threads=0, binary=binary))
                   for name, binary in shop.BINARIES.items()}
        for (callers, work), name in itertools.product(patterns, daemons):
            write_script(script, work)
            wrk(daemons[name].port, script, 1, callers, prefix=[])
            with server.measured() as cost:
                rate = wrk(daemons[name].port, script, SECONDS, callers, prefix=[])[1]
            print(f"{callers:5,} that work {work:2} ms, {name}: {rate:7,.0f} answers and"
                  f" {cost.statements / cost.seconds:5,.0f} statements a second,"
                  f" {cost.cpu_seconds / cost.seconds:5.1%} of a core", flush=True)


def get(connection: http.client.HTTPConnection, path: str) -> tuple[int, bytes]:
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read()


def after_writes(server: shop.Mysql, folder: Path) -> None:
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(shop.Daemon(folder, server.url, {"columns": ["*"]}, prefix=[], threads=0))
        session = stack.enter_context(contextlib.closing(shop.Session(server, subprocess.PIPE)))
        client = stack.enter_context(contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port)))
        waits = []
        for key in range(2, 22):
            session.run(f"DELETE FROM coupons WHERE id = {key}")
            start = time.monotonic()
            shop.wait_closely(lambda: get(client, f"/v1/check/coupon/{key}")[0] == 404)
            waits.append(time.monotonic() - start)
        print(f"A deleted id that is checked again and again passes for {max(waits):.2f} s at most, of {len(waits)}")

        for _ in range(4):
            stack.callback(stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"])).kill)
        for query in ("", "?fresh=1"):
            stale = 0
            for amount in range(1000):
                get(client, "/v1/lookup/coupon/1?fresh=1")
                session.run(f"UPDATE coupons SET amount = {amount} WHERE id = 1")
                stale += json.loads(get(client, f"/v1/lookup/coupon/1{query}")[1])["data"]["amount"] != amount
            print(f"On a busy machine, {stale} of 1,000 lookups{query and ' with '}{query} after an UPDATE are stale")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        server.make_coupons(traffic.ROWS)
        print(f"The median of {ROUNDS} rounds of {SECONDS} s")
        blocking_callers(server, Path(name))
        print("What callers that loop over absent ids cost the server")
        cost_of_callers(server, Path(name), PATTERNS)
        after_writes(server, Path(name))
        for kilobytes in (100, 0):
            print(f"On a new server, whose first binlog has {kilobytes} kB of writes")
            server.sql("CREATE TABLE IF NOT EXISTS notes (note MEDIUMTEXT); RESET BINARY LOGS AND GTIDS;"
                       f" INSERT INTO notes VALUES (REPEAT('x', {kilobytes}000))")
            cost_of_callers(server, Path(name), [(8, 0)])


if __name__ == "__main__":
    main()
