"""The recipes of docs/shops.md, through nginx, on tables shaped like each shop's."""

import contextlib
import http.client
import re
import tomllib

import pytest

from rig import ROOT
from rig.process import free_port, wait_until
from rig.web import Nginx, edited, gate_lines, gate_site

RECIPES = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/shops.md").read_text(), re.M | re.S))
ID = "id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY"


@pytest.fixture
def open_shop(mysql, serve, tmp_path):
    """Starts a recipe, and gives a function that says which URLs nginx denies. The shop itself denies none."""
    with contextlib.ExitStack() as stack:
        def start(name):
            blocks = dict(re.findall(r"```(\w+)\n(.*?)\n```", RECIPES[name], re.S))
            guards = tomllib.loads(blocks["toml"])["guards"]
            exact = {"false_positive_rate": 1e-9, "miss_allowance": 0}
            daemon = serve(mysql, guards={name: {**guards[name], **exact} for name in guards})
            port, shop = free_port(), free_port()
            application = f"proxy_pass http://127.0.0.1:{shop};"
            site = gate_site(daemon.port, port, application, timeout="5s")
            if "nginx" in blocks:  # It has the gate, and `location /` does not.
                site = edited(site, {gate_lines(): "", "location / {": blocks["nginx"] + " location / {"})
            stack.enter_context(Nginx(tmp_path, port, f"{site} server {{ listen 127.0.0.1:{shop}; return 200; }}"))

            def is_denied(url):
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
                    connection.request("GET", url)
                    return {200: False, 404: True}[connection.getresponse().status]

            return lambda *urls: list(filter(is_denied, urls))

        yield start


def test_mall(mysql, open_shop):
    mysql.sql(f"CREATE TABLE pms_product ({ID}, name VARCHAR(64))")
    mysql.fill("pms_product", 1, 50)
    denied = open_shop("mall")
    absent = ["/product/detail/51"]
    assert denied("/product/detail/7", "/product/search", "/home/content", *absent) == absent
    mysql.sql("INSERT INTO pms_product (name) VALUES ('new')")
    assert not denied("/product/detail/51")


def test_litemall(mysql, open_shop):
    mysql.script(f"CREATE TABLE litemall_goods ({ID}, deleted TINYINT(1) DEFAULT 0)",
                 "INSERT INTO litemall_goods VALUES (1, 0), (2, 1)")
    denied = open_shop("litemall")
    live, deleted, never = (f"/wx/goods/detail?id={key}" for key in (1, 2, 3))
    assert denied(live, deleted, never) == [deleted, never]
    assert not denied(deleted + "&id=1", "/wx/goods/detail", "/wx/goods/list?id=3")
    mysql.sql("UPDATE litemall_goods SET deleted = NOT deleted")
    assert not denied(deleted)
    wait_until(lambda: denied(live))


def test_magento(mysql, open_shop):
    mysql.script(f"CREATE TABLE url_rewrite ({ID}, request_path VARCHAR(255), store_id SMALLINT UNSIGNED NOT NULL,"
                 " UNIQUE (request_path, store_id)) CHARSET utf8mb3",
                 "INSERT INTO url_rewrite (request_path, store_id) VALUES ('bag.html', 1), ('bag.html', 2),"
                 " ('men/tops/shirt.html', 2), ('sale.html/', 1)")
    denied = open_shop("Magento")
    absent = ["/hat.html", "/men/shirt.html", "/men/tops/hat.html?color=3"]
    assert denied(*absent) == absent
    assert not denied("/bag.html", "/Bag.html", "/men/tops/shirt.html", "/sale.html", "/checkout/cart", "/")
    mysql.script("DELETE FROM url_rewrite WHERE store_id = 1", "INSERT INTO url_rewrite VALUES (9, 'hat.html', 1)")
    assert not denied("/bag.html", "/hat.html")


def test_woocommerce(mysql, open_shop):
    mysql.script(f"CREATE TABLE wp_posts ({ID}, post_name VARCHAR(200), post_type VARCHAR(20), post_status VARCHAR(20),"
                 " post_content LONGTEXT, KEY (post_name(191))) COLLATE utf8mb4_unicode_520_ci",
                 f"CREATE TABLE wp_postmeta ({ID}, meta_key VARCHAR(255), meta_value LONGTEXT, KEY (meta_key(191)))",
                 "INSERT INTO wp_posts VALUES (1, 'cap', 'attachment', 'inherit', ''),"
                 " (2, 'cap', 'product', 'publish', ''),"
                 " (3, 'about', 'page', 'publish', ''), (4, '%e5%b8%bd', 'product', 'publish', '')",
                 "INSERT INTO wp_postmeta VALUES (1, '_sku', 'sku-1'), (2, '_wp_old_slug', 'hat')")
    denied = open_shop("WooCommerce")
    absent = ["/product/about/", "/product/sku-1", "/product/beanie/"]
    assert denied("/product/cap/", "/product/hat/", "/product/%E5%B8%BD/", "/product/draft/?preview=true", "/about/",
                  *absent) == absent
    mysql.script("UPDATE wp_posts SET post_name = 'beanie' WHERE id = 2",
                 "INSERT INTO wp_postmeta VALUES (3, '_wp_old_slug', 'cap')")
    assert not denied("/product/beanie/", "/product/cap/")


def test_bagisto(mysql, open_shop):
    mysql.script(f"CREATE TABLE category_translations ({ID}, category_id INT, slug VARCHAR(191), locale VARCHAR(9),"
                 " UNIQUE (category_id, slug, locale))",
                 f"CREATE TABLE attributes ({ID})", "INSERT INTO attributes VALUES (2), (3)",
                 f"CREATE TABLE product_attribute_values ({ID}, attribute_id BIGINT UNSIGNED, text_value TEXT,"
                 " FOREIGN KEY (attribute_id) REFERENCES attributes (id) ON DELETE CASCADE)",
                 f"CREATE TABLE url_rewrites ({ID}, request_path VARCHAR(191))",
                 "INSERT INTO category_translations VALUES (1, 1, 'men', 'en'), (2, 1, 'men', 'de')",
                 "INSERT INTO product_attribute_values VALUES (1, 3, 'cap'), (2, 3, 'cap'), (3, 2, 'name'),"
                 " (4, 3, NULL)",
                 "INSERT INTO url_rewrites VALUES (1, 'old-cap')")
    denied = open_shop("Bagisto")
    absent = ["/women", "/name", "/hat", "/old-hat"]
    assert denied(*absent) == absent
    assert not denied("/men", "/cap", "/old-cap", "/", "/search?query=x", "/robots.txt", "/checkout/cart")
    mysql.script("INSERT INTO category_translations VALUES (3, 2, 'women', 'en')",
                 "UPDATE product_attribute_values SET text_value = 'hat' WHERE id = 4",
                 "INSERT INTO url_rewrites VALUES (2, 'old-hat')")
    assert denied(*absent) == ["/name"]
