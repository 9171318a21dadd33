"""gate [PART]: the gate, with default settings, under floods and without. The parts are PARTS.

KEYSIEVE_BASELINE names another keysieve binary, whose denials are measured in the same rounds.
"""

import contextlib
import json
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gate_cost
import gate_floods
import shop
from rig.keysieve import Keysieve, write_config
from rig.visitor import Request, send
from rig.wordpress import CRAWL_RATE, FLOOD_CONNECTIONS, Wordpress, flood, is_from_wordpress, outcome, recipe


def is_trusted(daemon: Keysieve) -> bool:
    with urllib.request.urlopen(f"http://127.0.0.1:{daemon.port}/v1/status") as response:
        return all(guard["state"] == "trusted" for guard in json.load(response)["guards"].values())


def wordpress(folder: Path) -> None:
    """Two gates stand before one site. A visitor crawls through each, and another address floods the second."""
    def gate(name: str) -> int:
        daemon = stack.enter_context(Keysieve(write_config(folder / f"{name}.toml", server.url, recipe())))
        shop.wait_closely(lambda: is_trusted(daemon))
        return stack.enter_context(site.gated(daemon.port)).port

    with (shop.Mysql("mysql", folder, "256M") as server, Wordpress(folder, server) as site,
          contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool):
        ports = {"no flood": gate("calm"), "beside a flood": gate("flooded")}
        crawl = list(map(Request, site.urls()))
        expected = send(site.port, crawl, 4)
        flooding = pool.submit(send, ports["beside a flood"], flood(gate_floods.RATE * len(crawl) // CRAWL_RATE),
                               FLOOD_CONNECTIONS, gate_floods.RATE, "127.0.0.2")
        visits = {name: pool.submit(send, port, crawl, 16, CRAWL_RATE) for name, port in ports.items()}
        for name, visit in visits.items():
            changed = [reply.request.url for reply, before in zip(visit.result(), expected)
                       if outcome(reply) != outcome(before)]
            print(f"WordPress, {name}: {len(changed)} of {len(crawl)} URLs changed", *changed[:10])
        late = [reply for reply in flooding.result() if reply.sent >= gate_floods.SETTLING]
        print(f"  The flood: {len(late) / (late[-1].sent - gate_floods.SETTLING):,.0f} requests a second,"
              f" of which {sum(map(is_from_wordpress, late)) / len(late):.2%} reached WordPress")


PARTS: dict[str, Callable[[Path], None]] = {
    "wordpress": wordpress, "floods": gate_floods.floods, "cut": gate_floods.feed_cut, "calm": gate_floods.calm,
    "routes": gate_cost.routes, "denials": gate_cost.denials}


def main() -> None:
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"Usage: scripts/bench gate [{'|'.join(PARTS)}]")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
