"""The WordPress of KEYSIEVE_PHP_PREFIX, behind nginx and PHP-FPM. It has no cron, and makes no requests."""

import contextlib
import dataclasses
import itertools
import json
import os
import random
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rig import ROOT
from rig.mysql import MysqlServer
from rig.process import free_port, output
from rig.visitor import HOST, Reply, Request
from rig.web import Nginx, PhpFpm, gate_site, php_program

SITE = ROOT / "tests/rig/wordpress_site"
CRAWL_RATE = 5  # URLs a second.
# More than the allowances hold. With fewer, a flood would wait for WordPress, and so slow down to what is allowed.
FLOOD_CONNECTIONS = 400
EVENTS = "worker_connections 4096;"


@dataclasses.dataclass(frozen=True)
class Post:
    slug: str
    type: str = "post"
    date: str = "2024-01-15 12:00:00"
    old_slug: str = ""
    parent: str = ""

    @property
    def path(self) -> str:
        return quote(f"/{self.parent}/{self.slug}/" if self.parent else f"/{self.slug}/")


NAMES = itertools.product(["blue", "green", "striped", "woollen", "summer"], ["shirt", "jacket", "scarf", "boots"])
POSTS = [
    *(Post(f"{kind}-{thing}", date=f"{2023 + number % 2}-{1 + number % 12:02}-15 12:00:00",
           old_slug="" if number % 3 else f"new-{kind}-{thing}") for number, (kind, thing) in enumerate(NAMES)),
    Post("帽子-sale"), Post("2029-preview"),
    Post("about", "page"), Post("contact", "page"), Post("our-team", "page", parent="about"),
]
# The pages that are no post's.
LISTS = ["/", "/page/2/", "/feed/", "/feed/atom/", "/comments/feed/", "/2023/", "/2024/", "/2024/02/", "/2024/02/15/",
         "/2024/page/2/", "/category/news/", "/category/news/page/2/", "/category/news/feed/", "/tag/sale/",
         "/author/admin/", "/search/shirt/", "/?s=shirt", "/?cat=2", "/?m=202402", "/?p=0", "/robots.txt",
         "/favicon.ico", "/wp-sitemap.xml", "/wp-json/wp/v2/posts/1", "/index.php", "/admin", "/login"]


def recipe() -> dict[str, Any]:
    """The guards that docs/shops.md gives for WordPress."""
    blocks = re.findall(r"^## WordPress\n.*?```toml\n(.*?)```", (ROOT / "docs/shops.md").read_text(), re.M | re.S)
    return dict(tomllib.loads(blocks[0])["guards"])


def flood(count: int) -> list[Request]:
    """Requests for posts that do not exist."""
    urls = itertools.cycle(["/absent-{}/", "/absent-{}/feed/", "/index.php/absent-{}/", "/?p={}", "/?p={}x"])
    return [Request(next(urls).format(900_000 + number)) for number in range(count)]


def outcome(reply: Reply) -> tuple[int, str | None]:
    """What the gate must not change for a visitor."""
    return reply.status, reply.headers.get("location")


def is_from_wordpress(reply: Reply) -> bool:
    return "wordpress" in reply.headers


class Wordpress(Nginx):
    """Installs itself, with POSTS, in the empty schema `shop`. `ids` has each slug's id.

    Unless it is `themed`, its pages are empty, and much cheaper. Their statuses and redirects are the same.
    """

    def __init__(self, folder: Path, server: MysqlServer, themed: bool = True) -> None:
        self.folder = folder
        root = Path(os.environ["KEYSIEVE_PHP_PREFIX"], "usr/share/wordpress")
        self.version = re.findall(r"wp_version = '(.*)'", (root / "wp-includes/version.php").read_text())[0]
        (folder / "wp-content").mkdir()
        if themed:
            (folder / "wp-content/themes").symlink_to(root / "wp-content/themes")
        environment = {"WORDPRESS_CONTENT": str(folder / "wp-content"), "WORDPRESS_HOME": f"http://{HOST}",
                       "WORDPRESS_ROOT": f"{root}/", "WORDPRESS_DATABASE": f"127.0.0.1:{server.port}"}
        self.ids: dict[str, int] = json.loads(output(
            php_program("php"), SITE / "install.php", env={**os.environ, **environment, "HTTP_HOST": HOST},
            input=json.dumps([dataclasses.asdict(post) for post in POSTS])))
        with contextlib.ExitStack() as on_failure:
            self.php = on_failure.enter_context(PhpFpm(folder, environment))
            port = free_port()
            super().__init__(folder, port, f"""server {{
                listen 127.0.0.1:{port};
                root {root};
                add_header WordPress yes always;
                location / {{ try_files $uri /index.php?$args; }}
                location ~ ^/index\\.php(/|$) {{
                    fastcgi_split_path_info ^(.+?\\.php)(/.*)$;
                    fastcgi_param PATH_INFO $fastcgi_path_info;
                    {self.php.fastcgi(SITE / "index.php")}
                }}
                location ~ \\.php$ {{ return 404; }}
            }}""", EVENTS)
            on_failure.pop_all()

    def gated(self, keysieve_port: int, **options: Any) -> Nginx:
        """The nginx example in front of the site. The options are gate_site()'s."""
        port = free_port()
        application = f"proxy_pass http://127.0.0.1:{self.port}; proxy_set_header Host $host;"
        return Nginx(self.folder, port, gate_site(keysieve_port, port, application, **options), EVENTS)

    def urls(self) -> list[str]:
        """What a crawler finds, in a fixed random order: the site's URLs, and links that are cut off or mistyped."""
        dice = random.Random(1)
        urls = [*LISTS, *(url[:-2] for url in LISTS if len(url) > 3)]
        for post in POSTS:
            path, number = post.path, self.ids[post.slug]
            bare, place = path.rstrip("/"), dice.randrange(2, 5)
            urls += [path, bare, f"{path}2/", f"{path}feed/", f"/?p={number}", f"/index.php{path}", path.upper(),
                     bare[:-1], bare[:-3], f"{bare})", f"{bare}.", f"{bare}%20", f"{bare}.html", f"/blog{path}",
                     f"{path[:place]}{path[place + 1:]}", f"/?p={number}x", f"/?p={number + 5000}"]
            if post.old_slug:
                urls += [f"/{post.old_slug}/", f"/{post.old_slug}/feed/", f"/{post.old_slug[:-2]}"]
        urls = list(dict.fromkeys(urls))
        dice.shuffle(urls)
        return urls

    def close(self) -> None:
        super().close()
        self.php.close()
