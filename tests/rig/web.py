"""nginx and PHP."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig.process import Server, free_port


class Nginx(Server):
    """One process, with `http` in its http block, which must listen on `port`."""

    def __init__(self, folder: Path, port: int, http: str, events: str = "", prefix: Sequence[str] = ()) -> None:
        self.port = port
        paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / f"nginx-{port}.conf").write_text(
            f"daemon off; master_process off; pid nginx-{port}.pid; error_log stderr; events {{ {events} }}"
            f" http {{ access_log off; {paths}\n{http} }}")
        self.launch([*prefix, "/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", f"nginx-{port}.conf"])


class PhpServer(Server):
    """PHP's own web server, which hands every request to `script`."""

    def __init__(self, script: Path, environment: Mapping[str, str]) -> None:
        self.port = free_port()
        # By default an edited file is run as it was for up to two seconds.
        self.launch(["php", "-d", "opcache.revalidate_freq=0", "-S", f"127.0.0.1:{self.port}", script],
                    env={**os.environ, **environment})


class PhpFpm(Server):
    """Eight workers, with the opcode cache on."""

    def __init__(self, folder: Path, environment: Mapping[str, str], *settings: str) -> None:
        self.port = free_port()
        (folder / "fpm.conf").write_text(
            f"[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{self.port}\n"
            "pm = static\npm.max_children = 8\n"
            + "".join(f'env[{name}] = "{value}"\n' for name, value in environment.items()))
        options = [word for setting in ("opcache.validate_timestamps=0", *settings) for word in ("-d", setting)]
        self.launch([max(Path("/usr/sbin").glob("php-fpm*")), "-F", "-R", "-y", folder / "fpm.conf", *options])

    def fastcgi(self, script: Path) -> str:
        """The directives with which nginx hands a location to a script."""
        return (f"include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME {script};"
                f" fastcgi_pass 127.0.0.1:{self.port};")

    def close(self) -> None:
        self.stop()  # A kill would leave the workers running.
