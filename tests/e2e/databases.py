"""The databases under test, as an application sees them: through plain SQL from another process."""

import sqlite3


class Sqlite:
    binary_type = "BLOB"
    auto_id = "INTEGER PRIMARY KEY"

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

    def fill(self, table, first, last):
        """Inserts rows with these ids."""
        self.sql(f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
                 f" INSERT INTO {table} (id) SELECT i FROM n")

    def close(self):
        self.connection.close()
