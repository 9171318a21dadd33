"""The Composer package, in a fresh Laravel application outside the checkout."""

import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import signal

import pytest

from e2e.harness.daemon import Reply
from e2e.harness.databases import Mysql, Postgres, Sqlite
from rig import ROOT
from rig.laravel import install_laravel
from rig.process import freeze, output, wait_until
from rig.web import PhpServer, php_program

pytestmark = pytest.mark.frameworks

GUARDS = {"coupon": {"table": "coupons", "key": "id", "columns": ["*"]},
          "code": {"table": "coupons", "key": "code", "columns": ["*"], "false_positive_rate": 1e-9},
          "by_shop": {"table": "coupons", "key": ["shop", "code"], "false_positive_rate": 1e-9}}


class Site:
    def __init__(self, app, port):
        self.app = app
        self.port = port

    def get(self, path, method="GET", body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, {"Accept": "application/json", "Content-Type": "application/json"})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def __call__(self, *request):
        """The status, and how often the application read the table."""
        reply = self.get(*request)
        return reply.status, int(reply.headers["Queries"])

    @property
    def log(self):
        path = self.app / "storage/laravel.log"
        return re.findall(r"^\[\d.*?\] \w+\.(.*)", path.read_text() if path.exists() else "", re.M)


def settings(db, daemon):
    """The application's environment. A busy machine must not make keysieve seem slow."""
    url = (f"sqlite:///{db.path}" if isinstance(db, Sqlite) else
           f"mysql://root@127.0.0.1:{db.server.port}/shop" if isinstance(db, Mysql) else
           f"pgsql://postgres@127.0.0.1:{db.server.port}/shop")
    return {"DATABASE_URL": url, "KEYSIEVE_URL": f"http://127.0.0.1:{daemon.port}", "KEYSIEVE_TOKEN": "secret",
            "KEYSIEVE_TIMEOUT": "20", "SESSION_DRIVER": "file"}


@pytest.fixture
def start(laravel_app, serve, tmp_path):
    """Starts keysieve, and a copy of the application."""
    def start_both(db, app=None, guards=GUARDS, daemon=None, **environment):
        daemon = daemon or serve(db, guards=guards, listen={"token": "secret"})
        app = app or shutil.copytree(laravel_app, tmp_path / "app")
        server = stack.enter_context(PhpServer(app / "public/index.php", {**settings(db, daemon), **environment}))
        return daemon, Site(app, server.port)

    with contextlib.ExitStack() as stack:
        yield start_both


def coupons(db, *more_columns):
    """The ids 7 and 8 are live, of which 7 is active. 9 is trashed."""
    columns = ["id BIGINT PRIMARY KEY", "shop INT", "code VARCHAR(40)", "parent_id BIGINT", "active BOOLEAN",
               "amount DECIMAL(8, 2)", "rules JSON", "ends_at DATE", "created_at TIMESTAMP NULL",
               "deleted_at TIMESTAMP NULL", *more_columns]
    db.script(f"CREATE TABLE coupons ({', '.join(columns)})", "CREATE INDEX by_code ON coupons (code)",
              "CREATE UNIQUE INDEX by_shop ON coupons (shop, code)",
              "INSERT INTO coupons (id, shop, code, parent_id, active, deleted_at)"
              " VALUES (7, 1, 'a:b/c', 8, TRUE, NULL),"
              " (8, 1, 'B', NULL, FALSE, NULL), (9, 1, 'C', NULL, TRUE, '2026-01-01 00:00:00')")
    return db.log_old_rows("coupons")


@pytest.mark.parametrize("source", ["package", "git"])
def test_it_is_found_by_auto_discovery(sqlite, start, git_url, tmp_path, source):
    app = install_laravel(tmp_path / "fresh", git_url if source == "git" else None)
    site = start(coupons(sqlite), app)[1]
    assert [site("/checked/7"), site("/checked/999"), site("/bound/7"), site("/bound/999")] == [
        (200, 1), (404, 0), (200, 0), (404, 0)]
    assert site.get("/facade").json == [True, [True, False], 7, [None, 8]]
    output(php_program("php"), app / "artisan", "vendor:publish", "--tag", "keysieve")
    assert "KEYSIEVE_URL" in (app / "config/keysieve.php").read_text()
    assert site("/checked/999") == (404, 0) and site.log == []


def test_both_manifests_describe_one_package():
    package = json.loads((ROOT / "clients/php/composer.json").read_text().replace('"src/"', '"clients/php/src/"'))
    assert f"VERSION {package.pop('version')} " in (ROOT / "CMakeLists.txt").read_text()
    assert package == json.loads((ROOT / "composer.json").read_text())


