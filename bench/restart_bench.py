"""A restart from a snapshot of 100 million keys, beside reading that file."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import shop
from rig import ROOT
from rig.keysieve import BINARY

ROWS = 100_000_000
ROUNDS = 15


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:  # On a disk, as /tmp may not be.
        folder = Path(name)
        url = shop.sqlite_coupons(folder, ROWS)
        snapshot = folder / "coupon.snapshot"

        (folder / "k.toml").write_text(f'state_dir = "."\n[database]\nurl = "{url}"\n[listen]\nhttp = "127.0.0.1:0"\n'
                                       '[guards.coupon]\ntable = "coupons"\nkey = "id"\nfilter = "blocked"\n')

        def start(reason: str = "from its snapshot") -> float:
            """From the start of the process until it logs that the guard is built."""
            begin = time.monotonic()
            with subprocess.Popen([BINARY, "serve", "--config", folder / "k.toml"], text=True,
                                  stderr=subprocess.PIPE) as process:
                line = next(line for line in process.stderr or [] if "built generation" in line)
                took = time.monotonic() - begin
                process.terminate()
                process.communicate()
            if f"({reason}): {ROWS:,} keys" not in line:
                raise RuntimeError(line)
            return took

        def read() -> float:
            begin = time.monotonic()
            subprocess.run(["dd", f"if={snapshot}", "of=/dev/null", "bs=1M", "status=none"], check=True)
            return time.monotonic() - begin

        print(f"{ROWS:,} keys: ready in {start('first build'):.1f} s by a scan; the median of {ROUNDS} rounds")
        for cold in (True, False):
            reads: list[float] = []
            starts: list[float] = []
            for _ in range(ROUNDS):
                if cold:
                    evict(snapshot)
                reads.append(read())
                if cold:
                    evict(snapshot)
                starts.append(start())
            dd, ready = statistics.median(reads), statistics.median(starts)
            print(f"  {snapshot.stat().st_size / 1e6:.0f} MB {'on disk' if cold else 'in the page cache'}:"
                  f" dd {dd * 1e3:.0f} ms, ready in {ready * 1e3:.0f} ms, ratio {ready / dd:.2f}")


if __name__ == "__main__":
    main()
