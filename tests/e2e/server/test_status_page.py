"""The status page, in headless Chromium."""

import re
import signal
import subprocess
import time

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service

from e2e.harness.daemon import Daemon
from e2e.harness.promise import repeating
from e2e.harness.query import Asker
from rig.keysieve import BINARY
from rig.process import free_port, wait_until

MARKUP = '<img src=x onerror="document.title=1"></code><b>'

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    """A new tab."""
    first = chromium.current_window_handle
    chromium.switch_to.new_window("tab")
    yield chromium
    chromium.get("about:blank")
    chromium.get_log("browser")
    chromium.close()
    chromium.switch_to.window(first)


def text(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
    return browser.execute_script(script, selector)


def field(browser, name):
    return "".join(text(browser, f"[data-field={name}]"))


def submit(browser, selector, value):
    box = browser.find_element("css selector", selector)
    box.clear()
    box.send_keys(value + "\n")


def paste(browser, selector, value):
    browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardSanitizedWrite"]})
    field = browser.find_element("css selector", selector)
    field.click()
    browser.execute_script("return navigator.clipboard.writeText(arguments[0])", value)
    field.send_keys(Keys.CONTROL, "a", "v", Keys.NULL, "\n")


def as_a_phone(browser):
    """Returns the elements that scroll sideways."""
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": True})
    assert browser.execute_script("return document.documentElement.scrollWidth") == 340
    scrolls = "each => getComputedStyle(each).overflowX === 'auto' && each.scrollWidth > each.clientWidth"
    return browser.execute_script(f"return [...document.querySelectorAll('body *')].filter({scrolls})")


def visit(browser, daemon):
    browser.get(f"http://127.0.0.1:{daemon.port}/")


def now(browser, name):
    return text(browser, f"[data-now={name}]")[0]


def way(browser, name):
    return text(browser, f"#flood [data-key={name}] td")


def box(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)


def boxes(browser, name):
    """The seconds from the chart's left edge at which each of the overview's bars of that kind starts and ends."""
    path = browser.execute_script(f"return document.querySelector('#overview path.{name}').getAttribute('d')")
    return [(float(start), float(end)) for start, end in re.findall(r"M(\S+) [^H]+H([^v]+)v", path or "")]


def test_a_flood_at_the_gate(shop, serve, browser):
    daemon = serve(shop, {"routes": ["/c/{key}"], "consistency": "bounded"})
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#flood li") == ["No flood."])

    def flood():
        for path in ("c/999", "c/top", "elsewhere"):
            daemon.request("GET", f"/v1/gate/{path}", headers={"Keysieve-Client": MARKUP})

    with repeating(flood, pause=0.005):
        wait_until(lambda: text(browser, "#alerts li") == ["Flood: g", "Flood gets through: g"])
        wait_until(lambda: text(browser, ".clients code") == [MARKUP])
        assert 'malformed_keys = "reject"' in text(browser, ".troubles")[0]
        leaked = re.fullmatch(rf"Flood: [\d,]+ misses a second for g arrive at the gate, from {re.escape(MARKUP)}\."
                              r" ([\d.]+)% of them reach the application\.", text(browser, "#flood li")[0])[1]
        assert 45 < float(leaked) < 100  # Those without a key, and the allowance.
        assert way(browser, "unrouted")[1] != "0" and way(browser, "direct") == ["checks and lookups", *"0000"]
        assert as_a_phone(browser) == []
    denied = f"{daemon.status()['gate']['requests']['denied']:,}"
    wait_until(lambda: text(browser, ".gate [data-key=denied] td:last-child") == [denied])


def test_floods_through_the_query_guard_and_of_malformed_keys(shop, serve, browser):
    daemon = serve(shop)
    ask = Asker(daemon, shop)
    assert [ask(f"SELECT * FROM {table} WHERE id = 999") for table in ("t", f"`{MARKUP}`")] == [True, False]
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#uncovered code") == [f"SELECT * FROM {MARKUP} WHERE id = ?"])
    assert field(browser, "queries") == "1 absent of 1"
    with repeating(lambda: ask("SELECT * FROM t WHERE id IN (998, 999)"), lambda: daemon.get("x"), pause=0):
        wait_until(lambda: [re.sub(r"[\d,]+ misses", "N misses", line) for line in text(browser, "#flood li")][:2] == [
            "Flood: N misses a second for g arrive at the query guard. 0.0% of them reach the database.",
            "Flood: N misses a second for g arrive at checks and lookups. 0.0% of them reach the application or"
            " the database."])
        assert field(browser, "by-malformed") != "0" and browser.title == "Flood: g – keysieve"


def test_requests_that_the_gate_cannot_judge_or_stop(shop, serve, browser):
    daemon = serve(shop, {"routes": ["/c/{key}", "!/c/top"]})
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#flood li[data-level=good]") == ["No flood."])
    with repeating(lambda: daemon.request("GET", "/v1/gate/c/top"), pause=0.02):
        wait_until(lambda: "other requests a second all reach" in text(browser, "#flood li")[0])
        assert text(browser, "#flood li[data-level=good]") == []
        assert wait_until(lambda: way(browser, "excepted"))[-1] != "0"
    with repeating(lambda: daemon.request("GET", "/v1/gate/c/999", headers={"X-Original-Method": "POST"}), pause=0.005):
        wait_until(lambda: any("at the gate, most by POST or without a key. 100.0% of them" in line
                               for line in text(browser, "#flood li[data-level=bad]")))
    daemon.stop()
    wait_until(lambda: text(browser, "#flood li") == ["No figures."])


def test_one_malformed_key_makes_its_batch_neither_misses_nor_kept_off(shop, serve, browser):
    daemon = serve(shop)
    visit(browser, daemon)
    for _ in range(3):
        assert daemon.get_many([1] * 999 + ["x"]).status == 400
    wait_until(lambda: field(browser, "by-malformed") == "3,000" and now(browser, "asked") not in ("0", "–"))
    assert (text(browser, "#flood li"), now(browser, "kept-off")) == (["No flood."], "–")


def test_floods_while_the_database_is_down(mysql, serve, put_proxy_before, browser):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    proxy = put_proxy_before(mysql)
    daemon = serve(mysql)
    ask = Asker(daemon, mysql)
    assert ask("SELECT * FROM t WHERE id = 999")
    proxy.refusing = True
    proxy.cut()
    wait_until(lambda: daemon.status()["state"] == "untrusted")
    visit(browser, daemon)
    with repeating(lambda: ask("SELECT * FROM t WHERE id = 999"), lambda: daemon.get(998), pause=0.05):
        wait_until(lambda: [re.sub(r"^[\d.]+", "N", line) for line in text(browser, "#flood li")] == [
            "Flood: the query guard cannot use g, for lack of trust. All statements reach the database.",
            "N keys a second get 503. keysieve cannot tell whether they are misses."])
    assert daemon.status()["queries"]["passed"] > 0
    counts = [daemon.metric(f"database_{name}_total") for name in ("reads", "failed_reads")]
    assert {daemon.get(key).status for key in range(5)} == {503}
    assert [daemon.metric(f"database_{name}_total") for name in ("reads", "failed_reads")] == counts


def test_figures_and_hostile_keys(sqlite, serve, browser):
    sqlite.sql("CREATE TABLE t (id TEXT PRIMARY KEY, v TEXT)")
    sqlite.sql("INSERT INTO t VALUES ('..', ?)", MARKUP)
    daemon = serve(sqlite, {"false_positive_rate": 1e-7})
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#alerts li") == ["Nothing needs attention"])
    long = "\n" * 90 + "\u202e" + "k" * 400 + "end"
    for key in [MARKUP] * 10 + [long] * 6 + [".."] * 4:
        daemon.get_many([key])
    wait_until(lambda: field(browser, "by-cache") == "3" and now(browser, "kept-off") == "95.0%")
    assert [field(browser, name) for name in ("by-filter", "by-database", "by-shed", "observed")] == [
        "16", "1", "0", "0.00%"]
    assert re.fullmatch(r"Total since \d+ \w+ \d\d:\d\d:\d\d", field(browser, "since"))
    assert text(browser, ".absent code") == [MARKUP, r"\n" * 90 + r"\u{202e}" + "k" * 400 + "end"]
    assert text(browser, ".absent span") == ["10", "6"] and box(browser, ".absent li + li")["height"] < 100
    browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardReadWrite"]})
    browser.find_element("css selector", ".absent li + li button").send_keys("\n")
    assert browser.execute_script("return navigator.clipboard.readText()") == long

    submit(browser, ".lookup input", "..")
    wait_until(lambda: "Found. Answered by: Cache" in text(browser, "output")[0])
    assert "<img src=x" in text(browser, "output")[0]
    browser.find_element("css selector", ".lookup input").send_keys("x")
    assert text(browser, "output") == [""]
    submit(browser, ".lookup input", MARKUP)
    wait_until(lambda: text(browser, "output") == ["Absent. Answered by: Filter"])
    assert text(browser, "img, b") == [] and browser.title == "keysieve"

    assert as_a_phone(browser) == []
    sqlite.sql("DROP TABLE t")
    wait_until(lambda: "Not trusted: g" in text(browser, "#alerts li"))
    assert field(browser, "state") == "untrusted" and "schema changed" in "".join(text(browser, ".troubles li"))
    assert browser.get_log("browser") == []


def test_pasted_keys_a_card_in_use_and_what_is_not_counted(sqlite, serve, browser):
    sqlite.sql("CREATE TABLE t (shop INT, sku TEXT, v TEXT, PRIMARY KEY (shop, sku))")
    sqlite.sql("INSERT INTO t VALUES (1, 'ab', 'plain'), (1, ?, ?)", "a\nb", "x\u202ey")
    guard = {"table": "t", "key": ["shop", "sku"], "columns": ["v"], "audit_rate": 0}
    daemon = serve(sqlite, guards={"a": guard, "g": guard}, database={"feed": "none"})
    visit(browser, daemon)
    wait_until(lambda: text(browser, ".lookup label") == ["shop", "sku"] * 2)
    assert "audit_rate = 0" in browser.find_element("css selector", ".absent").get_attribute("data-empty")

    paste(browser, "[data-key=g] input", "1:a\nb")
    wait_until(lambda: text(browser, "output")[1].endswith(r'{"v":"x\u202ey"}'))
    daemon.get_many([[2, "a"]] * 1000)
    wait_until(lambda: text(browser, "[data-key=g] [data-field=now]") != ["no traffic"] and boxes(browser, "filter"))
    assert text(browser, ".guard h2") == ["a", "g"]
    browser.execute_script("document.activeElement.blur()")
    wait_until(lambda: text(browser, ".guard h2") == ["g", "a"])

    assert all(start > 0 for start, _ in boxes(browser, "gap"))
    chart = browser.find_element("css selector", "#overview svg")
    browser.execute_script("scrollTo(0, 0)")
    wait_until(lambda: ActionChains(browser).move_to_element(chart).move_by_offset(5, 0).perform() or
               re.match(r"\d\d:\d\d:\d\d: \w", text(browser, "#overview .pointed")[0]))


def test_signing_in_and_out_and_the_fields_in_the_dark(sqlite, serve, browser):
    sqlite.sql("CREATE TABLE t (shop INT, sku TEXT, PRIMARY KEY (shop, sku))")
    daemon = serve(sqlite, {"key": ["shop", "sku"]}, listen={"token": "secret"})
    assert daemon.request("GET", "/page/history", headers={}).status == 401
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#problem") == ["This keysieve needs its token."])
    browser.execute_script(r"token.value = 'sec\0ret'; login.requestSubmit()")
    wait_until(lambda: "control character" in text(browser, "#problem")[0])
    submit(browser, "#token", "wrong")
    wait_until(lambda: text(browser, "#problem") == ["That is not the token."])
    submit(browser, "#token", "secret")
    wait_until(lambda: text(browser, ".lookup label") == ["shop", "sku"])
    submit(browser, ".lookup input", "seven")
    wait_until(lambda: text(browser, "output")[0].startswith("That is not a key of this guard: "))

    def luminance(colour):
        channels = [((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)[:3]]
        return 0.05 + sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), channels))

    for element in browser.find_elements("css selector", "input"):
        ink, edge, paper = (luminance(element.value_of_css_property(name))
                            for name in ("color", "border-top-color", "background-color"))
        assert ink / paper > 4.5 and edge / paper > 3
        assert browser.execute_script("return arguments[0].labels.length", element) == 1

    browser.find_element("css selector", "#sign-out").click()
    assert text(browser, ".guard") == [] and browser.execute_script("return sessionStorage.length") == 0


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_the_headline_is_the_present_and_refusals_are_not_kept_off(mysql, serve, browser):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = serve(mysql, database={"max_reads_per_second": 2, "timeout": "400ms"})
    wait_until(lambda: daemon.get_many(range(10_000)).source == "filter")
    wait_until(lambda: "10000" in daemon.request("GET", "/page/history").text)
    visit(browser, daemon)
    wait_until(lambda: boxes(browser, "filter"))  # From before the page was opened.
    assert text(browser, "#overview .y-axis span")[-1] == "0" and len(set(text(browser, "#overview .x-axis span"))) == 5

    daemon.request("PUT", "/v1/shadow/g", {"shadow": True})
    with repeating(lambda: daemon.get_many(range(500)), lambda: daemon.get(-1), pause=0.02):
        wait_until(lambda: now(browser, "kept-off") == "0.0%")
        assert now(browser, "shed") != "0" and "Shedding: g" in text(browser, "#alerts li")
        assert browser.find_element("css selector", ".guard").get_attribute("data-level") == "bad"
        name, keys, statements, _, _, fences, *_ = text(browser, "#databases td")
        assert name == "default" and float(keys) > 0 and 0 < float(statements) < 5 and float(fences) > 0


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_database_that_goes_down_and_a_reload_that_is_refused(own_mysql, serve, browser):
    db = own_mysql()
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = serve(db, guards={"a": {"table": "t", "key": "id"}, "g": {"table": "t", "key": "id"}})
    visit(browser, daemon)
    db.server.kill()
    with repeating(lambda: daemon.get_many(range(100)), pause=0.05):
        wait_until(lambda: {"Database down or behind: default", "Reads fail: g"} <= set(text(browser, "#alerts li")))
        _, keys, statements, failed, _, fences, *_ = text(browser, "#databases td")
        assert (keys, statements, failed, fences) == ("0", "0", "0", "failing")
        assert text(browser, ".guard h2") == ["g", "a"] and "The last error, at " in text(browser, ".troubles li")[0]
    assert browser.title == "Database down or behind: default – keysieve"
    wait_until(lambda: boxes(browser, "down"))
    assert as_a_phone(browser) == [] and box(browser, "#databases small")["width"] > 250
    db.server.start()
    daemon.edit_config("[listen]", "[listen]\ntypo = 1")
    daemon.reload()
    wait_until(lambda: text(browser, "#alerts li")[1:] == ["Recent 503s: g"])
    assert "Reload refused" in text(browser, "#alerts li")[0] and daemon.metric("reload_failing") == 1


