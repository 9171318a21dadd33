"""The listeners over TLS and Unix sockets."""

import http.client
import os
import socket
import ssl
import subprocess

import pytest
import redis

from e2e.harness.daemon import Daemon, run
from e2e.harness.resp import encode
from e2e.harness.tls import certificate
from rig.keysieve import write_config
from rig.process import wait_until

pytestmark = pytest.mark.sanitized
TLS = {"tls_cert": "ours.pem", "tls_key": "ours.key"}


def https(daemon, authority):
    return http.client.HTTPSConnection("localhost", daemon.port, context=ssl.create_default_context(cafile=authority),
                                       timeout=30)


def get(connection, path):
    connection.request("GET", path)
    response = connection.getresponse()
    response.read()
    return response.status


@pytest.fixture
def secured(shop, serve, tmp_path):
    """A daemon with TLS, and its certificate."""
    ours = certificate(tmp_path, "ours")
    daemon = serve(shop, listen=TLS, wait=False)
    daemon.local.connection = https(daemon, ours)
    daemon.wait_trusted()
    return daemon, ours


def test_real_clients_over_tls(secured):
    daemon, ours = secured
    assert (daemon.get(7).data["id"], daemon.get(700).status) == (7, 404)
    client = redis.Redis("localhost", daemon.resp_port, ssl=True, ssl_ca_certs=ours)
    assert client.execute_command("BF.MEXISTS", "g", 7, 700) == [1, 0]
    daemon.edit_config('http = "127.0.0.1:0"', f'http = "127.0.0.1:{daemon.port}"')
    assert "trusted" in run("status", "-c", daemon.config).stdout
    assert run("shadow", "g", "on", "-c", daemon.config).returncode == 0 and daemon.status()["shadow"]

    with pytest.raises((http.client.HTTPException, ConnectionError)):
        get(http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=30), "/healthz")
    wait_until(lambda: daemon.metric("connections") == 2)


def test_large_requests_and_replies_for_a_slow_reader_over_tls(shop, secured):
    daemon, ours = secured
    shop.sql("UPDATE t SET v = ?", "x" * 100_000)
    daemon.settle()
    assert [row and len(row["v"]) for row in daemon.get_many(range(1, 10_001)).data] == [100_000] * 100 + [None] * 9900
    plain = socket.create_connection(("127.0.0.1", daemon.resp_port), timeout=30)
    with ssl.create_default_context(cafile=ours).wrap_socket(plain, server_hostname="localhost") as client:
        client.sendall(b"".join(encode("GET", f"g:{key}") for key in range(1, 101)) + encode("QUIT"))
        replies = b"".join(iter(lambda: client.recv(4000), b""))
    assert replies.count(b"x" * 100_000) == 100 and replies.endswith(b"+OK\r\n")


def test_a_reload_renews_the_certificate_and_drops_no_client(secured, tmp_path):
    daemon, ours = secured
    old = (tmp_path / "old.pem")
    old.write_text(open(ours).read())
    os.replace(certificate(tmp_path, "new"), ours)
    assert "listen.tls_key" in daemon.reload()
    assert get(https(daemon, old), "/healthz") == 200

    os.replace(tmp_path / "new.key", tmp_path / "ours.key")
    assert "reloaded" in daemon.reload()
    assert get(https(daemon, ours), "/healthz") == 200 and daemon.get(7).status == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        get(https(daemon, old), "/healthz")
    daemon.edit_config('tls_cert = "ours.pem"\ntls_key = "ours.key"\n', "")
    assert "needs a restart" in daemon.reload()


def test_a_handshake_that_never_ends_is_closed(shop, serve, tmp_path):
    certificate(tmp_path, "ours")
    daemon = serve(shop, listen={**TLS, "idle_timeout": "1s"}, wait=False)
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=30) as client:
        client.sendall(b"\x16\x03\x01")
        assert client.recv(1) == b""


@pytest.mark.parametrize("listen, cause", [
    ({"tls_cert": "ours.pem"}, "tls_key: missing"),
    ({**TLS, "tls_cert": "ours.key"}, "a certificate in PEM"),
    ({**TLS, "tls_key": "locked.key"}, "no passphrase"),
    ({"http": "unix:" + "x" * 200}, "107 bytes"),
    ({"http": "unix:none/http"}, "No such file"),
    ({"http": "unix:ours.pem"}, "in use"),
])
def test_what_cannot_be_listened_on(shop, tmp_path, listen, cause):
    certificate(tmp_path, "ours")
    subprocess.run(["openssl", "pkey", "-in", "ours.key", "-out", "locked.key", "-aes128", "-passout", "pass:abcd"],
                   cwd=tmp_path, check=True)
    write_config(tmp_path / "k.toml", shop.url, {"g": {"table": "t", "key": "id"}}, listen=listen)
    result = run("serve", "-c", "k.toml", cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr and (tmp_path / "ours.pem").is_file()


def test_unix_sockets(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    config = write_config(folder / "k.toml", shop.url, {"g": {"table": "t", "key": "id"}},
                          listen={"http": "unix:http", "resp": f"unix:{folder}/resp"})
    Daemon(config).kill()  # Which leaves its sockets behind.
    with Daemon(config) as daemon:
        wait_until(lambda: run("status", "--ready", "-c", config).returncode == 0)
        assert "in use" in run("serve", "-c", config).stderr
        assert redis.Redis(unix_socket_path=str(folder / "resp")).mget("g:7", "g:700") == [b'{"id":7}', None]
        assert "generation 2" in run("rebuild", "g", "-c", config).stdout
        assert (folder / "http").stat().st_mode & 0o777 == 0o666
        daemon.stop()
    assert not (folder / "http").exists()
