"""The fault run: fault_run.py DATABASE SECONDS SEED. The seed picks the faults and the writes, not their timing."""

import collections
import contextlib
import itertools
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from fault_load import Reader, Writer
from fault_rig import Rig
from history import History
from promise import repeating
from rig.keysieve import BINARY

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
        self.writers = [Writer(rig.db, first, self.history, self.readers(), self.fork()) for first in (10**8, 10**9)]
        # This one waits for no node, so a node that is frozen or cut off falls behind it.
        self.writers.append(Writer(rig.db, 2 * 10**9, self.history, [], self.fork()))
        self.faults = rig.faults()
        self.groups = shuffled_cycle(self.faults, self.dice)
        self.names = {group: shuffled_cycle(faults, self.dice) for group, faults in self.faults.items()}
        self.changes = {**rig.schema_changes(self.writers[0]), "empty the table": self.empty_table}
        self.change_names = shuffled_cycle(self.changes, self.dice)

    def fork(self):
        return random.Random(self.dice.random())

    def readers(self):
        return [Reader(node, self.history, self.fork()) for node in self.rig.nodes]

    def read(self, reader):
        keys = [key for writer in self.writers for key in writer.some_keys()] + [reader.random.randrange(2, 10**8)]
        reader.ask(reader.random.sample(keys, len(keys)))

    def empty_table(self, session):
        rows = {key: None for writer in self.writers for key in writer.present}
        for writer in self.writers:
            writer.present.clear()
        statement = "DELETE FROM t" if self.rig.kind == "sqlite" else "TRUNCATE TABLE t"
        # Rows of writes that never returned go too. Nothing is promised about those.
        self.writers[0].commit(rows, statement, session=session)

    def change_schema(self):
        name = next(self.change_names)
        with contextlib.ExitStack() as stack:
            for writer in self.writers:
                stack.enter_context(writer.busy)
            self.changes[name](stack.enter_context(contextlib.closing(self.rig.db.another_session())))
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
        self.memory.append(self.rig.steady.daemon.memory())

    def go(self, seconds):
        """Ends at the first violation."""
        self.rig.wait_trusted()
        deadline = time.monotonic() + seconds
        reads = [lambda reader=reader: self.read(reader) for reader in self.readers()]
        with repeating(*(writer.step for writer in self.writers), *reads, pause=0.005):
            while time.monotonic() < deadline and not self.history.violations:
                self.round()
                self.history.check()
        self.history.check()
        self.rig.wait_trusted()
        for node in self.rig.nodes:
            node.daemon.stop()
        counts = self.history.counts
        assert self.history.violations or min(counts[name] for name in ("promised", "absent", "found")) > 100, counts
        return self


def fault_run(kind, folder, templates, seconds, seed, binary=BINARY):
    with contextlib.ExitStack() as stack:
        return Run(Rig(kind, folder, templates, stack, binary), seed).go(seconds)


def main(kind, seconds, seed):
    folder = Path(tempfile.mkdtemp(prefix=f"keysieve-faults-{kind}-"))
    print(f"{kind}: the nodes' logs are in {folder}, which stays if the run fails", file=sys.stderr)
    run = fault_run(kind, folder, folder, float(seconds), int(seed))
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
