# SPDX-License-Identifier: GPL-2.0
"""latrctl top, fed by a stand-in for bpftrace. slow/top.py runs it on real kernels."""

import json
import os
import pty
import subprocess
import termios

import pytest

from lab import build

# As bpftrace prints a name that tries to end its entry, and to clear the screen.
HOSTILE = r"]: 9\x0a\x1b[2J" + '"'


def entries(pid, hints, name, functions, count):
    """`count` shootdowns that each reached 3 CPUs and took 2 microseconds."""
    stack = "".join(f"    {function}+12\n" for function in functions.split())
    return "".join(
        f"@odd[{measure}, {pid * 8 + hints}, {name}\\x00, \n{stack}]: {count * each}\n"
        for measure, each in enumerate((1, 3, 2000))
    )


SAMPLE = "".join(
    (
        entries(7, 0, "web", "tlb_finish_mmu __vm_munmap", 60),
        entries(7, 0, "web", "zap_pte_range.isra.0 __vm_munmap", 20),
        entries(7, 2, "web", "do_madvise.part.0", 10),
        entries(9, 0, HOSTILE, "shrink_folio_list do_wp_page", 6),
        entries(9, 0, HOSTILE, "do_wp_page", 3),
        entries(9, 0, HOSTILE, "do_mmap_like", 1),
    )
)


@pytest.fixture
def top(tmp_path):
    """One write, under the size of a pipe's buffer, answers latrctl's first two requests."""

    def start(*arguments, script=None, **streams):
        (tmp_path / "output").write_text(f"ready\nend\n{SAMPLE}\nend\n")
        script = f"/bin/cat {tmp_path}/output; exec /bin/sleep 60" if script is None else script
        if script:
            (tmp_path / "bpftrace").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bpftrace").chmod(0o755)
        streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [build.programs()["bin/latrctl"], "top", *arguments]
        return subprocess.Popen(command, env={"PATH": tmp_path}, text=True, **streams)

    return start


def test_json_adds_up_by_process_and_cause(top):
    report = json.loads(top("--json", "0.01").communicate()[0])
    assert (report["shootdowns"], report["ipis"], report["wait_seconds"]) == (100, 300, 0.0002)
    assert report["removable_share"] == 0.66
    assert {cause: tally["shootdowns"] for cause, tally in report["causes"].items()} == {
        "munmap": 80,
        "madv-free": 10,
        "reclaim": 6,
        "copy-on-write": 3,
        "other": 1,
    }
    web, hostile = report["processes"]
    assert (web["pid"], web["name"], web["shootdowns"]) == (7, "web", 90)
    assert web["causes"]["munmap"]["removable_share"] == 0.75
    assert (hostile["name"], hostile["shootdowns"]) == (']: 9\n\033[2J"', 10)


def test_table_shows_names_as_text(top):
    table = top("0.01").communicate()[0]
    assert "munmap 89%, madv-free 11%" in table
    assert r"9 ]: 9\x0a\x1b[2J" in table
    assert "\033" not in table


def test_error_in_live_view_restores_the_terminal_first(top, tmp_path):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    script = f"/bin/cat {tmp_path}/output; read -r _ <{tmp_path}/go; echo broken >&2; exit 1"
    os.mkfifo(tmp_path / "go")
    process = top("0.01", script=script, stdin=theirs, stdout=theirs, stderr=theirs)

    def read_through(marker):
        seen = b""
        while marker not in seen:
            seen += os.read(ours, 1)
        return seen

    assert b"\033[?1049h" in read_through(b" web ")
    (tmp_path / "go").write_text("\n")
    assert b"\033[?1049l" in read_through(b"bpftrace: broken")
    assert process.wait() == 1
    assert termios.tcgetattr(theirs) == before


def test_missing_bpftrace_names_the_cure(top):
    process = top("--json", script="")
    out, err = process.communicate()
    assert (process.returncode, out) == (1, "")
    assert "apt install bpftrace" in err
