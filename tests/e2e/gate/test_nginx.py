"""examples/nginx/keysieve.conf, with its ports changed, in front of a PHP application."""

import contextlib
import http.client
import signal

import pytest

from rig import ROOT
from rig.process import free_port, freeze, wait_until
from rig.web import Nginx, PhpServer


def who_answers(port, path, method="GET", body="a=b"):
    """The status, and whether the application read its table."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request(method, path, body if method == "POST" else None)
        response = connection.getresponse()
        return response.status, b'"table"' in response.read()


@pytest.fixture
def stack(sqlite, serve, tmp_path):
    """Starts keysieve, the application and nginx, which sends `token`."""
    sqlite.sql("CREATE TABLE coupons (id INTEGER PRIMARY KEY)")
    sqlite.fill("coupons", 1, 100)
    guard = {"table": "coupons", "key": "id", "routes": ["/coupons/{key}"], "false_positive_rate": 1e-9}
    daemon = serve(sqlite, guards={"coupon": guard}, listen={"token": "secret"})

    def start(token="secret", changes=()):
        app = servers.enter_context(PhpServer(ROOT / "tests/e2e/programs/coupons.php", {"DATABASE": str(sqlite.path)}))
        nginx = free_port()
        site = (ROOT / "examples/nginx/keysieve.conf").read_text()
        for old, new in [(":8080 ", f":{daemon.port} "), (":8000;", f":{nginx};"), (":9000;", f":{app.port};"),
                         ("# proxy_set_header Auth", "proxy_set_header Auth"), ("TOKEN", token),
                         ("# access_log /var/log/nginx", f"access_log {tmp_path}"),
                         ("location / {", "location / { client_max_body_size 20m;"), *changes]:
            assert old in site
            site = site.replace(old, new)
        servers.enter_context(Nginx(tmp_path, nginx, site))
        return daemon, lambda key, *request: who_answers(nginx, f"/coupons/{key}", *request)

    with contextlib.ExitStack() as servers:
        yield start


def test_absent_ids_are_stopped_and_faults_fail_open(stack, sqlite):
    daemon, ask = stack()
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


def test_a_wrong_token_fails_open(stack):
    ask = stack("wrong")[1]
    assert [ask(7), ask(999)] == [(200, True), (404, True)]


FRONT_CONTROLLER = [("become 404 too\n", "\n try_files $uri /index.php?$query_string; } location ~ \\.php$ {"),
                    (";    # your application", "$request_uri; #")]


@pytest.mark.parametrize("changes", [[], FRONT_CONTROLLER], ids=["as it is", "with a front controller"])
def test_nginx_logs_what_shadow_mode_would_deny_beside_the_real_status(stack, tmp_path, changes):
    daemon, ask = stack(changes=changes)
    assert daemon.request("PUT", "/v1/shadow/coupon", {"shadow": True}).status == 200
    log = tmp_path / "keysieve.log"
    wait_until(lambda: [ask(7), ask(999)] == [(200, True), (404, True)] and log.read_text())
    assert {line.split(" ", 1)[1] for line in log.read_text().splitlines()} == {
        'would_deny=true status=404 "GET /coupons/999 HTTP/1.1"'}


def test_an_upload_that_the_application_allows_passes_nginx(stack):
    daemon, ask = stack()
    upload = bytes(2 << 20)
    for stage in (lambda: None, daemon.stop):
        stage()
        assert ask(7, "POST", upload) == ask(7, "POST", iter([upload])) == (200, True)  # The second is chunked.
