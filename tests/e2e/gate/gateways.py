"""What the tests of all gateways share: a visitor, a server that records, and what every gateway must do."""

import contextlib
import http.client
import http.server
import threading
from collections import namedtuple

import pytest

from e2e.harness.daemon import Reply
from rig.process import wait_until

TOKEN = "secret"
PATIENT = "20s"  # In place of a gateway's timeout, so that a busy machine lets nothing pass.
VISITOR, FLOODER = "127.0.0.2", "127.0.0.3"
# Each header that the gate reads, with a value that would change its answer.
STEERING = {"X-Original-URI": "/t/7", "X-Forwarded-Uri": "/t/7", "X-Original-URL": "http://shop/t/7",
            "X-Original-Method": "POST", "X-Forwarded-Method": "POST", "Keysieve-Deny": "nonsense",
            "Keysieve-Client": "192.0.2.1", "X-Forwarded-For": "192.0.2.1", "Keysieve-Timeout": "1ms"}

Request = namedtuple("Request", "method path headers body")


def visit(port, path, method="GET", body=None, headers=(), source=VISITOR):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 30, (source, 0))) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read().decode())


class Recorder(http.server.ThreadingHTTPServer):
    """Stands for the application, or for keysieve. It answers `status`, or not at all while it is not `awake`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RecordingHandler)
        self.port = self.server_port
        self.requests = []
        self.status = 200  # With None, it hangs up.
        self.awake = threading.Event()
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()


class RecordingHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:size]
        if self.headers["Transfer-Encoding"]:
            self.rfile.readline()
        self.server.requests.append(Request(self.command, self.path, self.headers, body))
        self.server.awake.wait()
        if self.server.status:
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.1 %d \r\nConnection: close\r\nContent-Length: 11\r\n\r\napplication"
                                 % self.server.status)

    do_POST = do_GET


def reached(reply):
    return reply.text == "application"


def flood(port, headers=lambda number: ()):
    """Asks for absent ids until the gate has stopped 60. That is enough for it to know the client."""
    stopped = 0
    for number in range(1000, 2000):
        stopped += visit(port, f"/t/{number}", headers=headers(number), source=FLOODER).status == 404
        if stopped == 60:
            return
    pytest.fail("the flood was not stopped")


def check_a_flood_is_stopped(port):
    """Of a gateway that asks a guard with a small allowance. The flooder sends all that it can to steer the gate."""
    def steering(number):
        return STEERING | dict.fromkeys(["Keysieve-Client", "X-Forwarded-For"], f"192.0.2.{number % 250}")

    def as_flooder(path, *request):
        return visit(port, path, *request, headers=STEERING, source=FLOODER)

    assert reached(visit(port, "/t/999"))
    flood(port, steering)
    denial, refusal = as_flooder("/t/998"), as_flooder("/t/997x")
    assert (denial.status, denial.headers["Cache-Control"]) == (404, "no-store")
    assert (refusal.status, refusal.headers["Cache-Control"]) == (429, "no-store")
    assert int(refusal.headers["Retry-After"]) > 0
    assert as_flooder("http://shop/t/998").status == 404
    assert reached(as_flooder("/t/7")) and reached(as_flooder("/t/998", "POST", "a=b"))
    # The bucket's next token would go to the flooder, if the gate could not tell the two apart.
    wait_until(lambda: as_flooder("/t/996").status == 404 and reached(visit(port, "/t/995")), pause=0.02)
    assert as_flooder("/t/994").status == 404


def check_nothing_steers(port, gate):
    """Of a gateway that asks the Recorder `gate`."""
    headers = STEERING | {"Connection": "X-Original-URI, Keysieve-Client", "Cookie": "session=1"}
    assert reached(visit(port, "/t/9%39;a//b?c=%2F", headers=headers))
    [asked] = gate.requests
    assert not [name for name, value in STEERING.items() if value in asked.headers.get_all(name, [])]
    assert (asked.path, asked.headers["X-Original-URI"]) == ("/v1/gate", "/t/9%39;a//b?c=%2F")
    assert (asked.headers["X-Original-Method"], asked.headers["Keysieve-Client"]) == ("GET", VISITOR)
    assert not asked.headers["Cookie"]


def check_few_wait_for_a_frozen_gate(port, gate):
    gate.awake.clear()
    assert all(reached(visit(port, "/t/7")) for _ in range(40))
    assert len(gate.requests) <= 10
    gate.awake.set()
    gate.requests.clear()
    wait_until(lambda: reached(visit(port, "/t/7")) and len(gate.requests) > 3, pause=0.1)
