"""Where one request ends and the next starts, and the forms of a request that RFC 9112 allows."""

import re
import socket

LOOKUP = b"GET /v1/lookup/g/1 HTTP/1.1\r\n\r\n"


def statuses(daemon, request):
    """Of all replies, up to the close that the server must make by itself."""
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=5) as connection:
        connection.sendall(request)
        return [int(status) for status in re.findall(rb"HTTP/1.1 (\d{3}) ", connection.makefile("rb").read())]


def test_a_body_never_runs_as_a_request(shop, serve):
    daemon = serve(shop)
    for head, status in [(b"1.1\r\nTransfer-Encoding: gzip", 400), (b"1.1\r\nTransfer-Encoding: chunked, gzip", 400),
                         (b"1.1\r\nTransfer-Encoding: gzip\r\nContent-Length: 0", 400),
                         (b"1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked", 400),
                         (b"1.1\r\nTransfer-Encoding: gzip, chunked", 501)]:
        assert statuses(daemon, b"POST /v1/gate HTTP/" + head + b"\r\n\r\n" + LOOKUP) == [status], head
    assert daemon.metric("database_reads_total") == 0


def test_an_absolute_target_replaces_the_host_header(shop, serve):
    daemon = serve(shop)
    assert [daemon.request("GET", f"http://keysieve/v1/lookup/g/{key}").status for key in (1, 999)] == [200, 404]
    own = f"127.0.0.1:{daemon.port}"
    assert [daemon.request("POST", f"http://{target}/v1/rebuild/g", None, {"Host": host, "Origin": f"http://{own}"})
            .status for target, host in [(own, "site.example"), ("site.example", own)]] == [202, 403]


def test_http_1_0_is_not_told_to_continue(shop, serve):
    request = b'POST /v1/lookup/g HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n{"keys":[]}'
    assert statuses(serve(shop), request) == [200]
