"""A file mirror as an application reads it: examples/php/Mirror.php, on the C API of this build's library."""

import contextlib
import os
import subprocess
from pathlib import Path

from rig import ROOT
from rig.keysieve import BINARY

LIBRARY = os.environ.get("KEYSIEVE_LIBRARY") or Path(BINARY).with_name("libkeysieve.so")


@contextlib.contextmanager
def mirror_reader(path):
    """Gives a function that says whether the mirror denies a key."""
    with subprocess.Popen(["php", ROOT / "tests/e2e/programs/mirror.php", path, LIBRARY],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as php:
        def absent(key):
            print(key, file=php.stdin)
            return {"absent\n": True, "maybe\n": False}[php.stdout.readline()]

        yield absent
    assert php.returncode == 0
