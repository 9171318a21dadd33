"""The files of examples/, with their ports changed."""

import contextlib
import http.client
import signal
import subprocess

import pytest

from rig import ROOT
from rig.process import free_port, freeze, wait_until
from rig.web import Nginx, PhpServer

PROGRAMS = ROOT / "tests/e2e/programs"


def who_answers(port, path, method="GET", body="a=b"):
    """The status, and whether the application read its table."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request(method, path, body if method == "POST" else None)
        response = connection.getresponse()
        return response.status, b'"table"' in response.read()


@pytest.fixture
def stack(sqlite, serve, tmp_path):
    """Starts keysieve, Laravel and nginx. Clients send `token`."""
    sqlite.sql("CREATE TABLE coupons (id INTEGER PRIMARY KEY)")
    sqlite.fill("coupons", 1, 100)
    guard = {"table": "coupons", "key": "id", "routes": ["/coupons/{key}"], "false_positive_rate": 1e-9}
    daemon = serve(sqlite, guards={"coupon": guard}, listen={"token": "secret"})

    def start(front, token="secret", changes=()):
        laravel = servers.enter_context(PhpServer(PROGRAMS / "laravel.php", {
            "DATABASE_URL": f"sqlite:///{sqlite.path}", "KEYSIEVE_PORT": str(daemon.resp_port),
            "KEYSIEVE_TOKEN": token})).port
        nginx = free_port()
        site = (ROOT / "examples/nginx/keysieve.conf").read_text()
        for old, new in [(":8080 ", f":{daemon.port} "), (":8000;", f":{nginx};"), (":9000;", f":{laravel};"),
                         ("# proxy_set_header Auth", "proxy_set_header Auth"), ("TOKEN", token),
                         ("# access_log /var/log/nginx", f"access_log {tmp_path}"),
                         ("location / {", "location / { client_max_body_size 20m;"), *changes]:
            assert old in site
            site = site.replace(old, new)
        servers.enter_context(Nginx(tmp_path, nginx, site))
        port, path = (nginx, "/coupons/") if front == "nginx" else (laravel, "/guarded/")
        return daemon, lambda key, *request: who_answers(port, f"{path}{key}", *request)

    with contextlib.ExitStack() as servers:
        yield start


@pytest.mark.parametrize("front", ["nginx", "laravel"])
def test_absent_ids_are_stopped_and_faults_fail_open(stack, sqlite, front):
    daemon, ask = stack(front)
    wait_until(lambda: ask("999?a=b") == (404, False), 5)
    assert [ask(7), ask("new"), ask(999, "POST")] == [(200, True), (404, True), (404, True)]
    sqlite.sql("INSERT INTO coupons VALUES (999)")
    assert ask(999) == (200, True)
    freeze(daemon.process)
    assert [ask(998), ask(7), ask(998)] == [(404, True), (200, True), (404, True)]
    daemon.process.send_signal(signal.SIGCONT)
    assert ask(7) == (200, True)
    wait_until(lambda: ask(998) == (404, False), 5)
    daemon.stop()
    assert [ask(7), ask(998)] == [(200, True), (404, True)]


@pytest.mark.parametrize("front", ["nginx", "laravel"])
def test_a_wrong_token_fails_open(stack, front):
    ask = stack(front, "wrong")[1]
    assert [ask(7), ask(999)] == [(200, True), (404, True)]


FRONT_CONTROLLER = [("become 404 too\n", "\n try_files $uri /index.php?$query_string; } location ~ \\.php$ {"),
                    (";    # your application", "$request_uri; #")]


@pytest.mark.parametrize("changes", [[], FRONT_CONTROLLER], ids=["as it is", "with a front controller"])
def test_nginx_logs_what_shadow_mode_would_deny_beside_the_real_status(stack, tmp_path, changes):
    daemon, ask = stack("nginx", changes=changes)
    assert daemon.request("PUT", "/v1/shadow/coupon", {"shadow": True}).status == 200
    log = tmp_path / "keysieve.log"
    wait_until(lambda: [ask(7), ask(999)] == [(200, True), (404, True)] and log.read_text())
    assert {line.split(" ", 1)[1] for line in log.read_text().splitlines()} == {
        'would_deny=true status=404 "GET /coupons/999 HTTP/1.1"'}


def test_an_upload_that_the_application_allows_passes_nginx(stack):
    daemon, ask = stack("nginx")
    upload = bytes(2 << 20)
    for stage in (lambda: None, daemon.stop):
        stage()
        assert ask(7, "POST", upload) == ask(7, "POST", iter([upload])) == (200, True)  # The second is chunked.


def test_java(sqlite, serve, tmp_path):
    sqlite.sql("CREATE TABLE t (id TEXT PRIMARY KEY)")
    sqlite.sql("INSERT INTO t VALUES ('a b+c/d?')")
    daemon = serve(sqlite, {"false_positive_rate": 1e-9}, listen={"token": "secret"})
    subprocess.run(["javac", "--release", "11", "-Xlint:all", "-Werror", "-d", tmp_path,
                    ROOT / "examples/java/Keysieve.java", PROGRAMS / "Ask.java"], check=True)

    def absent(token, *keys):
        return subprocess.check_output(["java", "-cp", tmp_path, "Ask", f"http://127.0.0.1:{daemon.port}", token,
                                        *keys], text=True, timeout=60).split()

    assert absent("secret", "a b+c/d?", "a b") == ["false", "true"]
    assert absent("wrong", "a b") == ["false"]
    freeze(daemon.process)
    assert absent("secret", "a b") == ["false"]
    daemon.process.send_signal(signal.SIGCONT)
