"""The test of the promise that several suites run."""

import contextlib
import threading
import time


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


def count_denials(db, daemon, ids, guard="g"):
    """Inserts each id into t and looks it up at once. Every fourth is first looked up while absent."""
    denials = 0
    for key in ids:
        if key % 4 == 0:
            assert daemon.get(key, guard).status == 404
        db.sql("INSERT INTO t (id) VALUES (?)", key)
        status = daemon.get(key, guard, "check" if key % 3 == 0 else "lookup").status
        assert status in (200, 404)
        denials += status == 404
    return denials
