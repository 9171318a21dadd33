"""Lookups of real and absent coupons, and what came of them."""

import dataclasses
import random
import subprocess

from rig import ROOT

ROWS = 500_000


def attack(requests: int, absent_share: float, rows: int = ROWS) -> list[int]:
    """Real ids are uniform. Each absent id comes twice on average, so that a null cache has something to do."""
    dice = random.Random(1)
    absent = round(requests * absent_share)
    ids = [ROWS + 1 + dice.randrange(absent // 2) for _ in range(absent)]
    ids += [dice.randint(1, rows) for _ in range(requests - absent)]
    dice.shuffle(ids)
    return ids


@dataclasses.dataclass
class Outcome:
    seconds: float
    ids: list[int]
    statuses: list[int]
    microseconds: list[int]

    @property
    def rate(self) -> float:
        return len(self.ids) / self.seconds

    @property
    def errors(self) -> int:
        return sum(status != (200 if key <= ROWS else 404) for key, status in zip(self.ids, self.statuses))

    def of_real(self, values: list[int]) -> list[int]:
        return [value for key, value in zip(self.ids, values) if key <= ROWS]

    def of_absent(self, values: list[int]) -> list[int]:
        return [value for key, value in zip(self.ids, values) if key > ROWS]


def p99(values: list[int]) -> int:
    return sorted(values)[len(values) * 99 // 100]


def get(port: int, paths: list[str], connections: int, rate: int = 0) -> tuple[float, list[int], list[int]]:
    """The seconds that it took, and each status and latency. With a `rate` of 0, as fast as the server answers."""
    command = [str(ROOT / "build/release/bench/load"), str(port), str(connections), str(rate)]
    seconds, *figures = subprocess.run(command, input="".join(f"{path}\n" for path in paths), text=True,
                                       check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), list(map(int, figures[0::2])), list(map(int, figures[1::2]))


def send(port: int, ids: list[int], connections: int, rate: int = 0, path: str = "/v1/lookup/coupon/") -> Outcome:
    seconds, statuses, microseconds = get(port, [f"{path}{key}" for key in ids], connections, rate)
    return Outcome(seconds, ids, statuses, microseconds)
