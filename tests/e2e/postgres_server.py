"""A real PostgreSQL in a temporary folder, on loopback. KEYSIEVE_POSTGRES_BIN picks another version's programs."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2

from daemon import freeze, wait_until
from mysql_server import free_port

# It will not run as root.
USER = {"user": "nobody"} if os.geteuid() == 0 else {}


def program(name):
    return Path(os.environ.get("KEYSIEVE_POSTGRES_BIN") or max(Path("/usr/lib/postgresql").glob("*/bin")), name)


class PostgresServer:
    def __init__(self, *settings):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="keysieve-postgres-"))
        if USER:
            shutil.chown(self.folder, **USER)
        subprocess.run([program("initdb"), "-D", "data", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"],
                       cwd=self.folder, check=True, capture_output=True, **USER)
        (self.folder / "data/pg_hba.conf").write_text(
            "host all keysieve 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n")
        self.start(*settings)

    def start(self, *settings):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off",
                    "wal_level=logical", "max_prepared_transactions=2", *settings]
        self.process = subprocess.Popen([program("postgres"), "-D", "data", *(f"--{line}" for line in settings)],
                                        cwd=self.folder, stderr=subprocess.DEVNULL, **USER)
        wait_until(self.try_connect).close()

    def connect(self, database):
        connection = psycopg2.connect(host="127.0.0.1", port=self.port, user="postgres", dbname=database)
        connection.autocommit = True
        return connection

    def try_connect(self):
        assert self.process.poll() is None
        with contextlib.suppress(psycopg2.OperationalError):
            return self.connect("postgres")

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.wait()

    def signal_all(self, number):
        """The postmaster must be frozen, so that it starts no children and lets go of no process id."""
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            os.kill(int(child), number)
        self.process.send_signal(number)

    @contextlib.contextmanager
    def frozen(self):
        freeze(self.process)
        self.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all(signal.SIGCONT)

    def kill(self):
        freeze(self.process)
        self.signal_all(signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)
