"""Collects what the sanitizers report in a build that has them. Other builds ignore all this."""

import os
import re
import subprocess

from rig.keysieve import BINARY


def environment(folder):
    """Sends reports to `folder`. They are written without names, because looking those up takes seconds, in which
    the test might kill the daemon and the report with it."""
    return {name: f"{os.environ.get(name, '')}:log_path={folder}/report:symbolize=0"
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")}


def reports(folder):
    """All that was reported, with the function and the line of each of keysieve's frames."""
    text = "\n".join(file.read_text(errors="replace") for file in sorted(folder.iterdir()))
    frame = re.compile(rf"\([^() ]*\b{re.escape(os.path.basename(BINARY))}\+(0x[0-9a-f]+)\)")
    if offsets := sorted(set(frame.findall(text))):
        lines = subprocess.check_output(
            ["addr2line", "--functions", "--demangle", "--pretty-print", "--exe", BINARY, *offsets], text=True)
        names = dict(zip(offsets, lines.splitlines()))
        text = frame.sub(lambda match: names[match[1]], text)
    return re.sub(r"<null> | \(BuildId: \w+\)", "", text)