def test_an_outage_is_a_gap_of_its_length(shop, serve, browser):
    daemon = serve(shop, listen={"http": f"127.0.0.1:{free_port()}"})
    visit(browser, daemon)
    daemon.get_many(range(1000, 2000))
    wait_until(lambda: boxes(browser, "filter"))
    stopped = time.monotonic()
    daemon.stop()
    wait_until(lambda: text(browser, "#problem")[0].startswith("Lost contact"))
    submit(browser, ".lookup input", "1")
    wait_until(lambda: text(browser, "output") == ["keysieve did not answer."])
    time.sleep(5)
    with Daemon(daemon.config) as again:
        outage = time.monotonic() - stopped
        again.wait_trusted()
        again.get(5000)
        wait_until(lambda: len(boxes(browser, "filter")) == 2)
        start, end = max(boxes(browser, "gap"), key=lambda gap: gap[1] - gap[0])
        assert outage - 1 < end - start < outage + 4  # Its last seconds may have ended unseen.
        assert text(browser, "#problem") == [""] and field(browser, "by-filter") == "1"
        assert not [figure for figure in text(browser, "dd, td[data-field]") if figure.startswith("-")]


@pytest.mark.parametrize("flavour", ["mysql"])
def test_troubles_come_first_and_stay_in_sight(mysql, sqlite, serve, start_redis, browser):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "CREATE TABLE hidden (id INT PRIMARY KEY)",
                 "CREATE TABLE czech (id VARCHAR(9) COLLATE utf8mb4_czech_ci PRIMARY KEY)")
    sqlite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    plain, redis = {"table": "t", "key": "id"}, start_redis()
    daemon = serve(mysql, guards={
        **{f"a{i:02}": plain for i in range(94)},
        "x_bare": {**plain, "filter": "none"},
        "x_czech": {**plain, "table": "czech"},
        "x_lite": {**plain, "databases": ["lite"]},
        "x_quiet": {**plain, "audit_rate": 0},
        "y_hidden": {**plain, "table": "hidden"},
        "y_mirror": {**plain, "mirrors": [{"layout": "redisbloom", "key": "m"}]},  # Which that Redis lacks.
    }, redis=redis.config, **{"databases.lite": {"url": sqlite.url, "feed": "none"}})
    mysql.write_unnoticed("UPDATE hidden SET id = 5 WHERE id = -1", beside="INSERT INTO hidden VALUES (-1)")
    wait_until(lambda: daemon.get(5, "y_hidden").status == 200)
    visit(browser, daemon)
    wait_until(lambda: text(browser, "#alerts li") == [
        "Audit miss: y_hidden", "Mirror fails: y_mirror", "Filter bypassed: x_czech", "No filter: x_bare",
        'feed = "none": x_lite', "Audit off: x_lite, x_quiet"])
    assert text(browser, ".guard h2")[:7] == ["y_hidden", "y_mirror", "x_bare", "x_czech", "x_lite", "x_quiet", "a00"]
    assert box(browser, "#guards")["height"] < 100 * 50

    browser.execute_script("document.querySelector('[data-key=x_czech] summary').click(); scrollTo(0, 1e6)")
    wait_until(lambda: "utf8mb4_czech_ci" in "".join(text(browser, ".troubles li")))
    assert 0 <= box(browser, "#alerts")["top"] < 100 and box(browser, "#overview")["top"] < -1000
    daemon.stop()
    wait_until(lambda: text(browser, "#problem")[0].startswith("Lost contact"))
    assert 0 <= box(browser, "#problem")["top"] < 100


@pytest.mark.parametrize("shards", ["sqlite+sqlite"], indirect=True)
def test_a_sharded_guard_is_one_card_with_the_shards_that_need_attention(shards, browser):
    browser.get(f"http://127.0.0.1:{shards.make().start().port}/")
    wait_until(lambda: field(browser, "shards") == "Shards: 2 in east, 2 in west.")
    shards.west.sql('CREATE TABLE "orders_<b>" (id TEXT PRIMARY KEY)')
    wait_until(lambda: "orders_<b> in west: the key of" in "".join(text(browser, ".attention li")))
    assert field(browser, "shards").endswith("Not trusted: 1.") and text(browser, "b") == []


def test_the_demo_serves_it(browser):
    with subprocess.Popen([BINARY, "demo", "--serve"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            browser.get(re.search(r"http://\S+", demo.stdout.readline())[0])
            wait_until(lambda: "," in field(browser, "by-filter") and text(browser, ".absent code"))
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
