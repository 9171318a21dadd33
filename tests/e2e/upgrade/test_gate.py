"""A site that f0c2232 guarded is upgraded in place, by the changelog's steps, while it keeps serving.

That release's `init` wrote the config, to which a route and `state_dir` were added. Its daemon then left the triggers
and the snapshot, with the rows 1 to 100.
"""

import contextlib
import shutil

from e2e.gate.conftest import application, servers  # noqa: F401
from e2e.gate.gateways import FLOODER, PATIENT, flood, reached, visit
from e2e.harness.daemon import Daemon, run
from e2e.harness.databases import Sqlite
from rig import ROOT
from rig.process import free_port
from rig.web import Nginx, edited, gate_site

STORED = ROOT / "tests/e2e/stored"


def test_the_daemon_and_then_the_nginx_example_are_replaced(servers, application, tmp_path):  # noqa: F811
    home, gate, port = shutil.copytree(STORED / "v2-gate", tmp_path / "home"), free_port(), free_port()
    config = home / "keysieve.toml"
    # The stored snapshot is old enough to be owed its daily rebuild.
    config.write_text(edited(config.read_text(), {":8080": f":{gate}", "routes =": 'rebuild_at = "never"\nroutes ='}))
    db = servers(contextlib.closing(Sqlite(home / "shop.db", "DELETE")))
    old_site = edited((STORED / "v2-nginx.conf").read_text(), {
        ":8080 ": f":{gate} ", ":8000;": f":{port};", ":9000;": f":{application.port};", "100ms": PATIENT})

    def rows_are_served(*keys):
        return all(reached(visit(port, f"/t/{key}", source=FLOODER)) for key in (1, 100, *keys))

    with Nginx(tmp_path, port, old_site):
        db.sql("INSERT INTO t (id) VALUES (101)")  # The old daemon has stopped.
        assert rows_are_served(101) and reached(visit(port, "/t/999"))
        assert run("doctor", "--config", config).returncode == 0
        daemon = servers(Daemon(config))
        daemon.wait_logged("(from its snapshot)")
        assert reached(visit(port, "/t/999"))
        flood(port)
        db.sql("INSERT INTO t (id) VALUES (1001)")
        assert rows_are_served(101, 1001)

    site = gate_site(gate, port, f"proxy_pass http://127.0.0.1:{application.port};", timeout=PATIENT)
    with Nginx(tmp_path, port, site):
        flood(port)
        assert [each["client"] for each in daemon.status("t")["gate"]["clients"]] == [FLOODER]
        assert visit(port, "/t/997x", source=FLOODER).status == 429 and rows_are_served(101, 1001)

        daemon.edit_config("routes =", "miss_allowance = 0\nroutes =")
        assert "reloaded" in daemon.reload()
        assert visit(port, "/t/999").status == 404
    assert daemon.status("t")["rebuild"]["scanned"] == 0
