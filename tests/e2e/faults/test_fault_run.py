"""The short form of the fault run, and proof that its checker can fail."""

import math
from pathlib import Path

import pytest

from e2e.faults.history import History, Read, Write
from e2e.faults.run import DATABASES, fault_run
from e2e.harness.servers import skip_unless_installed
from rig.keysieve import BINARY


@pytest.mark.long
@pytest.mark.parametrize("kind", DATABASES)
def test_the_promise_holds_under_faults(kind, tmp_path, templates):
    skip_unless_installed(kind)
    bad_day = ["run a batch job", "delete many rows", "crowd the database"]
    assert fault_run(kind, tmp_path, templates, seconds=30, seed=1, first=bad_day).history.violations == []


@pytest.mark.long
@pytest.mark.parametrize("kind", ["sqlite", "mariadb", "postgres"])
def test_a_build_without_the_fence_is_caught(kind, tmp_path, templates):
    run = fault_run(kind, tmp_path, templates, seconds=90, seed=1,
                    binary=Path(BINARY).parent / "tests/keysieve_unfenced")
    assert {violation[0] for violation in run.history.violations} - {"stale row"} == {"wrong absent"}


@pytest.mark.parametrize("writes, answer, slack, verdict", [
    ([(7, 1, 2)], "absent", 0, "wrong absent"),
    ([(7, 1, 2), (8, 3, 20)], "absent", 0, "wrong absent"),
    ([(7, 1, 2), (None, 12, 13)], "absent", 0, "wrong absent"),
    ([(7, 1, 2), (None, 3, 4), (8, 5, 6)], "absent", 0, "wrong absent"),
    ([(7, 1, 2)], "absent", 9, None),
    ([(7, 9, 10.5)], "absent", 0, None),
    ([(7, 1, math.inf)], "absent", 0, None),
    ([(7, 1, 2), (None, 10.5, 13)], "absent", 0, None),
    ([(7, 1, 2)], "unavailable", 0, None),
    ([(7, 1, 2), (None, 3, 4)], 7, 0, None),
    ([(7, 1, 2)], 8, 0, "a row that was never committed"),
    ([(7, 12, 13)], 7, 0, "a row that was never committed"),
])
def test_the_checker_on_a_read_from_10_to_11(writes, answer, slack, verdict):
    history = History()
    history.writes["k"] = [Write(*write) for write in writes]
    history.reads.append(Read("k", 10, 11, answer, slack, ""))
    history.check()
    assert [violation[0] for violation in history.violations] == ([verdict] if verdict else [])


@pytest.mark.parametrize("answer, stale", [(7, True), (8, False), (9, False)])
def test_the_checker_on_a_fresh_read(answer, stale):
    history = History()
    history.writes["k"] = [Write(7, 1, 2), Write(8, 3, 4), Write(9, 10.5, 12)]
    history.reads.append(Read("k", 10, 11, answer, 0, "", fresh=True))
    history.check()
    assert bool(history.violations) == stale
