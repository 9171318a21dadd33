"""A fresh Laravel application, into which Composer installs keysieve's package."""

import os
import shutil
from pathlib import Path

from rig import ROOT
from rig.process import output

# What the first migration of a new application makes on MySQL, from Laravel 11.
SESSIONS = ("CREATE TABLE sessions (id VARCHAR(255) PRIMARY KEY, user_id BIGINT UNSIGNED, ip_address VARCHAR(45),"
            " user_agent TEXT, payload LONGTEXT NOT NULL, last_activity INT NOT NULL,"
            " KEY (user_id), KEY (last_activity))")


def composer(app: Path, *arguments: str) -> None:
    output("composer", "--working-dir", app, "--no-interaction", "--no-plugins", *arguments,
           env={**os.environ, "COMPOSER_HOME": str(app / ".composer"), "COMPOSER_ALLOW_SUPERUSER": "1"})


def install_laravel(app: Path, git_url: str | None = None) -> Path:
    """From the built package, unless there is a `git_url`. Returns `app`."""
    shutil.copytree(ROOT / "tests/rig/laravel_app", app)
    for folder in ("bootstrap/cache", "storage/framework/cache", "storage/framework/sessions",
                   "storage/framework/views"):
        (app / folder).mkdir(parents=True)
    if git_url:
        composer(app, "config", "repositories.keysieve", "vcs", git_url)
    else:
        output(ROOT / "scripts/package", "php", app / "packages")
        composer(app, "config", "repositories.keysieve", "artifact", "packages")
    composer(app, "require", "--no-audit", "keysieve/keysieve" + (":dev-main" if git_url else ""))
    return app
