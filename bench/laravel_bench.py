"""Laravel on MySQL behind nginx, under an attack in which 80% of the ids are absent."""

import contextlib
import statistics
import tempfile
from pathlib import Path

import mysql_rig
import rig

ROWS = 500_000
ROUNDS = 3
SECONDS = 5
CONNECTIONS = 32


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(mysql_rig.running("mysql", folder))
        server.make_coupons(ROWS)
        resp, fpm, plain, gated = (rig.free_port() for _ in range(4))
        _, http = stack.enter_context(rig.keysieve(folder, server.url, 'routes = ["/coupons/{key}"]',
                                                   f'resp = "127.0.0.1:{resp}"', prefix=[]))
        stack.enter_context(rig.php_fpm(folder, fpm, {"DATABASE_URL": server.url, "KEYSIEVE_PORT": str(resp)}))
        php = rig.fastcgi(fpm, rig.ROOT / "tests/e2e/clients/laravel.php")
        sites = ((rig.ROOT / "examples/nginx/keysieve.conf").read_text().replace(":8080 ", f":{http} ")
                 .replace(":8000;", f":{gated};").replace("proxy_pass http://127.0.0.1:9000;", php))
        sites += f"server {{ listen 127.0.0.1:{plain}; location / {{ {php} }} }}"
        stack.enter_context(rig.nginx(folder, gated, sites, prefix=[]))

        setups = {"Laravel alone": (plain, "coupons"), "With the middleware": (plain, "guarded"),
                  "With the gate": (gated, "coupons")}
        rates: dict[str, list[float]] = {name: [] for name in setups}
        reads: dict[str, list[float]] = {name: [] for name in setups}
        for _ in range(ROUNDS):
            for name, (port, path) in setups.items():
                script = folder / "attack.lua"
                script.write_text(f'request = function() return wrk.format(nil, "/{path}/" .. math.random({5 * ROWS}))'
                                  " end\nresponse = function(status) assert(status == 200 or status == 404) end")
                before = server.counter("Handler_read_key")
                requests, rate = rig.wrk(port, script, SECONDS, CONNECTIONS, prefix=[])
                rates[name].append(rate)
                reads[name].append((server.counter("Handler_read_key") - before) / requests)

    peer = statistics.median(rates["Laravel alone"])
    print(f"{CONNECTIONS} connections, strict mode; the median of {ROUNDS} rounds of {SECONDS} s")
    for name in setups:
        rate = statistics.median(rates[name])
        print(f"{name:20} {rate:8,.0f} requests/s, {rate / peer:.2f} times;"
              f" {statistics.median(reads[name]):.2f} table reads a request")


if __name__ == "__main__":
    main()
