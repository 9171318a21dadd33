"""No cache in front of examples/nginx/keysieve.conf may keep its 404."""

import contextlib
import http.client

from rig import ROOT
from rig.process import free_port
from rig.web import Nginx


def test_the_denial_is_not_stored(shop, serve, tmp_path):
    daemon, port = serve(shop, {"routes": ["/coupons/{key}"]}), free_port()
    site = (ROOT / "examples/nginx/keysieve.conf").read_text().replace(" 100ms;", " 20s;")
    site = site.replace(":8080 ", f":{daemon.port} ").replace(":9000;", f":{daemon.port};")
    with (Nginx(tmp_path, port, site.replace(":8000;", f":{port};")),
          contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection):
        connection.request("GET", "/coupons/999")
        reply = connection.getresponse()
        assert (reply.status, reply.headers["Cache-Control"]) == (404, "no-store")
