"""A restart from a snapshot of 100 million keys, beside reading that file."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import rig

ROWS = 100_000_000
ROUNDS = 7


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    with tempfile.TemporaryDirectory(dir=rig.ROOT / "build") as name:  # On a disk, as /tmp may not be.
        folder = Path(name)
        url = rig.sqlite_coupons(folder, ROWS)
        snapshot = folder / "coupon.snapshot"

        def start(scans: bool = False) -> float:
            """From the start of the process until the guard is trusted."""
            begin = time.monotonic()
            with rig.keysieve(folder, url, prefix=[], top='state_dir = "."') as (_, port):
                took = time.monotonic() - begin
                status = rig.guard_status(port)
                if status["keys"] != ROWS or (status["rebuild"]["scanned"] > 0) != scans:
                    raise RuntimeError(status)
            return took

        def read() -> float:
            begin = time.monotonic()
            subprocess.run(["dd", f"if={snapshot}", "of=/dev/null", "bs=1M", "status=none"], check=True)
            return time.monotonic() - begin

        print(f"{ROWS:,} keys: ready in {start(scans=True):.1f} s by a scan; the median of {ROUNDS} rounds")
        for cold in (True, False):
            reads: list[float] = []
            starts: list[float] = []
            for _ in range(ROUNDS):
                for times, action in ((reads, read), (starts, start)):
                    if cold:
                        evict(snapshot)
                    times.append(action())
            dd, ready = statistics.median(reads), statistics.median(starts)
            print(f"  {snapshot.stat().st_size / 1e6:.0f} MB {'on disk' if cold else 'in the page cache'}:"
                  f" dd {dd * 1e3:.0f} ms, ready in {ready * 1e3:.0f} ms, ratio {ready / dd:.2f}")


if __name__ == "__main__":
    main()
