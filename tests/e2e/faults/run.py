"""The fault run: run.py DATABASE SECONDS SEED. The seed picks the faults and the writes, not their timing."""

import collections
import contextlib
import functools
import itertools
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from e2e.faults.bad_day import BadDay
from e2e.faults.history import History, Write
from e2e.faults.load import Locker, Reader, Writer, first_of
from e2e.faults.rig import Rig
from e2e.faults.shards import ShardWriter
from e2e.harness.promise import repeating
from rig.keysieve import BINARY
from rig.process import wait_until

DATABASES = ["sqlite", "mariadb", "mysql", "postgres"]


def shuffled_cycle(items, dice):
    """All of them come up before any comes again."""
    while True:
        yield from dice.sample(list(items), len(items))


class Run:
    def __init__(self, rig, seed):
        self.rig = rig
        self.dice = random.Random(seed)
        self.history = History()
        self.done = collections.Counter()
        self.memory = []
        self.writers = [Writer(rig.db, table, first, self.history, self.readers(), self.fork())
                        for table, first in ((rig.small, 10**8), (rig.small, 10**9), (rig.large, 3 * 10**9),
                                             (rig.soft, rig.soft.FIRST))]
        # This one waits for no node, so a node that is frozen or cut off falls behind it.
        self.writers.append(Writer(rig.db, rig.small, 2 * 10**9, self.history, [], self.fork()))
        self.writers.append(sharder := ShardWriter(rig.sharded, 5 * 10**9, self.history, self.readers(), self.fork()))
        self.lockers = [] if rig.kind == "sqlite" else [Locker(rig.db, rig.large, self.history, self.fork())]
        for number in range(1, rig.large_rows + 1):
            self.history.writes[number].append(Write(0, 0, 0))
        bad_day = BadDay(self)
        self.faults = {"application": {"run a batch job": bad_day.batch_job, "delete many rows": bad_day.mass_delete},
                       **rig.faults()}
        if rig.kind != "sqlite":
            self.faults["database"]["crowd the database"] = bad_day.crowd
        self.groups = shuffled_cycle(self.faults, self.dice)
        self.names = {group: shuffled_cycle(faults, self.dice) for group, faults in self.faults.items()}
        self.changes = {**rig.schema_changes(self.writers[0]), "empty the table": self.empty_table,
                        "add a shard": sharder.add_shard, "add another shard": sharder.add_shard,
                        "alter a shard": sharder.alter_shard}
        self.change_names = shuffled_cycle(self.changes, self.dice)

    def fork(self):
        return random.Random(self.dice.random())

    def readers(self):
        return [Reader(node, self.history, self.fork()) for node in self.rig.nodes]

    def random_reader(self):
        return self.dice.choice(self.readers())

    def read(self, reader):
        table, pick = reader.random.choice(self.rig.tables), reader.random.randrange
        keys = [key for writer in self.writers_of(table) for key in writer.some_keys()] + [pick(10**7, 10**8)]
        if table is self.rig.large:
            keys += [pick(1, self.rig.large_rows + 1), *Locker.ROWS]
        reader.ask(table, reader.random.sample(keys, len(keys)))

    def chase(self, readers):
        """Asks for the sharded rows that are likely to be on the move."""
        [writer] = self.writers_of(self.rig.sharded)
        readers[0].random.choice(readers).ask(self.rig.sharded, list(set(writer.recent.copy())))

    def writers_of(self, table):
        return [writer for writer in self.writers if writer.table is table]

    @contextlib.contextmanager
    def still(self):
        """Gives a session, while the application writes and locks nothing."""
        with contextlib.ExitStack() as stack:
            for worker in self.writers + self.lockers:
                stack.enter_context(worker.busy)
            yield stack.enter_context(contextlib.closing(self.rig.impatient_session()))

    def judge_cached_rows(self):
        """Once writes have stopped and a fence has passed, every answer must be the table's."""
        with self.still() as session:
            for table in self.rig.tables:
                stored = table.stored(session)
                numbers = [number for writer in self.writers_of(table)
                           for number in (*writer.present, *writer.absent, *writer.recent)]
                keys, asked = list(map(table.key, numbers)), list(map(table.spelling, numbers))
                for node, guard in itertools.product(self.rig.nodes, set(table.guards)):
                    daemon = node.daemon
                    daemon.settle("sharded")  # Whose fences are those of both databases.
                    # A node that has just thawed may have learned of a change of schema only by that fence.
                    daemon.wait_trusted()
                    rows = wait_until(lambda: daemon.get_many(asked, guard).json.get("data"))
                    self.history.counts["rows judged at rest"] += len(keys)
                    self.history.violations += [("stale row", key, row, stored.get(key), guard, node.name)
                                                for key, row in zip(keys, map(first_of, rows))
                                                if (row and row["v"]) != stored.get(key)]

    def empty_table(self, session):
        rows = {key: None for writer in self.writers_of(self.rig.small) for key in writer.present}
        for writer in self.writers_of(self.rig.small):
            writer.present.clear()
        statement = "DELETE FROM t" if self.rig.kind == "sqlite" else "TRUNCATE TABLE t"
        # Rows of writes that never returned go too. Nothing is promised about those.
        self.writers[0].commit(rows, statement, session=session)

    def change_schema(self):
        name = next(self.change_names)
        with self.still() as session:
            self.changes[name](session)
        self.done[name] += 1

    def round(self):
        """One to three faults at once, and often a change of schema among them."""
        groups = set(itertools.islice(self.groups, self.dice.choice([1, 2, 2, 3])))
        with contextlib.ExitStack() as stack:
            for group in filter(groups.__contains__, self.faults):
                if group == "database" and self.dice.random() < 0.5:
                    self.change_schema()
                name = next(self.names[group])
                stack.enter_context(self.faults[group][name]())
                self.done[name] += 1
                time.sleep(self.dice.uniform(0, 0.2))
            if "database" not in groups and self.dice.random() < 0.7:
                self.change_schema()
            time.sleep(self.dice.choice([0.05, 0.3, 0.7, 2.5]))
        self.rig.wait_trusted()
        time.sleep(self.dice.uniform(0.3, 1.5))
        self.judge_cached_rows()
        self.memory.append(self.rig.steady.daemon.memory())

    def meet(self, names):
        """These faults, one at a time."""
        for name in names:
            for fault in (faults[name] for faults in self.faults.values() if name in faults):
                with fault():
                    time.sleep(0.3)
                self.done[name] += 1
                self.rig.wait_trusted()

    def go(self, seconds, first=()):
        """Begins with the faults that are named in `first`, and ends at the first violation."""
        self.rig.wait_trusted()
        deadline = time.monotonic() + seconds
        reads = [lambda reader=reader: self.read(reader) for reader in self.readers()]
        reads.append(functools.partial(self.chase, self.readers()))
        with repeating(*(worker.step for worker in self.writers + self.lockers), *reads, pause=0.005):
            self.meet(first)
            self.round()
            while time.monotonic() < deadline and not self.history.violations:
                self.round()
                self.history.check()
        self.history.check()
        self.rig.wait_trusted()
        for node in self.rig.nodes:
            node.daemon.stop()
        counts = self.history.counts
        assert self.history.violations or counts["absent to the query guard"] > 10, counts
        assert self.history.violations or min(counts[name] for name in ("promised", "absent", "found")) > 100, counts
        return self


def fault_run(kind, folder, templates, seconds, seed, large_rows=20_000, binary=BINARY, first=()):
    with contextlib.ExitStack() as stack:
        return Run(Rig(kind, folder, templates, stack, large_rows, binary), seed).go(seconds, first)


def main(kind, seconds, seed):
    folder = Path(tempfile.mkdtemp(prefix=f"keysieve-faults-{kind}-"))
    print(f"{kind}: the nodes' logs are in {folder}, which stays if the run fails", file=sys.stderr)
    run = fault_run(kind, folder, folder, float(seconds), int(seed), large_rows=200_000)
    count = len(run.memory)
    quarters = [statistics.median(run.memory[i * count // 4:][:max(1, count // 4)]) / 2**20 for i in range(4)]
    print(json.dumps({"database": kind, "answers": run.history.counts, "faults": run.done,
                      "resident MiB in each quarter": [round(quarter, 1) for quarter in quarters],
                      "violations": list(map(str, run.history.violations[:10]))}, indent=1))
    # The first quarter is for the caches to fill.
    grew = quarters[3] > 1.1 * quarters[1] + 1
    if run.history.violations or grew:
        sys.exit(f"{kind}: {'the promise was broken' if run.history.violations else 'memory grew'}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
