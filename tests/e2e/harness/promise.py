"""The test of the promise that several suites run."""

import contextlib
import functools
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def repeating(*actions, pause=0.0):
    """Repeats each action in a thread of its own while the block runs."""
    stop = threading.Event()
    failures = []

    def repeat(action):
        try:
            while not stop.is_set():
                action()
                time.sleep(pause)
        except Exception as failure:
            failures.append(failure)

    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures


@contextlib.contextmanager
def in_step(keys, every):
    """Gives the keys to loop over. Each action of `every` runs beside that loop in a thread of its own, once for so
    many keys. On a busy machine, actions that went by the clock would pile up work and slow the loop further."""
    due = {action: threading.Event() for action in every}

    def when_due(action):
        if due[action].wait(0.05):
            due[action].clear()
            action()

    def take(count, key):
        for action, period in every.items():
            if count % period == 0:
                due[action].set()
        return key

    with repeating(*(functools.partial(when_due, action) for action in every)):
        yield map(take, itertools.count(), keys)  # Unlike a generator, threads can share it.


def count_denials(db, daemon, ids, guard="g"):
    """Inserts each id into t and looks it up at once. Every fourth is first looked up while absent."""
    denials = 0
    for key in ids:
        if key % 4 == 0:
            assert daemon.status_of(key, guard) == 404
        db.sql("INSERT INTO t (id) VALUES (?)", key)
        status = daemon.status_of(key, guard, "check" if key % 3 == 0 else "lookup")
        assert status in (200, 404)
        denials += status == 404
    return denials


def count_denials_in_sessions(db, daemon, ids, *setup, sessions=8):
    """The same in several sessions at once, whose lookups share fences. Each first runs the statements `setup`."""
    def count(_):
        with contextlib.closing(db.another_session()) as session:
            session.script(*setup)
            return count_denials(session, daemon, shared)

    shared = iter(ids)
    with ThreadPoolExecutor(sessions) as pool:
        return sum(pool.map(count, range(sessions)))
