"""The usual stack, which is usual.php behind nginx, with Redis and RedisBloom."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import shop
import traffic
from rig import ROOT
from rig.process import free_port
from rig.redis import RedisServer
from rig.web import PhpFpm


def require_redisbloom() -> str:
    return os.path.abspath(os.environ.get("REDISBLOOM_SO") or sys.exit("Set REDISBLOOM_SO to RedisBloom's module."))


def start_redis(folder: Path) -> RedisServer:
    return RedisServer(folder, f"loadmodule {require_redisbloom()}")


def send(redis: RedisServer, commands: Iterable[str]) -> None:
    subprocess.run(["redis-cli", "-p", str(redis.port), "--pipe"], text=True, check=True,
                   input="".join(f"{command}\n" for command in commands), stdout=subprocess.DEVNULL)


def fill_filter(redis: RedisServer, name: str, keys: Sequence[str]) -> None:
    send(redis, [f"BF.RESERVE {name} 0.01 {len(keys) * 13 // 10}",  # With the headroom that ours has.
                 *(f"BF.MADD {name} {' '.join(keys[first:first + 100])}" for first in range(0, len(keys), 100))])


def empty_cache(redis: RedisServer, filters: Sequence[str]) -> None:
    send(redis, [*(f"MOVE {name} 1" for name in filters), "FLUSHDB", "SWAPDB 0 1"])


class Stack(contextlib.ExitStack):
    """Its filter has every coupon, and its cache is empty."""

    def __init__(self, server: shop.Mysql, folder: Path) -> None:
        super().__init__()
        self.port = free_port()
        with contextlib.ExitStack() as stack:
            self.redis = stack.enter_context(start_redis(folder))
            environment = {"REDIS_PORT": str(self.redis.port),
                           "DSN": f"mysql:host=127.0.0.1;port={server.port};dbname=shop"}
            fpm = stack.enter_context(PhpFpm(folder, environment, "redis.pconnect.echo_check_liveness=0"))
            php = fpm.fastcgi(ROOT / "bench/usual.php")
            site = f"server {{ listen 127.0.0.1:{self.port}; location / {{ {php} }} }}"
            stack.enter_context(shop.nginx(folder, self.port, site))
            fill_filter(self.redis, "bloom:coupon", [str(key) for key in range(1, traffic.ROWS + 1)])
            self.push(stack.pop_all())

    def empty_cache(self) -> None:
        empty_cache(self.redis, ["bloom:coupon"])

    def fill_cache(self) -> None:
        send(self.redis, (f"""SET coupon:{key} '{{"id":{key},"amount":1}}'""" for key in range(1, traffic.ROWS + 1)))
