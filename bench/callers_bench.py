"""On MySQL: what the paced fence does to callers that block, and how soon updates and deletes show.

The peer is the binary that KEYSIEVE_BASELINE names, or else this one with a fence that is not paced.
"""

import contextlib
import http.client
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


def blocking_callers(server: shop.Mysql, folder: Path) -> None:
    script = folder / "absent.lua"
    with (shop.Daemon(folder, server.url, prefix=[], threads=0) as ours, shop.unpaced(folder, server.url) as peer):
        for callers, work in CALLERS:
            script.write_text('request = function() return wrk.format(nil, "/v1/lookup/coupon/-" .. math.random(1e9))'
                              " end\n" + (f"delay = function() return {work} end" if work else ""))
            rounds = []
            for _ in range(ROUNDS):
                traffic.send(ours.port, traffic.attack(1500, 1), 64, 1000)  # So that the fence starts out slow.
                rounds.append([wrk(daemon.port, script, SECONDS, callers, prefix=[])[1] for daemon in (ours, peer)])
            rate, peers = (statistics.median(pair[side] for pair in rounds) for side in (0, 1))
            print(f"{callers:3} callers that work {work:2} ms: {rate:7,.0f} absent answers a second, beside"
                  f" {peers:7,.0f}: {rate / peers:.2f}")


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
        after_writes(server, Path(name))


if __name__ == "__main__":
    main()
