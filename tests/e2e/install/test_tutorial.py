"""The tutorial's shell commands, as written but for the ports and the logins, on MySQL and a Laravel application."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import ROOT
from rig.keysieve import BINARY
from rig.process import free_port
from rig.web import PhpServer


def commands():
    blocks = re.findall(r"```(sh|console)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    return ["".join(re.findall(r"^\$ (.*\n)", text, re.M)) if kind == "console" else text for kind, text in blocks]


@pytest.mark.frameworks
@pytest.mark.long
def test_the_tutorial(own_mysql, laravel_app, tmp_path):
    db = own_mysql("--performance-schema=ON")
    if db.mariadb:
        pytest.skip("the tutorial is for MySQL 8")
    db.script("DROP USER keysieve", "CREATE TABLE coupons (id BIGINT PRIMARY KEY, deleted_at TIMESTAMP NULL)")
    db.fill("coupons", 1, 1000)
    app, port = shutil.copytree(laravel_app, tmp_path / "app"), free_port()
    # The package is installed already.
    script = "\n".join(block for block in commands() if "composer" not in block)
    # On a busy machine, the requests may be too slow to be a flood, or to show in discover's sample.
    db.script(*["SELECT * FROM coupons WHERE id = 0"] * 10)
    settings = {"DATABASE_URL": f"mysql://root@127.0.0.1:{db.server.port}/shop",
                "KEYSIEVE_URL": f"127.0.0.1:{port}", "KEYSIEVE_TIMEOUT": "20", "KEYSIEVE_FLOOD_RATE": "0",
                "SESSION_DRIVER": "file"}
    with PhpServer(app / "public/index.php", settings) as site:
        script = (script.replace(":8000", f":{site.port}").replace(":8080", f":{port}")
                  .replace(":3306", f":{db.server.port}")
                  .replace("> keysieve.toml", f"| sed s/8080/{port}/ > keysieve.toml"))
        start = f"mysql() {{ command {shlex.join(map(str, db.server.client))} \"$@\"; }}; trap 'kill $(jobs -p)' ERR\n"
        result = subprocess.run(["bash", "-ec", start + script], cwd=app, capture_output=True, text=True, timeout=600,
                                env={**os.environ, "PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"})
    assert result.returncode == 0, result.stderr
    unprotected, shadowed, protected = map(int, re.findall(r"(\d+) reads$", result.stdout, re.M))
    assert unprotected == 500 and shadowed >= 500 and protected < 400, result.stdout
    assert re.search(r"would have rejected [1-9]", result.stdout), result.stdout
    assert result.stdout.split()[-2:] == ["200", "200"], result.stdout
