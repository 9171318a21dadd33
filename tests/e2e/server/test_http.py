"""Routes, tokens, limits and the life of the process."""

import re
import resource
import signal
import socket
import time

import pytest

from e2e.harness.daemon import Daemon, run
from e2e.harness.databases import Sqlite
from rig.keysieve import write_config
from rig.process import wait_until


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=30)


def read_all(connection):
    with connection:
        return connection.makefile("rb").read().decode()


def exchange(daemon, data):
    connection = connect(daemon)
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)
    return read_all(connection)


def test_a_batch_of_checks(shop, serve):
    daemon = serve(shop)
    for key in range(200, 250):
        shop.sql("INSERT INTO t (id) VALUES (?)", key)
        reply = daemon.request("POST", "/v1/check/g", {"keys": [key, 999, "007", "malformed", key + 1]})
        assert reply.data == [True, False, True, True, False]
    assert daemon.request("POST", "/v1/check/g", {"keys": []}).data == []


def test_each_step_names_itself(shop, serve):
    daemon = serve(shop)
    assert [daemon.get(key).source for key in (1, 1, 999)] == ["database", "cache", "filter"]
    assert [daemon.get(key, route="check").status for key in (2, 999, "new")] == [200, 404, 200]
    assert daemon.metric("database_reads_total") == 1
    assert daemon.metric("answers_total", source="filter", result="absent") == 2
    assert daemon.status() | {"state": "trusted", "reason": None, "generation": 1, "keys": 100} == daemon.status()
    assert [daemon.request("GET", path).status for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize("method, path, body, status, cause", [
    ("GET", "/v1/lookup/typo/1", None, 400, "unknown guard"),
    ("GET", "/v1/check/typo/1", None, 400, "unknown guard"),
    ("GET", "/v1/lookups/g/1", None, 400, "unknown route"),
    ("GET", "/v1/lookup/g/1/", None, 400, "unknown route"),
    ("GET", "/v1/lookup/g/7abc", None, 400, "expected an integer"),
    ("GET", "/v1/lookup/g/1%20OR%201=1", None, 400, "expected an integer"),
    ("GET", "/v1/lookup/g/%zz", None, 400, "percent"),
    ("GET", "/v1/lookup/g/" + "1" * 4097, None, 400, "4 KiB"),
    ("GET", "/v1/check/g/" + "1" * 4097, None, 400, "4 KiB"),
    ("GET", "/" + "a" * 70_000, None, 431, "64 KiB"),
    ("DELETE", "/v1/lookup/g/1", None, 405, "GET"),
    ("POST", "/v1/lookup/g", b"[1]", 400, "keys"),
    ("POST", "/v1/lookup/g", {"keys": [1, 7.0]}, 400, "keys[1]: malformed"),
    ("POST", "/v1/lookup/g", {"keys": [1] * 10_001}, 400, "10,000"),
    ("POST", "/v1/lookup/g", b" " * (9 << 20), 413, "8 MiB"),
    ("POST", "/v1/check/g", {"keys": [1] * 10_001}, 400, "10,000"),
    ("POST", "/v1/check/g", {"keys": [1, "1" * 4097]}, 400, "keys[1]: the key is longer"),
    ("POST", "/v1/announce/g", {"keys": ["x"]}, 400, "malformed"),
], ids=lambda value: str(value)[:24])
def test_bad_requests_name_their_cause(shop, serve, method, path, body, status, cause):
    daemon = serve(shop)
    reply = daemon.request(method, path, body)
    assert reply.status == status and cause in reply.json["error"]
    assert daemon.get(1).status == 200


def test_pipelined_replies_keep_their_order(shop, serve):
    keys = [key for i in range(1, 3000) for key in (i % 100 + 1, 1000 + i)]
    text = exchange(serve(shop), b"".join(b"GET /v1/lookup/g/%d?a=b HTTP/1.1\r\n\r\n" % key for key in keys))
    assert re.findall(r'"id":(\d+)|not found', text) == [str(key) if key <= 100 else "" for key in keys]


def test_head_http_1_0_and_expect(shop, serve):
    daemon = serve(shop)
    assert re.fullmatch(r"HTTP/1.1 200 OK\r\n.*Connection: close\r\n\r\n",
                        exchange(daemon, b"HEAD /v1/lookup/g/1 HTTP/1.0\r\n\r\n"), re.S)
    with connect(daemon) as connection:
        connection.sendall(b"POST /v1/lookup/g HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n")
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b'{"keys":[]}')
        assert connection.recv(999).endswith(b'{"data":[]}')


