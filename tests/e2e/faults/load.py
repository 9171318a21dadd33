"""The writers and readers of a fault run."""

import collections
import contextlib
import http.client
import itertools
import json
import re
import sqlite3
import threading
import time
from urllib.parse import quote

import psycopg2
import pymysql

from e2e.faults.history import Read
from e2e.harness.resp import Error, Resp

DATABASE_ERRORS = (sqlite3.Error, pymysql.Error, psycopg2.Error)
SLACK = {"bounded": 0.1, "sharded-bounded": 0.1}
ROWS_A_WRITER = 300


def first_of(data):
    """A guard that serves lists is on SoftTable, where a key's two rows change together."""
    if not isinstance(data, list):
        return data
    assert len(data) == 2 and data[0]["n"] < data[1]["n"] and data[0]["v"] == data[1]["v"], data
    return data[0]


def path_of(key):
    return "/".join(map(quote, str(key).split(":")))


class Table:
    """The run knows each key by a number. These give the statements that write it."""

    live = "v > 0"

    @property
    def find(self):
        return f"SELECT * FROM {self.name.replace('*', '0')} WHERE id = ?"

    def stored(self, session):
        return dict(session.sql(f"SELECT id, v FROM {self.name} WHERE {self.live}"))

    def is_key(self, number):
        return f"id = {self.literal(number)}"

    def insert(self, number, value):
        return f"INSERT INTO {self.name} (id, v) VALUES ({self.literal(number)}, {value})"

    def update(self, number, value):
        return f"UPDATE {self.name} SET v = {value} WHERE {self.is_key(number)}"

    def move(self, old, new, value):
        return [f"UPDATE {self.name} SET id = {self.literal(new)}, v = {value} WHERE {self.is_key(old)}"]

    def delete(self, numbers):
        return [f"DELETE FROM {self.name} WHERE {' OR '.join(map(self.is_key, numbers))}"]


class IntegerTable(Table):
    """Small. A key is its number."""

    name = "t"
    guards = ["strict", "strict", "fresh", "bounded"]
    key = literal = spelling = staticmethod(int)


class TextTable(Table):
    """Large, with rows that nobody writes under the first numbers."""

    name = "s"
    guards = ["text", "text", "uncached"]

    def __init__(self, ignores_case):
        self.ignores_case = ignores_case

    @staticmethod
    def key(number):
        return f"Sku-é-{number}"

    def literal(self, number):
        return f"'{self.key(number)}'"

    def spelling(self, number):
        """As clients ask for it."""
        return self.key(number).swapcase() if self.ignores_case and number % 2 else self.key(number)


class SoftTable(TextTable):
    """Its key is (shop, id), with two rows each. The keys of DORMANT keep their rows, and only `live` changes."""

    name = "c"
    guards = ["composite", "composite", "lists"]
    live = "live = 1"
    find = "SELECT * FROM c WHERE shop = ? AND id = ? AND live = 1"
    FIRST = 4 * 10**9
    DORMANT = range(FIRST, FIRST + 5000, 2)

    def spelling(self, number):
        return f"{number % 3}:{super().spelling(number)}"

    def is_key(self, number):
        return f"shop = {number % 3} AND {super().is_key(number)}"

    def rows(self, numbers, value, live):
        rows = [f"({number % 3}, {self.literal(number)}, {value}, {live})" for number in numbers]
        return f"INSERT INTO c (shop, id, v, live) VALUES {', '.join(rows * 2)}"

    def insert(self, number, value):
        if number in self.DORMANT:
            return f"UPDATE c SET live = 1, v = {value} WHERE {self.is_key(number)}"
        return self.rows([number], value, live=1)

    def move(self, old, new, value):
        if old not in self.DORMANT and new not in self.DORMANT:
            return [f"UPDATE c SET shop = {new % 3}, id = {self.literal(new)}, v = {value} WHERE {self.is_key(old)}"]
        return [self.insert(new, value), *self.delete([old])]

    def delete(self, numbers):
        return [f"{'UPDATE c SET live = 0' if number in self.DORMANT else 'DELETE FROM c'} WHERE {self.is_key(number)}"
                for number in numbers]


