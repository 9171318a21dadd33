"""Laravel on MySQL behind nginx, under an attack in which 80% of the ids are absent."""

import contextlib
import statistics
import tempfile
from pathlib import Path

import shop
from machine import wrk
from rig import ROOT
from rig.process import free_port
from rig.web import PhpFpm

ROWS = 500_000
ROUNDS = 3
SECONDS = 5
CONNECTIONS = 32


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(shop.Mysql("mysql", folder))
        server.make_coupons(ROWS)
        plain, gated, unpaced = free_port(), free_port(), free_port()
        daemon = stack.enter_context(shop.Daemon(folder, server.url, {"routes": ["/coupons/{key}"]}, prefix=[]))
        peer = stack.enter_context(shop.unpaced(folder, server.url, threads=1))
        php, peers_php = (
            stack.enter_context(PhpFpm(Path(tempfile.mkdtemp(dir=folder)),
                                       {"DATABASE_URL": server.url, "KEYSIEVE_PORT": str(asked.resp_port)}))
            .fastcgi(ROOT / "tests/e2e/clients/laravel.php") for asked in (daemon, peer))
        sites = ((ROOT / "examples/nginx/keysieve.conf").read_text().replace(":8080 ", f":{daemon.port} ")
                 .replace(":8000;", f":{gated};").replace("proxy_pass http://127.0.0.1:9000;", php))
        sites += f"server {{ listen 127.0.0.1:{plain}; location / {{ {php} }} }}"
        sites += f"server {{ listen 127.0.0.1:{unpaced}; location / {{ {peers_php} }} }}"
        stack.enter_context(shop.nginx(folder, gated, sites))

        setups = {"Laravel alone": (plain, "coupons"), "With the middleware": (plain, "guarded"),
                  "The same, unpaced": (unpaced, "guarded"), "With the gate": (gated, "coupons")}
        rates: dict[str, list[float]] = {name: [] for name in setups}
        reads: dict[str, list[float]] = {name: [] for name in setups}
        for _ in range(ROUNDS):
            for name, (port, path) in setups.items():
                script = folder / "attack.lua"
                script.write_text(f'request = function() return wrk.format(nil, "/{path}/" .. math.random({5 * ROWS}))'
                                  " end\nresponse = function(status) assert(status == 200 or status == 404) end")
                before = server.counter("Handler_read_key")
                requests, rate = wrk(port, script, SECONDS, CONNECTIONS, prefix=[])
                rates[name].append(rate)
                reads[name].append((server.counter("Handler_read_key") - before) / requests)

    alone = statistics.median(rates["Laravel alone"])
    print(f"{CONNECTIONS} connections, strict mode; the median of {ROUNDS} rounds of {SECONDS} s")
    for name in setups:
        rate = statistics.median(rates[name])
        print(f"{name:20} {rate:8,.0f} requests/s, {rate / alone:.2f} times;"
              f" {statistics.median(reads[name]):.2f} table reads a request")


if __name__ == "__main__":
    main()
