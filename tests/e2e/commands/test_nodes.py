"""status, rebuild and shadow with --node."""

import os
import subprocess

import pytest

from e2e.harness.daemon import run
from e2e.harness.tls import certificate
from rig.keysieve import BINARY
from rig.process import free_port


def test_each_node_is_reached_and_one_that_fails_is_named(shop, serve):
    nodes = [serve(shop, listen={"admin_token": "admin"}) for _ in range(2)]
    first, second = f"http://127.0.0.1:{nodes[0].port}", f"localhost:{nodes[1].port}"
    dead = f"http://127.0.0.1:{free_port()}"
    config = ["-c", nodes[0].config]

    status = run("status", "--node", first, "--node", second, "--node", first + "/")
    assert status.returncode == 0 and status.stdout.count("trusted") == 2 and f"{first}:\nGUARD" in status.stdout
    assert run("status", "--ready", "--node", first).stdout == f"{first}: ready\n"
    for command in ["status"], ["rebuild", "g"], ["shadow", "g", "on"]:
        result = run(command[0], "--node", first, "--node", dead, "--node", second, *command[1:], *config)
        assert result.returncode == 1 and result.stderr.endswith(f"failed on 1 of 3 nodes: {dead}\n")
    assert [(node.status()["generation"], node.status()["shadow"]) for node in nodes] == [(2, True)] * 2
    assert f"{first}: send listen.admin_token" in run("shadow", "g", "off", "--node", first).stderr

    for bad in "ftp://a:1", "http://a:1/path", "a", "http://user:secret@a:1", "unix:":
        result = run("status", "--node", bad)
        assert result.returncode == 2 and "secret" not in result.stderr


def test_each_address_of_a_name_is_reached(shop, serve, tmp_path):
    """The name is in a hosts file that only the command sees."""
    (tmp_path / "hosts").write_text("".join(f"127.0.0.{last} fleet.test\n" for last in (1, 2, 3)))
    (tmp_path / "host.conf").write_text("multi on\n")
    private = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', tmp_path / "hosts"]
    if subprocess.run([*private, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    port = free_port()
    for last in 1, 3:
        serve(shop, listen={"http": f"127.0.0.{last}:{port}"}, wait=False)
    url = f"http://fleet.test:{port}"
    result = subprocess.run([*private, BINARY, "shadow", "g", "on", "--node", url], capture_output=True, text=True,
                            env={**os.environ, "RESOLV_HOST_CONF": str(tmp_path / "host.conf")})
    assert all(f"{url} (127.0.0.{last}:{port}): g: shadow mode is on" in result.stdout for last in (1, 3))
    assert result.returncode == 1 and result.stderr.endswith(f"1 of 3 nodes: {url} (127.0.0.2:{port})\n")


def test_a_node_with_tls_must_have_the_configs_certificate_or_one_for_its_name(shop, serve, tmp_path):
    ours = certificate(tmp_path, "ours")
    daemon = serve(shop, listen={"tls_cert": "ours.pem", "tls_key": "ours.key"}, wait=False)
    trusting = {**os.environ, "SSL_CERT_FILE": ours}
    named, numbered = (f"https://{host}:{daemon.port}" for host in ("localhost", "127.0.0.1"))
    assert run("status", "--node", named, env=trusting).returncode == 0
    assert run("status", "--node", numbered, "-c", daemon.config).returncode == 0
    assert "is not valid for localhost" in run("status", "--node", named).stderr
    assert "is not valid for 127.0.0.1" in run("status", "--node", numbered, env=trusting).stderr
