"""nginx, Caddy and PHP, and the examples that put the gate into a web server."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig import ROOT
from rig.process import Server, free_port

NGINX_EXAMPLE = ROOT / "examples/nginx/keysieve.conf"


def edited(text: str, changes: Mapping[str, str]) -> str:
    """Replaces each key, which must be there, by its value. No value is changed again."""
    assert not (missing := [old for old in changes if old not in text]), missing
    return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)


def gate_lines() -> str:
    """The directives of the nginx example that put the gate into a location."""
    return str(re.findall(r"auth_request .*?recursive_error_pages on;", NGINX_EXAMPLE.read_text(), re.S)[0])


def gate_site(keysieve_port: int, port: int, application: str, *, server: str = "", token: str | None = None,
              timeout: str = "100ms", second_node: int | None = None, log: Path | None = None,
              cdn: str | None = None, own_404: bool = False) -> str:
    """The nginx example, filled in as its comments say.

    `application` takes the place of the proxy_pass line in `location /`. `server` is added to the server block: a
    root, say, or a .php location with gate_lines(). `cdn` is an address whose X-Forwarded-For is believed.
    """
    changes = {"127.0.0.1:8080 ": f"127.0.0.1:{keysieve_port} ", ":8000;": f":{port}; {server}",
               "proxy_pass http://127.0.0.1:9000;": application, " 100ms;": f" {timeout};"}
    if token:
        changes['# proxy_set_header Authorization "Bearer TOKEN"'] = f'proxy_set_header Authorization "Bearer {token}"'
    if second_node:
        changes |= {":8081 ": f":{second_node} ", " down;": ";"}
    if log:
        changes["# access_log /var/log/nginx/keysieve.log"] = f"access_log {log}"
    if cdn:
        changes |= {"# set_real_ip_from 192.0.2.0/24": f"set_real_ip_from {cdn}", "# real_ip_header": "real_ip_header"}
    if own_404:
        changes["# error_page 404"] = "error_page 404"
    return edited(NGINX_EXAMPLE.read_text(), changes)


class Nginx(Server):
    """One process, with `http` in its http block, which must listen on `port`."""

    def __init__(self, folder: Path, port: int, http: str, events: str = "", prefix: Sequence[str] = ()) -> None:
        self.port = port
        paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / f"nginx-{port}.conf").write_text(
            f"daemon off; master_process off; pid nginx-{port}.pid; error_log stderr; events {{ {events} }}"
            f" http {{ access_log off; {paths}\n{http} }}")
        self.launch([*prefix, "/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", f"nginx-{port}.conf"])


class Caddy(Server):
    """Serves a Caddyfile, which must listen on `port` and have no global options. CADDY picks another binary."""

    def __init__(self, folder: Path, port: int, sites: str) -> None:
        self.port = port
        self.log_path = folder / f"caddy-{port}.log"
        config = folder / f"Caddyfile-{port}"
        config.write_text(f"{{\nadmin off\ndefault_bind 127.0.0.1\n}}\n{sites}")
        homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(folder))
        with self.log_path.open("w") as log:
            self.launch([os.environ.get("CADDY", "caddy"), "run", "--adapter", "caddyfile", "--config", config],
                        stderr=log, env={**os.environ, **homes})

    def ready(self) -> bool:
        return "serving initial configuration" in self.log


def php_program(name: str) -> Path:
    """php or php-fpm. KEYSIEVE_PHP_PREFIX picks another than the system's, with its Laravel."""
    if prefix := os.environ.get("KEYSIEVE_PHP_PREFIX"):
        return Path(prefix, "bin", name)
    return Path(name) if name == "php" else max(Path("/usr/sbin").glob("php-fpm*"))


class PhpServer(Server):
    """PHP's own web server, which hands every request to `script`."""

    def __init__(self, script: Path, environment: Mapping[str, str]) -> None:
        self.port = free_port()
        # By default an edited file is run as it was for up to two seconds.
        self.launch([php_program("php"), "-d", "opcache.revalidate_freq=0", "-S", f"127.0.0.1:{self.port}", script],
                    env={**os.environ, **environment})


class PhpFpm(Server):
    """With the opcode cache on."""

    def __init__(self, folder: Path, environment: Mapping[str, str], *settings: str, workers: int = 8) -> None:
        self.port = free_port()
        (folder / "fpm.conf").write_text(
            f"[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{self.port}\n"
            f"pm = static\npm.max_children = {workers}\n"
            + "".join(f'env[{name}] = "{value}"\n' for name, value in environment.items()))
        options = [word for setting in ("opcache.validate_timestamps=0", *settings) for word in ("-d", setting)]
        self.launch([php_program("php-fpm"), "-F", "-R", "-y", folder / "fpm.conf", *options])

    def fastcgi(self, script: Path) -> str:
        """The directives with which nginx hands a location to a script."""
        return (f"include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME {script};"
                f" fastcgi_pass 127.0.0.1:{self.port};")

    def close(self) -> None:
        self.stop()  # A kill would leave the workers running.
