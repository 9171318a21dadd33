"""/v1/gate: what it denies, and above all what it does not."""

import pytest


@pytest.fixture
def gate(shop, serve):
    shop.sql("CREATE UNIQUE INDEX v ON t (v)")
    shop.sql("UPDATE t SET v = 'é 1' WHERE id = 7")
    exact = {"table": "t", "false_positive_rate": 1e-9}
    return serve(shop, guards={
        "g": {**exact, "key": "id",
              "routes": ["/coupons/{key}", "/coupons/{key}.xml", "/shops/{shop}/c-{key}.json/", "/either/{key}"]},
        "strict": {**exact, "key": "id", "malformed_keys": "reject", "routes": ["/strict/{key}"]},
        "code": {**exact, "key": "v", "routes": ["/codes/{key}", "!/codes/popular", "/either/{key}"]}})


DENIED = ["/coupons/999", "/coupons/999/", "/coupons/999?id=7&a=/b;c+d", "/coupons/%39%39%39", "/codes/nope",
          "/shops/7/c-999.json", "/either/999", "/strict/abc", "/coupons/999.xml"]
PASSED = ["/coupons/7", "/coupons/007/", "/coupons/7?x=999", "/coupons/%37", "/coupons/new", "/coupons/7.json",
          "/coupons/", "/coupons/999/edit", "/coupons//999", "/other/999", "/coupons/999/../7", "/coupons/%zz",
          "/codes/%C3%A9%201", "/codes/%c3%a9+1", "/codes/%C3%A9%201;jsessionid=1", "/codes/%25C3%25A9%25201",
          "/codes/new", "/codes/create/", "/codes/Popular", "/codes/a%2Fb", "/codes/..", "/codes/%E9%201",
          "/shops/999/c-7.json", "/either/7", "/either/%C3%A9%201", "/strict/new", "/codes/" + "x" * 5000, "/",
          "/coupons/7.xml", "/coupons/999.json"]


@pytest.mark.parametrize("header", [None, "X-Original-URI", "X-Forwarded-Uri"])
def test_paths(gate, header):
    def status(path):
        return gate.request("GET", "/v1/gate" + ("" if header else path), headers={header: path} if header else {})

    assert {path: status(path).status for path in DENIED + PASSED} == {
        **dict.fromkeys(DENIED, 404), **dict.fromkeys(PASSED, 200)}


def test_only_reads_are_denied(gate):
    for method, status in [("GET", 404), ("HEAD", 404), ("POST", 200), ("PUT", 200), ("OPTIONS", 200)]:
        assert gate.request(method, "/v1/gate/coupons/999").status == status
        for header in ("X-Original-Method", "X-Forwarded-Method"):
            assert gate.request("GET", "/v1/gate/coupons/999", headers={header: method}).status == status


def test_the_status_of_a_denial(gate):
    assert gate.request("GET", "/v1/gate/coupons/999").json == {"error": "g not found"}
    for deny, status in [("403", 403), ("200", 400)]:
        assert gate.request("GET", "/v1/gate/coupons/999", headers={"Keysieve-Deny": deny}).status == status


def test_a_new_row_passes_at_once(gate, shop):
    for key in range(200, 400):
        assert gate.request("GET", f"/v1/gate/either/{key}").status == 404
        shop.sql("INSERT INTO t (id) VALUES (?)", key)
        assert gate.request("GET", f"/v1/gate/either/{key}").status == 200