def test_tokens(shop, serve):
    daemon = serve(shop, listen={"token": "user-secret", "admin_token": "admin-secret"})

    def statuses(method, path):
        return [daemon.request(method, path, headers=token and {"Authorization": f"bearer {token}"} or {}).status
                for token in (None, "user-secre", "user-secret", "admin-secret")]

    for path in ("/v1/lookup/g/1", "/v1/status", "/metrics"):
        assert statuses("GET", path) == [401, 401, 200, 200]
    assert statuses("POST", "/v1/rebuild/g") == [401, 401, 403, 202]
    assert statuses("GET", "/readyz") == [200] * 4
    assert "secret" not in daemon.log + daemon.request("GET", "/v1/status").text


def test_other_sites_cannot_make_admin_calls_through_a_browser(shop, serve):
    daemon = serve(shop)
    own, rebound = f"127.0.0.1:{daemon.port}", f"site.example:{daemon.port}"
    statuses = [daemon.request("POST", "/v1/rebuild/g", headers={"Host": host, "Origin": origin}).status
                for host, origin in [(own, f"http://{own}"), (own, "http://site.example"), (own, "null"),
                                     (rebound, f"http://{rebound}")]]
    assert statuses == [202, 403, 403, 403]


def test_a_proxy_on_this_machine_cannot_pass_admin_calls_on(shop, serve):
    daemon = serve(shop)
    for name in ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"):
        assert daemon.request("PUT", "/v1/shadow/g", {"shadow": True}, {name: "192.0.2.1"}).status == 403
        assert daemon.request("GET", "/v1/lookup/g/1", headers={name: "192.0.2.1"}).status == 200


def test_a_site_that_points_its_name_at_loopback_gets_nothing(shop, serve):
    daemon = serve(shop, {"routes": ["/c/{key}"], "miss_allowance": 0}, listen={"admin_token": "admin-secret"})

    def status(path, host, body=None, **headers):
        return daemon.request("POST" if body else "GET", path, body, {"Host": host, **headers}).status

    for host in (f"site.example:{daemon.port}", "site.example.", "localhost.site.example", "127.0.0.1.site.example"):
        for origin in ({}, {"Origin": f"http://{host}"}):
            assert {status(path, host, **origin) for path in (
                "/v1/lookup/g/1", "/v1/check/g/1", "/v1/status", "/metrics", "/page/history")} == {403}
            assert {status(f"/v1/{route}/g", host, {"keys": [1]}, **origin) for route in ("lookup", "check")} == {403}
            assert [status(path, host, **origin) for path in (
                "/healthz", "/readyz", "/v1/gate/c/1", "/v1/gate/c/999")] == [200, 200, 200, 404]
        assert status("/v1/lookup/g/1", host, Authorization="Bearer admin-secret") == 200
    for host in ("keysieve", "keysieve:8080", "LOCALHOST.:1", "app.localhost", "10.0.0.7:8080", "[::1]:8080",
                 "[::ffff:127.0.0.1]", "host.docker.internal:8080", "keysieve.shop.svc", "k.shop.svc.cluster.local"):
        assert status("/v1/lookup/g/1", host) == 200, host


def test_on_a_unix_socket_any_host_will_do(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    config = write_config(folder / "k.toml", shop.url, {"g": {"table": "t", "key": "id"}}, listen={"http": "unix:http"})
    with Daemon(config), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(folder / "http"))
        connection.sendall(b"GET /v1/status HTTP/1.0\r\nHost: keysieve.example\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 200")


def test_with_a_token_any_host_will_do(shop, serve):
    headers = {"Host": "keysieve.example", "Authorization": "Bearer secret"}
    assert serve(shop, listen={"token": "secret"}).request("GET", "/v1/lookup/g/1", headers=headers).status == 200


@pytest.mark.parametrize("method", ["POST", "GET", "PUT", "MGET"])
def test_a_page_cannot_send_commands_to_the_redis_port(shop, serve, method):
    daemon = serve(shop)
    with socket.create_connection(("127.0.0.1", daemon.resp_port), timeout=30) as connection:
        connection.sendall(f"{method} / HTTP/1.1\r\nHost: site.example\r\n\r\nGET g:1\r\nBF.ADD g 999\r\n".encode())
        assert {line[:1] for line in connection.makefile("rb")} == {b"-"}
    assert daemon.get(999, route="check").status == 404