def test_the_middleware_takes_route_and_query_parameters(sqlite, start):
    site = start(coupons(sqlite))[1]
    for path, expected in {
        "/query?id=7": (200, 1), "/query?id=999": (404, 0), "/query?id=%20999%20": (404, 0), "/query": (404, 1),
        "/query?id=999&id=7": (200, 1), "/query?id[]=999&id[]=7": (200, 1), "/query?id[a]=999": (200, 1),
        "/shops/1?c=a%3Ab%2Fc": (200, 1), "/shops/2?c=a%3Ab%2Fc": (404, 0), "/shops/1?c=a": (404, 0),
        "/shops/1": (404, 1), "/moved/999": (410, 0), "/checked/7?coupon=999": (200, 1),
        "/encoded/1007": (200, 1), "/encoded/1999": (404, 0), "/explicit/7": (200, 1), "/explicit/999": (404, 0),
    }.items():
        assert site(path) == expected, path
    assert site("/query?id=999", "GET", '{"id": 7}') == (200, 1)
    assert [site("/checked/999", "HEAD"), site("/checked/999", "PUT")] == [(404, 0), (404, 1)]
    sqlite.sql("INSERT INTO coupons (id) VALUES (999)")
    assert site("/checked/999") == (200, 1) and site.log == []


def test_the_middleware_moves_ahead_of_bindings_only_if_one_reads_its_row(sqlite, start):
    site = start(coupons(sqlite))[1]
    for path, expected in {
        "/under/8/1007": (200, 2), "/under/8/1999": (404, 1), "/in/EN/1007": (200, 1), "/in/EN/1999": (404, 0),
        "/titled/7/sale": (200, 1), "/titled/999/sale": (404, 0), "/own/7": (200, 1), "/own/999": (404, 0),
        "/both/8/1007": (200, 2), "/both/8/1999": (404, 1), "/both/999/1007": (404, 0), "/without/999": (404, 1),
        "/shops/1/first/B": (200, 1), "/shops/1/first/none": (404, 1),
        "/shops/1/last/B": (200, 1), "/shops/1/last/none": (404, 0),
    }.items():
        assert site(path) == expected, path
    assert site.log == []


def test_the_middleware_waits_for_what_laravel_sorts_ahead_of_the_bindings(sqlite, start):
    site = start(coupons(sqlite))[1]
    for path, expected in {
        "/early/999": (401, 0), "/early/999?user=a": (404, 0), "/early/7?user=a": (200, 1),
        "/early?id=999": (401, 0), "/early?id=999&user=a": (404, 0), "/early?id=7&user=a": (200, 1),
        "/unbound/999": (404, 0), "/unbound/7": (200, 1), "/subclass/999": (404, 0), "/subclass/7": (200, 1),
    }.items():
        assert site(path) == expected, path


@pytest.mark.parametrize("name", ["own:coupon", "own", "group"])
def test_the_middleware_runs_before_the_bindings_under_any_name(sqlite, start, name):
    site = start(coupons(sqlite), OWN_NAME=name)[1]
    assert (site("/renamed/999"), site("/renamed/7")) == ((404, 0), (200, 1))


def test_bindings_that_the_application_put_into_the_container_run_whole(sqlite, start):
    site = start(coupons(sqlite), OWN_BINDINGS="1")[1]
    assert site("/mode/7") == (200, 1)
    wait_until(lambda: [line.strip() for line in site.log] == ["WARNING: mode admin", "WARNING: terminated"])
    assert site("/mode/999") == (404, 0)


def test_a_page_costs_one_check(sqlite, start):
    daemon, site = start(coupons(sqlite))
    assert site("/checked/7") == (200, 1)
    assert daemon.metric("answers_total", guard="coupon") == 1


@pytest.mark.parametrize("where", [None, "deleted_at IS NULL"])
def test_bindings_find_what_eloquent_finds(db, start, where):
    guards = {name: {**guard, "where": where} if where else guard for name, guard in GUARDS.items()}
    site = start(coupons(db), guards=guards)[1]
    db.sql("INSERT INTO coupons (id, shop, code, parent_id) VALUES (10, 2, 'C', 8)")  # The trashed one's code.
    for path, expected in {
        "/bound/7": (200, 0), "/bound/9": (404, 0), "/bound/999": (404, 0), "/trash/9": (200, 1),
        "/codes/B": (200, 0), "/codes/C": (200, 0 if where else 1), "/codes/none": (404, 0),
        "/active/7": (200, 1), "/active/8": (404, 1), "/active/999": (404, 0),
        "/family/a": (200, 1), "/family/10": (404, 0), "/family/7": (200, 1),  # Those reads are for the parent.
    }.items():
        assert site(path) == expected, path
    assert site.get("/family/7").json["parent"]["id"] == 8
    assert [site("/bound/7", "PUT"), site("/bound/999", "PUT")] == [(200, 1), (404, 0)]
    for number in range(10):
        db.sql("UPDATE coupons SET code = ? WHERE id = 7", f"v{number}")
        assert site.get("/bound/7").json["code"] == f"v{number}"
    db.sql("UPDATE coupons SET deleted_at = '2026-01-01 00:00:00' WHERE id = 7")
    db.sql("UPDATE coupons SET deleted_at = NULL WHERE id = 9")
    assert [site("/bound/7"), site("/bound/9")] == [(404, 0), (200, 0)]


