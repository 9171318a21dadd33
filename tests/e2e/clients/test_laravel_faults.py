"""Laravel's workers in a flood, beside writers and tenants, while keysieve fails in each way."""

import contextlib
import itertools
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.clients.test_laravel import GUARDS, coupons, start  # noqa: F401
from e2e.clients.test_laravel_queries import FIND, add_tenant, begin, worker  # noqa: F401
from rig.process import free_port, freeze, wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.long]

ROUNDS_A_PHASE = 2


class Load:
    """Each of its callers checks every result. `rounds` counts how often each has done all its work."""

    def __init__(self, switch, back):
        self.switch, self.back = switch, back
        self.ids = itertools.count(10_000)
        self.committed = [8]
        self.answered = 0
        self.rounds = {}
        self.stopped = threading.Event()

    def flood(self, request):
        results, reads = request(FIND, ["rule", f"none{random.random()}"])
        assert results == [None, False]
        self.answered += reads == 0
        assert request(["exists", self.committed[-1]], ["exists", 999])[0] == [True, False]

    def write(self, request):
        key, dropped = next(self.ids), next(self.ids)
        assert request(["find", key], ["begin"], ["insert", key], ["find", key], ["rule", f"new{key}"], ["bind", key],
                       ["check", key], ["commit"])[0] == [None, f"new{key}", True, f"new{key}", True]
        self.committed.append(key)
        assert request(["find", key], ["begin"], ["insert", dropped], ["find", dropped], ["rollBack"],
                       ["find", dropped])[0] == [f"new{key}", f"new{dropped}", None]

    def visit_tenants(self, request, ways):
        assert request(["add connection"], ["find", 999, "tenant"], FIND)[0] == ["tenant", None]
        for way in ways:
            assert request(way, FIND, ["bind", 7], ["check", 999])[0] == ["tenant", "own", True], way

    def stay_with_a_tenant(self, request):
        """On a connection that outlives its requests."""
        request(["pdo", self.switch])
        assert [request(FIND, ["check", 999])[0] for _ in range(3)] == [["tenant", True]] * 3
        assert request(["statement", self.back], FIND)[0] == [None]

    def repeat(self, name, *works):
        while not self.stopped.is_set():
            for work in works:
                work()
            self.rounds[name] = self.rounds.get(name, 0) + 1


@pytest.mark.parametrize("db", ["mysql", "postgres"], indirect=True)
def test_no_answer_is_wrong(db, serve, begin, worker, put_proxy_before):  # noqa: F811
    load = Load(*add_tenant(coupons(db)))
    proxy = put_proxy_before(db)
    port = free_port()

    def start_daemon():
        return serve(db, guards=GUARDS, listen={"http": f"127.0.0.1:{port}", "token": "secret"})

    daemon = start_daemon()
    shared = {"daemon": daemon, "KEYSIEVE_TIMEOUT": "0.2"}
    _, site, first = begin(db, **shared)
    second, third = (begin(db, app=site.app, **shared)[2] for _ in range(2))
    lasting = worker(db, APP_RUNNING_IN_CONSOLE="false", **shared)
    ways = [["connectUsing"], ["purge"], ["reconnect"], ["statement", load.switch], ["pdo", load.switch]]
    callers = {
        "flood": [lambda: load.flood(first)],
        "writer": [lambda: load.write(second)],
        "tenants": [lambda: load.visit_tenants(third, random.sample(ways, 2))],
        "lasting": [lambda: load.stay_with_a_tenant(lasting), lambda: load.write(lasting), lambda: load.flood(lasting)],
    }

    def wait_for(condition):
        wait_until(lambda: [run.result() for run in runs if run.done()] or condition(), 60)

    def let_each_work():
        before = dict(load.rounds)
        wait_for(lambda: all(load.rounds.get(name, 0) >= before.get(name, 0) + ROUNDS_A_PHASE for name in callers))

    def recover():
        before = load.answered
        wait_for(lambda: load.answered >= before + 5)
        let_each_work()

    with ThreadPoolExecutor(len(callers)) as pool, contextlib.ExitStack() as stack:
        stack.callback(load.stopped.set)
        runs = [pool.submit(load.repeat, name, *works) for name, works in callers.items()]
        recover()

        freeze(daemon.process)
        let_each_work()
        daemon.process.send_signal(signal.SIGCONT)
        recover()

        for link in proxy.links:
            link.frozen = link.is_feed
        let_each_work()
        proxy.cut()
        recover()

        daemon.kill()
        let_each_work()
        start_daemon()
        recover()
    assert [run.result() for run in runs] == [None] * len(callers)
    assert not [line for line in site.log if not line.startswith("WARNING")]
    print(load.rounds, load.answered, "requests were answered without a read")
