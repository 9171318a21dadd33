"""The sharded table of a fault run, and its writer, which moves rows between shards and servers."""

import collections
import contextlib
import itertools
import time

from e2e.faults.load import DATABASE_ERRORS, ROWS_A_WRITER, IntegerTable, Writer

Shard = collections.namedtuple("Shard", "db name")


class ShardedTable(IntegerTable):
    """The tables part_N in two databases. Ids have no pattern of shards."""

    name = "part_*"
    guards = ["sharded", "sharded", "sharded-uncached", "sharded-bounded"]

    def __init__(self, databases):
        self.numbers = itertools.count()
        self.shards = [self.create(db, db) for db in databases * 2]

    def create(self, db, session):
        shard = Shard(db, f"part_{next(self.numbers)}")
        session.sql(f"CREATE TABLE {shard.name} (id BIGINT PRIMARY KEY, v INT)")
        return shard

    def stored(self, _session):
        rows = {}
        for db, name in self.shards:
            with contextlib.closing(db.another_session()) as session:
                rows.update(session.sql(f"SELECT id, v FROM {name}"))
        return rows


class ShardWriter(Writer):
    def __init__(self, table, first, history, readers, random):
        super().__init__(None, table, first, history, readers, random)
        self.sessions = {}
        self.rows = {}  # By key: its shard and value.
        self.ever_in = collections.defaultdict(set)  # By shard: the keys that it may have, if a write has failed.

    def session_on(self, db):
        if db not in self.sessions:
            self.sessions[db] = db.another_session()
        return self.sessions[db]

    def disconnect(self):
        while self.sessions:
            with contextlib.suppress(*DATABASE_ERRORS):
                self.sessions.popitem()[1].close()

    def connect(self):
        pass

    def write(self):
        kind = self.random.choice(["insert", "insert", "update", "move", "move", "move", "move", "delete"])
        if len(self.present) < 5 or (kind == "insert" and len(self.present) < ROWS_A_WRITER):
            return self.insert(self.random.choice(self.table.shards))
        # A few rows move again and again, and are the ones that are asked for.
        hot = [key for key in self.recent if key in self.present]
        key = self.random.choice(hot if kind == "move" and hot else self.present)
        self.present.remove(key)
        shard, value = self.rows.pop(key)
        if kind == "move":
            return self.move(key, value, shard)
        if kind == "update":
            self.rows[key] = shard, (value := next(self.values))
            return self.commit({key: value}, f"UPDATE {shard.name} SET v = {value} WHERE id = {key}",
                               session=self.session_on(shard.db))
        self.commit({key: None}, f"DELETE FROM {shard.name} WHERE id = {key}", session=self.session_on(shard.db))
        self.ever_in[shard].discard(key)
        return [key]

    def insert(self, shard):
        key, value = self.take_absent(), next(self.values)
        self.rows[key] = shard, value
        self.ever_in[shard].add(key)
        return self.commit({key: value}, f"INSERT INTO {shard.name} VALUES ({key}, {value})",
                           session=self.session_on(shard.db))

    def move(self, key, value, old):
        """The history has no write for it: the row must be there throughout."""
        new = self.random.choice([shard for shard in self.table.shards if shard != old])
        self.ever_in[new].add(key)
        self.session_on(new.db).sql(f"INSERT INTO {new.name} VALUES ({key}, {value})")
        self.session_on(old.db).sql(f"DELETE FROM {old.name} WHERE id = {key}")
        self.ever_in[old].discard(key)
        self.rows[key] = new, value
        self.present.append(key)
        self.history.counts["rows moved"] += 1
        return [key]

    def add_shard(self, _session):
        """It gets rows at once, and they are asked for. The oldest shard goes with its rows, if there are many."""
        self.disconnect()
        db = self.random.choice(self.table.shards).db
        self.table.shards.append(shard := self.table.create(db, self.session_on(db)))
        for _ in range(5):
            self.recent.extend(keys := self.insert(shard))
            self.random.choice(self.readers).ask(self.table, keys)
        same_place = [each for each in self.table.shards if each.db is db]
        if len(same_place) > 3:
            self.drop(same_place[0])

    def drop(self, shard):
        self.table.shards.remove(shard)
        keys = self.ever_in.pop(shard, set())
        self.present = [key for key in self.present if key not in keys]
        writes = [self.history.begin(key, None) for key in keys]
        self.session_on(shard.db).sql(f"DROP TABLE {shard.name}")
        for write in writes:
            write.end = time.monotonic()

    def alter_shard(self, _session):
        self.disconnect()
        db, name = self.random.choice(self.table.shards)
        self.session_on(db).script(f"ALTER TABLE {name} ADD COLUMN extra INT", f"ALTER TABLE {name} DROP COLUMN extra")
