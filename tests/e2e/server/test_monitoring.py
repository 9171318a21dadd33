"""The metrics, the alert rules and the dashboard."""

import json
import re
import subprocess

from rig import ROOT

MONITORING = ROOT / "examples/monitoring"


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_metrics_pass_and_all_that_are_named_exist(shop, serve, tmp_path):
    guard = {"mirrors": [{"layout": "file", "path": "m"}], "routes": ["/c/{key}"]}
    metrics = serve(shop, guard).request("GET", "/metrics").text
    promtool("check", "metrics", input=metrics)
    exported = set(re.findall(r"^keysieve_\w+", metrics, re.M))
    for name in ("alerts.yml", "grafana.json"):
        named = set(re.findall(r"keysieve_\w+", (MONITORING / name).read_text()))
        assert named and named <= exported
    manual = (ROOT / "docs/http.md").read_text()
    assert [name for name in exported if f"`{name.removeprefix('keysieve_')}`" not in manual] == []

    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    queries = [{"record": "panel", "expr": target["expr"].replace("$__rate_interval", "1m"), "labels": {"n": str(n)}}
               for n, target in enumerate(target for panel in panels for target in panel["targets"])]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": queries}]}))
    promtool("check", "rules", tmp_path / "queries.yml")


def test_the_alert_rules():
    promtool("test", "rules", ROOT / "tests/e2e/server/alerts_test.yml")
    for alert in re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text()):
        assert alert in (ROOT / "docs/operations.md").read_text()
