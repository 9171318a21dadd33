"""The Composer package's query guard. laravel_app/app/Steps.php has what a request can do."""

import contextlib
import http.server
import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest

from e2e.clients.test_laravel import GUARDS, coupons, settings, start  # noqa: F401
from e2e.harness.databases import Mysql, Postgres, Sqlite
from rig import ROOT
from rig.laravel import SESSIONS
from rig.process import free_port, freeze, output, wait_until
from rig.web import php_program

pytestmark = pytest.mark.frameworks

# A slow machine must manage a flood too.
FLOODED = {"KEYSIEVE_FLOOD_RATE": "0", "COUNT_READS": "1"}
FIND = ["find", 999]
each_kind = pytest.mark.parametrize("db", ["sqlite-wal", "mysql", "postgres"], indirect=True)


class Requests:
    """`send` takes the steps of one request in JSON, and returns the reply."""

    def __init__(self, send):
        self.send = send

    def __call__(self, *steps):
        """The results, and how often the database really read the table."""
        reply = self.send(json.dumps(steps))
        return reply["results"], reply["reads"]

    def flood(self, *steps):
        """Repeats a request until it reads nothing. Its results must stay the same, and are returned."""
        first = self(*steps)[0]

        def is_answered():
            results, reads = self(*steps)
            assert results == first
            return reads == 0

        wait_until(is_answered, 15, pause=0)
        return first

    def in_flood(self, *steps):
        """The results of a request that comes while other requests for absent ids read nothing."""
        self.flood(FIND)
        return self(*steps)[0]

    def never_answered(self, *steps):
        return all(self(*steps)[1] > 0 for _ in range(12))


def requests_to(site):
    return Requests(lambda steps: site.get("/steps", "POST", steps).json)


@pytest.fixture
def begin(start):  # noqa: F811
    def begin_with(db, **environment):
        daemon, site = start(db, **{**FLOODED, **environment})
        return daemon, site, requests_to(site)

    return begin_with


def add_tenant(db):
    """`other` has its own 7, and 999. Returns the statements that switch a session to it, and back."""
    rows = "(id, code) VALUES (7, 'own'), (999, 'tenant')"
    if isinstance(db, Sqlite):
        with contextlib.closing(Sqlite(db.path.with_name("other.db"))) as tenant:
            coupons(tenant).script("DELETE FROM coupons", f"INSERT INTO coupons {rows}")
        db.script("CREATE TABLE copy AS SELECT * FROM coupons WHERE 0", f"INSERT INTO copy {rows}")
        return "CREATE TEMP TABLE coupons AS SELECT * FROM copy", "DROP TABLE temp.coupons"
    db.script("CREATE SCHEMA other", "CREATE TABLE other.coupons AS SELECT * FROM coupons WHERE id = 0",
              f"INSERT INTO other.coupons {rows}")
    return ("USE other", "USE shop") if isinstance(db, Mysql) else ("SET search_path = other", "RESET search_path")


@each_kind
def test_each_kind_of_lookup_is_answered_as_the_database_would(db, begin):
    _, site, request = begin(coupons(db))
    count = "select count(*) as n from {0}coupons{0} where id = ?".format("`" if isinstance(db, Mysql) else '"')
    assert request.flood(FIND, ["firstOrFail", "none"], ["exists", 999], ["rule", "none"]) == [
        None, "ModelNotFoundException", False, False]
    assert '"n";i:0' in request.flood(["select", count, [999]])[0]
    assert request.in_flood(["find", 7], ["firstOrFail", "B"], ["exists", 7], ["rule", "B"], ["cursor", 8]) == [
        "a:b/c", "B", True, True, "B"]
    for key in range(1000, 1010):
        assert request.in_flood(["find", key]) == [None]
        db.sql("INSERT INTO coupons (id, code) VALUES (?, ?)", key, f"c{key}")
        assert request(["find", key], ["rule", f"c{key}"])[0] == [f"c{key}", True]
    assert site.log == []


