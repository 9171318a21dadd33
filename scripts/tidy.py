"""Runs clang-tidy on each file, unless it has passed before with the same content and settings.

Usage: tidy.py BUILD_DIR FILE...
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"  # Older ones also match inside system headers, which takes several times as long.
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "keysieve" / "tidy"


def output(command: list[str]) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def fingerprint(file: str, compile_command: str) -> str:
    """Covers the tool, its settings, the flags and all included text, wherever the checkout is."""
    words = shlex.split(compile_command)
    flags = words[:words.index("-o")]
    parts = [
        output([TIDY, "--version"]),
        output([TIDY, "--dump-config", file, "--"]),
        " ".join(flags).encode(),
        output([*flags, "-E", "-C", "-dD", file]),  # With comments and macros, which checks read.
    ]
    return hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()


def check(build: str, file: str, commands: dict[str, str]) -> bool:
    if file not in commands:
        print(f"{file} is not part of the build in {build}")
        return False
    stamp = PASSED / fingerprint(file, commands[file])
    if stamp.exists():
        return True
    run = subprocess.run([TIDY, "--quiet", "-p", build, file], capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: str, *files: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in entries}
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda file: check(build, str(ROOT / file), commands), files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