COMMON = {"note TEXT": "'é \"q\" \\ {[,'", "looks_json TEXT": "'{\"a\": 1}'",
          "raw JSON": "'{\"a\": [1.10, {}, \"}\"]}'",
          "scalar JSON": "'12'", "whole DOUBLE PRECISION": "5", "part FLOAT": "0.1", "huge DOUBLE PRECISION": "1e300",
          "big BIGINT": "-9007199254740993", "fixed CHAR(5)": "'ab'", "clock TIME": "'01:02:03'"}
OWN = {Sqlite: {"born DATETIME": "'2026-01-02 03:04:05'", "price NUMERIC": "3"},
       Mysql: {"top BIGINT UNSIGNED": "18446744073709551615", "bytes BLOB": "x'00ff41'", "flags BIT(9)": "257",
               "born DATETIME(3)": "'2026-01-02 03:04:05.5'", "made YEAR": "2026", "unknown YEAR": "0",
               "size ENUM('s', 'm')": "'m'",
               "tags SET('a', 'b')": "'a,b'", "hidden INT INVISIBLE": "1"},
       Postgres: {"born TIMESTAMPTZ": "'2026-01-02 03:04:05+09'", "tags TEXT[]": "'{a,b}'", "doc JSONB": "'[1, null]'",
                  "token UUID": "'6ccd780c-baba-1026-9564-5b8c656024db'", "span INTERVAL": "'1 day'"}}


@pytest.mark.parametrize("big_integers", ["number", "string"])
def test_a_bound_model_has_the_attributes_and_casts_of_a_found_one(db, start, big_integers):
    columns = {**COMMON, **OWN[type(db)]}
    coupons(db, *columns)
    values = {**{name.split()[0]: value for name, value in columns.items()},
              "amount": "12.5", "ends_at": "'2026-03-04'",
              "rules": "'{\"min\": 2, \"for\": [\"é\"]}'", "created_at": "'2026-01-02 03:04:05'"}
    db.sql(f"UPDATE coupons SET {', '.join(f'{name} = {value}' for name, value in values.items())} WHERE id = 7")
    site = start(db, guards={"coupon": {**GUARDS["coupon"], "big_integers": big_integers}},
                 **({"DATABASE_TIMEZONE": "UTC"} if isinstance(db, Postgres) else {}))[1]
    for key in (7, 8):
        bound = site.get(f"/state/bound/{key}")
        assert bound.json == site.get(f"/state/found/{key}").json
        assert (bound.status, bound.headers["Queries"], site.log) == (200, "0", [])


@pytest.mark.parametrize("cause", ["a column is not served", "a JSON string", "another time zone", "a new column"])
def test_a_row_that_might_differ_is_read_by_eloquent(db, start, cause):
    if cause == "another time zone" and isinstance(db, Sqlite):
        pytest.skip("SQLite has no time zones")
    coupons(db, "born TIMESTAMPTZ" if isinstance(db, Postgres) else "born TIMESTAMP NULL")
    rules = '"[1]"' if cause == "a JSON string" else "[1]"
    db.sql(f"UPDATE coupons SET born = '2026-01-02 03:04:05', rules = '{rules}'")
    guard = {**GUARDS["coupon"], **({"columns": ["id", "code"]} if cause == "a column is not served" else {})}
    zone = {"DATABASE_TIMEZONE": "+05:45"} if cause == "another time zone" else {}
    daemon, site = start(db, guards={"coupon": guard}, **zone)
    if cause == "a new column":
        site("/bound/8")
        db.sql("ALTER TABLE coupons ADD COLUMN added INT DEFAULT 3")
        daemon.wait_trusted(generation=2)
    for _ in range(2):
        bound = site.get("/state/bound/7")
        assert (bound.json, bound.headers["Queries"]) == (site.get("/state/found/7").json, "1")
    assert [site("/bound/9")[0], site("/bound/999")] == [404, (404, 0)]
    [line] = site.log
    assert line.startswith("WARNING: keysieve's guard coupon")


