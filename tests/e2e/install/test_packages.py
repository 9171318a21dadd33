"""What users install, used from outside the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from rig import ROOT
from rig.keysieve import BINARY
from rig.process import output

BUILD = Path(BINARY).parent


def check_examples(build, *settings):
    output("cmake", "-GNinja", "-S", ROOT / "examples/cpp", "-B", build, *settings)
    output("cmake", "--build", build, "--parallel", "2")
    assert output(build / "seen_urls") == "fetch /a\nfetch /b\nskip /a\n"
    assert output(build / "guarded_table") == "7: SPRING\n8: absent\n"
    linked = output("ldd", build / "seen_urls")
    assert "libkeysieve" in linked
    assert not [name for name in ("maria", "sqlite", "libpq", "redis", "ssl", "boost") if name in linked]


def check_demo(printed):
    counts = {label: int(count.replace(",", ""))
              for label, count in re.findall(r"^  (\S.*?)  +([\d,]+)(?:  |$)", printed, re.M)}
    assert counts["Wrong answers"] == counts["Unavailable"] == 0
    assert counts["Lookups that found a new row"] > 1000
    assert sum(count for label, count in counts.items() if label.startswith("Answered")) == 1_000_000


@pytest.mark.long
def test_the_debian_package(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    [package] = tmp_path.glob("*.deb")
    root = tmp_path / "root"
    output("dpkg-deb", "--raw-extract", package, root)
    assert "libmariadb3" in (root / "DEBIAN/control").read_text()
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/keysieve/keysieve.toml\n"
    assert "User=keysieve" in (root / "lib/systemd/system/keysieve.service").read_text()
    assert list(root.glob("usr/share/man/man1/keysieve.1*"))

    program = root / "usr/bin/keysieve"
    assert output(program, "--version").startswith("keysieve ")
    check_demo(output(program, "demo", cwd=tmp_path))
    config = (root / "etc/keysieve/keysieve.toml").read_text()
    (tmp_path / "k.toml").write_text(config.replace("mysql://keysieve@127.0.0.1:3306/shop", "sqlite:none.db"))
    doctor = subprocess.run([program, "doctor", "--config", tmp_path / "k.toml"], capture_output=True, text=True,
                            env={"DB_PASSWORD": ""})
    assert doctor.stdout.startswith("blocker") and "none.db" in doctor.stdout
    check_examples(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={root}/usr")


def test_cmake_install(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    assert "958,505,838" in output(tmp_path / "prefix/bin/keysieve", "plan", "--keys", "1e8")
    check_examples(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix")


@pytest.mark.long
def test_fetch_content(tmp_path, monkeypatch):
    if not (ROOT / ".git").exists():
        assert not os.environ.get("CI")
        pytest.skip("this is not a git checkout")
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))
    monkeypatch.setenv("CCACHE_DEPEND", "1")
    check_examples(tmp_path / "build", f"-DKEYSIEVE_GIT_URL=file://{ROOT}", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
