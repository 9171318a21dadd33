"""examples/nginx/keysieve.conf, in a real nginx."""

import signal

import pytest

from e2e.gate.gateways import (FLOODER, PATIENT, STEERING, TOKEN, VISITOR, check_a_flood_is_stopped,
                               check_few_wait_for_a_frozen_gate, check_nothing_steers, flood, reached, visit)
from rig import ROOT
from rig.process import free_port, freeze, wait_until
from rig.web import Nginx, edited, gate_lines, gate_site


@pytest.fixture
def nginx(servers, application, tmp_path):
    """Starts the example, and returns its port. `location` is added to `location /`."""
    def start(gate_port, location="", front_controller=False, server="", **options):
        port, directives = free_port(), f"proxy_pass http://127.0.0.1:{application.port};"
        if front_controller:
            server += rf"location ~ \.php(/|$) {{ {gate_lines()} {directives} }}"
            directives = "try_files $uri /index.php?$query_string;"
        site = gate_site(gate_port, port, location + directives, server=f"root {tmp_path}; {server}",
                         **{"token": TOKEN, "timeout": PATIENT, **options})
        return servers(Nginx(tmp_path, port, site)).port

    return start


EITHER_SITE = pytest.mark.parametrize("front_controller", [False, True], ids=["as it is", "with a front controller"])


@EITHER_SITE
def test_a_flood_is_stopped(nginx, start_gate, front_controller):
    port = nginx(start_gate(miss_allowance=2).port, front_controller=front_controller)
    check_a_flood_is_stopped(port)
    if front_controller:
        assert visit(port, "/index.php/t/993", source=FLOODER).status == 429


def test_a_new_row_passes_and_faults_fail_open(nginx, start_gate, shop):
    daemon = start_gate()
    port = nginx(daemon.port, timeout="100ms")
    wait_until(lambda: visit(port, "/t/999?a=b").status == 404)
    shop.sql("INSERT INTO t (id) VALUES (999)")
    assert reached(visit(port, "/t/999"))
    freeze(daemon.process)
    assert all(reached(visit(port, f"/t/{key}")) for key in (998, 7))
    daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: visit(port, "/t/998").status == 404)
    daemon.stop()
    assert all(reached(visit(port, f"/t/{key}")) for key in (998, 7))


def test_a_file_that_exists_is_no_miss(nginx, start_gate, tmp_path):
    (tmp_path / "t").mkdir()
    for name in ("998.png", "998.php"):
        (tmp_path / "t" / name).write_text("")
    port = nginx(start_gate(miss_allowance=1).port, front_controller=True)
    flood(port)
    assert [visit(port, f"/t/{name}", source=FLOODER).status for name in ("998.png?v=1", "997.png", "998.php")] == [
        200, 429, 429]


def test_a_wrong_token_fails_open(nginx, start_gate):
    assert reached(visit(nginx(start_gate().port, token="wrong"), "/t/999"))


def test_few_requests_wait_for_a_frozen_keysieve(nginx, mock_gate):
    check_few_wait_for_a_frozen_gate(nginx(mock_gate.port, timeout="100ms"), mock_gate)


def test_the_second_node_answers_when_the_first_is_dead(nginx, start_gate):
    port = nginx(free_port(), second_node=start_gate().port)
    assert {visit(port, f"/t/{key}").status for key in range(900, 920)} == {404}


def test_one_connection_serves_passes_denials_and_refusals(nginx, start_gate, proxy_to):
    proxy = proxy_to(start_gate(miss_allowance=1).port)
    port = nginx(proxy.port)
    flood(port)
    assert [visit(port, f"/t/{key}", source=FLOODER).status for key in ("998x", 7, 999)] == [429, 200, 404]
    assert len(proxy.links) == 1


def test_no_header_of_a_visitor_steers_the_gate(nginx, mock_gate):
    check_nothing_steers(nginx(mock_gate.port), mock_gate)


def test_only_the_cdn_may_name_the_client(nginx, mock_gate):
    port = nginx(mock_gate.port, cdn="127.0.0.9")
    for source in ("127.0.0.9", VISITOR):
        visit(port, "/t/7", headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}, source=source)
    assert [asked.headers["Keysieve-Client"] for asked in mock_gate.requests] == ["192.0.2.2", VISITOR]