def test_a_malformed_key_is_never_a_500_and_starts_no_back_off(db, start):
    daemon, site = start(coupons(db))
    paths = [f"/{route}/{key}" for route in ("bound", "codes")
             for key in ("abc", "1.5", "9" * 30, "x" * 5000, "%F0%9F%98%80", "a%00b", "%22%5C", "%27")]
    for path in paths:
        assert [site.get(path).status, site("/bound/999"), site("/codes/none")] == [404, (404, 0), (404, 0)], path
    assert site.log == []
    daemon.stop()
    assert {site.get(path).status for path in paths} == {404}


def test_the_middleware_stops_the_malformed_keys_that_a_guard_rejects(db, start):
    site = start(coupons(db), guards={"coupon": {**GUARDS["coupon"], "malformed_keys": "reject"}})[1]
    assert [site(f"/checked/{key}") for key in ("abc", "1.5", "9" * 30, "7")] == [(404, 0)] * 3 + [(200, 1)]


def test_a_binary_column_is_left_to_eloquent(db, start):
    coupons(db, f"token {'VARBINARY(40)' if isinstance(db, Mysql) else db.binary_type}")
    db.script("CREATE INDEX by_token ON coupons (token)", "UPDATE coupons SET token = '9f86' WHERE id = 7",
              "UPDATE coupons SET token = 'hi' WHERE id = 8")
    site = start(db, guards={"token": {"table": "coupons", "key": "token", "columns": ["*"]}})[1]
    assert [site("/tokens/9f86"), site(f"/tokens/{b'hi'.hex()}")] == [(200, 1), (404, 1)]
    [line] = site.log
    assert "token is binary" in line


@pytest.mark.parametrize("route, switch", [
    *itertools.product(["checked", "bound"], ["shop", "tenant", "replicas", "prefix", "name", "using", "temporary"]),
    *itertools.product(["primary", "primary-checked"], ["second", "write-prefix"]),
    ("second", "second"), ("shard", "shards.eu"), ("shard-checked", "shards.eu")])
def test_keysieve_is_not_asked_about_a_tenants_database(sqlite, start, tmp_path, route, switch):
    site = start(coupons(sqlite))[1]
    with contextlib.closing(Sqlite(tmp_path / "tenant.db")) as tenant:
        coupons(tenant).script("UPDATE coupons SET code = 'own' WHERE id = 7", "INSERT INTO coupons (id) VALUES (999)")
    if switch.endswith("prefix"):
        sqlite.script(f"ATTACH '{tenant.path}' AS own", "CREATE TABLE tenant_coupons AS SELECT * FROM own.coupons")
    query = f"tenant={tenant.path}&as={switch}"
    assert [site.get(f"/{route}/7?{query}").json["code"], site.get(f"/{route}/999?{query}").status] == ["own", 200]
    [line] = site.log
    assert "keysieve's guard coupon is not used" in line
    wait_until(lambda: site(f"/{route}/999") == (404, 0))


def test_a_denial_is_the_bindings_own_exception(sqlite, start):
    site = start(coupons(sqlite))[1]
    for checked, plain in [("checked", "coupons"), ("explicit", "plain-explicit")]:
        assert site(f"/{checked}/999") == (404, 0)
        assert site.get(f"/{checked}/999").json == site.get(f"/{plain}/999").json
    assert "App\\Coupon] 999" in site.get("/checked/999").json["message"]
    assert site.get("/fallback/999").json["id"] == 8


def test_a_binding_keeps_what_scopes_callbacks_and_attributes_add(sqlite, start):
    site = start(coupons(sqlite))[1]
    assert site("/scoped/7") == (200, 1) and site.get("/scoped/7").json["parent"]["id"] == 8
    assert [site("/attributed/7"), site("/attributed/999"), site.log] == [(200, 0), (404, 0), []]
    if site.get("/version").json["major"] >= 11:  # Earlier ones have no afterQuery().
        assert [site("/filtered/7"), site("/filtered/8")] == [(200, 1), (404, 1)]


def test_a_database_without_the_guards_table_is_not_taken_for_a_tenants(sqlite, start):
    site = start(coupons(sqlite))[1]
    assert [site("/logged/999"), site("/logged/7"), site.log] == [(404, 0), (200, 1), []]


@pytest.mark.parametrize("setting, cause", [
    ({"KEYSIEVE_URL": "ftp://x"}, "URL"), ({"KEYSIEVE_TIMEOUT": "9ms"}, "seconds"),
    ({"KEYSIEVE_CA_FILE": "true"}, "caFile"), ({"KEYSIEVE_FRESH": "ture"}, "fresh must be true or false")])
