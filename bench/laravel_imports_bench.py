"""Laravel requests that each loop over absent codes, with the query guard and without the package."""

import contextlib
import http.client
import json
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import shop
from rig.laravel import composer, install_laravel
from rig.process import free_port, output
from rig.web import PhpFpm, php_program

ROWS = 20_000
WORKERS = 32
ALONE, GUARDED = "Laravel alone", "The query guard"
IMPORTS = 32
IMPORTED_IDS = 1000


def post(port: int, path: str, body: object) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, json.dumps(body), {"Accept": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def serve_both(stack: contextlib.ExitStack, folder: Path, url: str) -> dict[str, int]:
    """The ports, by name."""
    apps = {GUARDED: install_laravel(folder / "guarded")}
    composer(apps[GUARDED], "dump-autoload", "--optimize")
    apps[ALONE] = shutil.copytree(apps[GUARDED], folder / "alone")
    (apps[ALONE] / "bootstrap/cache/packages.php").write_text("<?php return [];")
    daemon = stack.enter_context(shop.Daemon(folder, url, {"key": "code"}, prefix=[]))
    settings = {"DATABASE_URL": url, "KEYSIEVE_URL": f"http://127.0.0.1:{daemon.port}"}
    ports, sites = {ALONE: free_port(), GUARDED: free_port()}, ""
    for name, app in apps.items():
        output(php_program("php"), app / "artisan", "config:cache", env=settings)
        php = stack.enter_context(PhpFpm(app, settings, "opcache.file_update_protection=0", workers=WORKERS))
        location = php.fastcgi(app / "public/index.php")
        sites += f"server {{ listen 127.0.0.1:{ports[name]}; location / {{ {location} }} }}"
    stack.enter_context(shop.nginx(folder, ports[ALONE], sites))
    return ports


def imports(ports: dict[str, int], callers: int) -> dict[str, float]:
    """Each caller's one request loops over absent codes. Both applications run at once, to share the noise."""
    def loop(port: int) -> float:
        reply = json.loads(post(port, "/steps", [["import", IMPORTED_IDS]])[1])
        assert reply["results"] == [0]
        return float(IMPORTED_IDS / reply["seconds"])

    rates: dict[str, list[float]] = {name: [] for name in ports}
    with ThreadPoolExecutor(callers * len(ports)) as pool:
        for number in range(IMPORTS // callers):
            names = sorted(ports, reverse=number % 2 == 1) * callers
            for name, rate in zip(names, pool.map(loop, [ports[name] for name in names])):
                rates[name].append(rate)
    return {name: callers * statistics.median(each) for name, each in rates.items()}


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(shop.Mysql("mysql", folder, "256M"))
        server.make_coupons(ROWS)
        server.sql("ALTER TABLE coupons ADD deleted_at TIMESTAMP NULL, ADD code VARCHAR(40);"
                   " UPDATE coupons SET code = CONCAT('c', id); CREATE UNIQUE INDEX by_code ON coupons (code)")
        ports = serve_both(stack, folder, server.url)
        for port in list(ports.values()) * WORKERS:
            assert post(port, "/redeem", {"code": "c1"})[0] == 200
        print(output(php_program("php"), folder / "alone/artisan", "--version").strip(), f"with {WORKERS} workers")
        for callers in (1, 8):
            rates = imports(ports, callers)
            print(f"{callers} at once: {rates[ALONE]:,.0f} lookups a second alone, and"
                  f" {rates[GUARDED] / rates[ALONE]:.2f} of that with the query guard")


if __name__ == "__main__":
    main()
