"""A Laravel shop, a Spring shop and a WordPress site. Each protection has a copy of its own, with its own MySQL."""

import contextlib
import dataclasses
import itertools
import json
import random
import shutil
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import shop
import usual
from rig import ROOT
from rig.keysieve import Keysieve, Section, write_config
from rig.laravel import SESSIONS, composer, install_laravel
from rig.process import Server, free_port, output
from rig.redis import RedisServer
from rig.web import PhpFpm, gate_site, php_program
from rig.wordpress import POSTS, Wordpress, recipe

NONE, BLOOM, GATE, GUARD = WAYS = ["No protection", "RedisBloom", "The gate", "The query guard"]
ROWS = 100_000
WORKERS = 32
GUARDS: dict[str, Section] = {"id": {"table": "coupons", "key": "id", "routes": ["/coupons/{key}"]},
                              "code": {"table": "coupons", "key": "code"}}
JARS = [f"/usr/share/java/{name}.jar" for name in [
    *(f"tomcat9-{part}" for part in "annotations-api api catalina coyote jaspic-api jni juli servlet-api util".split()),
    *(f"spring3-{part}" for part in "aop beans context core expression jdbc transaction web web.servlet".split()),
    *"tomcat9-util-scan commons-logging HikariCP slf4j-api slf4j-nop mariadb-java-client".split()]]


@dataclasses.dataclass
class Copy:
    folder: Path
    server: shop.Mysql
    keysieve: Keysieve | None = None
    redis: RedisServer | None = None
    port: int = dataclasses.field(default_factory=free_port)  # Of its nginx.

    @property
    def keysieve_url(self) -> str:
        return f"http://127.0.0.1:{self.keysieve.port}" if self.keysieve else ""

    def guards(self) -> list[dict[str, Any]]:
        if not self.keysieve:
            return []
        with urllib.request.urlopen(f"{self.keysieve_url}/v1/status") as response:
            return list(json.load(response)["guards"].values())

    def is_at_rest(self) -> bool:
        return self.server.is_at_rest() and not any(guard["gate"] and guard["gate"]["flood"] for guard in self.guards())

    def answered(self) -> int:
        return (self.folder / "answered").stat().st_size

    def set_cache(self, warm: bool) -> None:
        if self.redis:
            usual.empty_cache(self.redis, ["bloom:id", "bloom:code"])
            usual.send(self.redis, (f"""SET id:{key} '{{"id":{key},"amount":1}}'"""
                                    for key in range(1, ROWS + 1 if warm else 0)))


@dataclasses.dataclass
class Application:
    name: str
    copies: dict[str, Copy]
    pages: Iterator[str]  # What visitors ask for.
    visitors: int  # A second, during an attack.
    calm_rate: int  # The same without one.
    warm_up: int = 100  # Requests.
    takes_a_paced_attack: bool = False  # Without protection. It then gets one at full speed too.
    # A miss, with {} for its number: a path, and a path with a body.
    by_url: str = "/coupons/{}"
    by_post: tuple[str, str] = ("/redeem", "code=none{}")


def start_keysieve(stack: contextlib.ExitStack, copy: Copy, guards: Mapping[str, Section]) -> None:
    copy.keysieve = stack.enter_context(Keysieve(write_config(copy.folder / "keysieve.toml", copy.server.url, guards)))
    shop.wait_closely(lambda: all(guard["state"] == "trusted" for guard in copy.guards()))


def new_copies(stack: contextlib.ExitStack, folder: Path, ways: list[str]) -> dict[str, Copy]:
    folders = [folder / str(number) for number in range(len(ways))]
    for each in folders:
        each.mkdir()
    return {way: Copy(own, stack.enter_context(shop.Mysql("mysql", own, "256M"))) for way, own in zip(ways, folders)}


def new_shops(stack: contextlib.ExitStack, folder: Path) -> dict[str, Copy]:
    copies = new_copies(stack, folder, WAYS)
    for way, copy in copies.items():
        copy.server.sql("CREATE TABLE coupons (id BIGINT PRIMARY KEY, code VARCHAR(40) UNIQUE, amount INT DEFAULT 1,"
                        f" deleted_at TIMESTAMP NULL); {SESSIONS}; INSERT INTO coupons (id, code) WITH RECURSIVE n(i)"
                        f" AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {ROWS}) SELECT i, CONCAT('c', i) FROM n")
        copy.redis = stack.enter_context(usual.start_redis(copy.folder))
        if way == BLOOM:
            usual.fill_filter(copy.redis, "bloom:id", [str(key) for key in range(1, ROWS + 1)])
            usual.fill_filter(copy.redis, "bloom:code", [f"c{key}" for key in range(1, ROWS + 1)])
        elif way != NONE:
            start_keysieve(stack, copy, GUARDS)
    return copies


