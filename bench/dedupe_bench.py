"""keysieve filter dedupe on 20 million URLs, of which a tenth are repeats, beside awk."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from rig.keysieve import BINARY

LINES = 20_000_000
PROGRAMS = {"gawk": ["gawk", "!s[$0]++"], "mawk": ["mawk", "!s[$0]++"], "keysieve": [BINARY, "filter", "dedupe"]}


def measure(command: list[str], urls: Path) -> tuple[float, int, int]:
    """Returns the seconds, the peak memory in bytes, and the lines printed."""
    start = time.monotonic()
    process = subprocess.Popen([*command, str(urls)], stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"})
    count = subprocess.run(["wc", "-l"], stdin=process.stdout, capture_output=True, check=True)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024, int(count.stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        urls = Path(folder, "urls")
        with urls.open("w") as file:
            for line in range(LINES):
                page = (line // 20 * 10 if line % 10 == 9 else line) * 2_654_435_761 % 2**32
                file.write(f"https://shop{page % 5000}.example.com/products/{page}?ref=list\n")
        results = {name: measure(command, urls) for name, command in PROGRAMS.items()}
    our_seconds, our_memory, _ = results["keysieve"]
    for name, (seconds, memory, printed) in results.items():
        print(f"{name:9} {seconds:6.1f} s ({seconds / our_seconds:4.1f} times keysieve's), {memory / 1e6:6.0f} MB"
              f" ({memory / our_memory:4.1f} times), {printed:,} lines")


if __name__ == "__main__":
    main()