def test_the_oldest_laravel_has_the_query_guard_and_the_middleware(sqlite, begin, monkeypatch):
    monkeypatch.delenv("KEYSIEVE_PHP_PREFIX")
    _, site, request = begin(coupons(sqlite))
    assert site.get("/version").json == {"major": 8}
    assert request.flood(FIND, ["rule", "none"]) == [None, False] and request.in_flood(["find", 7]) == ["a:b/c"]
    assert [site(f"/{way}/{key}") for way in ("checked", "bound") for key in (7, 999)] == [
        (200, 1), (404, 0), (200, 0), (404, 0)]
    assert site.log == []


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_page_whose_sessions_are_in_the_database(mysql, begin):
    coupons(mysql).sql(SESSIONS)
    daemon, site, _ = begin(mysql, SESSION_DRIVER="database")
    statuses = []
    wait_until(lambda: statuses.append(site("/coupons/999")[0]) or daemon.status("coupon")["queries"]["absent"] > 5)
    mysql.sql("INSERT INTO coupons (id, code) VALUES (999, 'new')")
    assert set(statuses) == {404} and site("/coupons/999")[0] == 200 and site.log == []
    assert mysql.sql("SELECT count(*) FROM sessions")[0][0] == len(statuses) + 1


@pytest.mark.parametrize("flavour", ["mysql"])
def test_a_flooded_request_opens_no_connection(mysql, begin):
    site = begin(coupons(mysql))[1]
    for request in (["/coupons/999"], ["/redeem", "POST", '{"code": "none"}']):
        expected = site.get(*request)

        def connects():
            before = mysql.counter("Connections")
            reply = site.get(*request)
            assert (reply.status, reply.text) == (404, expected.text)
            return mysql.counter("Connections") > before

        wait_until(lambda: not connects())


@each_kind
def test_odd_values_give_what_they_give_without_keysieve(db, begin, start):  # noqa: F811
    daemon, site, request = begin(coupons(db))
    plain = requests_to(start(db, site.app, daemon=daemon, KEYSIEVE_QUERIES="false")[1])
    for key in ["7", "007", "7x", " 7", "7.0", 7.0, 7.5, True, "", "7\0x", "9" * 30, 2 ** 62, "😀", "x" * 70_000]:
        request.flood(FIND, ["find", "999"], ["rule", "none"])
        assert request(["find", key], ["rule", key])[0] == plain(["find", key], ["rule", key])[0], key


@each_kind
def test_a_transaction_sees_its_own_rows(db, begin):
    request = begin(coupons(db))[2]
    reads = [["find", 500], ["bind", 500], ["check", 500], ["lookup", 500]]
    for opening, closing in [(["begin"], ["rollBack"]), (["statement", "BEGIN"], ["statement", "ROLLBACK"]),
                             (["pdo", "BEGIN"], ["pdo", "ROLLBACK"])]:
        assert request.in_flood(FIND, ["check", 500], opening, ["insert", 500], *reads, closing, *reads) == [
            None, False, "new500", "new500", True, "new500", None, None, False, None], opening
    assert request.in_flood(["insert", 500], *reads) == ["new500", "new500", True, "new500"]


@each_kind
def test_a_tenant_gets_its_own_rows(db, begin):
    switch, back = add_tenant(coupons(db))
    request = begin(db)[2]
    reads = [FIND, ["bind", 999], ["bind", 7], ["check", 999], ["lookup", 7]]
    ways = [["connectUsing"], ["purge"], ["reconnect"], ["statement", switch], ["pdo", switch], ["as select", switch]]
    if isinstance(db, Postgres):
        ways.append(["as select", "select set_config('search_path', 'other', false)"])
    if isinstance(db, Mysql):
        ways[-1] = ["statement", "CREATE TEMPORARY TABLE coupons AS SELECT * FROM other.coupons"]
    for before, way in itertools.product([[], [["lookup", 8]]], ways):
        assert request.in_flood(*before, way, *reads)[-5:] == ["tenant", "tenant", "own", True, "own"], way
    assert request.in_flood(["find", 8], ["raw pdo", switch], FIND, ["check", 999]) == ["B", "tenant", True]
    assert request.in_flood(["add connection"], ["find", 999, "tenant"], ["check", 999]) == ["tenant", True]
    assert request.in_flood(["keep pdo"], ["check", 999], ["kept pdo", switch], ["check", 999], FIND) == [
        False, True, "tenant"]
    assert request(["statement", switch], ["statement", back], ["check", 999])[0] == [False]