@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_bad_setting_is_reported_once_and_breaks_no_page(sqlite, start, setting, cause, enabled):
    site = start(coupons(sqlite), KEYSIEVE_ENABLED=enabled, **setting)[1]
    assert [site("/checked/7"), site("/bound/7"), site("/checked/999")] == [(200, 1), (200, 1), (404, 1)]
    assert [line.startswith("ERROR") and cause in line for line in site.log] == [True] * (enabled == "true")


def test_a_mistyped_switch_is_reported(sqlite, start):
    site = start(coupons(sqlite), KEYSIEVE_ENABLED="ture")[1]
    assert site("/checked/999") == (404, 1)
    [line] = site.log
    assert line.startswith("ERROR") and "enabled must be true or false" in line


def test_an_address_needs_no_scheme_and_an_empty_setting_is_the_default(sqlite, start):
    daemon, site = start(coupons(sqlite))
    site = start(sqlite, site.app, KEYSIEVE_URL=f"127.0.0.1:{daemon.port}", KEYSIEVE_TIMEOUT="",
                 KEYSIEVE_CA_FILE="false", KEYSIEVE_ENABLED="empty")[1]
    wait_until(lambda: site("/checked/999") == (404, 0))


def test_bindings_are_fresh_if_that_setting_is_empty(sqlite, start):
    site = start(coupons(sqlite), KEYSIEVE_FRESH="empty")[1]  # Laravel reads that word as "".
    for number in range(10):
        sqlite.sql("UPDATE coupons SET code = ? WHERE id = 7", f"v{number}")
        reply = site.get("/bound/7")
        assert (reply.json["code"], reply.headers["Queries"]) == (f"v{number}", "0")


@pytest.mark.parametrize("route", ["checked", "bound"])
def test_queries_run_while_keysieve_is_slow_or_down_with_one_log_line(sqlite, start, route):
    daemon, site = start(coupons(sqlite), KEYSIEVE_TIMEOUT="0.3")
    freeze(daemon.process)
    assert [site(f"/{route}/{key}") for key in (7, 999) * 5] == [(200, 1), (404, 1)] * 5
    daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: site(f"/{route}/999") == (404, 0))
    daemon.stop()
    assert [site(f"/{route}/{key}") for key in (7, 999) * 5] == [(200, 1), (404, 1)] * 5
    assert site.get("/facade").json == [True, [True, True], 7, [None, 8]]
    [line] = site.log
    assert line.startswith("WARNING: keysieve at") and "timed out" in line and len(line) < 300


@pytest.mark.parametrize("path, token, cause", [
    ("mistyped", "secret", "unknown guard"), ("misnamed", "secret", "no parameter id"),
    ("checked", "wrong", "listen.token"), ("bound", "", "listen.token")])
@pytest.mark.parametrize("debug", ["true", "false"])
def test_a_wrong_guard_or_token_throws_in_debug_and_is_reported_in_production(sqlite, start, path, token, cause, debug):
    site = start(coupons(sqlite), KEYSIEVE_TOKEN=token, APP_DEBUG=debug)[1]
    replies = [site.get(f"/{path}/7") for _ in range(3)]
    if debug == "true":
        assert all(reply.status == 500 and cause in reply.json["message"] for reply in replies)
    else:
        [line] = site.log
        assert [reply.status for reply in replies] == [200] * 3 and line.startswith("ERROR") and cause in line
    if token == "secret":
        assert site("/checked/999") == (404, 0)


@pytest.mark.parametrize("setting", [{}, {"KEYSIEVE_ENABLED": "empty"}])
def test_an_applications_own_tests_do_not_ask_keysieve(sqlite, start, setting):
    site = start(coupons(sqlite), APP_ENV="testing", **setting)[1]
    assert [site("/checked/999"), site("/bound/7"), site("/mocked/7"), site.log] == [(404, 1), (200, 1), (200, 0), []]


def test_cached_config_keeps_the_settings(sqlite, start):
    daemon, site = start(coupons(sqlite), KEYSIEVE_TOKEN="wrong")
    output(php_program("php"), site.app / "artisan", "config:cache", env={
        **os.environ, "DATABASE_URL": f"sqlite:///{sqlite.path}", "KEYSIEVE_URL": f"http://127.0.0.1:{daemon.port}",
        "KEYSIEVE_TOKEN": "secret", "KEYSIEVE_TIMEOUT": "20", "SESSION_DRIVER": "file"})
    assert [site("/bound/7"), site("/checked/999")] == [(200, 0), (404, 0)]
