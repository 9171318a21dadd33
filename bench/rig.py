"""What the benchmarks share: starting servers on loopback, and measuring them."""

import contextlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KEYSIEVE = str(ROOT / "build/release/keysieve")
# A server and its load generator get a core each.
SERVER_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
CLIENT_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError):
            if condition():
                return
        if time.monotonic() > deadline:
            raise TimeoutError("a server did not become ready")
        time.sleep(0.002)


@contextlib.contextmanager
def running(command: list[str], port: int) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or socket.create_connection(("127.0.0.1", port)))
            if process.poll() is not None:
                raise RuntimeError(f"{command} did not start")
            yield process
        finally:
            process.terminate()


def redis(folder: Path, port: int, *options: str,
          prefix: list[str]) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
    return running([*prefix, "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder),
                    "--save", "", *options], port)


def nginx(folder: Path, port: int, http: str,
          prefix: list[str]) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
    """One process, with `http` in its http block."""
    paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / f"nginx-{port}.conf").write_text(
        f"daemon off; master_process off; pid nginx-{port}.pid; error_log stderr; events {{ worker_connections 4096; }}"
        f" http {{ access_log off; keepalive_requests 1000000000; {paths}\n{http} }}")
    return running([*prefix, "/usr/sbin/nginx", "-e", "stderr", "-p", str(folder), "-c", f"nginx-{port}.conf"], port)


def php_fpm(folder: Path, port: int, environment: dict[str, str],
            *settings: str) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
    """Eight workers, with the opcode cache on."""
    (folder / "fpm.conf").write_text(
        f"[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{port}\npm = static\npm.max_children = 8\n"
        + "".join(f'env[{name}] = "{value}"\n' for name, value in environment.items()))
    binary = max(Path("/usr/sbin").glob("php-fpm*"))
    options = [word for setting in ("opcache.validate_timestamps=0", *settings) for word in ("-d", setting)]
    return running([str(binary), "-F", "-R", "-y", str(folder / "fpm.conf"), *options], port)


def fastcgi(port: int, script: Path) -> str:
    """The directives that hand a location to a PHP script."""
    return (f"include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME {script};"
            f" fastcgi_pass 127.0.0.1:{port};")


def guard_status(port: int) -> dict[str, Any]:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/status") as response:
        return dict(json.load(response)["guards"]["coupon"])


@contextlib.contextmanager
def keysieve(folder: Path, url: str, guard: str = "", listen: str = "", prefix: list[str] = SERVER_CORE,
             database: str = "", threads: int = 1) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """A ready daemon with the guard `coupon`, and its HTTP port."""
    port = free_port()
    config = folder / f"keysieve-{port}.toml"
    config.write_text(f'[database]\nurl = "{url}"\n{database}\n'
                      f'[listen]\nhttp = "127.0.0.1:{port}"\nthreads = {threads}\n{listen}\n'
                      f'[guards.coupon]\ntable = "coupons"\nkey = "id"\n{guard}\n')
    with running([*prefix, KEYSIEVE, "serve", "--config", str(config)], port) as process:
        wait_until(lambda: guard_status(port)["state"] == "trusted")
        yield process, port


def sqlite_coupons(folder: Path, rows: int) -> str:
    """Makes a table with the ids 1 to `rows`, and returns its URL."""
    with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE coupons (id INTEGER PRIMARY KEY, amount INT);"
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})"
            " INSERT INTO coupons SELECT i, i % 100 FROM n")
    return f"sqlite:{folder}/shop.db"


def cpu_seconds(pid: int) -> float:
    """User and system time of all of a process's threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wrk(port: int, script: Path, seconds: int, connections: int,
        prefix: list[str] = CLIENT_CORE) -> tuple[int, float]:
    """Returns the requests made, and the requests a second."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), f"http://127.0.0.1:{port}"]
    report = subprocess.run([*prefix, *command], check=True, capture_output=True, text=True).stdout
    figures = re.search(r"(\d+) requests in.*Requests/sec: +([\d.]+)", report, re.S)
    if figures is None or "Socket errors" in report:
        raise RuntimeError(report)
    return int(figures[1]), float(figures[2])
