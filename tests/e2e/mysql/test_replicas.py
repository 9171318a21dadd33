"""A server whose binlog may lack commits that have returned elsewhere, and what it costs to rule that out."""

import contextlib
import time

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from rig.keysieve import write_config
from rig.process import free_port, wait_until


def make_table(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
    return db


def add_channel(replica, primary, channel=""):
    """A channel that applies nothing for an hour. Returns what names it in START, STOP and RESET."""
    file, position = primary.binlog_head()
    word = "MASTER" if replica.mariadb else "SOURCE"
    name = f"'{channel}'" if replica.mariadb else f"FOR CHANNEL '{channel}'"
    options = (f"TO {word}_HOST = '127.0.0.1', {word}_PORT = {primary.server.port}, {word}_USER = 'root',"
               f" {word}_LOG_FILE = '{file}', {word}_LOG_POS = {position}, {word}_DELAY = 3600")
    replica.sql(f"CHANGE MASTER {name} {options}" if replica.mariadb else f"CHANGE REPLICATION SOURCE {options} {name}")
    return name


def drop_channel(replica, name):
    replica.script(f"STOP REPLICA {name}", f"RESET REPLICA {name} ALL"
                   if replica.mariadb else f"RESET REPLICA ALL {name}")


@pytest.fixture
def doctor(tmp_path):
    def ask(db, **database):
        config = write_config(tmp_path / "k.toml", db.url, {"g": {"table": "t", "key": "id"}}, database)
        return run("doctor", "--config", config).stdout

    return ask


@pytest.mark.parametrize("channel", ["", "second"])
def test_a_writable_replica_is_refused_until_it_is_promoted(mysql, own_mysql, doctor, channel):
    replica = make_table(own_mysql("--log-slave-updates=ON"))
    name = add_channel(replica, mysql, channel)
    for step in ("START", "STOP"):
        replica.sql(f"{step} REPLICA {name}")
        assert "allow_replica" in doctor(replica)
        assert doctor(replica, allow_replica=True).startswith("ok")
    drop_channel(replica, name)
    if replica.mariadb:
        assert "warning: the server has been a replica" in doctor(replica) and "blocker" not in doctor(replica)
        replica.sql("GRANT SLAVE MONITOR ON *.* TO keysieve")
    assert doctor(replica).startswith("ok")
    add_channel(replica, mysql, channel)
    assert "allow_replica" in doctor(replica)


def test_a_server_that_becomes_a_replica_while_it_is_followed(mysql, own_mysql, serve, doctor):
    db = make_table(own_mysql("--log-slave-updates=OFF"))
    daemon = serve(db)
    name = add_channel(db, mysql)
    wait_until(lambda: daemon.get(8).status == 503, 5)
    assert "_updates under [mysqld]" in doctor(db, allow_replica=True)
    drop_channel(db, name)
    daemon.wait_trusted(generation=2)
    assert daemon.get(8).source == "filter"


@pytest.mark.parametrize("rotated", [False, True])
def test_the_first_fence_after_a_switchover_fails(mysql, serve, rotated):
    """The fence has another form in the first file, where it must also rule out a reset."""
    make_table(mysql).script(*["FLUSH BINARY LOGS"] * rotated)
    daemon = serve(mysql)
    try:
        for generation in range(2, 5):
            assert daemon.get(8).source == "filter"
            mysql.sql("SET GLOBAL read_only = ON")
            assert daemon.get(8).status == 503
            mysql.sql("SET GLOBAL read_only = OFF")
            daemon.wait_trusted(generation)
    finally:
        mysql.sql("SET GLOBAL read_only = OFF")


def test_what_fences_cost(own_mysql, serve):
    db = make_table(own_mysql())
    daemon = serve(db, {"audit_rate": 0, "false_positive_rate": 1e-6})
    start, before = time.monotonic(), db.counter("Questions")
    time.sleep(2)
    assert db.counter("Questions") - before <= 5 * (time.monotonic() - start)
    start, before, fences = time.monotonic(), db.counter("Questions"), daemon.metric("fences_total")
    assert {daemon.get(key).source for key in range(100, 300)} == {"filter"}
    statements = db.counter("Questions") - before
    assert statements <= 2 * (daemon.metric("fences_total") - fences) + 5 * (time.monotonic() - start + 1)


def galera(start_mysql, port, peer, *options):
    return start_mysql("mariadb", "--wsrep-on=ON", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
                       f"--wsrep-cluster-address=gcomm://{peer}", f"--wsrep-node-address=127.0.0.1:{port}",
                       f"--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{port};gcache.size=1M",
                       "--innodb-autoinc-lock-mode=2", *options)


def test_a_galera_node_must_log_the_other_nodes_writes(start_mysql, doctor):
    with galera(start_mysql, free_port(), "") as server, contextlib.closing(Mysql(server)) as db:
        make_table(db)
        for allow_replica in (False, True):
            assert "Galera node" in doctor(db, allow_replica=allow_replica)
