"""keysieve itself. KEYSIEVE picks another binary than the release build."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rig import ROOT
from rig.process import Server

BINARY = os.path.abspath(os.environ.get("KEYSIEVE") or ROOT / "build/release/keysieve")

Section = Mapping[str, Any]


def literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def toml(sections: Mapping[str, Section]) -> str:
    return "".join(
        (f"[{name}]\n" if name else "") + "".join(f"{key} = {literal(value)}\n" for key, value in values.items())
        for name, values in sections.items())


def publishing(section: Section) -> Section:
    """keysieve publishes PostgreSQL's tables by itself, unless the section says otherwise. None leaves that unsaid."""
    if not str(section.get("url")).startswith("postgres"):
        return section
    return {key: value for key, value in {"manage_publication": True, **section}.items() if value is not None}


def write_config(path: Path, url: str | None, guards: Mapping[str, Section], database: Section | None = None,
                 listen: Section | None = None, state_dir: Path | None = None, **others: Section) -> Path:
    path.write_text(toml({
        "": {"state_dir": str(state_dir)} if state_dir else {},
        **({"database": publishing({"url": url, **(database or {})})} if url else {}),
        "listen": {"http": "127.0.0.1:0", "resp": "127.0.0.1:0", **(listen or {})},
        **{name: publishing(section) for name, section in others.items()},
        **{f"guards.{name}": guard for name, guard in guards.items()},
    }))
    return path


class Keysieve(Server):
    """Ready once it listens, which may be before its guards are built. Its log is beside `config`."""

    pause = 0.002  # Benchmarks time its start.

    def __init__(self, config: Path, binary: str | Path = BINARY, prefix: Sequence[str] = (),
                 flags: Sequence[str] = ()) -> None:
        self.config = config
        self.log_path = config.with_suffix(".log")
        with self.log_path.open("w") as log:
            self.launch([*prefix, binary, "serve", "--config", config, *flags], stderr=log)
        self.port = [*self.ports("http"), 0][0]  # A Unix socket has none.

    def ports(self, scheme: str) -> list[int]:
        return [int(port) for port in re.findall(rf"listening on {scheme}s?://\S+:(\d+)\b", self.log)]

    def ready(self) -> bool:
        return bool(re.search(r"listening on http.*\n", self.log))

    @property
    def resp_port(self) -> int:
        return self.ports("redis")[0]

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log
