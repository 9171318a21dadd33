"""What the Laravel middleware and the servlet filter deny, and how."""

import contextlib
import http.client

import pytest

from e2e.clients.test_laravel import start  # noqa: F401
from e2e.clients.test_servlet_filter import GUARDS, Shop

pytestmark = pytest.mark.frameworks


def test_the_laravel_middleware(sqlite, start):  # noqa: F811
    sqlite.script("CREATE TABLE coupons (id BLOB PRIMARY KEY, deleted_at TIMESTAMP)",
                  "INSERT INTO coupons (id) VALUES (CAST('1984' AS BLOB))")
    site = start(sqlite, guards={"coupon": {"table": "coupons", "key": "id", "false_positive_rate": 1e-9}})[1]
    replies = map(site.get, ["/checked/1984", "/checked/1985", "/moved/1985"])
    assert [(reply.headers["Queries"], "no-store" in reply.headers["Cache-Control"]) for reply in replies] == [
        ("1", False), ("0", True), ("0", True)]


@pytest.mark.xdist_group("java")
def test_the_servlet_filter(sqlite, serve, java_app, tmp_path):
    sqlite.script("CREATE TABLE t (id INTEGER PRIMARY KEY, shop INT, code BLOB UNIQUE, UNIQUE (shop, code))",
                  "INSERT INTO t VALUES (7, 1, CAST('1984' AS BLOB))")
    with Shop(java_app, tmp_path, serve(sqlite, guards=GUARDS)) as shop:
        paths = ["/c/1984", "/shops/1/p?code=1984", "/c/1985", "/shops/1/p?code=1985"]
        assert list(map(shop.passes, paths)) == [True, True, False, False]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", shop.port, timeout=60)) as connection:
            connection.request("GET", "/shop/c/1985")
            assert connection.getresponse().headers["Cache-Control"] == "no-store"
