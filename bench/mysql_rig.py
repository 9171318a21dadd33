"""A MySQL or MariaDB server for a benchmark, with a schema named shop."""

import contextlib
import getpass
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import rig


class Server:
    def __init__(self, client: str, port: int, pid: int) -> None:
        self.port = port
        self.pid = pid
        self.url = f"mysql://root@127.0.0.1:{port}/shop"
        self.client = [client, "--no-defaults", "-h127.0.0.1", f"-P{port}", "-uroot", "--batch", "--skip-column-names"]
        rig.wait_until(lambda: subprocess.run([*self.client, "-e", "CREATE DATABASE shop"],
                                              capture_output=True).returncode == 0)
        self.client.append("shop")

    def sql(self, statements: str) -> str:
        return subprocess.run([*self.client, "-e", statements], check=True, stdout=subprocess.PIPE,
                              text=True).stdout.strip()

    def counter(self, name: str) -> int:
        return int(self.sql(f"SHOW GLOBAL STATUS LIKE '{name}'").split()[1])

    def make_coupons(self, rows: int) -> None:
        """A table with the ids 1 to `rows`."""
        self.sql("CREATE TABLE coupons (id BIGINT PRIMARY KEY, amount INT NOT NULL DEFAULT 1);"
                 " INSERT INTO coupons (id) WITH RECURSIVE n(i) AS"
                 f" (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) SELECT i FROM n")


@contextlib.contextmanager
def running(flavour: str, folder: Path) -> Iterator[Server]:
    """The server's defaults, but for a binlog of rows and a buffer pool that holds the table."""
    options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    if flavour == "mariadb":
        server, client = "/usr/sbin/mariadbd", "mariadb"
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"]
    else:
        server, client = (f"{os.environ['KEYSIEVE_MYSQL_PREFIX']}/bin/{name}" for name in ("mysqld", "mysql"))
        install = [server, *options, "--initialize-insecure"]
    subprocess.run(install, check=True, capture_output=True)
    port = rig.free_port()
    command = [server, *options, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/sock",
               f"--log-error={folder}/error.log", "--loose-mysqlx=OFF", "--log-bin=binlog", "--binlog-format=ROW",
               "--innodb-buffer-pool-size=4G", "--loose-max-recursive-iterations=1000000000",
               "--loose-cte-max-recursion-depth=1000000000"]
    with rig.running(command, port) as process:
        yield Server(client, port, process.pid)
