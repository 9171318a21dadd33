"""keysieve plan and keysieve filter."""

import json
import os
import pty
import signal
import struct
import subprocess

import pytest

from e2e.harness.daemon import run
from rig import ROOT
from rig.keysieve import BINARY


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(keys):
    return "".join(f"{key}\n" for key in keys)


def tool(*arguments, keys=()):
    result = run("filter", *arguments, input=lines(keys))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def failure(*arguments, keys=(), status=1):
    result = run(*arguments, input=lines(keys))
    assert (result.returncode, result.stdout) == (status, "")
    return result.stderr


KEYS = [f"key{number}" for number in range(20_000)]
OTHERS = [f"other{number}" for number in range(100_000)]


def test_plan():
    plan = json.loads(run("plan", "--keys", "1e8", "--rate", 0.01, "--json").stdout)
    assert (plan["bits"], plan["hashes"], plan["kinds"]["counting"]["bits_per_key"]) == (958_505_838, 7, 38.34)
    assert "958,505,838" in run("plan", "--keys", 100_000_000, "--rate", 0.01).stdout
    for keys, rate in [(9, 0), (9, 1), (9, "1%"), (9, "nan"), (-1, 0.1), ("1.000", 0.1), ("1,000", 0.1)]:
        assert "--" in failure("plan", "--keys", keys, "--rate", rate, status=2)


@pytest.mark.parametrize("kind", ["blocked", "classic", "counting"])
def test_build_add_and_check(kind):
    tool("build", "f", "--kind", kind, "--capacity", 20_000, keys=KEYS[:9000])
    tool("add", "f", keys=KEYS[9000:])
    assert tool("check", "f", keys=KEYS) == KEYS
    assert 98_700 < len(tool("check", "f", "--absent", keys=OTHERS)) < 99_300
    assert kind in tool("info", "f")[0]
    overfull = run("filter", "add", "f", input=lines(OTHERS))
    assert overfull.returncode == 0 and "past its capacity of 20,000" in overfull.stderr
    assert os.listdir() == ["f"]


def test_a_build_fits_its_input():
    tool("build", "f", "--rate", 0.001, keys=KEYS)
    assert "capacity          20,000" in tool("info", "f")
    assert tool("check", "f", "--absent", keys=KEYS) == []


def test_remove():
    tool("build", "f", "--kind", "counting", "--rate", 1e-6, keys=KEYS)
    tool("remove", "f", keys=KEYS[100:])
    assert tool("check", "f", keys=KEYS) == KEYS[:100]
    assert '"never" is not in f' in failure("filter", "remove", "f", keys=["key1", "never"])
    assert tool("check", "f", keys=["key1"]) == ["key1"]
    tool("build", "g", keys=KEYS)
    assert "--kind counting" in failure("filter", "remove", "g", keys=["key1"])


def test_dedupe_holds_its_rate_as_it_grows():
    out = tool("dedupe", "--capacity", 100, "--rate", 0.01, "--state", "s", keys=OTHERS + OTHERS)
    assert len(set(out)) == len(out) > 99_000
    assert out == sorted(out, key=lambda key: int(key[5:]))
    assert set(tool("dedupe", "--state", "s", keys=OTHERS + KEYS)) <= set(KEYS)
    assert "layers" in tool("info", "s")[0]
    assert "a dedupe's state" in failure("filter", "add", "s")
    assert tool("dedupe", keys="abacba") == list("abc")
    assert tool("dedupe", "--column", "password", keys=["password", "1", "password"]) == ["1", "password"]


def test_dedupe_streams_and_saves_its_state_when_interrupted():
    with subprocess.Popen([BINARY, "filter", "dedupe", "--state", "s"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        print("a", file=process.stdin)
        assert process.stdout.readline() == "a\n"
        process.send_signal(signal.SIGINT)
    assert tool("dedupe", "--state", "s", keys="ab") == ["b"]


def test_lines_that_could_not_be_printed_are_not_remembered():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BINARY, "filter", "dedupe", "--state", "s"], input=b"a\n", stdout=full,
                                stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space" in result.stderr
    assert tool("dedupe", "--state", "s", keys="a") == ["a"]


def test_a_closed_pipe_ends_it_quietly_and_a_terminal_gets_progress(tmp_path):
    (tmp_path / "in").write_text(lines(OTHERS))
    piped = subprocess.run(f"{BINARY} filter dedupe in | head -1", shell=True, capture_output=True, text=True)
    assert (piped.stdout, piped.stderr) == ("other0\n", "")
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, "filter", "build", "f", "in"], stderr=theirs, check=True)
    assert b"Bytes read [" in os.read(ours, 4096)


