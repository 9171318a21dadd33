"""What all servers have in common: a port and a process."""

import contextlib
import functools
import itertools
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
AnyServer = TypeVar("AnyServer", bound="Server")

# Below the ports that the system gives to outgoing connections.
PORT_BLOCKS = [range(first, first + 500) for first in range(31_500, 10_000, -500)]


def wait_until(condition: Callable[[], T | None], seconds: float = 30, pause: float = 0.01,
               longest_pause: float = 0) -> T:
    """Returns the first true result of `condition`. The pauses grow to `longest_pause`, if that is longer."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
        pause = max(pause, min(1.5 * pause, longest_pause))
    return result


def output(*command: str | Path, **options: Any) -> str:
    """What a program prints. It must succeed. The options are subprocess.run()'s."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return str(result.stdout)


@functools.cache
def own_ports() -> Iterator[int]:
    """A block of ports that no other process of the rig uses: each holds the first port of its block open."""
    for block in PORT_BLOCKS:
        try:
            claim = socket.create_server(("127.0.0.1", block[0]))
        except OSError:
            continue
        with claim:
            yield from itertools.cycle(block[1:])


def free_port() -> int:
    for port in own_ports():
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("every block of ports is taken")


def freeze(process: "subprocess.Popen[bytes]") -> None:
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def cpu_seconds(pid: int) -> float:
    """User and system time of all of a process's threads."""
    return time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid() names.


class Server:
    """A program that listens on `port`. Subclasses know the command, and what "ready" means."""

    port: int
    process: "subprocess.Popen[bytes]"
    log_path: Path | None = None
    pause = 0.01  # Seconds between two looks at whether it is ready.

    def launch(self, command: Sequence[str | Path], **options: Any) -> None:
        """Returns once the server is ready. The options are Popen's."""
        def ready() -> bool:
            assert self.process.poll() is None, self.log or f"{command} did not start"
            return self.ready()

        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
        try:
            wait_until(ready, 120, pause=self.pause)
        except BaseException:
            self.kill()
            raise

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def log(self) -> str:
        return self.log_path.read_text() if self.log_path and self.log_path.exists() else ""

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def memory(self, field: str = "VmRSS") -> int:
        """Resident bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024

    def peak_memory(self) -> int:
        return self.memory("VmHWM")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()

    def __enter__(self: AnyServer) -> AnyServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
