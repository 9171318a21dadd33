"""Runs clang-tidy on each file, unless it has passed before with the same content and settings.

Usage: tidy.py BUILD_DIR FILE...
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"  # Older ones also match inside system headers, which takes several times as long.
SCANNER = "clang-scan-deps-22"
COMPILER = "/usr/bin/clang++-22"  # Never run: its path tells the scanner where clang's own headers are.
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "keysieve" / "tidy"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_flags(build: str) -> dict[str, list[str]]:
    """Each file's flags, without the precompiled header, so that a missing #include is an error here."""
    flags: dict[str, list[str]] = {}
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        command = re.sub(r" (-Xclang )?-include(-pch)? (-Xclang )?(\"[^\"]*|\S*)cmake_pch\S*", "", entry["command"])
        words = shlex.split(command)
        flags.setdefault(entry["file"], words[1:words.index("-o")])
    return flags


def find_includes(flags: dict[str, list[str]]) -> dict[str, list[str]]:
    """All that each file reads, itself included. A file that cannot be preprocessed is left out."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump([{"directory": str(ROOT), "file": file, "arguments": [COMPILER, *words, "-c", file]}
                   for file, words in flags.items()], database)
        database.flush()
        scan = subprocess.run([SCANNER, "-format=experimental-full", f"-compilation-database={database.name}"],
                              stdout=subprocess.PIPE)
    return {command["input-file"]: command["file-deps"]
            for unit in json.loads(scan.stdout)["translation-units"] for command in unit["commands"]}


@functools.cache
def settings(folder: Path) -> str:
    return output(TIDY, "--version").split("Host CPU")[0] + output(TIDY, "--dump-config", folder / "any.cc", "--")


@functools.cache
def digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def fingerprint(file: str, flags: list[str], includes: list[str]) -> str:
    """Covers the tool, its settings, the flags and all included text, wherever the checkout is."""
    parts = [settings(Path(file).parent), *flags, *(f"{name} {digest(name)}" for name in includes)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def main(build: str, *names: str) -> int:
    files = [str(ROOT / name) for name in names]
    flags = {file: words for file, words in read_flags(build).items() if file in files}
    includes = find_includes(flags)
    stamps = {file: PASSED / fingerprint(file, flags[file], includes[file]) for file in includes}
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(file: str) -> bool:
        if file not in stamps:
            print(f"{file} cannot be preprocessed" if file in flags else f"{file} is not part of the build in {build}")
            return False
        if not stamps[file].exists():
            run = subprocess.run([TIDY, "--quiet", file, "--", *flags[file]], capture_output=True, text=True)
            if run.returncode != 0:
                print(run.stdout or run.stderr, flush=True)
                return False
            stamps[file].touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
