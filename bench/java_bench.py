"""The Java query guard before HikariCP and MySQL, beside the same pool without it.

Its arguments pick among the parts: floods, ordinary and imports.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import shop
from rig import ROOT
from rig.process import cpu_seconds, output, wait_until

ROWS = 200_000
ROUNDS = 3
JARS = [f"/usr/share/java/{name}.jar" for name in ("HikariCP", "slf4j-api", "slf4j-nop", "mariadb-java-client")]


@dataclass
class Figures:
    rate: float
    reached: float  # Of the absent ids, the share that took a connection.
    real_wait_ms: float
    statements: float  # Like the rest, for one lookup.
    database_us: float
    jvm_us: float
    keysieve_us: float


class Application:
    def __init__(self, folder: Path, server: shop.Mysql, daemon: shop.Daemon) -> None:
        self.server = server
        self.daemon = daemon
        class_path = ":".join([str(folder), output(ROOT / "scripts/package", "java", folder).strip(), *JARS])
        output("javac", "-d", folder, "-cp", class_path, ROOT / "bench/JavaLoad.java")
        self.process = subprocess.Popen(
            ["java", "-cp", class_path, "JavaLoad", f"jdbc:mariadb://127.0.0.1:{server.port}/shop?user=root",
             f"http://127.0.0.1:{daemon.port}", str(ROWS)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, *words: object) -> list[float]:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        return [float(word) for word in self.process.stdout.readline().split()]

    def run(self, way: str, threads: int, percent_absent: int, seconds: int) -> Figures:
        def costs() -> list[float]:
            return [self.server.cpu_seconds(), cpu_seconds(self.process.pid), self.daemon.cpu_seconds()]

        statements, before = self.server.counter("Questions"), costs()
        absent, real, real_nanos, borrowed, nanos = self.ask(way, threads, percent_absent, seconds)
        lookups = absent + real
        database, jvm, keysieve = ((now - then) / lookups * 1e6 for now, then in zip(costs(), before))
        statements = self.server.counter("Questions") - statements - shop.STATEMENTS_OF_A_COUNTER
        return Figures(lookups / nanos * 1e9, max(0, borrowed - real) / absent, real_nanos / max(real, 1) / 1e6,
                       statements / lookups, database, jvm, keysieve)

    def compare(self, threads: int, percent_absent: int, seconds: int, way: str = "guarded") -> None:
        """Prints the medians, and those of each round's ratio."""
        rounds = [[self.run(each, threads, percent_absent, seconds) for each in ("plain", way)] for _ in range(ROUNDS)]
        print(f"{threads} threads, {percent_absent}% absent: plain, {way}, and their ratio")
        for name in vars(rounds[0][0]):
            pairs = [(getattr(plain, name), getattr(ours, name)) for plain, ours in rounds]
            ratios = sorted(ours / plain for plain, ours in pairs if plain)
            print(f"  {name:13}", *(f"{statistics.median(side):12,.3f}" for side in zip(*pairs)),
                  f"  {statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})" if ratios else "")

    def close(self) -> None:
        self.process.communicate()


def floods(application: Application) -> None:
    for way in ("plain", "guarded", "guarded") * 2:  # For the JIT compiler.
        application.run(way, 200, 99, 4)
    application.compare(200, 99, 4)
    application.compare(200, 80, 2)
    application.compare(1000, 99, 4)
    application.run("check", 200, 100, 3)
    application.compare(200, 100, 2, "check")


def ordinary(application: Application) -> None:
    for rows in (1, 1000):
        application.ask("pairs", rows, 7)
        print(f"A query of {rows} rows takes {application.ask('pairs', rows, 5)[0]:.3f} times as long")
    application.compare(8, 5, 2)


def imports(application: Application) -> None:
    for threads in (1, 8):
        application.run("guarded", threads, 100, 5)
        application.compare(threads, 100, 6)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, shop.Mysql("mysql", Path(name)) as server:
        server.make_coupons(ROWS)
        with (shop.Daemon(Path(name), server.url, prefix=[], threads=0) as daemon,
              contextlib.closing(Application(Path(name), server, daemon)) as application):
            wait_until(server.is_at_rest, 120, pause=0.5)
            for part in (floods, ordinary, imports):
                if part.__name__ in sys.argv or len(sys.argv) == 1:
                    part(application)


if __name__ == "__main__":
    main()
