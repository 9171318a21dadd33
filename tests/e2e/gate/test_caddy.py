"""examples/caddy/Caddyfile, in a real Caddy."""

import pytest

from e2e.gate.gateways import (PATIENT, TOKEN, check_a_flood_is_stopped, check_few_wait_for_a_frozen_gate,
                               check_nothing_steers, reached, visit)
from rig import ROOT
from rig.process import free_port
from rig.web import Caddy, edited


@pytest.fixture
def caddy(servers, application, tmp_path):
    """Starts the example, and returns its port."""
    def start(*nodes, token=TOKEN, timeout=PATIENT):
        port = free_port()
        sites = edited((ROOT / "examples/caddy/Caddyfile").read_text(), {
            "127.0.0.1:8080": " ".join(f"127.0.0.1:{node}" for node in nodes), ":8079": f":{free_port()}",
            ":8000": f":{port}", ":9000": f":{application.port}", "100ms": timeout,
            "# header_up Auth": "header_up Auth", "TOKEN": token})
        return servers(Caddy(tmp_path, port, sites)).port

    return start


def test_a_flood_is_stopped_and_the_application_sees_no_token(caddy, start_gate, application):
    port = caddy(start_gate(miss_allowance=2).port)
    check_a_flood_is_stopped(port)
    visit(port, "/t/7?a=b", headers={"Authorization": "Basic mine", "Cookie": "a=b"})
    last = application.requests[-1]
    assert (last.path, last.headers["Authorization"], last.headers["Cookie"]) == ("/t/7?a=b", "Basic mine", "a=b")
    assert not any(TOKEN in str(request.headers) for request in application.requests)


def test_no_header_of_a_visitor_steers_the_gate(caddy, mock_gate):
    check_nothing_steers(caddy(mock_gate.port), mock_gate)


def test_large_headers_neither_pass_nor_turn_the_gate_off(caddy, start_gate):
    port = caddy(start_gate().port)
    for size in (70_000, 900_000) * 3:
        assert visit(port, "/t/999", headers={"Padding": "x" * size}).status == 431
        assert visit(port, "/t/999").status == 404


def test_the_second_node_answers_when_the_first_is_dead(caddy, start_gate):
    port = caddy(free_port(), start_gate().port)
    assert {visit(port, f"/t/{key}").status for key in range(900, 920)} == {404}


def test_a_wrong_token_fails_open(caddy, start_gate):
    assert reached(visit(caddy(start_gate().port, token="wrong"), "/t/999"))


def test_few_requests_wait_for_a_frozen_keysieve(caddy, mock_gate):
    check_few_wait_for_a_frozen_gate(caddy(mock_gate.port, timeout="250ms"), mock_gate)


@pytest.mark.parametrize("fault", ["none", "dead", "frozen", "hangs up", "answers 503"])
def test_the_application_gets_a_request_once_with_its_body(caddy, mock_gate, application, fault):
    mock_gate.status = {"hangs up": None, "answers 503": 503}.get(fault, 200)
    if fault == "frozen":
        mock_gate.awake.clear()
    port = caddy(free_port() if fault == "dead" else mock_gate.port, timeout="1s")
    assert reached(visit(port, "/t/7", "POST", "first"))
    application.status = None
    assert visit(port, "/t/7", "POST", iter([b"chunked"])).status == 502
    assert [(request.method, request.body) for request in application.requests] == [
        ("POST", b"first"), ("POST", b"chunked")]
    assert not any(asked.body for asked in mock_gate.requests)
