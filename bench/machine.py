"""Where a benchmark's programs run, and wrk."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

# A server and its load generator get a core each.
SERVER_CORE = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
CLIENT_CORE = ("taskset", "-c", str(max(os.sched_getaffinity(0))))


def wrk(port: int, script: Path, seconds: int, connections: int,
        prefix: Sequence[str] = CLIENT_CORE) -> tuple[int, float]:
    """Returns the requests made, and the requests a second."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), f"http://127.0.0.1:{port}"]
    report = subprocess.run([*prefix, *command], check=True, capture_output=True, text=True).stdout
    figures = re.search(r"(\d+) requests in.*Requests/sec: +([\d.]+)", report, re.S)
    if figures is None or "Socket errors" in report:
        raise RuntimeError(report)
    return int(figures[1]), float(figures[2])
