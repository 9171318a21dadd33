"""The Java query guard under faults, with two tenants and with writers that read their own rows.

KEYSIEVE_FAULT_ROUNDS repeats the faults.
"""

import json
import os
import signal
import subprocess

import pytest

from e2e.harness.java_app import JAVA, jdbc_class_path, make_tenants
from rig.process import free_port, freeze, wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.xdist_group("java")]


@pytest.mark.parametrize("db", ["mysql", "postgres"], indirect=True)
def test_no_row_is_missed(db, serve, put_proxy_before, java_app, tmp_path):
    def counts():
        print(file=application.stdin, flush=True)
        now = json.loads(application.stdout.readline())
        assert now["wrong"] == 0, log_path.read_text()
        return now

    def wait_for(count, more):
        goal = counts()[count] + more
        wait_until(lambda: counts()[count] >= goal, 60, pause=0.05)

    urls = make_tenants(db)
    feed = put_proxy_before(db)
    listen = {"http": f"127.0.0.1:{free_port()}", "token": "secret"}
    daemon = serve(db, listen=listen)
    environment = {**os.environ, **urls, "KEYSIEVE_URL": f"http://{listen['http']}"}
    log_path = tmp_path / "java.log"
    with log_path.open("w") as log, subprocess.Popen(
            [*JAVA, "-cp", jdbc_class_path(java_app), "Faults"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=log, text=True, env=environment) as application:
        for _ in range(int(os.environ.get("KEYSIEVE_FAULT_ROUNDS", 1))):
            wait_for("spared", 300)
            freeze(daemon.process)
            wait_for("checked", 300)
            daemon.process.send_signal(signal.SIGCONT)
            wait_for("spared", 100)
            for link in feed.links:
                link.frozen |= link.is_feed
            wait_for("checked", 300)
            feed.cut()
            wait_for("spared", 100)
            daemon.kill()
            wait_for("checked", 200)
            daemon = serve(db, listen=listen)
        wait_for("spared", 100)
        print(counts())
    assert application.returncode == 0 and "SEVERE" not in log_path.read_text(), log_path.read_text()
