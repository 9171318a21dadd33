"""What writers did and what readers were told, and the checker that holds one against the other."""

import collections
import dataclasses
import math
import time


@dataclasses.dataclass
class Write:
    value: int | None  # None for a delete.
    start: float
    end: float = math.inf  # Unless its commit has returned, it may take effect at any time, or never.


# `answer` is "absent", "maybe", "unavailable", "failed" or a row's value. `slack` is the guard's max_staleness.
Read = collections.namedtuple("Read", "key start end answer slack via fresh", defaults=[False])


class History:
    """The writes to one key must not overlap. A transaction that is rolled back is not recorded."""

    def __init__(self):
        self.writes = collections.defaultdict(list)
        self.reads = collections.deque()
        self.counts = collections.Counter()
        self.violations = []

    def begin(self, key, value):
        """Call this before the write is sent, and set the result's `end` once its commit has returned."""
        self.writes[key].append(write := Write(value, time.monotonic()))
        return write

    def check(self):
        """Judges and forgets the reads so far. Writers and readers may go on meanwhile."""
        for _ in range(len(self.reads)):
            read = self.reads.popleft()
            writes = [write for write in self.writes.get(read.key, []) if write.start <= read.end]
            # The row must exist if the last write that had returned made it, and no delete has begun since.
            returned = [i for i, write in enumerate(writes) if write.end < read.start - read.slack]
            promised = bool(returned) and all(write.value is not None for write in writes[returned[-1]:])
            found = isinstance(read.answer, int)
            self.counts["found" if found else read.answer] += 1
            self.counts["promised"] += promised and read.answer != "failed"
            if promised and read.answer == "absent":
                self.violations.append(("wrong absent", read, writes[-3:]))
            elif found and all(write.value != read.answer for write in writes):
                self.violations.append(("a row that was never committed", read, writes[-3:]))
            elif found and read.fresh and returned:
                self.counts["fresh rows"] += 1
                if all(write.value != read.answer for write in writes[returned[-1]:]):
                    self.violations.append(("stale row", read, writes[-3:]))
