"""applications [laravel|spring|wordpress]... [calm|url|post]...: each protection, without an attack and under two."""

import contextlib
import http.client
import itertools
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import shop
import traffic
from applications import APPLICATIONS, BLOOM, GATE, NONE, Application, Copy
from rig.process import wait_until
from rig.visitor import Request, send

LOADS = ["calm", "url", "post"]
CALM_SECONDS = 120
SETTLING, SECONDS = 3, 8  # Of an attack: those that are left out, and those that count.
ATTACKERS = 200
VISITOR = "127.0.0.2"
PACED_MS = 200  # A connection's longest pause between requests. With it, all send up to 2,000 a second.
ATTACK = """
math.randomseed({seed})
wrk.headers["Content-Type"] = "application/x-www-form-urlencoded"
function fill(text, n) return text ~= "" and (text:gsub("{{}}", n)) or nil end
delay = function() return math.random(0, {pause}) end
request = function()
  local n = math.random(1e9, 2e9)
  return wrk.format("{method}", fill("{path}", n), nil, fill("{body}", n))
end
response = function(status) if status ~= 404 and status ~= 429 then print("wrong status", status) end end
"""
SEEDS = itertools.count(1)

Figures = dict[str, float]


class Turn(NamedTuple):
    cost: shop.Cost
    waits: list[float]  # For real pages.


def figures_of(cost: shop.Cost, requests: int, waits: list[float]) -> Figures:
    return {"requests/s": requests / cost.seconds, "statements": cost.statements / requests,
            "MySQL's µs": cost.cpu_seconds * 1e6 / requests,
            "MySQL's % of a core": 100 * cost.cpu_seconds / cost.seconds,
            "visitors' ms": 1000 * statistics.median(waits)}


def visit_calmly(copy: Copy, pages: list[tuple[str, int]]) -> Turn:
    """Spreads the requests over a second, and checks their statuses."""
    waits = []
    with (contextlib.closing(http.client.HTTPConnection("127.0.0.1", copy.port)) as visitor,
          copy.server.measured() as cost):
        start = time.monotonic()
        for number, (path, status) in enumerate(pages, 1):
            sent = time.perf_counter()
            visitor.request("GET", path)
            page = (reply := visitor.getresponse()).read()
            waits += [time.perf_counter() - sent] if status == 200 else []
            assert reply.status == status, (path, page)
            time.sleep(max(0, start + number / len(pages) - time.monotonic()))
    return Turn(cost, waits)


