"""The databases under test, as an application sees them: through plain SQL from another process."""

import base64
import contextlib
import hashlib
import hmac
import sqlite3

import psycopg2
import pymysql

from rig.process import wait_until


class Database:
    def script(self, *statements):
        for statement in statements:
            self.sql(statement)

    def fill(self, table, first, last, **columns):
        """Inserts rows with these ids. Each of `columns` is SQL that may name `id`."""
        self.sql(f"INSERT INTO {table} ({', '.join(['id', *columns])})"
                 f" {self.select_ids(first, last, ', '.join(['id', *columns.values()]))}")

    def select_ids(self, first, last, values):
        return (f"WITH RECURSIVE n(id) AS (SELECT {first} UNION ALL SELECT id + 1 FROM n WHERE id < {last})"
                f" SELECT {values} FROM n")

    def log_old_rows(self, table):
        """Has the log tell the old values of all of the table's columns."""
        return self


class Sqlite(Database):
    binary_type = "BLOB"
    auto_id = "INTEGER PRIMARY KEY"
    binlog = False

    def __init__(self, path, journal="WAL"):
        self.path = path
        self.url = f"sqlite:{path}"
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=30, check_same_thread=False)
        self.connection.executescript(
            f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")

    def another_session(self):
        return Sqlite(self.path, self.sql("PRAGMA journal_mode")[0][0])

    def sql(self, statement, *parameters):
        return self.connection.execute(statement, parameters).fetchall()

    def close(self):
        self.connection.close()


class Mysql(Database):
    """The schema `shop`. keysieve's account has the three grants that the manual asks for."""

    binary_type = "BINARY(16)"
    auto_id = "INT AUTO_INCREMENT PRIMARY KEY"
    binlog = True
    password = "s3cret@/#"

    def __init__(self, server, fresh=True):
        self.server = server
        self.mariadb = server.mariadb
        self.url = self.url_at(server.port)
        self.connection = pymysql.connect(host="127.0.0.1", port=server.port, user="root", autocommit=True,
                                          charset="utf8mb4", local_infile=True, max_allowed_packet=1 << 28)
        if fresh:
            self.script("DROP DATABASE IF EXISTS shop", "DROP DATABASE IF EXISTS other", "CREATE DATABASE shop",
                        "DROP USER IF EXISTS keysieve", f"CREATE USER keysieve IDENTIFIED BY '{self.password}'",
                        "GRANT SELECT ON shop.* TO keysieve",
                        "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO keysieve")
        self.sql("USE shop")
        version = self.connection.get_server_info()
        self.is_57 = version.startswith("5.7")
        self.says_master = self.mariadb or self.is_57 or version.startswith("8.0")
        if not self.is_57:
            self.sql(f"SET {'max_recursive_iterations' if self.mariadb else 'cte_max_recursion_depth'} = 100000000")

    @staticmethod
    def url_at(port):
        return f"mysql://keysieve:s3cret%40%2F%23@127.0.0.1:{port}/shop"

    def another_session(self):
        return Mysql(self.server, fresh=False)

    def sql(self, statement, *parameters):
        with self.connection.cursor() as cursor:
            cursor.execute(statement.replace("?", "%s") if parameters else statement, parameters or None)
            return list(cursor.fetchall())

    def select_ids(self, first, last, values):
        if self.is_57:
            assert values == "id", "5.7 has no recursive queries"
            return "VALUES " + ",".join(f"({i})" for i in range(first, last + 1))
        return super().select_ids(first, last, values)

    def write_unnoticed(self, hidden, beside):
        """Hides an update from the binlog. The logged write to the same table hides it from the catalog."""
        self.script(beside, "SET sql_log_bin = 0", hidden, "SET sql_log_bin = 1")

    def set_up_semi_sync(self):
        """Returns the variable which then makes each commit wait for a replica, after it is logged."""
        if self.mariadb:
            self.script("SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC",
                        "SET GLOBAL rpl_semi_sync_master_timeout = 99000")
            return "rpl_semi_sync_master_enabled"
        self.script("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'",
                    "SET GLOBAL rpl_semi_sync_source_timeout = 99000")
        return "rpl_semi_sync_source_enabled"

    def counter(self, name):
        return int(self.sql(f"SHOW GLOBAL STATUS LIKE '{name}'")[0][1])

    def binlog_head(self):
        return self.sql("SHOW MASTER STATUS" if self.says_master else "SHOW BINARY LOG STATUS")[0][:2]

    def replicate(self, primary):
        file, position = primary.binlog_head()
        word, verb = ("MASTER", "MASTER") if self.mariadb or self.is_57 else ("SOURCE", "REPLICATION SOURCE")
        self.script(f"CHANGE {verb} TO {word}_HOST = '127.0.0.1', {word}_PORT = {primary.server.port}, {word}_USER ="
                    f" 'root', {word}_LOG_FILE = '{file}', {word}_LOG_POS = {position}",
                    "START SLAVE" if self.is_57 else "START REPLICA")

    def reset_binlog(self):
        self.sql("RESET MASTER" if self.says_master else "RESET BINARY LOGS AND GTIDS")

    def close(self):
        if self.connection.open:
            self.connection.close()


def scram_secret(password):
    """As PostgreSQL stores a password, but hashed once. Its 4,096 rounds are most of what a login costs."""
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt := b"0123456789abcdef", 1)
    client_key, server_key = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = salt, hashlib.sha256(client_key).digest(), server_key
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(base64.b64encode(part).decode() for part in parts))


class Postgres(Database):
    """The database `shop`. keysieve's role is a member of the tables' owner, so it may publish them."""

    binary_type = "BYTEA"
    auto_id = "SERIAL PRIMARY KEY"

    def __init__(self, server, fresh=True):
        self.server = server
        self.url = self.url_at(server.port)
        if fresh:
            self.connection = self.connect("postgres")
            wait_until(lambda: not self.sql("SELECT FROM pg_replication_slots"))
            self.script("DROP DATABASE IF EXISTS shop WITH (FORCE)", "DROP ROLE IF EXISTS keysieve, app",
                        "CREATE ROLE app", "CREATE DATABASE shop OWNER app",
                        f"CREATE ROLE keysieve LOGIN REPLICATION PASSWORD '{scram_secret('s3cret@/#')}' IN ROLE app")
            self.close()
        self.connection = self.connect("shop")
        self.sql("SET ROLE app")

    @staticmethod
    def url_at(port):
        return f"postgres://keysieve:s3cret%40%2F%23@127.0.0.1:{port}/shop"

    def connect(self, database):
        connection = psycopg2.connect(host="127.0.0.1", port=self.server.port, user="postgres", dbname=database)
        connection.autocommit = True
        return connection

    def another_session(self):
        return Postgres(self.server, fresh=False)

    def sql(self, statement, *parameters):
        with self.connection.cursor() as cursor:
            cursor.execute(statement.replace("?", "%s") if parameters else statement, parameters or None)
            return cursor.fetchall() if cursor.description is not None else []

    def log_old_rows(self, table):
        self.sql(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
        return self

    def as_superuser(self, *statements):
        with contextlib.closing(self.another_session()) as session:
            session.sql("RESET ROLE")
            return [session.sql(statement) for statement in statements][-1]

    def select_ids(self, first, last, values):
        return f"SELECT {values} FROM generate_series({first}, {last}) id"

    def close(self):
        self.connection.close()
