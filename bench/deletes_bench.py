"""On MySQL: how long the ids of a mass delete keep passing while they are replayed, none of them twice.

KEYSIEVE_BASELINE names a binary to run beside this one.
"""

import contextlib
import tempfile
from pathlib import Path

import shop
import traffic

ROWS = 1_000_000
RATE = 2000
SECONDS = 15
EVENTS = [("150,000 deleted", "DELETE FROM coupons WHERE id BETWEEN 1 AND 150000", 1, None),
          ("150,000 soft-deleted", "UPDATE coupons SET amount = 0 WHERE id BETWEEN 150001 AND 300000", 150_001,
           "amount > 0")]
WAYS = {"the gate": "/v1/gate/coupons/", "checks": "/v1/check/coupon/"}


def replay(server: shop.Mysql, daemon: shop.Daemon, path: str, first: int) -> str:
    """Every hundredth id is real."""
    ids = [ROWS - place if place % 100 == 0 else first + place for place in range(RATE * SECONDS)]
    with server.measured() as cost:
        statuses = traffic.send(daemon.port, ids, 200, RATE, path).statuses
    passed = [place for place, status in enumerate(statuses) if status == 200 and place % 100]
    late = sum(place >= 10 * RATE for place in passed) / (0.99 * RATE * (SECONDS - 10))
    wrong = sum(status != 200 for status in statuses[::100])
    return (f"{len(passed):6,} passed, {late:6.1%} after 10 s; {wrong} wrong;"
            f" {cost.cpu_seconds:.1f} s of the server's CPU")


def main() -> None:
    print(f"{ROWS:,} rows; {RATE:,} requests a second for {SECONDS} s, from the moment of the commit")
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        server.make_coupons(ROWS)
        server.sql("CREATE TABLE kept (PRIMARY KEY (id)) SELECT * FROM coupons WHERE id <= 300000")
        for event, statement, first, where in EVENTS:
            for (way, path), (label, binary) in ((way, each) for way in WAYS.items() for each in shop.BINARIES.items()):
                server.sql("REPLACE INTO coupons SELECT * FROM kept WHERE id BETWEEN"
                           f" {first} AND {first + 149_999}; ANALYZE TABLE coupons")
                guard = {"routes": ["/coupons/{key}"], "where": where}
                with contextlib.closing(shop.Daemon(Path(name), server.url, guard, None, 0, [], binary)) as daemon:
                    server.sql(statement)
                    print(f"{event:21} {way:9} {label:9} {replay(server, daemon, path, first)}", flush=True)


if __name__ == "__main__":
    main()
