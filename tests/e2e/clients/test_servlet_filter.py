"""The Java library's filter, in a fresh application with embedded Tomcat."""

import contextlib
import http.client
import re
import signal

import pytest

from e2e.harness.java_app import JAVA, SHORT_RUN, TOMCAT, install_java, jdbc_class_path
from rig import ROOT
from rig.process import Server, free_port, freeze, wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.xdist_group("java")]

GUARDS = {"coupon": {"table": "t", "key": "id"},
          "code": {"table": "t", "key": "code", "false_positive_rate": 1e-9},
          "by_shop": {"table": "t", "key": ["shop", "code"], "false_positive_rate": 1e-9}}


class Shop(Server):
    def __init__(self, class_path, folder, daemon, token="secret", guard="coupon", timeout_ms=20_000):
        self.port = free_port()
        self.log_path = folder / "tomcat.log"
        with self.log_path.open("w") as log:
            self.launch([*self.command(class_path), str(self.port), f"http://127.0.0.1:{daemon.port}", token, guard,
                         str(timeout_ms)], stderr=log, cwd=folder)

    def command(self, class_path):
        return ["java", *SHORT_RUN, "-cp", f"{class_path}:{TOMCAT}", "Shop"]

    def passes(self, path, method="GET"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, f"/shop{path}")
            status = connection.getresponse().status
        assert status in (200, 404), path
        return status == 200

    def lines(self):
        return re.findall(r"^(\w+): keysieve at (.*)", self.log, re.M)


class JavaxShop(Shop):
    def command(self, class_path):
        return [*JAVA, "-cp", jdbc_class_path(class_path), "JavaxShop"]


@pytest.fixture
def daemon(sqlite, serve):
    sqlite.script("CREATE TABLE t (id INTEGER PRIMARY KEY, shop INT, code TEXT UNIQUE, UNIQUE (shop, code))",
                  "INSERT INTO t VALUES (7, 1, 'é b:c'), (8, 1, '12')")
    return serve(sqlite, guards=GUARDS, listen={"token": "secret"})


@pytest.mark.long
@pytest.mark.parametrize("source", ["package", "git"])
def test_absent_keys_are_stopped_and_anything_doubtful_passes(sqlite, daemon, git_url, request, tmp_path, source):
    class_path = install_java(tmp_path, git_url) if source == "git" else request.getfixturevalue("java_app")
    with Shop(class_path, tmp_path, daemon) as shop:
        stopped = ["/coupons/9", "/coupons/9/", "/coupons/9/reviews/1", "/coupons/%39?a=b", "/detail?x=1&id=9",
                   "/shops/2/p?code=12", "/shops/1/p?code=a", "/c/none", "/codes/9", "/receipts/no-9.pdf"]
        found = ["/coupons/7", "/detail?id=7", "/shops/1/p?code=%C3%A9+b:c", "/c/%C3%A9%20b:c", "/codes/7", "/codes/12"]
        doubtful = ["/", "/coupons", "/coupons/abc", "/coupons/9.json", "/coupons/9;a=b", "/coupons//9",
                    "/coupons/9/../7", "/coupons/9/%2E%2E/7", "/coupons/" + "9" * 5000, "/detail", "/detail?id=",
                    "/detail?id=9&id=7", "/shops/1/p", "/shops/1/p?code=12%20", "/c/popular", "/c/new", "/c/a+b",
                    "/c/a%2520b", "/shops/1/p?code=12,a", "/coupons/7?id=9", "/other/9", "/c/none.json",
                    "/receipts/no-7.pdf", "/receipts/no-9xpdf"]
        assert [path for path in stopped if shop.passes(path)] == []
        assert [path for path in found + doubtful if not shop.passes(path)] == []
        assert [shop.passes("/coupons/9", method) for method in ("HEAD", "PUT", "POST")] == [False, True, True]
        sqlite.sql("INSERT INTO t (id) VALUES (9)")
        assert shop.passes("/coupons/9") and shop.lines() == []


def test_the_javax_filter_denies_without_going_through_the_error_page(daemon, java_app, tmp_path):
    with JavaxShop(java_app, tmp_path, daemon) as shop:
        paths = ["/coupons/7", "/coupons/10", "/detail?id=7", "/coupons/9", "/detail?id=9"]
        assert list(map(shop.passes, paths)) == [True, True, True, False, False]


def test_requests_pass_while_keysieve_is_slow_or_down(daemon, java_app, tmp_path):
    freeze(daemon.process)
    with Shop(java_app, tmp_path, daemon, timeout_ms=300) as shop:
        assert all(shop.passes("/coupons/9") for _ in range(10))
        daemon.process.send_signal(signal.SIGCONT)
        wait_until(lambda: not shop.passes("/coupons/9"))
        daemon.stop()
        assert all(shop.passes("/coupons/9") for _ in range(10))
        assert [level for level, _ in shop.lines()] == ["WARNING"]


@pytest.mark.parametrize("wrong, cause", [({"guard": "cuopon"}, "unknown guard"), ({"token": "old"}, "listen.token")])
def test_a_wrong_guard_or_token_stops_the_start(daemon, java_app, tmp_path, wrong, cause):
    with pytest.raises(AssertionError, match=f"ConfigurationException: .*{cause}"):
        Shop(java_app, tmp_path, daemon, **wrong).close()


def test_a_parameter_that_the_path_lacks_stops_the_start(daemon, java_app, tmp_path, monkeypatch):
    monkeypatch.setenv("PARAMETER", "id")
    with pytest.raises(AssertionError, match="/detail has no {id}"):
        Shop(java_app, tmp_path, daemon).close()


def test_a_token_that_changes_later_is_an_error_in_the_log_and_requests_pass(daemon, java_app, tmp_path):
    with Shop(java_app, tmp_path, daemon) as shop:
        daemon.edit_config('"secret"', '"new"')
        assert "reloaded" in daemon.reload()
        assert all(shop.passes("/coupons/9") for _ in range(5))
        [(level, text)] = wait_until(lambda: [line for line in shop.lines() if line[0] != "WARNING"])
        assert level == "SEVERE" and "listen.token" in text


def test_the_library_has_the_version_of_the_daemon():
    version = re.search("<version>(.*)</version>", (ROOT / "clients/java/pom.xml").read_text())[1]
    assert f"VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()
