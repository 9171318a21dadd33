"""What an application does on a bad day of a fault run. None of these statements may fail."""

import contextlib
import time

from e2e.faults.load import Locker
from e2e.harness.promise import repeating


class BadDay:
    """Each event is a context manager. The database must be well when one begins, and when it ends."""

    def __init__(self, run):
        self.run, self.rig = run, run.rig
        self.rig.db.sql("CREATE TABLE bulk (id INT, filler TEXT)")
        if self.rig.kind == "postgres":  # So that it streams a transaction of a few rows.
            self.rig.db.as_superuser("ALTER SYSTEM SET logical_decoding_work_mem = '64kB'", "SELECT pg_reload_conf()")

    @contextlib.contextmanager
    def session(self):
        """SQLite has one writer at a time, and no line for them."""
        alone = self.rig.kind == "sqlite"
        with self.run.still() if alone else contextlib.closing(self.rig.impatient_session()) as session:
            yield session

    @contextlib.contextmanager
    def batch_job(self):
        """A large transaction on a table that has no guard. It also inserts guarded rows, and takes one back."""
        writer = self.run.writers[0]
        with writer.busy:
            first, undone, last = (writer.take_absent() for _ in range(3))
        with self.session() as session:
            fill = "INSERT INTO bulk " + session.select_ids(1, self.rig.large_rows // 8, f"id, '{'x' * 1000}'")
            insert = writer.table.insert
            writes = [self.run.history.begin(key, 1) for key in (first, last)]
            session.script("BEGIN", insert(first, 1), fill, "SAVEPOINT s", insert(undone, 1), fill,
                           "ROLLBACK TO SAVEPOINT s", fill, insert(last, 1), "COMMIT")
            for write in writes:
                write.end = time.monotonic()
        for reader in self.run.readers():
            reader.ask(writer.table, [last, first, undone])
        with writer.busy:
            writer.present += [first, last]
            writer.recent.extend([first, undone, last] * 3)
        yield
        with self.session() as session:
            session.sql("DELETE FROM bulk" if self.rig.kind == "sqlite" else "TRUNCATE TABLE bulk")

    @contextlib.contextmanager
    def mass_delete(self):
        """The ids are replayed, so that guards rebuild. That goes on while the rows come back."""
        table = self.rig.large
        numbers = range(Locker.ROWS.stop, self.rig.large_rows * 15 // 100)
        reader = self.run.random_reader()

        def write(value, statement):
            with self.session() as session:
                for chunk in (numbers[first:first + 250] for first in range(0, len(numbers), 250)):
                    writes = [self.run.history.begin(number, value) for number in chunk]
                    session.sql(statement(list(map(table.literal, chunk))))
                    for each in writes:
                        each.end = time.monotonic()

        write(None, lambda keys: f"DELETE FROM s WHERE id IN ({', '.join(keys)})")
        with repeating(lambda: reader.ask(table, reader.random.sample(numbers, 100)), pause=0.01):
            time.sleep(1)
            yield
            write(0, lambda keys: "INSERT INTO s (id, v) VALUES " + ", ".join(f"({key}, 0)" for key in keys))

    @contextlib.contextmanager
    def crowd(self):
        """It takes three quarters of the server's connections, locks a table that is being read, and takes more."""
        postgres = self.rig.kind == "postgres"
        with contextlib.ExitStack() as stack:
            def connect():
                return stack.enter_context(contextlib.closing(self.rig.impatient_session()))

            def in_use():
                return (session.sql("SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL")[0][0] if postgres
                        else session.counter("Threads_connected"))

            session = connect()
            most = int(session.sql("SHOW max_connections" if postgres else "SELECT @@max_connections")[0][0])
            for _ in range(most * 3 // 4 - in_use()):
                connect()
            session.script(*["BEGIN", "LOCK TABLE c"] if postgres else ["LOCK TABLES c WRITE"])
            time.sleep(0.5)
            for _ in range(most // 8):
                connect()
            yield