def test_a_persistent_session_that_was_switched_is_not_taken_for_a_new_one(postgres, begin):
    switch, _ = add_tenant(coupons(postgres))
    _, site, request = begin(postgres, DATABASE_PERSISTENT="1", COUNT_READS="")
    for _ in range(5):
        assert request(FIND, ["check", 999])[0] == [None, False]
    assert request(["statement", switch])[0] == []
    assert request(FIND, ["check", 999])[0] == ["tenant", True]


@each_kind
def test_a_persistent_session_is_the_same_under_another_name(db, begin):
    switch, _ = add_tenant(coupons(db))
    daemon, _, request = begin(db, DATABASE_PERSISTENT="1", COUNT_READS="")
    insert = "INSERT INTO coupons (id, code) VALUES (500, 'new')"
    for read, expected in [("find", "new"), ("bind", "new"), ("check", True)] * 3:
        for _ in range(5):
            assert request(FIND, ["check", 999])[0] == [None, False]
        assert request(["add twin"], ["twin pdo", "BEGIN"], ["twin pdo", insert], [read, 500],
                       ["twin pdo", "ROLLBACK"])[0] == [expected]
    assert daemon.metric("answers_total", guard="coupon") > 0
    if isinstance(db, Mysql):
        switch = "CREATE TEMPORARY TABLE coupons AS SELECT * FROM other.coupons"
    time.sleep(1)  # So that the next request has a proof of its own.
    assert request(["check", 999], ["add twin"], ["on twin", switch], FIND, ["check", 999])[0] == [
        False, "tenant", True]


@each_kind
def test_lists_of_any_keys_and_length_are_one_statement(db, begin):
    request = begin(coupons(db))[2]
    lists = (list(range(1000 * n, 1001 * n)) for n in itertools.count(1))

    def is_answered():
        keys = next(lists)
        results, reads = request(["findMany", keys], ["rule", [f"c{key}" for key in keys]])
        assert results == [[], False]
        return reads == 0

    wait_until(is_answered, 15, pause=0)
    assert request(["findMany", [999, 8]], ["rule", ["B", "C"]])[0] == [["B"], True]


def test_only_lists_outside_quotes_are_collapsed():
    same = ["a = 'in (1, 2)'", '"in (1)" = `in (2)`', "/* in (1) */", "a = 'x\\' in (1)'", "$$ in (1) $$", "-- in (1)",
            "a in (1, b)", "a in (1.5)", "min(1)"]
    cases = {**dict(zip(same, same)), "/* ' */ 'it''s' IN(-1, 2) or b in (?,?)": "/* ' */ 'it''s' in (?) or b in (?)"}
    code = r"require $argv[1]; echo json_encode(array_map(Keysieve\Internal\Queries\Lists::collapse(...), $argv));"
    printed = output(php_program("php"), "-r", code, ROOT / "clients/php/src/Internal/Queries/Lists.php", *cases)
    assert json.loads(printed)[2:] == list(cases.values())


def test_a_pause_for_one_list_leaves_the_others_guarded(sqlite, begin):
    request = begin(coupons(sqlite), guards={"coupon": {**GUARDS["coupon"], "where": "shop = 1"}})[2]
    select = 'select * from "coupons" where id = ? and shop in ({})'.format
    assert request.never_answered(["select", select("1, 2"), [999]])
    assert any(request(["select", select("1"), [999]])[1] == 0 for _ in range(12))


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_bytes_stringables_and_each_allowed_function_are_answered(mysql, begin):
    coupons(mysql, "token VARBINARY(8) UNIQUE").sql("UPDATE coupons SET token = x'ff0041' WHERE id = 8")
    request = begin(mysql, guards={**GUARDS, "token": {"table": "coupons", "key": "token"}})[2]
    select = ("select * from `coupons` where id = ? and length(trim(ifnull(code, ''))) > 0 and ends_at > curdate()"
              " and created_at < current_timestamp()")
    request.flood(["bytes", "ff0042", "token"], ["stringable", "none"], ["select", select, [999]])
    assert request(["bytes", "ff0041", "token"], ["stringable", "B"])[0] == ["B", "B"]
    request.flood(["bytes", b"999".hex(), "id"])
    assert request(["bytes", b"8\xff".hex(), "id"])[0] == ["B"]


