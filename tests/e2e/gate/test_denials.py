"""/v1/gate without an allowance: what it denies, and above all what it does not."""

import pytest


@pytest.fixture
def gate(shop, serve):
    shop.sql("CREATE UNIQUE INDEX v ON t (v)")
    for key, code in enumerate(["é 1", "red-hat", "x,y", "%e4%b8%ad"], 7):
        shop.sql("UPDATE t SET v = ? WHERE id = ?", code, key)
    exact = {"table": "t", "false_positive_rate": 1e-9, "miss_allowance": 0}
    return serve(shop, guards={
        "g": {**exact, "key": "id",
              "routes": ["/coupons/{key}", "/coupons/{key}.xml", "/shops/{shop}/c-{key}.json/", "/either/{key}",
                         "/p/{key}-{slug}", "/h/{slug}-{key}.html", "/m/{a}-{key}-{b}", "/products/{key}/*",
                         "/product?id={key}", "/?p={key}", "/index.php?route=item&id={key}",
                         "!/product?preview={any}", "!/products/{any}/admin/*", "!/product?type=gift+card"]},
        "strict": {**exact, "key": "id", "malformed_keys": "reject",
                   "routes": ["/strict/{key}", "/strict/{key}-{slug}"]},
        "code": {**exact, "key": "v", "routes": ["/codes/{key}", "!/codes/popular", "/either/{key}",
                                                 "/c/{key}-{slug}", "/d/{key}.{format}", "/product?code={key}"]}})


DENIED = ["/coupons/999", "/coupons/999/", "/coupons/999?id=7&a=/b;c+d", "/coupons/%39%39%39", "/codes/nope",
          "/shops/7/c-999.json", "/either/999", "/strict/abc", "/coupons/999.xml",
          "/p/999-red-hat", "/p/999-7", "/h/7-red-999.html", "/m/7-998-999-7", "/products/999/reviews/7",
          "/product?id=999", "/product/?x=7&id=%39%399&y", "/product?id=998&id=999", "/?p=999", "/product?code=a+b",
          "/index.php?id=999&route=item", "/c/red-cap-x", "/strict/a-b-c", "/codes/%E6%96%87",
          "/c/%E6%96%87-x", "/product?id=999&type=gift", "/m/x-998abc-999-y", "/strict/7x-a-b"]
PASSED = ["/coupons/7", "/coupons/007/", "/coupons/7?x=999", "/coupons/%37", "/coupons/new", "/coupons/7.json",
          "/coupons/", "/coupons/999/edit", "/coupons//999", "/other/999", "/coupons/999/../7", "/coupons/%zz",
          "/codes/%C3%A9%201", "/codes/%c3%a9+1", "/codes/%C3%A9%201;jsessionid=1", "/codes/%25C3%25A9%25201",
          "/codes/new", "/codes/create/", "/codes/Popular", "/codes/a%2Fb", "/codes/..", "/codes/%E9%201",
          "/shops/999/c-7.json", "/either/7", "/either/%C3%A9%201", "/strict/new", "/codes/" + "x" * 5000, "/",
          "/coupons/7.xml", "/coupons/999.json",
          "/p/7-999", "/p/red-hat", "/p/999", "/p/999-" + "x-" * 70, "/h/999-7.html", "/h/x--7.html", "/m/x-999-7-x",
          "/products/7/999", "/products/999", "/products/999/../7/x", "/products/999/Admin/x", "/product", "/?p=7",
          "/product?id=7", "/product?id=", "/product?id[]=999", "/product?id=999&id%5Bx%5D=998", "/product?id=7&id=999",
          "/product?id=999&id=7", "/product?id=999&id=7x", "/product?id=999&ID=7", "/product?ID=999",
          "/product?id=999;id=7", "/product?id=999&preview=1", "/product?id=999&code=red-hat", "/product?code=x&code=y",
          "/product?code=%C3%A9+1", "/product?code=red-hat%C2%A0", "/product?code=%E2%80%8Bred-hat",
          "/index.php?route=other&id=999", "/index.php?route=item&route=other&id=999", "/index.php?id=999",
          "/product?xid=999", "/c/red-hat-x", "/c/red-hat-", "/strict/7-b-c", "/codes/%E4%B8%AD",
          "/c/%E4%B8%AD-x", "/d/%E4%B8%AD.json", "/product?code=%E4%B8%AD&code=z", "/product?code=x&code=y&CODE=z",
          "/product?id=999&type=gift+card", "/product?id=999&type=gift%20card", "/m/x-7abc-999-y",
          "/h/x-7-red-999.html", "/p/999x-a-b"]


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


def test_no_cache_may_keep_a_denial(gate):
    for path in ("/v1/gate/coupons/999", "/v1/check/g/999", "/v1/lookup/g/999"):
        reply = gate.request("GET", path)
        assert (reply.status, reply.headers["Cache-Control"]) == (404, "no-store")


def test_a_new_row_passes_at_once(gate, shop):
    for key in range(200, 400):
        assert gate.request("GET", f"/v1/gate/either/{key}").status == 404
        shop.sql("INSERT INTO t (id) VALUES (?)", key)
        assert gate.request("GET", f"/v1/gate/either/{key}").status == 200


def test_shadow_mode_marks_what_it_would_deny(gate, shop):
    def ask(path, body=None):
        reply = gate.request("POST" if body else "GET", path, body)
        return reply.status, reply.headers["Keysieve-Would-Deny"]

    marked, plain = (200, "true"), (200, None)
    assert ask("/v1/gate/coupons/999") == ask("/v1/check/g/999") == (404, None)
    gate.request("PUT", "/v1/shadow/g", {"shadow": True})
    assert ask("/v1/gate/either/999") == ask("/v1/check/g", {"keys": [7, 999]}) == marked
    assert ask("/v1/gate/product?id=999&code=red-hat") == ask("/v1/gate/m/x-999-7-x") == plain
    for key in range(200, 300):
        assert ask(f"/v1/gate/coupons/{key}") == ask(f"/v1/check/g/{key}") == marked
        shop.sql("INSERT INTO t (id) VALUES (?)", key)
        assert ask(f"/v1/gate/coupons/{key}") == ask(f"/v1/check/g/{key}") == plain