class Reader:
    """Asks one node, by each of its ways in turn."""

    def __init__(self, node, history, random):
        self.node, self.history, self.random = node, history, random
        self.http = self.resp = self.table = None

    def ask(self, table, keys):
        guard = self.random.choice(table.guards)
        way = self.random.choice([self.lookup, self.check, self.checks, self.batch, self.mget, self.mexists,
                                  self.gate, self.query])
        keys = keys[:1] if way in (self.lookup, self.check, self.gate, self.query) else keys
        self.table, slack = table, 0 if way == self.query else SLACK.get(guard, 0)
        start = time.monotonic()
        try:
            answers = [self.value(table.key(key), answer)
                       for key, answer in zip(keys, way(guard, list(map(table.spelling, keys))), strict=True)]
        except (OSError, http.client.HTTPException):
            answers = ["failed"] * len(keys)
            self.http = self.resp = None
        end = time.monotonic()
        via = f"{way.__name__} of {guard} on {self.node.name}"
        self.history.reads.extend(Read(key, start, end, answer, slack, via, guard == "fresh")
                                  for key, answer in zip(keys, answers, strict=True))

    def request(self, method, path, body=None):
        self.http = self.http or http.client.HTTPConnection("127.0.0.1", self.node.http_port, timeout=4)
        self.http.request(method, path, body)
        response = self.http.getresponse()
        assert response.status in (200, 404, 429, 503), response.read()
        reply = json.loads(response.read() or "{}")
        return response.status, reply.get("data", reply.get("absent"))

    def command(self, *words):
        if not self.resp:
            self.resp = Resp(self.node.resp_port)
            self.resp.socket.settimeout(4)
        reply = self.resp(*words)
        assert not isinstance(reply, Error) or reply.startswith("UNAVAILABLE"), reply
        return reply

    @staticmethod
    def value(key, row):
        if isinstance(row, str):
            return row
        row = first_of(row)
        assert row is None or row["id"] == key, (key, row)
        return "absent" if row is None else row["v"]

    def lookup(self, guard, keys):
        status, row = self.request("GET", f"/v1/lookup/{guard}/{path_of(keys[0])}")
        return ["unavailable" if status == 503 else row]

    def check(self, guard, keys):
        return ["absent" if self.request("GET", f"/v1/check/{guard}/{path_of(keys[0])}")[0] == 404 else "maybe"]

    def gate(self, guard, keys):
        """A refusal is held to the promise too."""
        path = f"/v1/gate/{guard}/{path_of(keys[0])}{self.random.choice(['', ';'])}"
        return ["absent" if self.request("GET", path)[0] in (404, 429) else "maybe"]

    def query(self, _guard, keys):
        """With the session that a writer last had, which may be of an earlier run of the server."""
        statement = {"session": self.node.session, "sql": self.table.find, "params": str(keys[0]).split(":")}
        absent = self.request("POST", "/v1/query", json.dumps(statement))[1]
        self.history.counts["absent to the query guard"] += bool(absent)
        return ["absent" if absent else "maybe"]

    def checks(self, guard, keys):
        status, answers = self.request("POST", f"/v1/check/{guard}", json.dumps({"keys": keys}))
        return ["unavailable"] * len(keys) if status == 503 else ["maybe" if each else "absent" for each in answers]

    def batch(self, guard, keys):
        status, rows = self.request("POST", f"/v1/lookup/{guard}", json.dumps({"keys": keys}))
        return ["unavailable"] * len(keys) if status == 503 else rows

    def mget(self, guard, keys):
        rows = self.command("MGET", *(f"{guard}:{key}" for key in keys))
        if isinstance(rows, Error):
            return ["unavailable"] * len(keys)
        return [row and json.loads(row) for row in rows]

    def mexists(self, guard, keys):
        return ["maybe" if answer else "absent" for answer in self.command("BF.MEXISTS", guard, *keys)]


class Writer:
    """Owns the keys from `first` up. It looks up what it writes at once, if it has `readers`."""

    def __init__(self, db, table, first, history, readers, random):
        self.table = table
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

    def connect(self):
        if not self.session:
            self.session = self.db.another_session()
            for node in (reader.node for reader in self.readers):
                [(node.session,)] = self.session.sql(node.session_sql)

    def disconnect(self):
        if session := self.session:
            self.session = None
            with contextlib.suppress(*DATABASE_ERRORS):
                session.close()

    def step(self):
        with self.busy:
            try:
                self.connect()
                keys = self.write()
            except DATABASE_ERRORS as error:
                if re.search("too many c|slots are reserved", str(error), re.I):
                    self.history.violations.append(("the application got no connection", error))
                # The keys that it had taken are never written again, as their state is not known.
                self.disconnect()
                return time.sleep(0.05)
        self.recent.extend(keys)
        if self.readers:
            self.random.choice(self.readers).ask(self.table, keys)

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
        value, table = next(self.values), self.table
        if kind == "update":
            key = self.take_present()
            return self.commit({key: value}, table.update(key, value))
        if kind == "move":
            old, new = self.take_present(), self.take_absent()
            return self.commit({new: value, old: None}, *table.move(old, new, value))
        if kind == "delete":
            keys = [self.take_present() for _ in range(3)]
            return self.commit(dict.fromkeys(keys), *table.delete(keys))
        keys = [self.take_absent() for _ in range(1 if kind == "insert" else 3)]
        inserts = [table.insert(key, value) for key in keys]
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


class Locker:
    """Locks rows that nobody else locks, without waiting, as a job queue does. Only keysieve could be in its way."""

    ROWS = range(1, 4)

    def __init__(self, db, table, history, random):
        self.db, self.table, self.history, self.random = db, table, history, random
        self.session = None
        self.busy = threading.Lock()

    def step(self):
        how = self.random.choice(["NOWAIT", "SKIP LOCKED"])
        key = self.table.literal(self.random.choice(self.ROWS))
        with self.busy:
            try:
                self.session = self.session or self.db.another_session()
                if not self.session.sql(f"SELECT id FROM {self.table.name} WHERE id = {key} FOR UPDATE {how}"):
                    self.history.violations.append(("a free row was skipped", key))
                self.history.counts["locks taken"] += 1
            except DATABASE_ERRORS as error:
                if "lock" in str(error).lower():
                    self.history.violations.append(("a free row was locked", key, error))
                self.session = None
                time.sleep(0.05)
