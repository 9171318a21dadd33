"""Folders that are slow to make, and that all of a run's workers can share."""

import fcntl
import shutil


def made_once(folder, make):
    """The first process to ask calls make(folder), and the others wait for it. Returns `folder`."""
    with folder.with_name(f"{folder.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := folder.with_name(f"{folder.name}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder
