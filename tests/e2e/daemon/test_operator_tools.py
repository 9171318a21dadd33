"""What an operator's tools see: logs, versions, offline checks, completion and the container examples."""

import json
import re
import subprocess
import time
from datetime import datetime

import pytest
import yaml

from e2e.harness.daemon import Daemon, run
from rig import ROOT
from rig.keysieve import write_config
from rig.process import free_port, wait_until

GUARDS = {"g": {"table": "t", "key": "id"}}


def test_json_logs_levels_and_the_version(shop, serve):
    version = run("--version").stdout.split()[1]
    daemon = serve(shop, log={"format": "json"})
    status = daemon.request("GET", "/v1/status").json
    assert status["version"] == version and daemon.metric("build_info", version=version) == 1
    started = datetime.fromisoformat(status["started_at"]).timestamp()
    assert started == daemon.metric("start_time_seconds") and 0 <= time.time() - started < 120

    daemon.edit_config('table = "t"', r'table = "a\"\nb"')
    assert json.loads(daemon.reload())["level"] == "error"
    daemon.edit_config(r'table = "a\"\nb"', 'table = "t"')
    daemon.edit_config('format = "json"', 'format = "json"\nlevel = "warning"')
    daemon.edit_config('key = "id"', 'key = "id"\nshadow = true')
    daemon.process.send_signal(1)
    wait_until(lambda: daemon.status()["shadow"])
    daemon.stop()
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert lines[0]["message"] == f"keysieve {version} is starting"
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert "stopping" not in [line["message"] for line in lines]


def test_the_cause_of_a_failed_start_is_json_too(sqlite, tmp_path):
    result = run("serve", "-c", write_config(tmp_path / "k.toml", sqlite.url, GUARDS, log={"format": "json"}))
    assert (result.returncode, json.loads(result.stderr.splitlines()[-1])["level"]) == (1, "error")


def test_doctor_offline_needs_no_database_and_no_secrets(tmp_path):
    def check(guard):
        return run("doctor", "--offline", "-c", write_config(
            tmp_path / "k.toml", "${NO_URL}", {"g": {"table": "t", "key": "id", **guard}},
            {"password_file": "none", "tls_ca": "none", "tls_verify": "authority"},
            {"http": "0.0.0.0:1", "token": "${NO_TOKEN}"}, redis={"nodes": ["${NO_REDIS}"]}))

    good, bad = check({}), check({"ttl": "5 apples"})
    assert good.returncode == 0 and re.findall(r"warning: (\S+) was not checked", good.stdout) == [
        "database.url", "database.password_file", "database.tls_ca", "listen.token", "redis.nodes"]
    assert bad.returncode == 1 and "guards.g.ttl" in bad.stderr


def test_the_shadow_command(shop, serve):
    daemon = serve(shop, listen={"http": f"127.0.0.1:{free_port()}", "admin_token": "admin"})
    for word, status in [("on", 200), ("off", 404)]:
        assert f"shadow mode is {word}" in run("shadow", "g", word, "-c", daemon.config).stdout
        assert daemon.get(700, route="check").status == status
    assert "unknown guard" in run("shadow", "h", "on", "-c", daemon.config).stderr
    assert run("shadow", "g", "maybe", "-c", daemon.config).returncode == 2


def test_shadow_mode_for_all_guards_at_once(shop, serve):
    guards = {name: {"table": "t", "key": "id"} for name in ("g", "h")}
    daemon = serve(shop, guards=guards, listen={"http": f"127.0.0.1:{free_port()}"})
    for word in ("on", "off"):
        assert run("shadow", "--all", word, "-c", daemon.config).stdout.count(f"shadow mode is {word}") == 2
        assert [daemon.status(name)["shadow"] for name in guards] == [word == "on"] * 2
    for wrong in (["g", "--all", "on"], ["--all", "maybe"], ["on"], []):
        assert run("shadow", *wrong, "-c", daemon.config).returncode == 2


# What completes the words, the last of which is unfinished.
COMPLETE = {
    "bash": 'eval "$0"; COMP_WORDS=(keysieve "$@"); COMP_CWORD=$#; _keysieve; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { :; }; compadd() { shift; echo ${(M)@:#$words[-1]*}; }; eval "$1"; shift;'
           ' words=(keysieve "$@"); CURRENT=$#words; _keysieve',
}


@pytest.mark.parametrize("shell", COMPLETE)
def test_completion(shell):
    script = run("completion", shell).stdout

    def offered(*words):
        command = [shell, "-c", COMPLETE[shell], *(["zsh"] if shell == "zsh" else []), script, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert offered("s") == ["serve", "status", "shadow"]
    assert offered("serve", "-c", "status", "--w") == ["--wait"]
    assert offered("filter", "build", "--k") == ["--kind"]
    assert offered("shadow", "g", "") == ["on", "off"]
    assert offered("shadow", "--config", "") == []
    assert offered("shadow", "") == []
    assert [offered(command, "--n") for command in ("status", "rebuild", "shadow")] == [["--node"]] * 3
    assert offered("shadow", "g", "--node", "") == []


@pytest.mark.parametrize("flavour", ["mysql"])
def test_the_compose_example(own_mysql, tmp_path, monkeypatch):
    """Its files, with local programs in place of the containers."""
    db, folder = own_mysql(), ROOT / "examples/compose"
    services = yaml.safe_load((folder / "compose.yaml").read_text())["services"]
    assert all((folder / volume.split(":")[0]).exists()
               for service in services.values() for volume in service["volumes"] if volume.startswith("."))
    for name in services["keysieve"]["environment"]:
        monkeypatch.setenv(name, db.password)
    config = (folder / "keysieve.toml").read_text().replace("mysql:3306", f"127.0.0.1:{db.server.port}")
    (tmp_path / "k.toml").write_text(config.replace("0.0.0.0:8080", "127.0.0.1:0").replace("/var/lib/", ""))
    with Daemon(tmp_path / "k.toml", db.password, flags=["--wait"]) as daemon:
        subprocess.run(db.server.client, input=(folder / "shop.sql").read_text(), text=True, check=True)
        wait_until(lambda: daemon.get(7, "coupons").status == 200)
        wait_until(lambda: daemon.get(8, "coupons").source == "filter")


def test_the_kubernetes_example(shop, serve, tmp_path):
    config, deployment, _ = yaml.safe_load_all((ROOT / "examples/kubernetes/keysieve.yaml").read_text())
    (tmp_path / "k.toml").write_text(config["data"]["keysieve.toml"])
    assert run("doctor", "--offline", "-c", tmp_path / "k.toml").returncode == 0
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    daemon = serve(shop, listen={"token": "secret"})
    for probe in ("livenessProbe", "readinessProbe"):
        assert daemon.request("GET", container[probe]["httpGet"]["path"], headers={}).status == 200
