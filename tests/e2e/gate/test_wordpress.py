"""The recipe for WordPress, with default settings and the nginx example, in front of the real application."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.visitor import Request, send
from rig.wordpress import CRAWL_RATE, FLOOD_CONNECTIONS, Wordpress, flood, is_from_wordpress, outcome, recipe

pytestmark = [pytest.mark.frameworks, pytest.mark.long]
SAMPLE = 100
FLOOD_RATE = 200


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_visitor_notices_neither_the_gate_nor_a_flood(mysql, serve, tmp_path):
    def gate():
        return site.gated(serve(mysql, guards=recipe()).port, timeout="5s")  # Other tests share the cores.

    with (Wordpress(tmp_path, mysql.server, themed=False) as site, gate() as calm, gate() as flooded,
          ThreadPoolExecutor() as pool):
        crawl = list(map(Request, site.urls()[:SAMPLE]))
        expected = {reply.request.url: outcome(reply) for reply in send(site.port, crawl, 4)}
        assert {200, 301, 404} <= {status for status, _ in expected.values()}

        seconds = SAMPLE // CRAWL_RATE
        flooding = pool.submit(send, flooded.port, flood(FLOOD_RATE * seconds), FLOOD_CONNECTIONS, FLOOD_RATE,
                               "127.0.0.2")
        visits = [pool.submit(send, nginx.port, crawl, 8, CRAWL_RATE) for nginx in (calm, flooded)]
        for visit in visits:
            assert {reply.request.url: outcome(reply) for reply in visit.result()} == expected
            # A 404 must be the site's own, too. nginx itself answers a broken escape.
            assert [reply.request.url for reply in visit.result()
                    if reply.status != 400 and not is_from_wordpress(reply)] == []

        late = flooding.result()[FLOOD_RATE * seconds // 2:]
        assert sum(map(is_from_wordpress, late)) <= len(late) / 100
        assert {reply.status for reply in late if not is_from_wordpress(reply)} == {404, 429}
