"""Dumps and restores of the schema `shop`, by each server's own tools with their usual flags."""

import re
import uuid

from rig.mysql import mysql_program
from rig.process import output


def mysqldump(db, path, *options):
    """Returns the function that restores it. With GTIDs, MySQL's dump turns the binlog off."""
    program = "mariadb-dump" if db.mariadb else mysql_program("mysqldump", db.server.flavour)
    path.write_text(output(program, *db.server.client[1:5], "--single-transaction", *options, "shop"))

    def restore():
        # As if it came from another server: this one takes only GTIDs that it does not have.
        text = re.sub(r"(?s)GTID_PURGED=.*?;", lambda found: re.sub(
            r"[0-9a-f-]{36}", lambda _: str(uuid.uuid4()), found[0]), path.read_text())
        output(*db.server.client, "shop", input=text)

    return restore


def mydumper(db, folder):
    """Returns the function that restores it, which turns the binlog off on any server."""
    login = ["--host=127.0.0.1", f"--port={db.server.port}", "--user=root"]
    output("mydumper", *login, "--database=shop", f"--outputdir={folder}", "--no-locks")
    return lambda: output("myloader", *login, f"--directory={folder}", "--overwrite-tables")


def pg_dump(db, path):
    """Returns the function that restores it."""
    login = ["--host=127.0.0.1", f"--port={db.server.port}", "--username=postgres", "--dbname=shop"]
    output("pg_dump", *login, "--format=custom", f"--file={path}")
    return lambda: output("pg_restore", *login, "--clean", "--if-exists", "--exit-on-error", path)
