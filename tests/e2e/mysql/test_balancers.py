"""An address that leads to several servers. All of keysieve's statements must stay on the one that it follows."""

import contextlib

from e2e.harness.promise import count_denials
from e2e.mysql.statement_splitter import StatementSplitter
from rig.process import wait_until

ROWS = range(1, 41)
READS = {"table": "t", "key": "id", "columns": ["*"], "filter": "none", "ttl": "0s", "null_ttl": "0s"}
GUARDS = {"g": {"table": "t", "key": "id"}, "reads": READS}


def fill(primary, other):
    """The other server lacks the rows, and has another idea of the table."""
    other.sql("CREATE TABLE t (old INT, id INT PRIMARY KEY)")
    primary.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    primary.fill("t", ROWS[0], ROWS[-1])


def assert_on_the_primary(daemon):
    for guard in GUARDS:
        assert daemon.get_many(ROWS, guard).data == [{"id": key} for key in ROWS]


def drop_idle_connections(db):
    for (number,) in db.sql("SELECT id FROM information_schema.processlist WHERE user = 'keysieve'"
                            " AND command = 'Sleep'"):
        with contextlib.suppress(Exception):
            db.sql(f"KILL {number}")


def test_a_balancer_with_a_stopped_replica(own_mysql, serve, put_proxy_before):
    primary, replica = own_mysql(), own_mysql()
    fill(primary, replica)
    replica.replicate(primary)
    replica.sql("STOP REPLICA")
    ports = [replica.server.port, *[primary.server.port] * 3]
    for turn in range(4):
        balancer = put_proxy_before(primary)
        balancer.balance(*ports[turn:], *ports[:turn])
        daemon = serve(primary, guards=GUARDS)
        for _ in range(3):
            assert_on_the_primary(daemon)
            daemon.rebuild()
        assert "untrusted" not in daemon.log and "cannot build" not in daemon.log
        daemon.stop()

    balancer = put_proxy_before(primary)
    balancer.balance(*ports)
    daemon = serve(primary, guards=GUARDS)
    primary.server.kill()
    balancer.balance(replica.server.port)
    wait_until(lambda: "leads to another server" in daemon.get(1, "reads").text)
    assert {daemon.get(key, "reads").status for key in ROWS} == {503}


def test_a_balancer_with_a_writable_clone(own_mysql, serve, put_proxy_before):
    primary, clone = own_mysql("--server-id=7"), own_mysql()
    fill(primary, clone)
    clone.server.stop()
    if not clone.mariadb:
        (clone.server.folder / "auto.cnf").write_bytes((primary.server.folder / "auto.cnf").read_bytes())
    # On another loopback address it can have the same port, so that all which names a server is equal.
    clone.server.port = primary.server.port
    clone.server.host = "127.0.0.2"
    clone.server.start("--server-id=7")
    balancer = put_proxy_before(primary)
    balancer.balance(*[primary.server.port] * 3, ("127.0.0.2", primary.server.port))
    daemon = serve(primary, guards=GUARDS)
    for _ in range(5):
        assert_on_the_primary(daemon)
        daemon.rebuild()
        drop_idle_connections(primary)
        daemon.settle()
    assert count_denials(primary, daemon, range(100, 140)) == 0


def test_a_proxy_that_sends_some_statements_to_another_server(own_mysql, serve):
    primary, other = own_mysql(), own_mysql()
    fill(primary, other)
    for db in (primary, other):
        db.sql("ALTER USER keysieve IDENTIFIED BY ''")
    with contextlib.closing(StatementSplitter(primary.server.port, other.server.port)) as splitter:
        primary.url = f"mysql://keysieve@127.0.0.1:{splitter.port}/shop"
        daemon = serve(primary, guards=GUARDS)
        for _ in range(8):
            assert_on_the_primary(daemon)
            daemon.rebuild()
        assert count_denials(primary, daemon, range(100, 140)) == 0
        assert "untrusted" not in daemon.log and splitter.diverted > 20
        daemon.stop()
