"""Starts the real keysieve and talks to it over HTTP."""

import http.client
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import namedtuple
from pathlib import Path
from urllib.parse import quote

from resp import Resp

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("KEYSIEVE", str(ROOT / "build/release/keysieve"))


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


def wait_until(condition, seconds=30):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def run(*arguments, **options):
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=120,
                          **options)


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def literal(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def toml(sections):
    return "".join(
        (f"[{name}]\n" if name else "") + "".join(f"{key} = {literal(value)}\n" for key, value in values.items())
        for name, values in sections.items())


def write_config(path, url, guards, database=None, listen=None, state_dir=None, **others):
    path.write_text(toml({
        "": {"state_dir": str(state_dir)} if state_dir else {},
        "database": {"url": url, **(database or {})},
        "listen": {"http": "127.0.0.1:0", "resp": "127.0.0.1:0", **(listen or {})},
        **others,
        **{f"guards.{name}": guard for name, guard in guards.items()},
    }))
    return path


class Daemon:
    def __init__(self, config, token=None, binary=BINARY):
        self.config = config
        self.token = token
        self.local = threading.local()
        self.log_path = config.with_suffix(".log")
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen([binary, "serve", "--config", config], stderr=log)
        self.port = int(wait_until(self.listening)[1])

    @property
    def resp_port(self):
        return int(re.search(r"listening on redis://\S+:(\d+)", self.log)[1])

    def resp(self):
        return Resp(self.resp_port)

    def listening(self):
        assert self.process.poll() is None, self.log
        return re.search(r"listening on http://\S+:(\d+)", self.log)

    @property
    def log(self):
        return self.log_path.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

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
        return self.request("GET", f"/v1/{route}/{guard}/{quote(str(key), safe='')}")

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

    def wait_trusted(self, generation=1):
        def all_trusted():
            guards = self.request("GET", "/v1/status").json["guards"].values()
            return all(g["state"] == "trusted" and g["generation"] >= generation for g in guards)
        wait_until(all_trusted, 60)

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

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024