@pytest.mark.parametrize("status", [200, 401])
def test_a_request_is_asked_about_once_with_a_front_controller(nginx, mock_gate, status):
    mock_gate.status = status
    port, urls = nginx(mock_gate.port, front_controller=True), ["/t/9", "/index.php/t/9", "/index.php?p=9"]
    assert all(reached(visit(port, url)) for url in urls)
    assert [asked.headers["X-Original-URI"] for asked in mock_gate.requests] == urls


def test_a_denial_can_have_the_sites_own_page(nginx, start_gate, tmp_path):
    port = nginx(start_gate().port, own_404=True)
    without_the_file = visit(port, "/t/999")
    (tmp_path / "404.html").write_text("our page")
    replies = [visit(port, "/t/999", headers=headers) for headers in ({}, {"If-None-Match": "*", "Range": "bytes=1-"})]
    assert {(reply.text, reply.headers["Content-Type"]) for reply in replies} == {("our page", "text/html")}
    assert {(reply.status, reply.headers["Cache-Control"]) for reply in (*replies, without_the_file)} == {
        (404, "no-store")}


@pytest.mark.parametrize("server, text", [("", "403 Forbidden"), ("error_page 403 /403.html;", "our page")])
def test_other_403s_are_left_alone(nginx, start_gate, application, tmp_path, server, text):
    (tmp_path / "403.html").write_text("our page")
    port = nginx(start_gate().port, f"deny {FLOODER};", server=server + "location = /403.html { }")
    forbidden = visit(port, "/t/999", source=FLOODER)
    assert forbidden.status == 403 and text in forbidden.text
    assert visit(port, "/t/999").status == 404
    application.status = 403
    assert visit(port, "/t/7")[::2] == (403, "application")


def test_a_403_after_the_gate_has_passed_a_request_is_left_alone(nginx, start_gate, tmp_path):
    (tmp_path / "folder").mkdir()
    assert visit(nginx(start_gate().port, server=f"location /folder/ {{ {gate_lines()} }}"), "/folder/").status == 403


@EITHER_SITE
def test_the_log_has_each_miss_beside_the_applications_status(nginx, start_gate, application, tmp_path,
                                                              front_controller):
    log, application.status = tmp_path / "misses.log", 301
    port = nginx(start_gate(miss_allowance=1, shadow=True).port, front_controller=front_controller, log=log)
    assert all(reached(visit(port, f"/t/{key}")) for key in [7, "popular", *[999] * 60])
    wait_until(lambda: len(log.read_text().splitlines()) >= 60)
    assert {line.split(" ", 1)[1] for line in log.read_text().splitlines()} == {
        f'verdict={verdict} status=301 "GET /t/999 HTTP/1.1"' for verdict in ("allowed", "shadowed")}


def test_an_upload_that_the_application_allows_passes(nginx, start_gate, application):
    daemon, upload = start_gate(), bytes(2 << 20)
    port = nginx(daemon.port, "client_max_body_size 20m;")
    for stage in (lambda: None, daemon.stop):
        stage()
        for body in (upload, iter([upload])):  # The second is chunked.
            assert reached(visit(port, "/t/7", "POST", body)) and application.requests[-1].body == upload


def test_the_last_releases_config_denies_and_never_makes_a_404_of_a_refusal(servers, start_gate, application, proxy_to,
                                                                            tmp_path):
    proxy, port = proxy_to(start_gate(token=None, miss_allowance=1).port), free_port()
    servers(Nginx(tmp_path, port, edited((ROOT / "tests/e2e/stored/v2-nginx.conf").read_text(), {
        ":8080 ": f":{proxy.port} ", ":8000;": f":{port};", ":9000;": f":{application.port};", "100ms": PATIENT})))
    flood(port, lambda _: STEERING)
    assert all(reached(visit(port, f"/t/{key}", source=FLOODER)) for key in (7, *(f"{n}x" for n in range(900, 920))))
    assert len(proxy.links) == 1
