"""The gate passes every URL in which PHP, Laravel or a servlet finds a key that exists."""

import contextlib
import itertools
import socket

import pytest

from e2e.harness.java_app import SHORT_RUN, TOMCAT
from rig import ROOT
from rig.process import Server, free_port
from rig.web import PhpServer

PROGRAMS = ROOT / "tests/e2e/programs"
KEYS = ["a", "a b", "a+b", "é", "a;b", "a=b", "a%b"]
VALUES = ["a", "%61", "a+b", "a%20b", "a%2Bb", "%C3%A9", "%E9", "+a", "a%09", "a%00", "a%0A", "a;b", "a%3Bb", "a=b",
          "a%b", "a%25b", "a/", "x/../a", "./a", "a#x", "nope", "no%70e", "no+pe", ""]
NAMES = ["item_id", "item.id", "item+id", "item[id", "+item_id", "item%5Fid", "item_id%00x", "item_id[]",
         "item_id%5B0%5D", "ITEM_ID", "item_id2", "x=1;item_id"]
URLS = [f"/p/{value}" for value in VALUES] + [
    url for name, value in itertools.product(NAMES, VALUES)
    for url in (f"/item?{name}={value}", f"/item?item_id=nope&{name}={value}", f"/item?{name}={value}&item_id=nope")]


class Tomcat(Server):
    def __init__(self, folder):
        self.port = free_port()
        self.launch(["java", *SHORT_RUN, "-cp", TOMCAT, PROGRAMS / "Echo.java", str(self.port), folder])


def read_by(server, url):
    """Sends the URL as it is, which an HTTP library would not."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(f"GET {url} HTTP/1.0\r\nHost: shop\r\n\r\n".encode())
        return connection.makefile("rb").read().partition(b"\r\n\r\n")[2].decode(errors="replace")


@pytest.mark.parametrize("reader", ["php", "laravel", "servlet"])
def test_no_reading_of_a_url_is_denied(sqlite, serve, tmp_path, reader):
    sqlite.sql("CREATE TABLE t (id TEXT PRIMARY KEY)")
    for key in KEYS:
        sqlite.sql("INSERT INTO t VALUES (?)", key)
    daemon = serve(sqlite, {"false_positive_rate": 1e-9, "miss_allowance": 0,
                            "routes": ["/p/{key}", "/item?item_id={key}"]})
    denied = [url for url in URLS if daemon.request("GET", "/v1/gate", headers={"X-Original-URI": url}).status == 404]
    assert {"/p/nope", "/item?item_id=no+pe", "/item?item_id=nope&item.id=no%70e"} <= set(denied)
    server = Tomcat(tmp_path) if reader == "servlet" else PhpServer(
        PROGRAMS / "echo.php", {"PLAIN": "1" if reader == "php" else ""})
    with contextlib.closing(server):
        assert [read_by(server, url) for url in ("/p/%C3%A9", "/item?item_id=a+b")] == ["é", "a b"]
        assert [url for url in denied if read_by(server, url) in KEYS] == []
