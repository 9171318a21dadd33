"""A Laravel API on MySQL, with the query guard and without the package: in a flood, at rest, and importing.

Arguments pick some of "ordinary", "import" and "flood". One such as 50ms sets keysieve's max_fence_wait.
"""

import contextlib
import http.client
import json
import re
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import shop
from rig.laravel import composer, install_laravel
from rig.process import free_port, output
from rig.web import PhpFpm, php_program

ROWS = 20_000
WORKERS = 32
ALONE, GUARDED = "Laravel alone", "The query guard"
FLOOD_SECONDS = 10
ORDINARY_REQUESTS = 600
IMPORTS = 32
IMPORTED_IDS = 1000
FLOOD = """
wrk.method = "POST"
wrk.headers["Accept"] = "application/json"
wrk.headers["Content-Type"] = "application/json"
request = function() return wrk.format(nil, nil, nil, '{"code": "none' .. math.random(1e9) .. '"}') end
response = function(status) if status ~= 404 then print("wrong status") end end
"""

Figures = dict[str, float]


def post(port: int, path: str, body: object) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, json.dumps(body), {"Accept": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def serve_both(stack: contextlib.ExitStack, folder: Path, url: str, database: dict[str, str]) -> dict[str, int]:
    """The ports, by name."""
    apps = {GUARDED: install_laravel(folder / "guarded")}
    composer(apps[GUARDED], "dump-autoload", "--optimize")
    apps[ALONE] = shutil.copytree(apps[GUARDED], folder / "alone")
    (apps[ALONE] / "bootstrap/cache/packages.php").write_text("<?php return [];")
    daemon = stack.enter_context(shop.Daemon(folder, url, {"key": "code"}, database, prefix=[]))
    settings = {"DATABASE_URL": url, "KEYSIEVE_URL": f"http://127.0.0.1:{daemon.port}"}
    ports, sites = {ALONE: free_port(), GUARDED: free_port()}, ""
    for name, app in apps.items():
        output(php_program("php"), app / "artisan", "config:cache", env=settings)
        php = stack.enter_context(PhpFpm(app, settings, "opcache.file_update_protection=0", workers=WORKERS))
        location = php.fastcgi(app / "public/index.php")
        sites += f"server {{ listen 127.0.0.1:{ports[name]}; location / {{ {location} }} }}"
    stack.enter_context(shop.nginx(folder, ports[ALONE], sites))
    return ports


def flood(server: shop.Mysql, port: int, script: Path) -> Figures:
    """It starts from rest, so the figures include what gets through before the flood is noticed."""
    statements, connections, cpu = server.counter("Questions"), server.counter("Connections"), server.cpu_seconds()
    report = output("wrk", "-t1", f"-c{2 * WORKERS}", f"-d{FLOOD_SECONDS}", "--timeout", "10", "-s", script,
                    f"http://127.0.0.1:{port}/redeem")
    assert "wrong status" not in report, report
    requests = int(re.findall(r"(\d+) requests in", report)[0])
    cpu = server.cpu_seconds() - cpu
    return {"requests/s": requests / FLOOD_SECONDS,
            "statements": (server.counter("Questions") - statements) / requests,
            "connections": (server.counter("Connections") - connections) / requests,
            "MySQL's µs": cpu * 1e6 / requests}


def ordinary(server: shop.Mysql, ports: dict[str, int]) -> dict[str, Figures]:
    """One request at a time, to each in turn. One code in 20 is absent."""
    def send(name: str, number: int) -> float:
        start = time.perf_counter()
        status, _ = post(ports[name], "/redeem", {"code": f"c{number}" if number % 20 else "none"})
        assert status == (200 if number % 20 else 404)
        return time.perf_counter() - start

    times: dict[str, list[float]] = {name: [] for name in ports}
    for number in range(ORDINARY_REQUESTS):
        for name in sorted(ports, reverse=number % 2 == 0):
            times[name].append(send(name, number))
    figures = {}
    for name in ports:
        # Prepared statements are the application's. Two connections are those that read the counters.
        before = server.counter("Com_stmt_execute"), server.counter("Connections")
        for number in range(100):
            send(name, number)
        figures[name] = {"median, ms": statistics.median(times[name]) * 1000,
                         "prepared": (server.counter("Com_stmt_execute") - before[0]) / 100,
                         "connections": (server.counter("Connections") - before[1] - 2) / 100}
    return figures


def imports(ports: dict[str, int], callers: int) -> dict[str, Figures]:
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
    return {name: {"lookups/s": callers * statistics.median(each)} for name, each in rates.items()}


def floods(server: shop.Mysql, ports: dict[str, int], script: Path) -> dict[str, Figures]:
    results: dict[str, list[Figures]] = {name: [] for name in ports}
    for name in [ALONE, GUARDED, GUARDED, ALONE]:
        results[name].append(flood(server, ports[name], script))
    return {name: {figure: statistics.mean(each[figure] for each in runs) for figure in runs[0]}
            for name, runs in results.items()}


def report(title: str, figures: dict[str, Figures]) -> None:
    print(f"\n{title}\n{'':16}", *(f"{figure:>19}" for figure in figures[ALONE]))
    for name, row in figures.items():
        print(f"{name:16}", *(f"{value:11,.2f} ({value / figures[ALONE][key]:5.3f})" for key, value in row.items()))


def main() -> None:
    database = {"max_fence_wait": word for word in sys.argv[1:] if word.endswith("ms")}
    parts = [word for word in sys.argv[1:] if not word.endswith("ms")] or ["ordinary", "import", "flood"]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(shop.Mysql("mysql", folder, "256M"))
        server.make_coupons(ROWS)
        server.sql("ALTER TABLE coupons ADD deleted_at TIMESTAMP NULL, ADD code VARCHAR(40);"
                   " UPDATE coupons SET code = CONCAT('c', id); CREATE UNIQUE INDEX by_code ON coupons (code)")
        ports = serve_both(stack, folder, server.url, database)
        for port in list(ports.values()) * WORKERS:
            assert post(port, "/redeem", {"code": "c1"})[0] == 200
        print(output(php_program("php"), folder / "alone/artisan", "--version").strip(), f"with {WORKERS} workers")

        if "ordinary" in parts:
            report("Ordinary traffic", ordinary(server, ports))
        for callers in (1, 8) if "import" in parts else ():
            report(f"Imports, {callers} at once", imports(ports, callers))
        if "flood" in parts:
            (script := folder / "flood.lua").write_text(FLOOD)
            report("A flood, for one request", floods(server, ports, script))


if __name__ == "__main__":
    main()
