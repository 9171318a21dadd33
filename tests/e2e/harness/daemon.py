"""The real keysieve, as its clients see it."""

import http.client
import json
import re
import signal
import socket
import struct
import subprocess
import threading
from collections import namedtuple
from urllib.parse import quote

from e2e.harness.resp import Resp
from rig.keysieve import BINARY, Keysieve
from rig.process import wait_until


class Reply(namedtuple("Reply", "status headers text")):
    @property
    def json(self):
        return json.loads(self.text)

    @property
    def data(self):
        assert self.status == 200, self
        return self.json["data"]

    @property
    def source(self):
        return self.headers["Keysieve-Source"]


def run(*arguments, **options):
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=120,
                          **options)


def is_whole(reply):
    head, end, body = reply.partition(b"\r\n\r\n")
    length = head.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]
    return end and len(body) >= int(length or 0)


class Daemon(Keysieve):
    pause = 0.01

    def __init__(self, config, token=None, binary=BINARY, prefix=(), flags=()):
        super().__init__(config, binary, prefix, flags)
        self.token = token
        self.local = threading.local()

    def resp(self):
        return Resp(self.resp_port)

    def request(self, method, path, body=None, headers=None):
        """Each thread keeps a connection of its own."""
        if not hasattr(self.local, "connection"):
            self.local.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        self.local.connection.request(method, path, body, headers)
        response = self.local.connection.getresponse()
        return Reply(response.status, response.headers, response.read().decode())

    def get(self, key, guard="g", route="lookup"):
        """A key of several columns is a tuple."""
        path = "/".join(quote(str(part), safe="") for part in (key if isinstance(key, tuple) else [key]))
        return self.request("GET", f"/v1/{route}/{guard}/{path}")

    def status_of(self, number, guard="g", route="lookup"):
        """get(number).status for long loops, in which http.client would cost more than keysieve does."""
        if not hasattr(self.local, "socket"):
            self.local.socket = socket.create_connection(("127.0.0.1", self.port))
            # Python's own timeout would poll before each call, and hand the GIL over once more.
            self.local.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 30, 0))
        connection, token = self.local.socket, f"Authorization: Bearer {self.token}\r\n" if self.token else ""
        connection.sendall(f"GET /v1/{route}/{guard}/{number} HTTP/1.1\r\nHost: keysieve\r\n{token}\r\n".encode())
        reply = b""
        while not is_whole(reply):
            assert (part := connection.recv(4096)), "keysieve closed the connection"
            reply += part
        return int(reply.split(maxsplit=2)[1])

    def get_many(self, keys, guard="g"):
        return self.request("POST", f"/v1/lookup/{guard}", {"keys": list(keys)})

    def status(self, guard="g"):
        return self.request("GET", "/v1/status").json["guards"][guard]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = re.findall(rf"^keysieve_{name}(\{{.*\}})? (\S+)$", self.request("GET", "/metrics").text, re.M)
        assert samples, name
        return sum(float(value) for text, value in samples
                   if all(f'{key}="{label}"' in text for key, label in labels.items()))

    def wait_logged(self, text):
        """A line may be written after the change of state that it tells of can be seen."""
        wait_until(lambda: text in self.log)

    def reload(self):
        """Returns the line of the log that tells how it went."""
        def outcomes():
            return [line for line in self.log.splitlines() if "reloaded " in line or "config stays" in line]

        before = len(outcomes())
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: outcomes()[before:])[0]

    def edit_config(self, old, new):
        assert old in (text := self.config.read_text())
        self.config.write_text(text.replace(old, new))

    def wait_trusted(self, generation=1):
        def all_trusted():
            guards = self.request("GET", "/v1/status").json["guards"].values()
            return all(g["state"] == "trusted" and g["generation"] >= generation for g in guards)
        wait_until(all_trusted, 60, longest_pause=0.1)

    def rebuild(self, guard="g"):
        before = self.status(guard)["generation"]
        assert self.request("POST", f"/v1/rebuild/{guard}").status == 202
        wait_until(lambda: self.status(guard)["generation"] > before)

    def settle(self, guard="g", absent_key=-987654321):
        """Returns once the feed has passed every earlier commit, and the guard is trusted."""
        wait_until(lambda: self.get(absent_key, guard, "check").status == 404 or
                   self.get(absent_key, guard).headers["Keysieve-Source"] == "null-cache")

    def cache(self, key, guard="g"):
        """Returns the key's row once it comes from the cache."""
        wait_until(lambda: self.get(key, guard).source == "cache")
        return self.get(key, guard).data
