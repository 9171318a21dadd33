"""Real MySQL and MariaDB servers, in temporary folders, on loopback."""

import contextlib
import getpass
import itertools
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path


# Below the ports that the system gives to outgoing connections, and apart for each worker.
FIRST_PORT = 10_000 + 2000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 2000))


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def mysqld():
    """MySQL's server, which scripts/test installs when it can; or None."""
    prefix = os.environ.get("KEYSIEVE_MYSQL_PREFIX")
    return prefix and str(Path(prefix, "bin/mysqld"))


SMALL = ["--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF",
         "--loose-innodb-redo-log-capacity=16M", "--loose-innodb-log-file-size=16M", f"--user={getpass.getuser()}"]


def initialise(flavour, folder):
    """Makes a data folder in which root has no password."""
    if flavour == "mariadb":
        command = ["mariadb-install-db", "--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db"]
    else:
        command = [mysqld(), "--no-defaults", "--initialize-insecure"]
    # A server that starts deletes the temporary tables that it finds, so each has a folder of its own for them.
    result = subprocess.run([*command, f"--datadir={folder}", f"--tmpdir={folder.parent}", *SMALL],
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder


class MysqlServer:
    def __init__(self, flavour, template, folder, *options):
        self.flavour = flavour
        self.mariadb = flavour == "mariadb"
        self.folder = folder
        self.port = free_port()
        shutil.copytree(template, folder, ignore=shutil.ignore_patterns("auto.cnf"))
        self.start(*options)

    def start(self, *options):
        log = self.folder / "error.log"
        self.process = subprocess.Popen([
            "/usr/sbin/mariadbd" if self.mariadb else mysqld(), "--no-defaults", f"--datadir={self.folder}", *SMALL,
            "--bind-address=127.0.0.1", f"--port={self.port}", "--socket=sock", f"--log-error={log}",
            "--loose-mysqlx=OFF", "--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--local-infile",
            f"--tmpdir={self.folder.parent}",
            f"--server-id={self.port}", "--character-set-server=utf8mb4", "--max-allowed-packet=256M", *options,
        ], cwd=self.folder, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 120
        while True:
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as probe:
                if probe.recv(1):
                    return
            time.sleep(0.05)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)
