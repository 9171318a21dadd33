"""Redis, without persistence. KEYSIEVE_REDIS_SERVER picks another program, such as Valkey's."""

import os
from collections.abc import Sequence
from pathlib import Path

from rig.process import Server, free_port


class RedisServer(Server):
    """`lines` go into its config file. `prefix` is a command that runs it, such as taskset."""

    def __init__(self, folder: Path, *lines: str, sentinel: bool = False, prefix: Sequence[str] = ()) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.folder = folder
        file = folder / "redis.conf"
        file.write_text("\n".join([f"port {self.port}", "bind 127.0.0.1", *lines, ""]))
        self.command = [*prefix, os.environ.get("KEYSIEVE_REDIS_SERVER", "redis-server"), str(file),
                        *(["--sentinel"] if sentinel else ["--save", "", "--repl-diskless-sync-delay", "0"])]
        self.start()

    def start(self) -> None:
        self.launch(self.command, cwd=self.folder)