@pytest.mark.parametrize("setting", [{"KEYSIEVE_URL": "localhost"}, {"KEYSIEVE_TOKEN": "wrong"},
                                     {"KEYSIEVE_QUERIES": "ture"}])
@pytest.mark.parametrize("debug", ["true", "false"])
def test_a_log_that_cannot_be_written_fails_no_query(sqlite, begin, setting, debug):
    _, site, request = begin(coupons(sqlite), APP_DEBUG=debug, **setting)
    (site.app / "storage/laravel.log").mkdir()
    assert request.never_answered(FIND)


def test_a_daemon_without_the_query_guard_is_named_as_such(sqlite, begin):
    class OldDaemon(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(400)
            self.end_headers()
            self.wfile.write(b'{"error": "unknown route; a lookup is /v1/lookup/GUARD/KEY"}')

    with http.server.HTTPServer(("127.0.0.1", 0), OldDaemon) as old, contextlib.ExitStack() as stack:
        threading.Thread(target=old.serve_forever).start()
        stack.callback(old.shutdown)
        _, site, request = begin(coupons(sqlite), KEYSIEVE_URL=f"http://127.0.0.1:{old.server_port}")
        assert request.never_answered(FIND)
    assert ["has no query guard, and needs an upgrade" in line for line in site.log] == [True]


def test_it_asks_only_under_a_flood(sqlite, begin):
    daemon, site, request = begin(coupons(sqlite), KEYSIEVE_FLOOD_RATE="")
    assert [request(FIND) for _ in range(15)] == [([None], 1)] * 15
    assert request(["loop", 1000, 500]) == ([0], 500)  # An import is no flood.
    assert all(request(["find", key])[1] == 1 for key in [7, 8, 7, 999] * 15)
    assert daemon.metric("answers_total", guard="coupon") == 0


def test_a_loop_in_a_flood_waits_for_two_fences_at_most(sqlite, begin):
    request = begin(coupons(sqlite))[2]
    request.flood(FIND)
    assert request(["loop", 1000, 100])[1] >= 98


def test_an_open_connection_is_guarded_until_it_writes(sqlite, begin):
    request = begin(coupons(sqlite))[2]
    request.flood(["select", "select count(*) from sqlite_master"], FIND)
    assert request.never_answered(["statement", "UPDATE coupons SET shop = 1"], FIND)


def test_a_result_is_replayed_for_a_second_at_most(sqlite, begin):
    request = begin(coupons(sqlite))[2]
    select = ["select", 'select amount from "coupons" where id = ?', [999]]
    request.flood(select)
    sqlite.sql("ALTER TABLE coupons RENAME COLUMN amount TO price")
    time.sleep(1)
    assert request(select)[0] == ["QueryException"]


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_sample_that_finds_a_row_stops_the_asking(mysql, begin):
    _, site, request = begin(coupons(mysql), guards={"coupon": {**GUARDS["coupon"], "audit_rate": 0}})
    request.flood(FIND)
    mysql.write_unnoticed("UPDATE coupons SET id = -5 WHERE id = 8", "UPDATE coupons SET shop = 2 WHERE id = 7")
    wait_until(lambda: request(["find", -5])[0] == ["B"])
    [line] = site.log
    assert line.startswith("CRITICAL") and request.never_answered(FIND)


@pytest.mark.parametrize("how", ["resolver", "factory", "listener", "inspector"])
def test_it_lives_beside_other_packages(sqlite, begin, how):
    request = begin(coupons(sqlite), OTHER_PACKAGE=how)[2]
    count = ["select", 'select count(*) as n from "coupons" where id = ?', [999]]
    if how == "inspector":
        assert request(["find", 8])[0] == ["B"] and request.never_answered(FIND)
    elif how == "listener":
        assert request.flood(count) == ['a:1:{i:0;a:1:{s:1:"n";i:0;}}']
    else:
        assert request.flood(["class"], FIND) == ["OtherConnection", None]


@pytest.mark.parametrize("setting, cause", [
    ({"KEYSIEVE_QUERIES": "false"}, None), ({"APP_ENV": "testing"}, None),
    ({"KEYSIEVE_QUERIES": "ture"}, "queries must be true or false"),
    ({"KEYSIEVE_URL": "localhost", "APP_DEBUG": "true"}, "URL"),
    ({"KEYSIEVE_TOKEN": "wrong", "APP_DEBUG": "true"}, "listen.token")])
def test_settings_that_turn_it_off(sqlite, begin, setting, cause):
    _, site, request = begin(coupons(sqlite), **setting)
    assert request.never_answered(FIND)
    assert [cause in line for line in site.log] == ([True] if cause else [])


def test_a_statement_that_no_guard_covers_is_not_asked_about_again(sqlite, begin, proxy_to):
    daemon, site, _ = begin(coupons(sqlite))
    proxy = proxy_to(daemon.port)
    request = begin(sqlite, app=site.app, daemon=daemon, KEYSIEVE_URL=f"http://127.0.0.1:{proxy.port}")[2]
    assert request.never_answered(["select", 'select * from "coupons" where parent_id = ?', [999]])
    assert sum(link.sent.count(b"POST /v1/query ") for link in proxy.links) == 1
    for key in range(1000, 1012):
        request(["select", f'select * from "coupons" where parent_id in ({key})'])
    assert sum(link.sent.count(b"POST /v1/query ") for link in proxy.links) == 3


def test_the_next_node_is_asked_while_one_is_down_or_frozen(sqlite, begin, serve):
    first, site, _ = begin(coupons(sqlite))
    second = serve(sqlite, guards=GUARDS, listen={"token": "secret"})
    urls = ", ".join(f"http://127.0.0.1:{port}" for port in (free_port(), first.port, second.port))
    request = begin(sqlite, app=site.app, daemon=first, KEYSIEVE_URL=urls, KEYSIEVE_TIMEOUT="0.3")[2]
    request.flood(FIND)
    freeze(first.process)
    request.flood(FIND)
    wait_until(lambda: request(["check", 999])[0] == [False])
    first.process.send_signal(signal.SIGCONT)


def test_one_timeout_starts_no_back_off(sqlite, begin):
    daemon, site, request = begin(coupons(sqlite), KEYSIEVE_TIMEOUT="1")
    request.flood(FIND)
    freeze(daemon.process)
    assert [request(FIND), site.log] == [([None], 1), []]
    wait_until(lambda: request(FIND) == ([None], 1) and site.log)
    daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_replicas_queries_run_and_the_middleware_goes_by_the_primary(mysql, own_mysql, begin):
    replica = coupons(own_mysql())
    replica.sql("SET GLOBAL read_only = 1")
    _, site, request = begin(coupons(mysql), REPLICA_PORT=str(replica.server.port))
    assert request.never_answered(FIND)
    assert [site("/checked/999"), site("/bound/7"), site.log] == [(404, 0), (200, 0), []]


@pytest.fixture
def worker(laravel_app, serve, tmp_path):
    """One application that handles many requests."""
    def start_worker(db, daemon=None, **environment):
        daemon = daemon or serve(db, guards=GUARDS, listen={"token": "secret"})
        process = stack.enter_context(subprocess.Popen(
            [php_program("php"), shutil.copytree(laravel_app, tmp_path / "worker") / "worker.php"], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env={**os.environ, **settings(db, daemon), **FLOODED, **environment}))

        def send(steps):
            print(steps, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        return Requests(send)

    with contextlib.ExitStack() as stack:
        yield start_worker


def test_it_is_off_in_a_console(sqlite, worker):
    request = worker(coupons(sqlite))
    assert request.never_answered(FIND)
    assert request(["check", 999], ["begin"], ["insert", 999], ["check", 999], ["rollBack"])[0] == [False, True]


@each_kind
def test_a_connection_that_outlives_its_request_is_proven_again(db, worker):
    switch, back = add_tenant(coupons(db))
    request = worker(db, APP_RUNNING_IN_CONSOLE="false")  # As Octane sets it.
    assert request.in_flood(["pdo", switch]) == []
    assert [request(FIND)[0] for _ in range(10)] == [["tenant"]] * 10
    request(["statement", back], ["insert", 500])
    assert request.in_flood(["find", 500], ["disconnect"]) == ["new500"]
    assert request.in_flood(["keep pdo"]) == []
    assert request.never_answered(FIND)
    assert request(["kept pdo", switch], FIND)[0] == ["tenant"]