def calm(application: Application) -> dict[str, list[Turn]]:
    """The copies get the same requests in turns of a second, so that they meet the same machine. One in 20 misses,
    but under 10 a second."""
    dice, copies, rate = random.Random(1), application.copies, application.calm_rate
    turns: dict[str, list[Turn]] = {way: [] for way in copies}
    for copy in copies.values():
        copy.set_cache(warm=False)
    for second in range(CALM_SECONDS):
        pages = [(next(application.pages), 200) if (second * rate + number) % max(20, rate // 5)
                 else (application.by_url.format(dice.randrange(10**9, 2 * 10**9)), 404) for number in range(rate)]
        for way in dice.sample(list(copies), len(copies)):
            turns[way].append(visit_calmly(copies[way], pages))
    return turns


def attack(application: Application, copy: Copy, load: str, pause: int, seconds: int = SECONDS) -> Figures:
    path, body = (application.by_url, "") if load == "url" else application.by_post

    def flood(length: int) -> "subprocess.Popen[str]":
        script = copy.folder / f"attack{(seed := next(SEEDS))}.lua"
        script.write_text(ATTACK.format(seed=seed, pause=pause, method="POST" if body else "GET", path=path, body=body))
        return subprocess.Popen(["wrk", "-t1", f"-c{ATTACKERS}", f"-d{length}", "--timeout", "60", "-s", script,
                                 f"http://127.0.0.1:{copy.port}"], stdout=subprocess.PIPE, text=True)

    pages = [Request(next(application.pages)) for _ in range(application.visitors * seconds)]
    with flood(SETTLING + seconds) as attacker, ThreadPoolExecutor() as pool:
        time.sleep(SETTLING)
        with copy.server.measured() as cost:
            before = copy.answered()
            visiting = pool.submit(send, copy.port, pages, 64, application.visitors, VISITOR)
            time.sleep(seconds - 0.5)
            requests = copy.answered() - before
        report, visits = attacker.communicate()[0], visiting.result()
    assert "wrong status" not in report and "requests in" in report, report
    send(copy.port, [Request(next(application.pages))])  # It comes after all that was left waiting.
    assert not (failed := [reply for reply in visits if reply.status != 200]), (len(failed), failed[0])
    return figures_of(cost, requests, [reply.seconds for reply in visits])


def report(title: str, figures: dict[str, Figures]) -> None:
    print(f"\n{title}\n{'':16}", *(f"{figure:>21}" for figure in figures[NONE]))
    for way, row in figures.items():
        print(f"{way:16}", *(f"{value:13,.3f} ({value / figures[NONE][key]:5.3f})" for key, value in row.items()),
              flush=True)


def report_calm(application: Application, turns: dict[str, list[Turn]]) -> None:
    def summed(own: list[Turn]) -> Figures:
        cost = shop.Cost(sum(turn.cost.seconds for turn in own), sum(turn.cost.statements for turn in own),
                         sum(turn.cost.cpu_seconds for turn in own))
        return figures_of(cost, len(own) * application.calm_rate, [wait for turn in own for wait in turn.waits])

    def error(way: str, figure: Callable[[Turn], float]) -> float:
        gaps = [figure(own) - figure(plain) for own, plain in zip(turns[way], turns[NONE])]
        return statistics.stdev(gaps) / math.sqrt(len(gaps)) / statistics.mean(map(figure, turns[NONE]))

    report(f"{application.name}, no attack", {way: summed(own) for way, own in turns.items()})
    for way in [way for way in turns if way != NONE]:
        print(f"{way}: the ratio's standard error is {error(way, lambda turn: turn.cost.cpu_seconds):.3f} for CPU,"
              f" and {error(way, lambda turn: statistics.median(turn.waits)):.3f} for visitors")


def measure(application: Application, loads: list[str]) -> None:
    copies = application.copies
    for copy in copies.values():  # For the compilers and the caches of code.
        attack(application, copy, "url", PACED_MS, seconds=1)
        traffic.get(copy.port, list(itertools.islice(application.pages, application.warm_up)), connections=8)
        copy.server.sql("FLUSH BINARY LOGS")  # A server in use is past its first.
    wait_until(lambda: all(copy.is_at_rest() for copy in copies.values()), 120, pause=0.5)
    if "calm" in loads:
        report_calm(application, calm(application))
    cases = [(", cold cache", False, PACED_MS), (", warm cache", True, PACED_MS)]
    if BLOOM not in copies:
        cases = [("", False, PACED_MS)]
    if application.takes_a_paced_attack:
        cases.append((" at full speed, cold cache", False, 0))
    for load, (case, warm, pause) in itertools.product([load for load in loads if load != "calm"], cases):
        figures = {}
        for way, copy in copies.items():
            if way != GATE or load == "url" or BLOOM not in copies:
                copy.set_cache(warm)
                figures[way] = attack(application, copy, load, pause)
        report(f"{application.name}, an attack by {load.upper()}{case}", figures)


def main() -> None:
    words = sys.argv[1:]
    if not set(words) <= {*APPLICATIONS, *LOADS}:
        sys.exit(f"Usage: scripts/bench {__doc__}")
    print("In brackets: over no protection. Statements and µs are for one request.")
    for name in [name for name in APPLICATIONS if name in words] or APPLICATIONS:
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            measure(APPLICATIONS[name](stack, Path(folder)), [load for load in LOADS if load in words] or LOADS)


if __name__ == "__main__":
    main()
