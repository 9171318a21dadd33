"""The rig's databases as the tests want them: small, and quick to start and to commit."""

import itertools
import os
import tempfile
from pathlib import Path

import pytest

from e2e.harness.once import made_once
from rig import mysql, postgres
from rig.process import output

FLAVOURS = ["mariadb", "mysql"]
SMALL = ["--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF",
         "--loose-innodb-redo-log-capacity=16M", "--loose-innodb-log-file-size=16M"]
# With more servers than cores, a thread that spins only keeps the one that it waits for from running.
FRUGAL = ["--innodb-spin-wait-delay=0", "--innodb-sync-spin-loops=0", "--loose-innodb-log-writer-threads=OFF",
          "--innodb-doublewrite=OFF", "--innodb-log-buffer-size=4M", "--innodb-buffer-pool-load-at-startup=OFF"]
# MySQL spins while each of its threads starts, and at shutdown until its event scheduler has ended.
FEW_THREADS = ["--event-scheduler=OFF", "--innodb-read-io-threads=1", "--innodb-write-io-threads=2",
               "--innodb-purge-threads=1"]
SMALL_CACHES = ["--key-buffer-size=1M", "--loose-aria-pagecache-buffer-size=8M"]
MYSQL = [*SMALL, *FRUGAL, *FEW_THREADS, *SMALL_CACHES, "--sync-binlog=0", "--local-infile",
         "--character-set-server=utf8mb4", "--max-allowed-packet=256M"]
SERVER_IDS = itertools.count(10_000)


def skip_unless_installed(kind):
    if kind.startswith("mysql") and not mysql.mysql_is_installed(kind):
        assert not os.environ.get("CI"), "CI needs MySQL"
        pytest.skip("MySQL is not installed: that needs micromamba")


def initialise(kind, folder, settings):
    if kind == "postgres":
        postgres.initialise(folder, "-E", "UTF8", "--locale=C", "--no-sync")
        (folder / "pg_hba.conf").write_text(
            "local all all scram-sha-256\n"
            "host all keysieve 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n")
    else:
        with tempfile.TemporaryDirectory(dir=folder.parent) as own:  # Its temporary tables go beside its data.
            mysql.initialise(kind, Path(own, "data"), [*SMALL, *FRUGAL, *settings])
            Path(own, "data").rename(folder)


def template(kind, templates, settings=()):
    """A data folder to copy."""
    return made_once(templates / "".join([kind, *settings]), lambda folder: initialise(kind, folder, settings))


def start_mysql(flavour, templates, folder, *options):
    # MySQL takes this one only when its data folder is made.
    fixed = [option for option in options if flavour != "mariadb" and option.startswith("--lower-case-table-names")]
    output("cp", "-a", "--sparse=always", template(flavour, templates, fixed), folder)  # Most of it is zeros.
    return mysql.MysqlServer(flavour, folder, [*MYSQL, f"--server-id={next(SERVER_IDS)}"], *options)


def start_standby(primary):
    """A PostgreSQL standby that stays as the primary is now. The primary restarts."""
    primary.stop()
    signal = primary.folder / "data/standby.signal"
    signal.touch()
    standby = postgres.PostgresServer(primary.folder / "data", primary.settings)
    signal.unlink()
    primary.start()
    return standby


def start_postgres(templates, *options):
    return postgres.PostgresServer(template("postgres", templates), ["fsync=off", "max_prepared_transactions=2"],
                                   *options)
