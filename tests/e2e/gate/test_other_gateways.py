"""The examples for gateways that Debian does not have. Each test sends what its gateway would."""

import pytest
import yaml

from e2e.gate.gateways import (FLOODER, PATIENT, STEERING, TOKEN, check_a_flood_is_stopped, check_nothing_steers,
                               reached, visit)
from rig import ROOT
from rig.process import free_port
from rig.web import Nginx, edited

# What the template of ingress-nginx 1.15 sets by itself, of the headers that the gate reads.
INGRESS_HEADERS = {"X-Original-URL": "$scheme://$http_host$request_uri", "X-Original-Method": "$request_method",
                   "X-Forwarded-For": "$remote_addr"}


def example(path, changes=None):
    text = (ROOT / "examples" / path).read_text()
    return list(yaml.safe_load_all(edited(text, changes) if changes else text))


@pytest.fixture
def ingress(servers, application, tmp_path):
    """Starts a plain nginx with the example's headers and snippets, placed as ingress-nginx places them."""
    def start(gate_port):
        headers, rule = example("ingress-nginx/keysieve.yaml", {
            "keysieve.default.svc.cluster.local:8080": f"127.0.0.1:{gate_port}", "TOKEN": TOKEN, "100ms": PATIENT})
        notes = {name.split("/")[1]: value for name, value in rule["metadata"]["annotations"].items()}
        assert notes["auth-proxy-set-headers"] == "default/" + headers["metadata"]["name"]
        assert not INGRESS_HEADERS.keys() & headers["data"].keys()  # nginx would send both.
        lines = "".join(f'proxy_set_header {name} "{value}";'
                        for name, value in (INGRESS_HEADERS | headers["data"] | {"Content-Length": ""}).items())
        port = free_port()
        return servers(Nginx(tmp_path, port, f"""server {{
            listen 127.0.0.1:{port}; {notes["server-snippet"]}
            location = /ask {{
                internal; proxy_intercept_errors off; proxy_pass_request_body off; proxy_pass_request_headers on;
                {lines} {notes["auth-snippet"]}
                proxy_http_version 1.1; set $target {notes["auth-url"]}; proxy_pass $target;
            }}
            location / {{
                deny 127.0.0.9; auth_request /ask; {notes["configuration-snippet"]}
                proxy_pass http://127.0.0.1:{application.port};
            }} }}""")).port

    return start


def test_ingress_nginx_stops_a_flood_and_fails_open(ingress, start_gate):
    daemon = start_gate(miss_allowance=2)
    port = ingress(daemon.port)
    check_a_flood_is_stopped(port)
    assert visit(port, "/t/993", headers={"Host": "shop:80?"}, source=FLOODER).status == 404
    assert visit(port, "/t/7", source="127.0.0.9").status == 403
    daemon.stop()
    assert reached(visit(port, "/t/993", source=FLOODER))


def test_no_header_of_a_visitor_steers_the_gate_through_ingress_nginx(ingress, mock_gate):
    check_nothing_steers(ingress(mock_gate.port), mock_gate)


def test_envoy_sends_the_token_and_the_client_and_no_header_of_the_visitor(start_gate):
    [config] = example("envoy/envoy.yaml", {
        "TOKEN": TOKEN, "100ms": PATIENT, "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%": FLOODER})
    manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    authz = manager["http_filters"][0]["typed_config"]
    service = authz["http_service"]
    assert manager["use_remote_address"] and authz["failure_mode_allow"]
    assert "allowed_headers" not in authz | service["authorization_request"]
    headers = {header["key"]: header["value"] for header in service["authorization_request"]["headers_to_add"]}
    assert headers["Keysieve-Client"] == FLOODER
    daemon = start_gate()

    def status(method, path):
        return visit(daemon.port, service["path_prefix"] + path, method, "", {"Host": "shop.example", **headers}).status

    assert [status("GET", "/t/999?a=b"), status("HEAD", "/t/999")] == [404, 404]
    assert {status("GET", "/t/7"), status("GET", "/"), status("GET", "/?a=b"),
            *(status(method, "/t/999") for method in ("POST", "DELETE", "OPTIONS", "PROPFIND"))} == {200}


def test_traefik_forwards_no_header_that_the_gate_reads():
    [config] = example("traefik/keysieve.yml")
    options = config["http"]["middlewares"]["keysieve"]["forwardAuth"]
    # Traefik drops a whole file for one option that it does not know. 2.11 knows these.
    assert options.keys() == {"address", "authRequestHeaders", "trustForwardHeader"}
    assert options["authRequestHeaders"] and not options["trustForwardHeader"]
    assert not set(map(str.lower, options["authRequestHeaders"])) & set(map(str.lower, STEERING))
