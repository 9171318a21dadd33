"""The Java query guard, with HikariCP and real drivers. The scenarios are in programs/jdbc."""

import os
import subprocess

import pytest

from e2e.harness.java_app import JAVA, jdbc_class_path, make_tenants
from rig.process import free_port

pytestmark = [pytest.mark.frameworks, pytest.mark.xdist_group("java")]

GUARDS = {"g": {"table": "t", "key": "id"}, "text": {"table": "t", "key": "v", "false_positive_rate": 1e-9}}


@pytest.fixture
def play(db, serve, java_app):
    """Runs scenarios of a program, and returns the library's log."""
    def run(program, *scenarios):
        result = subprocess.run([*JAVA, "-cp", jdbc_class_path(java_app), program, *scenarios], capture_output=True,
                                text=True, timeout=300, env={**os.environ, **environment})
        print(result.stdout)
        assert result.returncode == 0, result.stderr
        return result.stderr

    environment = make_tenants(db)
    daemon = serve(db, guards=GUARDS, listen={"token": "secret"})
    environment.update(KEYSIEVE_URL=f"http://127.0.0.1:{daemon.port}", CLOSED_URL=f"http://127.0.0.1:{free_port()}")
    return run


@pytest.mark.parametrize("db", ["sqlite-wal", "mysql", "postgres"], indirect=True)
def test_the_application_gets_what_the_database_would_have_given(play):
    log = play("Results", "shapes", "keysInOtherTypes", "labelWithTheKeyInIt", "callsThatAreNotOnTheTape",
               "alteredTable")
    assert "WARNING" not in log and "SEVERE" not in log


@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_a_session_finds_the_rows_that_only_it_can_see(play):
    log = play("OwnRows", "transactions", "readOnlyTransactions", "leftInThePool", "poolThatBeginsTransactions",
               "otherPools", "tenantChosenBelowTheGuard")
    assert log.count("WARNING: keysieve") == 1 and "Wrap each pool behind it" in log and "SEVERE" not in log


@pytest.mark.parametrize("db", ["sqlite-wal"], indirect=True)
def test_it_asks_only_where_that_pays_and_stops_after_a_wrong_answer(play):
    log = play("Asking", "ordinaryTraffic", "imports", "floodThroughFewServerThreads", "pause", "wrongAnswer",
               "oneTimeout", "keptConnections")
    assert log.count("no guard has that table") == log.count("SEVERE: keysieve called a row absent") == 1


@pytest.mark.parametrize("db", ["mariadb", "postgres"], indirect=True)
def test_spring_is_set_up_by_two_properties_and_passes_over_a_node_that_is_down(play):
    log = play("Frameworks", "properties", "jdbcTemplate", "hibernate")
    assert "another node is asked" in log and "SEVERE" not in log
    assert "WARNING: keysieve guards a com.zaxxer.hikari.HikariDataSource, which can now be injected only" in log


@pytest.mark.parametrize("db", ["mariadb"], indirect=True)
def test_it_stays_out_of_the_way_and_ordinary_traffic_does_not_weaken_it(play):
    log = play("Manners", "unwrap", "evict", "exhaustedPool", "ordinaryWork", "listsOfAnyLength", "pausedList",
               "olderDaemon")
    assert log.count("SEVERE") == log.count("this keysieve has no query guard, and needs an upgrade") == 1
