"""Asks real applications which spellings lead them to a row, and has a flooding client send those through the gate."""

import contextlib
import itertools
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.gate.spellings import Place, combinations
from e2e.harness.java_app import SHORT_RUN
from rig import ROOT
from rig.process import Server, free_port, wait_until
from rig.visitor import send
from rig.web import Nginx, PhpFpm, gate_site
from rig.wordpress import Wordpress, recipe

pytestmark = [pytest.mark.frameworks, pytest.mark.parametrize("flavour", ["mariadb"])]
PROGRAMS = ROOT / "tests/e2e/programs"
COMBINATIONS = int(os.environ.get("KEYSIEVE_COMBINATIONS", 100))  # For each place of a key.
SPRING = ":".join(f"/usr/share/java/{name}.jar" for name in [
    *(f"tomcat9-{part}" for part in "annotations-api api catalina coyote jaspic-api jni juli servlet-api util".split()),
    *(f"spring3-{part}" for part in "aop beans context core expression web web.servlet".split()),
    "tomcat9-util-scan", "commons-logging"])

GUARDS = {"id": {"table": "coupons", "key": "id", "routes": ["/coupons/{key}", "/coupon?coupon_id={key}"]},
          "code": {"table": "coupons", "key": "code", "routes": ["/codes/{key}", "/code?coupon_code={key}"]}}
PLACES = [Place("/coupons", "", 4711, "4711", "100"), Place("/coupon", "coupon_id", 4711, "4711", "100"),
          Place("/codes", "", 4711, "blue-24", "decoy"), Place("/code", "coupon_code", 4711, "blue-24", "decoy")]
# A flooding client may get a 429 for a real row, if it writes the key in one of these ways.
MAY_BE_REFUSED = re.compile("|".join([
    r"=x(&|$)",  # A repeated parameter also has an absent value, which another application would look up.
    r"4710\.9",  # Only PHP rounds this up. To others it is an absent id.
    r"/codes.*-24\.(\d|php|decoy)",  # Only Spring 4 cuts off a suffix that is no known format.
    r"%3C|amp;",  # WordPress takes tags and entities out of a slug. The gate does not read HTML.
    r"name=.*(%A0|%FF|%25|%2F|%bl|%$)",  # It also drops these from ?name=, which to others are a part of the key.
    r"/x/\.\./index\.php/|index\.php%2F",  # Under /{key}/*, these also start with an absent slug.
]))


class Spring(Server):
    def __init__(self, folder):
        self.port = free_port()
        self.launch(["java", *SHORT_RUN, "-cp", SPRING, PROGRAMS / "SpringKeys.java", str(self.port), folder])


def named_row(reply):
    return int(reply.headers.get("row", 0))


def site_with(folder, locations):
    port = free_port()
    return Nginx(folder, port, f"server {{ listen 127.0.0.1:{port}; {locations} }}")


@contextlib.contextmanager
def flooding(port, place):
    """Enters once the gate stops this address, and keeps up the flood. It ends after a minute at the latest."""
    done, plain = threading.Event(), place.single_spellings()[0]
    absent = (place.request(plain, place.absent_key(number)) for number in range(20_000, 38_000))
    probe = place.request(plain, place.absent_key(19_999))
    send(port, itertools.islice(absent, 300), 32)
    with ThreadPoolExecutor() as pool:
        flood = pool.submit(send, port, itertools.takewhile(lambda _: not done.is_set(), absent), 16, 300)
        try:
            wait_until(lambda: all(reply.status == 404 for reply in send(port, [probe] * 32, 32)))
            yield
        finally:
            done.set()
        flood.result()


@pytest.fixture
def coupons(mysql):
    mysql.script("CREATE TABLE coupons (id BIGINT PRIMARY KEY, code VARCHAR(99) UNIQUE, deleted_at DATETIME)"
                 " COLLATE utf8mb4_unicode_ci",
                 "INSERT INTO coupons (id, code) VALUES (4711, 'blue-24'), (100, 'decoy')")
    mysql.fill("coupons", 1, 99)  # So the first digits of an absent id are a row's.
    return mysql


