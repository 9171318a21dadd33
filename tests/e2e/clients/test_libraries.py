"""What the PHP package's core and the Java library both promise, against the real daemon."""

import contextlib
import json
import os
import signal
import subprocess
import time
from urllib.parse import quote

import pytest

from e2e.harness.java_app import SHORT_RUN
from e2e.harness.tls import certificate
from rig import ROOT
from rig.process import freeze, wait_until
from rig.web import PhpServer

GUARDS = {"g": {"table": "t", "key": "id", "columns": ["*"]},
          "text": {"table": "t", "key": "v", "false_positive_rate": 1e-9},
          "pair": {"table": "t", "key": ["id", "v"], "false_positive_rate": 1e-9},
          "list": {"table": "t", "key": "kind", "columns": ["id"], "rows": "all", "max_rows": 2}}
ODD = 'a b+c/d?"\\,]}%:\té😀'
# Maven installs the Java library.
JAVA = [pytest.param(calls, marks=[pytest.mark.frameworks, pytest.mark.xdist_group("java")])
        for calls in ("blocking", "async")]
ROW = {"id": 7, "v": ODD, "kind": 1}


class Client:
    """A program that reads a call a line, and prints its result in JSON. The application's query gives "query"."""

    def __init__(self, command, folder, environment):
        folder.mkdir()
        self.log_path = folder / "log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env={**os.environ, **environment}, text=True,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def __call__(self, method, guard, *keys):
        """A key of several columns is a tuple. NULL, FLOAT and BROKEN stand for keys that are no integer or text."""
        words = ["/".join(quote(str(part), safe="") for part in (key if isinstance(key, tuple) else [key]))
                 for key in keys]
        print(method, guard, *words, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.log
        return json.loads(line)

    @property
    def log(self):
        return self.log_path.read_text().splitlines()

    def close(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(params=["php", *JAVA])
def connect(request, tmp_path):
    if request.param == "php":
        command = ["php", ROOT / "tests/e2e/programs/calls.php", request.getfixturevalue("laravel_app")]
    else:
        command = ["java", *SHORT_RUN, "-Djava.util.logging.SimpleFormatter.format=%4$s: %5$s%n",
                   "-cp", request.getfixturevalue("java_app"), "Calls", request.param]

    def start(port, **environment):
        """A busy machine must not make keysieve seem slow."""
        settings = {"URL": f"http://127.0.0.1:{port}/", "TOKEN": "secret\n", "TIMEOUT_MS": "20000",
                    "http_proxy": "http://127.0.0.1:1", **environment}
        clients.append(Client(command, tmp_path / f"client{len(clients)}", settings))
        return stack.enter_context(contextlib.closing(clients[-1]))

    clients = []
    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def table(sqlite):
    sqlite.script("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE, kind INT, UNIQUE (id, v))",
                  "CREATE INDEX kinds ON t (kind)", "INSERT INTO t VALUES (1, '', 2), (2, '..', 2), (3, 'c', 2)")
    sqlite.sql("INSERT INTO t VALUES (7, ?, 1)", ODD)
    return sqlite


@pytest.fixture
def daemon(table, serve):
    return serve(table, guards=GUARDS, listen={"token": "secret"})


def test_checks_lookups_and_batches(table, daemon, connect):
    ask = connect(daemon.port)
    assert [ask("check", "g", 7), ask("check", "g", 8)] == [True, False]
    assert [ask("lookup", "g", 7), ask("lookup", "g", 8)] == [ROW, None]
    assert ask("checkMany", "text", ODD, "a", "", "..") == [True, False, True, True]
    assert ask("lookupMany", "g", 8, 7, 8, "007") == [None, ROW, None, ROW]
    assert ask("lookupMany", "pair", (7, ODD), (8, ODD)) == [{"id": 7, "v": ODD}, None]
    assert [ask("check", "pair", (7, ODD)), ask("check", "pair", (7, "a"))] == [True, False]
    assert ask("lookup", "list", 1) == [{"id": 7}]
    assert ask("checkMany", "g") == ask("lookupMany", "g") == []
    many = range(12_000, 0, -1)  # More than one request may have.
    assert ask("checkMany", "g", *many) == [key in (1, 2, 3, 7) for key in many]
    assert [row["id"] for row in ask("lookupMany", "g", *many) if row] == [7, 3, 2, 1]
    for key in range(100, 120):
        table.sql("INSERT INTO t (id) VALUES (?)", key)
        assert ask("check", "g", key)
        table.sql("UPDATE t SET kind = ? WHERE id = 7", key)
        assert ask("fresh", "g", 7)["kind"] == key
    assert ask.log == []


def test_a_malformed_key_is_left_to_the_application_and_starts_no_back_off(daemon, connect):
    ask = connect(daemon.port)
    for key in ["abc", "", "7.0", "x" * 5000, "NULL", "FLOAT", "BROKEN", (8, 9)]:
        assert [ask("check", "g", key), ask("lookup", "g", key), ask("lookup", "g", 7)] == [True, "query", ROW], key
    assert ask("checkMany", "g", 8, "abc", "NULL", 9) == [False, True, True, False]
    assert ask("lookupMany", "g", 8, "NULL", 7) == [None, "query", ROW]
    assert ask("lookupMany", "g", 8, "abc", 7) == [None, "query", "query"]
    [line] = ask.log
    assert "wrong number of parts for the guard g" in line


@pytest.mark.parametrize("connect", JAVA, indirect=True)
@pytest.mark.parametrize("value, cause", [("unreadable", "no such field"), ("skipped", "returned null")])
def test_a_row_that_the_reader_cannot_read_is_left_to_the_application(table, daemon, connect, value, cause):
    table.sql("INSERT INTO t (id, v) VALUES (9, ?)", value)
    ask = connect(daemon.port)
    assert [ask("lookup", "g", 9), ask("lookupMany", "g", 7, 8, 9)] == ["query", [ROW, None, "query"]]
    [line] = ask.log
    assert cause in line


def test_while_rows_cannot_be_served_absent_keys_are_still_stopped(daemon, connect):
    ask = connect(daemon.port)
    assert ask("lookupMany", "list", 2, 9) == ["query", None]  # The first has more than max_rows.
    assert [ask("lookup", "list", 9), ask("lookup", "g", 7)] == [None, ROW]
    wait_until(lambda: ask("lookup", "list", 1) == [{"id": 7}])
    [line] = ask.log
    assert "503" in line and "max_rows" in line


def test_slow_and_down_give_one_log_line_and_a_back_off(daemon, connect, proxy_to):
    proxy = proxy_to(daemon.port)
    ask = connect(proxy.port, TIMEOUT_MS="500")
    freeze(daemon.process)
    start = time.monotonic()
    assert [ask("check", "g", 8) for _ in range(50)] == [True] * 50
    assert len(proxy.links) <= 1 + (time.monotonic() - start)  # Each try takes a connection.
    assert [ask("lookup", "g", 8), ask("lookupMany", "g", 7, 8)] == ["query", ["query", "query"]]
    daemon.process.send_signal(signal.SIGCONT)
    # The late replies, which say "absent", are not taken for later ones.
    wait_until(lambda: (row := ask("lookup", "g", 7)) == ROW or row != "query" and pytest.fail(row))
    wait_until(lambda: ask("check", "g", 7) and not ask("check", "g", 8))
    daemon.stop()
    assert [ask("check", "g", 8), ask("lookup", "g", 8)] == [True, "query"]
    [line] = ask.log
    assert "the application's queries run" in line and len(line) < 250


def test_a_reply_that_stops_part_of_the_way_times_out(daemon, connect, proxy_to):
    proxy = proxy_to(daemon.port)
    proxy.on_reply = lambda link, data: setattr(link, "rewrite", lambda replies: replies[:-3])
    assert connect(proxy.port, TIMEOUT_MS="1500")("check", "g", 8) is True


@pytest.mark.parametrize("status, body", [(404, '{"error":"g not found"}'), (200, '{"data":[false,false]}'),
                                          (200, "<html>"), (502, "")])
def test_another_server_is_not_believed(connect, tmp_path, status, body):
    (tmp_path / "other.php").write_text(f"<?php http_response_code({status}); echo '{body}';")
    with PhpServer(tmp_path / "other.php", {}) as other:
        ask = connect(other.port)
        assert [ask("check", "g", 8), ask("lookup", "g", 8), len(ask.log)] == [True, "query", 1]


@pytest.mark.parametrize("guard, token, cause", [("gg", "secret", "unknown guard"), ("g", "wrong", "listen.token")])
def test_a_wrong_guard_or_token_is_thrown_or_handed_over(daemon, connect, guard, token, cause):
    ask = connect(daemon.port, TOKEN=token)
    for method in ("check", "check", "lookup", "checkMany", "lookupMany"):
        thrown = ask(method, guard, 8)
        assert thrown.startswith("thrown") and cause in thrown and token not in thrown
    ask = connect(daemon.port, TOKEN=token, LENIENT="1")
    assert [ask("check", guard, 8), ask("check", guard, 8), ask("lookup", guard, 8)] == [True, True, "query"]
    [line] = ask.log
    assert line.startswith("handled") and cause in line
    assert ask("check", "g", 8) == (token == "wrong")


def test_tls(table, serve, connect, tmp_path):
    ours, other = certificate(tmp_path, "ours"), certificate(tmp_path, "other")
    daemon = serve(table, guards=GUARDS, listen={"tls_cert": "ours.pem", "tls_key": "ours.key"}, wait=False)
    ask = connect(0, URL=f"https://localhost:{daemon.port}", CA_FILE=ours)
    wait_until(lambda: not ask("check", "g", 8))
    assert connect(0, URL=f"https://localhost:{daemon.port}", CA_FILE=other)("check", "g", 8)


@pytest.mark.parametrize("connect", ["php"], indirect=True)
def test_a_unix_socket(table, serve, connect, tmp_path):
    serve(table, guards=GUARDS, listen={"http": f"unix:{tmp_path}/s"}, wait=False)
    ask = connect(0, URL=f"unix:{tmp_path}/s")
    wait_until(lambda: not ask("check", "g", 8))
    assert ask("lookup", "g", 7) == ROW