def serve(stack: contextlib.ExitStack, way: str, copy: Copy, location: str, upstream: str = "") -> None:
    site = (gate_site(copy.keysieve.port, copy.port, location) if way == GATE and copy.keysieve
            else f"server {{ listen 127.0.0.1:{copy.port}; location / {{ {location} }} }}")
    # A byte for each request that the client waited for.
    log = 'log_format empty ""; map $status $answered { 499 0; default 1; }'
    site = site.replace("location / {", "access_log answered empty if=$answered; location / {", 1)
    stack.enter_context(shop.nginx(copy.folder, copy.port, f"{log} {upstream} {site}"))


def coupon_pages() -> Iterator[str]:
    """None comes twice for a long while, so a cache that starts cold stays so."""
    return itertools.cycle(f"/coupons/{key}" for key in random.Random(1).sample(range(1, ROWS + 1), ROWS))


def laravel(stack: contextlib.ExitStack, folder: Path) -> Application:
    built = install_laravel(folder / "app")
    composer(built, "dump-autoload", "--optimize")
    shutil.copy(ROOT / "bench/laravel_shop.php", built / "routes/web.php")
    for name in ("api", "ungrouped"):
        (built / f"routes/{name}.php").write_text("")
    (built / "coupon.blade.php").write_text("<!doctype html><h1>Coupon {{ $id }}</h1><p>{{ $amount }} off</p>")
    copies = new_shops(stack, folder)
    for way, copy in copies.items():
        assert copy.redis
        app = shutil.copytree(built, copy.folder / "app")
        if way != GUARD:
            (app / "bootstrap/cache/packages.php").write_text("<?php return [];")
        settings = {"DATABASE_URL": copy.server.url, "REDIS_PORT": str(copy.redis.port), "BLOOM": f"{way == BLOOM:d}",
                    **({"KEYSIEVE_URL": copy.keysieve_url} if way == GUARD else {})}
        output(php_program("php"), app / "artisan", "config:cache", env=settings)
        php = stack.enter_context(PhpFpm(app, settings, "opcache.file_update_protection=0", workers=WORKERS))
        serve(stack, way, copy, php.fastcgi(app / "public/index.php"))
    name = output(php_program("php"), built / "artisan", "--version").strip()
    return Application(name, copies, coupon_pages(), visitors=20, calm_rate=50)


class Spring(Server):
    def __init__(self, folder: Path, copies: dict[str, Copy]) -> None:
        self.port = free_port()
        class_path = ":".join([str(folder), output(ROOT / "scripts/package", "java", folder).strip(), *JARS])
        output("javac", "-d", folder, "-cp", class_path, ROOT / "bench/SpringShop.java")
        arguments = [word for way, copy in copies.items() if copy.redis for word in (
            f"jdbc:mariadb://127.0.0.1:{copy.server.port}/shop?user=root", str(copy.redis.port),
            {GUARD: copy.keysieve_url, BLOOM: "bloom"}.get(way, "plain"))]
        self.log_path = folder / "spring.log"
        with self.log_path.open("w") as log:
            self.launch(["java", "-cp", class_path, "SpringShop", str(self.port), folder, *arguments], stderr=log)


def spring(stack: contextlib.ExitStack, folder: Path) -> Application:
    copies = new_shops(stack, folder)
    port = stack.enter_context(Spring(folder, copies)).port
    for number, (way, copy) in enumerate(copies.items()):
        serve(stack, way, copy, 'proxy_pass http://spring; proxy_http_version 1.1; proxy_set_header Connection "";'
              f" proxy_set_header Copy {number};", f"upstream spring {{ server 127.0.0.1:{port}; keepalive 256; }}")
    return Application("Spring MVC", copies, coupon_pages(), visitors=200, calm_rate=500, warm_up=15_000,
                       takes_a_paced_attack=True)


def wordpress(stack: contextlib.ExitStack, folder: Path) -> Application:
    copies = new_copies(stack, folder, [NONE, GATE])
    for way, copy in copies.items():
        site = stack.enter_context(Wordpress(copy.folder, copy.server))
        if way == GATE:
            start_keysieve(stack, copy, recipe())
        serve(stack, way, copy, f"proxy_pass http://127.0.0.1:{site.port}; proxy_set_header Host shop.test;")
    return Application(f"WordPress {site.version}", copies, itertools.cycle(post.path for post in POSTS), visitors=3,
                       calm_rate=10, warm_up=25, by_url="/absent-{}/", by_post=("/absent-{}/", "a=b"))


APPLICATIONS: dict[str, Callable[[contextlib.ExitStack, Path], Application]] = {
    "laravel": laravel, "spring": spring, "wordpress": wordpress}