@pytest.fixture
def check(mysql, serve, tmp_path):
    """`row_of` tells from a reply of the application at `application` which row it found."""
    def understood(application, row_of, place, spellings):
        replies = send(application, (place.request(spelling, place.key) for spelling in spellings), 4)
        return [spelling for spelling, reply in zip(spellings, replies) if row_of(reply) == place.row]

    def faults(port, place, spellings):
        with flooding(port, place):
            absent = send(port, (place.request(spelling, place.absent_key(number))
                                 for number, spelling in enumerate(spellings)), 32)
            real = send(port, (place.request(spelling, place.key) for spelling in spellings), 32)
        return ([("absent", reply) for reply in absent if reply.status not in (404, 429)]
                + [("real", reply) for reply in real
                   if reply.status != 200 and not (reply.status == 429 and MAY_BE_REFUSED.search(reply.request.url))])

    def run(application, row_of, guards, places):
        daemon = serve(mysql, guards={name: {**guards[name], "false_positive_rate": 1e-9} for name in guards})
        port, behind, found = free_port(), free_port(), []
        site = gate_site(daemon.port, port, f"proxy_pass http://127.0.0.1:{behind};", timeout="5s")
        with Nginx(tmp_path, port, f"{site} server {{ listen 127.0.0.1:{behind}; return 200; }}"):
            for place in places:
                singles = understood(application, row_of, place, place.single_spellings())
                assert singles[0] == place.single_spellings()[0] and len(singles) > 10
                combined = understood(application, row_of, place, combinations(singles, COMBINATIONS))
                print(f"{place}: {len(singles)} spellings and {len(combined)} combinations find the row")
                found += faults(port, place, singles + combined)
        report = "\n".join(f"{kind} {reply.status} {reply.request.method} {reply.request.url}" for kind, reply in found)
        if found:
            pytest.fail(report, pytrace=False)

    return run


def test_laravel(coupons, check, laravel_app, tmp_path):
    app = shutil.copytree(laravel_app, tmp_path / "laravel")
    shutil.copy(PROGRAMS / "spelling_routes.php", app / "routes/web.php")
    with (PhpFpm(tmp_path, {"DATABASE_URL": coupons.url, "SESSION_DRIVER": "file"}) as php,
          site_with(tmp_path, f"root {app}/public; location / {{ try_files $uri /index.php?$query_string; }}"
                              f" location ~ ^/index\\.php(/|$) {{ fastcgi_split_path_info ^(.+\\.php)(/.*)$;"
                              f" {php.fastcgi(app / 'public/index.php')} }}") as site):
        check(site.port, named_row, GUARDS, PLACES)


def test_spring(coupons, check, tmp_path):
    def row_of(reply):
        if "code" not in reply.headers:
            return named_row(reply)
        rows = coupons.sql("SELECT id FROM coupons WHERE code = ?", bytes.fromhex(reply.headers["code"]).decode())
        return rows and rows[0][0]

    with (Spring(tmp_path) as spring,
          site_with(tmp_path, f"location / {{ proxy_pass http://127.0.0.1:{spring.port}; }}") as site):
        check(site.port, row_of, GUARDS, PLACES)


def test_wordpress(mysql, check, tmp_path):
    with Wordpress(tmp_path, mysql.server, themed=False) as site:
        (tmp_path / "wp-content/mu-plugins").mkdir()
        shutil.copy(PROGRAMS / "wordpress_row.php", tmp_path / "wp-content/mu-plugins")
        row, decoy = 4711, str(site.ids["green-boots"])
        mysql.sql("UPDATE wp_posts SET ID = ? WHERE post_name = 'blue-shirt'", row)
        check(site.port, named_row, recipe(), [Place("", "", row, "blue-shirt", "green-boots"),
                                               Place("/", "name", row, "blue-shirt", "green-boots"),
                                               Place("/", "p", row, str(row), decoy)])
