"""MySQL and MariaDB, with a binlog of rows.

KEYSIEVE_MYSQL_PREFIX says where the flavour "mysql" is installed, and KEYSIEVE_MYSQL57_PREFIX where "mysql57" is.
"""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from rig.process import Server, free_port


def mysql_is_installed(flavour: str = "mysql") -> bool:
    return bool(os.environ.get(f"KEYSIEVE_{flavour.upper()}_PREFIX"))


def mysql_program(name: str, flavour: str = "mysql") -> str:
    return os.environ[f"KEYSIEVE_{flavour.upper()}_PREFIX"] + f"/bin/{name}"


def data_options(folder: Path) -> list[str]:
    # A server that starts deletes the temporary tables that it finds, so each has a folder of its own for them.
    return ["--no-defaults", f"--datadir={folder}", f"--tmpdir={folder.parent}", f"--user={getpass.getuser()}"]


def initialise(flavour: str, folder: Path, settings: Sequence[str] = ()) -> None:
    """Makes a data folder, which may be copied, in which root has no password."""
    if flavour == "mariadb":
        command = ["mariadb-install-db", *data_options(folder), "--auth-root-authentication-method=normal",
                   "--skip-test-db"]
    else:
        command = [mysql_program("mysqld", flavour), *data_options(folder), "--initialize-insecure"]
    result = subprocess.run([*command, *settings], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    (folder / "auto.cnf").unlink(missing_ok=True)  # So that each copy makes a UUID of its own.


class MysqlServer(Server):
    """Takes over an initialised `folder`. `settings` hold for every start, and `options` for the first."""

    pause = 0.03

    def __init__(self, flavour: str, folder: Path, settings: Sequence[str], *options: str) -> None:
        self.flavour = flavour
        self.mariadb = flavour == "mariadb"
        self.folder = folder
        self.settings = settings
        self.host = "127.0.0.1"
        self.port = free_port()
        self.log_path = folder / "error.log"
        self.start(*options)

    def start(self, *options: str) -> None:
        self.launch([
            "/usr/sbin/mariadbd" if self.mariadb else mysql_program("mysqld", self.flavour),
            *data_options(self.folder),
            f"--bind-address={self.host}", f"--port={self.port}", "--socket=sock", f"--log-error={self.log_path}",
            "--loose-mysqlx=OFF", "--log-bin=binlog", "--binlog-format=ROW",
            *self.messages, *self.settings, *options,
        ], cwd=self.folder, stderr=subprocess.DEVNULL)

    @property
    def messages(self) -> list[str]:
        """That build of 5.7 does not find its errors' texts by itself."""
        if self.flavour != "mysql57":
            return []
        return [f"--lc-messages-dir={os.environ['KEYSIEVE_MYSQL57_PREFIX']}/share/mysql"]

    def ready(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection((self.host, self.port)) as probe:
            return bool(probe.recv(1))
        return False

    @property
    def client(self) -> list[str]:
        """The command-line client, logged in as root."""
        return ["mariadb" if self.mariadb else mysql_program("mysql", self.flavour), "--no-defaults", "-h127.0.0.1",
                f"-P{self.port}", "-uroot", "--batch", "--skip-column-names"]

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)
