"""No client can take more of the daemon's memory or descriptors than the manual says."""

import contextlib
import os
import re
import resource
import select
import signal
import socket

import pytest

from e2e.harness.resp import encode
from rig import ROOT
from rig.process import freeze, wait_until

MIB = 1 << 20


@pytest.fixture
def connect():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))


def sizing(what):
    """The first amount in that row of the manual's sizing table, in bytes."""
    amount, unit = re.search(rf"^\| {what}[^|]*\|\D*(\d+) (KiB|MiB)", (ROOT / "docs/operations.md").read_text(),
                             re.M).groups()
    return int(amount) << (10 if unit == "KiB" else 20)


class Sized:
    """A daemon under the `ulimit -v` that the sizing table gives, for a table whose filter is tiny."""

    loops, connections, caches = 2, 2, 17 * MIB
    threads = 11 + 2 + loops + connections

    def __init__(self, serve, db, max_buffered, clients, largest_row=0):
        self.resident = (
            sizing("The program") + self.caches + max_buffered + clients * sizing("Each client connection") +
            self.loops * sizing("Each event loop") + self.connections * (sizing("Each of `data") + 6 * largest_row))
        self.daemon = serve(
            db, prefix=["prlimit", f"--as={self.resident + self.threads * sizing('Address space')}"],
            listen={"max_buffered": f"{max_buffered}B", "threads": self.loops},
            database={"connections": self.connections, "timeout": "60s"},
            cache={"memory": "16MB", "null_memory": "1MB"})

    def check(self):
        assert self.daemon.get(1).status == 200
        assert len(os.listdir(f"/proc/{self.daemon.process.pid}/task")) <= self.threads
        print(f"peak: {self.daemon.peak_memory() // MIB} MiB of {self.resident // MIB}")
        assert self.daemon.peak_memory() <= self.resident


def first_bytes(client):
    with contextlib.suppress(ConnectionResetError):
        return client.recv(400, socket.MSG_PEEK)
    return b""


def http_batch(keys):
    body = b'{"keys": %s}' % str(list(keys)).encode()
    return b"POST /v1/lookup/g HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize("protocol", ["http", "resp"])
@pytest.mark.parametrize("rows", ["one row, 60 times", "60 rows"])
def test_clients_that_ask_for_60_mb_each_and_do_not_read(shop, serve, connect, protocol, rows):
    shop.sql("UPDATE t SET v = printf('%.1000000c', 'x') WHERE id > 1")
    sized = Sized(serve, shop, 200 * MIB, clients=27, largest_row=MIB)
    daemon = sized.daemon
    keys = range(2, 62) if rows == "60 rows" else [2] * 60
    request = http_batch(keys) if protocol == "http" else encode("MGET", *(f"g:{key}" for key in keys))
    clients = [connect(daemon.port if protocol == "http" else daemon.resp_port) for _ in range(26)]
    clients[0].sendall(request)
    assert first_bytes(clients[0]).startswith((b"HTTP/1.1 200", b"*60"))
    for client in clients[1:]:
        client.sendall(request)
    refused = [client for client in clients if b"listen.max_buffered" in first_bytes(client)]
    assert len(refused) >= 23
    sized.check()

    for client in clients:
        client.close()
    wait_until(lambda: daemon.metric("buffered_bytes") <= 16 << 10)
    assert len(daemon.get_many(keys).data) == 60


@pytest.mark.parametrize("protocol, count, start", [
    ("http", 3000, b"GET /v1/lookup/g/1 HTTP/1.1\r\nX: " + b"x" * 60_000),
    ("http", 60, b"POST /v1/lookup/g HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n" + b" " * 7_000_000),
    ("resp", 3000, b"GET " + b"x" * 60_000),
    ("resp", 60, b"*10000\r\n$4\r\nMGET\r\n" + b"$4000\r\n%s\r\n" % (b"x" * 4000) * 1700),
    ("resp", 300, encode("MULTI") + encode("GET", "g:1") * 9000),
], ids=["headers", "bodies", "inline", "commands", "transactions"])
def test_half_sent_requests(shop, serve, connect, protocol, count, start):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < count + 500:
        pytest.skip("needs more file descriptors")
    sized = Sized(serve, shop, 32 * MIB, clients=count + 1)
    clients = [connect(sized.daemon.port if protocol == "http" else sized.daemon.resp_port) for _ in range(count)]
    for client in clients:
        with contextlib.suppress(ConnectionError):
            client.sendall(start)
    waiting = select.poll()
    for client in clients:
        waiting.register(client, select.POLLIN)

    def some_were_told_why():
        with contextlib.suppress(ConnectionError):
            return any(b"listen.max_buffered" in os.read(ready, 1 << 20) for ready, _ in waiting.poll(0))

    wait_until(some_were_told_why)
    sized.check()


def test_clients_that_hold_the_memory_and_stall_are_closed(shop, serve, connect):
    shop.sql("UPDATE t SET v = printf('%.100000c', 'x')")
    daemon = serve(shop, listen={"max_buffered": "4MB"})
    for _ in range(200):
        with contextlib.suppress(ConnectionError):
            connect(daemon.port).sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 30_000)
    wait_until(lambda: daemon.get_many([1, 2, 3]).status == 503)
    wait_until(lambda: daemon.get(1).status == 200 and daemon.metric("buffered_bytes") < 3.6 * MIB, 15, pause=0.1)


def test_idle_clients_give_their_buffers_back(shop, serve):
    daemon = serve(shop)
    clients = [daemon.resp() for _ in range(20)]
    request = encode("BF.MEXISTS", "g", *range(10_000))
    for client in clients:  # The replies are parsed later, or the first clients would be idle by the end.
        client.socket.sendall(request)
        client.stream.peek(1)
    assert daemon.metric("buffered_bytes") > 4 * MIB
    assert [len(client.read()) for client in clients] == [10_000] * 20
    wait_until(lambda: daemon.metric("buffered_bytes") <= 16 << 10, 10, pause=0.1)  # The metrics' own reply.
    assert all(client("PING") == "PONG" for client in clients)


@pytest.mark.sanitized
def test_healthz_answers_behind_a_crowd_of_silent_clients(shop, serve, connect):
    daemon = serve(shop, prefix=["prlimit", "--nofile=256:256"])
    for _ in range(200):
        connect(daemon.port)
    freeze(daemon.process)  # So that each request is there when its connection is accepted.
    try:
        asking = []
        for path in "/healthz", "/v1/lookup/g/1", "/healthz?again":
            asking.append(connect(daemon.port))
            asking[-1].sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
            for _ in range(40):
                connect(daemon.port)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert [first_bytes(client)[9:12] for client in asking] == [b"200", b"503", b"200"]


def test_descriptors_are_kept_for_the_database(db, serve, connect, tmp_path):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    db.fill("t", 1, 2000)
    daemon = serve(db, {"mirrors": [{"layout": "file", "path": str(tmp_path / "mirror")}]},
                   prefix=["prlimit", "--nofile=256:256"], state_dir=tmp_path / "state")
    clients = [connect(daemon.port) for _ in range(400)]
    assert b"raise ulimit -n" in first_bytes(clients[-1])
    daemon.rebuild()
    assert None not in daemon.get_many(range(1, 2001)).data
    assert "ulimit -n is 256" in daemon.log and "Too many open files" not in daemon.log

    for client in clients:
        client.close()
    wait_until(lambda: daemon.metric("connections") == 1)
    assert daemon.resp()("PING") == "PONG"
