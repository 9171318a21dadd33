"""The writers and readers of a fault run."""

import collections
import contextlib
import http.client
import itertools
import json
import sqlite3
import threading
import time

import psycopg2
import pymysql

from history import Read
from resp import Error, Resp

DATABASE_ERRORS = (sqlite3.Error, pymysql.Error, psycopg2.Error)
SLACK = {"strict": 0, "bounded": 0.1}
ROWS_A_WRITER = 300


class Reader:
    """Asks one node, by each of its ways in turn."""

    def __init__(self, node, history, random):
        self.node, self.history, self.random = node, history, random
        self.http = self.resp = None

    def ask(self, keys):
        guard = self.random.choice(["strict", "strict", "strict", "bounded"])
        way = self.random.choice([self.lookup, self.check, self.batch, self.mget, self.mexists])
        keys = keys[:1] if way in (self.lookup, self.check) else keys
        start = time.monotonic()
        try:
            answers = way(guard, keys)
        except (OSError, http.client.HTTPException):
            answers = ["failed"] * len(keys)
            self.http = self.resp = None
        end = time.monotonic()
        via = f"{way.__name__} of {guard} on {self.node.name}"
        self.history.reads.extend(Read(key, start, end, answer, SLACK[guard], via)
                                  for key, answer in zip(keys, answers, strict=True))

    def request(self, method, path, body=None):
        self.http = self.http or http.client.HTTPConnection("127.0.0.1", self.node.http_port, timeout=4)
        self.http.request(method, path, body)
        response = self.http.getresponse()
        assert response.status in (200, 404, 503), response.read()
        return response.status, json.loads(response.read()).get("data")

    def command(self, *words):
        if not self.resp:
            self.resp = Resp(self.node.resp_port)
            self.resp.socket.settimeout(4)
        reply = self.resp(*words)
        assert not isinstance(reply, Error) or reply.startswith("UNAVAILABLE"), reply
        return reply

    @staticmethod
    def value(key, row):
        assert row is None or row["id"] == key, (key, row)
        return "absent" if row is None else row["v"]

    def lookup(self, guard, keys):
        status, row = self.request("GET", f"/v1/lookup/{guard}/{keys[0]}")
        return ["unavailable" if status == 503 else self.value(keys[0], row)]

    def check(self, guard, keys):
        return ["absent" if self.request("GET", f"/v1/check/{guard}/{keys[0]}")[0] == 404 else "maybe"]

    def batch(self, guard, keys):
        status, rows = self.request("POST", f"/v1/lookup/{guard}", json.dumps({"keys": keys}))
        return ["unavailable"] * len(keys) if status == 503 else list(map(self.value, keys, rows))

    def mget(self, guard, keys):
        rows = self.command("MGET", *(f"{guard}:{key}" for key in keys))
        if isinstance(rows, Error):
            return ["unavailable"] * len(keys)
        return [self.value(key, row and json.loads(row)) for key, row in zip(keys, rows)]

    def mexists(self, guard, keys):
        return ["maybe" if answer else "absent" for answer in self.command("BF.MEXISTS", guard, *keys)]


class Writer:
    """Owns the keys from `first` up. It looks up what it writes at once, if it has `readers`."""

    def __init__(self, db, first, history, readers, random):
        self.db, self.history, self.readers, self.random = db, history, readers, random
        self.session = None
        self.fresh = itertools.count(first)
        self.values = itertools.count(1)
        self.present = []
        self.absent = collections.deque(itertools.islice(self.fresh, 20))  # Those to be inserted next.
        self.recent = collections.deque([first], 20)
        self.busy = threading.Lock()

    def some_keys(self):
        return [self.random.choice(keys) for keys in (list(self.recent), list(self.absent), self.present[:]) if keys]

    def step(self):
        with self.busy:
            try:
                self.session = self.session or self.db.another_session()
                keys = self.write()
            except DATABASE_ERRORS:
                # The keys that it had taken are never written again, as their state is not known.
                if session := self.session:
                    self.session = None
                    with contextlib.suppress(*DATABASE_ERRORS):
                        session.close()
                return time.sleep(0.05)
        self.recent.extend(keys)
        if self.readers:
            self.random.choice(self.readers).ask(keys)

    def take_absent(self):
        self.absent.append(next(self.fresh))
        return self.absent.popleft()

    def take_present(self):
        return self.present.pop(self.random.randrange(len(self.present)))

    def write(self):
        """Returns the keys that it touched."""
        kind = self.random.choice(["insert", "insert", "insert many", "roll back", "update", "move", "delete"])
        if len(self.present) > ROWS_A_WRITER:
            kind = "delete"
        elif len(self.present) < 5:
            kind = "insert many"
        value = next(self.values)
        if kind == "update":
            key = self.take_present()
            return self.commit({key: value}, f"UPDATE t SET v = {value} WHERE id = {key}")
        if kind == "move":
            old, new = self.take_present(), self.take_absent()
            return self.commit({new: value, old: None}, f"UPDATE t SET id = {new}, v = {value} WHERE id = {old}")
        if kind == "delete":
            keys = [self.take_present() for _ in range(3)]
            return self.commit(dict.fromkeys(keys), f"DELETE FROM t WHERE id IN {tuple(keys)}")
        keys = [self.take_absent() for _ in range(1 if kind == "insert" else 3)]
        inserts = [f"INSERT INTO t (id, v) VALUES ({key}, {value})" for key in keys]
        if kind == "insert":
            return self.commit({keys[0]: value}, *inserts)
        if kind == "insert many":
            return self.commit(dict.fromkeys(keys, value), "BEGIN", *inserts, "COMMIT")
        for statement in ("BEGIN", *inserts, "ROLLBACK"):
            self.session.sql(statement)
        return keys

    def commit(self, changes, *statements, session=None):
        writes = [self.history.begin(key, value) for key, value in changes.items()]
        for statement in statements:
            (session or self.session).sql(statement)
        now = time.monotonic()
        for write, (key, value) in zip(writes, changes.items()):
            write.end = now
            if value is not None:
                self.present.append(key)
            elif len(self.absent) < 25:
                self.absent.appendleft(key)  # It comes back, while the filter still has it.
        return list(changes)
