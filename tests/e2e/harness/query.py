"""The query guard, as a client uses it."""

from e2e.harness.databases import Mysql, Postgres


def kind_of(db):
    return "mysql" if isinstance(db, Mysql) else "postgres" if isinstance(db, Postgres) else "sqlite"


def session_of(daemon, db):
    return db.sql(daemon.request("GET", f"/v1/query/session/{kind_of(db)}").json["sql"])[0][0]


class Asker:
    """Asks about the statements of the session that `db` has now."""

    def __init__(self, daemon, db):
        self.daemon, self.session = daemon, session_of(daemon, db)

    def reply(self, sql, *params):
        params = [{"hex": each.hex()} if isinstance(each, bytes) else each for each in params]
        reply = self.daemon.request("POST", "/v1/query", {"session": self.session, "sql": sql, "params": params})
        assert reply.status == 200, reply
        return reply.json

    def __call__(self, sql, *params):
        return self.reply(sql, *params)["absent"]
