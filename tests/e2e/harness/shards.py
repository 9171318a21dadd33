"""Two databases, east and west, whose tables orders_0 and so on are the shards of one guard."""

from rig.process import wait_until

GUARD = {"databases": ["east", "west"], "tables": ["orders_*"], "key": "id", "columns": ["*"]}


class Shards:
    """Each database starts with two tables. The row with id N is in orders_{N % 4}."""

    def __init__(self, east, west, serve):
        self.east, self.west, self.serve = east, west, serve

    def home(self, number):
        return self.east if number % 4 < 2 else self.west

    def make(self, columns="id BIGINT PRIMARY KEY, v INT", rows=40):
        for number in range(4):
            self.home(number).sql(f"CREATE TABLE orders_{number} ({columns})")
            if values := ", ".join(f"({key}, {number})" for key in range(number, rows, 4)):
                self.home(number).sql(f"INSERT INTO orders_{number} (id, v) VALUES {values}")
        return self

    @property
    def sections(self):
        return {"databases.east": {"url": self.east.url}, "databases.west": {"url": self.west.url}}

    def start(self, guard=None, guards=None, **sections):
        return self.serve(None, guards={"g": {**GUARD, **(guard or {})}, **(guards or {})},
                          **{**self.sections, **sections})


def wait_for_shards(daemon, count):
    wait_until(lambda: (status := daemon.status())["shards"]["count"] == count and status["state"] == "trusted")


def keys_of_the_last_scan(daemon):
    wait_until(lambda: not daemon.status()["rebuild"]["running"])
    return daemon.status()["rebuild"]["scanned"]
