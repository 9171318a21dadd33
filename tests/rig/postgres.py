"""PostgreSQL, with wal_level = logical. KEYSIEVE_POSTGRES_BIN picks another version's programs."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rig.process import Server, free_port, freeze

# It will not run as root.
USER: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}


def program(name: str) -> Path:
    return Path(os.environ.get("KEYSIEVE_POSTGRES_BIN") or max(Path("/usr/lib/postgresql").glob("*/bin")), name)


def initialise(folder: Path, *options: str) -> None:
    """Makes a data folder, which may be copied. The options are initdb's."""
    with tempfile.TemporaryDirectory() as reachable:
        if USER:
            shutil.chown(reachable, **USER)
        subprocess.run([program("initdb"), "-D", "data", "-U", "postgres", *options], cwd=reachable, check=True,
                       capture_output=True, **USER)
        subprocess.run(["mv", Path(reachable, "data"), folder], check=True)  # Unlike shutil, it keeps the owner.


class PostgresServer(Server):
    """Runs on a copy of an initialised folder. `settings` hold for every start, and `options` for the first."""

    def __init__(self, template: Path, settings: Sequence[str] = (), *options: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="keysieve-postgres-"))  # Where USER can reach it.
        if USER:
            shutil.chown(self.folder, **USER)
        subprocess.run(["cp", "-a", template, self.folder / "data"], check=True)
        self.settings = settings
        self.port = free_port()
        self.start(*options)

    def start(self, *options: str) -> None:
        lines = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "wal_level=logical",
                 *self.settings, *options]
        self.launch([program("postgres"), "-D", "data", *(f"--{line}" for line in lines)], cwd=self.folder,
                    stderr=subprocess.DEVNULL, **USER)

    def ready(self) -> bool:
        """As pg_ctl finds it out. The file may be left from a server that was killed."""
        with contextlib.suppress(FileNotFoundError):
            words = (self.folder / "data/postmaster.pid").read_text().split()
            return words[:1] == [str(self.process.pid)] and words[-1] == "ready"
        return False

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def signal_all(self, number: signal.Signals) -> None:
        """The postmaster must be frozen, so that it starts no children and lets go of no process id."""
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            os.kill(int(child), number)
        self.process.send_signal(number)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        freeze(self.process)
        self.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all(signal.SIGCONT)

    def kill(self) -> None:
        if self.process.poll() is None:
            freeze(self.process)
            self.signal_all(signal.SIGKILL)
            self.process.wait()

    def close(self) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)