def test_writers_of_one_file_lose_no_keys():
    tool("build", "f", "--capacity", 20_000, keys="a")
    adders = [subprocess.Popen([BINARY, "filter", "add", "f"], stdin=subprocess.PIPE, text=True) for _ in range(4)]
    for number, adder in enumerate(adders):
        adder.stdin.write(lines(KEYS[number * 100:number * 100 + 100]))
        adder.stdin.close()
    assert [adder.wait() for adder in adders] == [0] * 4
    assert tool("check", "f", "--absent", keys=KEYS[:400]) == []


@pytest.mark.parametrize("text, column", [
    ("\ufeffa@x\r\n\r\né b\r\n  \r\n", None), ("a@x\ré b", None),
    ("\ufeffemail,id\r\na@x,1\r\n\r\n,\r\né b,2", "email"), ('Email\n\nid;EMAIL\n1;a@x\n2;"é b"\n3;\n', "email"),
    ("sep=|\nid|email \n1|a@x\n2|é b\n", "email"), ("id\temail\n1\ta@x\nid\temail\n2\té b\n", "email"),
    ("Email,,\nid,name,email\n1,email,a@x\n2,x|email|y|z,é b\n", "email"),
    ("id, email\n1, a@x\n2, é b\n", "email"), ('email,note\na@x,"two\nlines"\né b,"5"" disk"\n', "email")])
def test_files_as_people_save_them(tmp_path, text, column):
    (tmp_path / "in").write_bytes(text.encode())
    assert tool("dedupe", "in", *(["--column", column] if column else [])) == ["a@x", "é b"]


@pytest.mark.parametrize("content, column, cause", [
    ("a\n".encode("utf-16"), None, "UTF-16"), (b"a" * (2 << 20), None, "1 MiB"),
    (b"id,mail\n1,a\n", "email", "its first line is: id,mail"), (b"email,email\na,b\n", "email", "several columns"),
    (b"id,email\n1,000,a\n", "email", "row 1 below the header"), (b'email\n"a\nb\n', "email", "quote"),
    (b"Sorted by,email,\nid,name,email\n", "email", "two lines"),
], ids=range(7))
def test_bad_input_leaves_the_filter_alone(tmp_path, content, column, cause):
    tool("build", "f", keys="a")
    before = (tmp_path / "f").read_bytes()
    (tmp_path / "in").write_bytes(content)
    for command in ("build", "add"):
        assert cause in failure("filter", command, "f", "in", *(["--column", column] if column else []))
    assert (tmp_path / "f").read_bytes() == before and sorted(os.listdir()) == ["f", "in"]


def test_bad_filter_files_and_sizes(tmp_path):
    tool("build", "f", keys=KEYS)
    whole = (tmp_path / "f").read_bytes()
    for content, cause in [(whole[:-1], "cut short"), (whole[:40], "cut short"), (whole + b"x", "past its end"),
                           (whole[:999] + b"?!" + whole[1001:], "checksum"), (b"a\nb\n", "not a keysieve filter"),
                           (whole[:8] + struct.pack("<I", 3) + whole[12:], "newer keysieve"),
                           (whole[:24] + struct.pack("<Q", 1 << 40) + whole[32:], "header is altered")]:
        (tmp_path / "bad").write_bytes(content)
        assert cause in failure("filter", "check", "bad")
    assert "limit" in failure("filter", "build", "g", "--capacity", "1e15")
    assert "of memory" in failure("filter", "build", "g", "--kind", "counting", "--capacity", "2e11")
    (tmp_path / "keys").write_text("a\n")
    assert "left alone" in failure("filter", "build", "keys", "f")


@pytest.mark.parametrize("name", ["blocked", "classic", "counting", "dedupe"])
def test_files_of_version_1_open(name):
    """Each was made from the lines 1 to 300."""
    stored = ROOT / f"tests/fuzz/corpus/filter_file/v1-{name}"
    assert tool("check", stored, "--absent", keys=range(1, 301)) == []
    assert len(tool("check", stored, keys=OTHERS)) < 1500


def test_an_exact_set_holds_its_integers_and_no_others():
    ids = [*range(1, 50_001), -7, 10**15]
    tool("build", "f", "--kind", "exact", keys=ids)
    tool("add", "f", keys=[60_000])
    assert tool("check", "f", keys=[*range(49_999, 70_000), "-7", "007", 10**15]) == [
        "49999", "50000", "60000", "-7", "007", str(10**15)]
    assert {"kind              exact", "keys              50,003"} <= set(tool("info", "f"))
    assert '"id" is not an integer' in failure("filter", "add", "f", keys=["id", 70_000])
    assert tool("check", "f", keys=[70_000]) == []
    assert '"7.0" is not an integer' in failure("filter", "check", "f", "--absent", keys=["7.0"])
    assert "counting" in failure("filter", "remove", "f", keys=[1])