def test_idle_and_half_sent_connections_time_out(shop, serve):
    daemon = serve(shop, listen={"idle_timeout": "1s"})
    idle, slow = connect(daemon), connect(daemon)
    with slow, pytest.raises(OSError):
        for byte in b"GET /" + b"a" * 100:
            slow.sendall(bytes([byte]))
            time.sleep(0.2)
    assert read_all(idle) == ""


def test_a_client_that_does_not_read_stops_being_read_from(shop, serve):
    shop.sql("UPDATE t SET v = hex(zeroblob(50000))")
    daemon = serve(shop)
    with connect(daemon) as connection, pytest.raises(TimeoutError):
        connection.settimeout(1)
        for _ in range(2000):
            connection.sendall(b"GET /v1/lookup/g/1 HTTP/1.1\r\n\r\n" * 1000)
    assert daemon.get(2).status == 200
    assert daemon.peak_memory() < 64 << 20


def test_the_connection_limit(shop, serve):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 11_000:
        pytest.skip("needs 11,000 file descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    daemon = serve(shop)
    connections = [connect(daemon) for _ in range(9_999)]
    wait_until(lambda: daemon.metric("connections") == 10_000)
    for path, reply in ("/v1/lookup/g/1", "limit of 10,000 connections"), ("/healthz", "200 OK"):
        def answered():
            with connect(daemon) as client:
                client.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
                return reply in read_all(client)
        wait_until(answered)
    assert "limit of 10,000 connections" in read_all(connect(daemon))
    assert daemon.get(1).status == 200
    for connection in connections:
        connection.close()


def test_sigterm_answers_what_is_in_flight(tmp_path, serve):
    db = Sqlite(tmp_path / "shop.db", "DELETE")
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    db.sql("INSERT INTO t VALUES (1)")
    daemon = serve(db, database={"timeout": "20s"})
    idle, busy = connect(daemon), connect(daemon)
    db.sql("BEGIN EXCLUSIVE")
    busy.sendall(b"GET /v1/lookup/g/1 HTTP/1.1\r\n\r\nGET /v1/lookup/g/2 HTTP/1.1\r\n\r\n")
    daemon.process.terminate()
    assert read_all(idle) == ""
    with pytest.raises(ConnectionRefusedError):
        connect(daemon)
    db.sql("COMMIT")
    assert re.findall(r"HTTP/1.1 (\d+)", read_all(busy)) == ["200", "404"]
    assert daemon.process.wait(30) == 0


def test_sigterm_answers_requests_that_are_just_being_read(shop, serve):
    for _ in range(5):
        daemon = serve(shop)
        daemon.process.send_signal(signal.SIGSTOP)
        clients = [connect(daemon) for _ in range(100)]
        for client in clients:
            client.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        daemon.process.terminate()
        daemon.process.send_signal(signal.SIGCONT)
        assert [read_all(client)[:12] for client in clients] == ["HTTP/1.1 200"] * 100
        assert daemon.process.wait(30) == 0


def test_a_port_in_use_stops_the_start(shop, serve, tmp_path):
    address = f"127.0.0.1:{serve(shop).port}"
    config = write_config(tmp_path / "k.toml", shop.url, {"g": {"table": "t", "key": "id"}}, listen={"http": address})
    result = run("serve", "--config", config)
    assert result.returncode == 1 and f"cannot listen on {address}: Address already in use" in result.stderr


def test_exit_codes(tmp_path):
    assert [run(*arguments).returncode for arguments in ([], ["nope"], ["serve"], ["--help"])] == [2, 2, 2, 0]
    for config, cause in ((tmp_path / "none.toml", "No such file"), (tmp_path, "Is a directory")):
        result = run("serve", "--config", config)
        assert result.returncode == 1 and cause in result.stderr


@pytest.mark.long
def test_ten_million_absent_ids_stay_within_the_memory_limits(shop, serve):
    shop.fill("t", 101, 500_000)
    # At this rate the false positives fill the null cache several times over.
    daemon = serve(shop, {"filter": "blocked", "false_positive_rate": 0.1})
    for first in range(10**9, 10**9 + 10**7, 10_000):
        assert daemon.get_many(range(first, first + 10_000)).text.count("null") == 10_000
    assert daemon.metric("answers_total", source="database") > 200_000
    assert daemon.peak_memory() < daemon.status()["filter_bytes"] + (16 << 20) + 64_000_000
