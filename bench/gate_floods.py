"""The nginx example before an application that answers everything with 200, so that a 200 is a request that passed."""

import contextlib
import ipaddress
import random
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import shop
from rig.keysieve import BINARY
from rig.process import free_port
from rig.visitor import Reply, Request, send
from rig.web import gate_site
from traffic import ROWS

RATE = 2000
CONNECTIONS = 200
SETTLING = 19  # Seconds of a flood that are not counted.
SECONDS = 30
FIRST_ADDRESS = ipaddress.IPv4Address("127.1.0.1")
ROUTES = ["/coupons/{key}", "/coupon?id={key}"]
SPELLINGS = [
    "GET /coupons/{}", "HEAD /coupons/{}", "GET /coupons/{}x", "GET /coupons/{}.json", "GET /coupons/{};",
    "GET /coupons/+{}", "GET /coupons/%20{}", "GET /coupons/%30{}", "GET /coupons/%2530{}", "GET /coupons/0x{:x}",
    "GET /coupons/{}0e-1", "GET //coupons//{}", "GET /coupons/x/../{}", "GET /index.php/coupons/{}", "GET /COUPONS/{}",
    "GET /coupon?id={}", "GET /coupon?id=1&id={}", "GET /coupon?id[]={}",
]


@contextlib.contextmanager
def coupons(folder: Path) -> Iterator[shop.Mysql]:
    with shop.Mysql("mysql", folder, "256M") as server:
        server.make_coupons(ROWS)
        yield server


@contextlib.contextmanager
def gate(folder: Path, url: str, binary: str = BINARY) -> Iterator[tuple[shop.Daemon, int]]:
    """Also gives nginx's port. It takes a client's address from X-Forwarded-For, as behind a CDN."""
    port, behind = free_port(), free_port()
    with shop.Daemon(folder, url, {"routes": ROUTES}, prefix=[], threads=0, binary=binary) as daemon:
        site = gate_site(daemon.port, port, f"proxy_pass http://127.0.0.1:{behind};", cdn="127.0.0.1")
        with shop.nginx(folder, port, f"{site} server {{ listen 127.0.0.1:{behind}; return 200; }}"):
            yield daemon, port


def spelled(number: int, key: int, address: int) -> Request:
    method, url = SPELLINGS[number % len(SPELLINGS)].format(key).split()
    return Request(url, method, str(FIRST_ADDRESS + address))


def ask_for_new_rows(server: shop.Mysql, port: int) -> list[Reply]:
    """From an address of the flood, each as soon as its insert has returned."""
    def inserted() -> Iterator[Request]:
        end = time.monotonic() + SECONDS
        for number in range(20 * SECONDS):
            if time.monotonic() < end:
                session.run(f"INSERT INTO coupons (id) VALUES ({first + number})")
                yield spelled(number, first + number, 0)
                time.sleep(0.04)

    first = int(server.sql("SELECT MAX(id) + 1 FROM coupons"))
    with contextlib.closing(shop.Session(server, subprocess.PIPE)) as session:
        return send(port, inserted())


def run_flood(name: str, server: shop.Mysql, port: int, addresses: int) -> list[float]:
    """Prints what came of it. Returns the share of each spelling that reached the application."""
    dice = random.Random(1)
    absent = [spelled(number, dice.randrange(10**9, 2 * 10**9), dice.randrange(addresses))
              for number in range(RATE * SECONDS)]
    real = [spelled(number, dice.randint(1, ROWS), dice.randrange(addresses)) for number in range(50 * SECONDS)]
    with ThreadPoolExecutor() as pool:
        asking = [pool.submit(send, port, real, 8, 50), pool.submit(ask_for_new_rows, server, port)]
        replies = send(port, absent, CONNECTIONS, RATE)
    if strange := {reply.status for reply in replies} - {200, 404, 429}:
        raise RuntimeError(f"unexpected statuses: {strange}")
    passed = [[reply.status == 200 for reply in replies[first::len(SPELLINGS)] if reply.sent >= SETTLING]
              for first in range(len(SPELLINGS))]
    sent, reached, seconds = sum(map(len, passed)), sum(map(sum, passed)), replies[-1].sent - SETTLING
    refused = [f"{sum(reply.status != 200 for reply in each.result())} of {len(each.result()):,}" for each in asking]
    print(f"{name}: of {sent / seconds:,.0f} absent ids a second, {reached / seconds:.1f} ({reached / sent:.2%})"
          f" reached the application. Stopped: {refused[0]} real rows, and {refused[1]} new ones")
    return [sum(each) / len(each) for each in passed]


def print_spellings(shares: dict[str, list[float]]) -> None:
    print(f"{'Reached the application':28}", *(f"{name:>18}" for name in shares))
    for spelling, *row in zip(SPELLINGS, *shares.values()):
        print(f"{spelling.format(123):28}", *(f"{share:18.2%}" for share in row))


def floods(folder: Path) -> None:
    shares = {}
    with coupons(folder) as server:
        for name, addresses in [("1 address", 1), ("100 addresses", 100), ("100,000 addresses", 100_000)]:
            with gate(folder, server.url) as (_, port):
                shares[name] = run_flood(name, server, port, addresses)
    print_spellings(shares)


def feed_cut(folder: Path) -> None:
    with coupons(folder) as server:
        server.sql("CREATE USER cut; GRANT SELECT ON shop.* TO cut;"
                   " GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cut")
        with gate(folder, server.url.replace("root@", "cut@")) as (daemon, port):
            dump = server.sql("SELECT MAX(ID) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog%'")
            server.sql(f"REVOKE REPLICATION SLAVE ON *.* FROM cut; KILL {dump}")
            shop.wait_closely(lambda: daemon.status()["state"] == "untrusted")
            before, start = server.counter("Questions"), time.monotonic()
            shares = run_flood("The feed cut, 100 addresses", server, port, 100)
            statements = (server.counter("Questions") - before) / (time.monotonic() - start)
            if daemon.status()["state"] != "untrusted":
                raise RuntimeError("the feed came back")
    print(f"  {statements:,.0f} statements a second, with the inserts")
    print_spellings({"the feed cut": shares})


def calm(folder: Path, seconds: int = 15) -> None:
    def count() -> tuple[int, float]:
        return server.counter("Questions"), time.monotonic()

    dice = random.Random(1)
    requests = [spelled(dice.randrange(len(SPELLINGS)), dice.randint(1, ROWS) + (0 if number % 40 else ROWS),
                        dice.randrange(100)) for number in range(200 * seconds)]
    with coupons(folder) as server, gate(folder, server.url) as (_, port):
        time.sleep(2)  # For what follows a build.
        counts = [count()]
        time.sleep(seconds)
        counts.append(count())
        replies = send(port, requests, 8, 200)
        counts.append(count())
    idle, busy = ((after - before - shop.STATEMENTS_OF_A_COUNTER) / (end - start)
                  for (before, start), (after, end) in zip(counts, counts[1:]))
    print(f"Statements a second: {idle:.1f} idle, and {busy:.1f} with 200 requests a second, of which 5 are misses."
          f" {sum(reply.status != 200 for reply in replies)} were stopped")
