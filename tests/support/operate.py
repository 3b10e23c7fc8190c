# SPDX-License-Identifier: GPL-2.0
"""What the tests of latrctl share."""

import io
import json
import os
import pty
import subprocess
import termios
from contextlib import contextmanager, suppress

import pytest
from machines import LATR

from lab import build

CGROUPS = "/sys/fs/cgroup"
EVERYONE = f"printf 'feature default\\nfeature dontneed\\ninclude system\\n' >{LATR}/scope"
# The controller is free only once the kernel has got rid of its last cgroup of version 2.
TO_VERSION_1 = f"""
    echo -memory >{CGROUPS}/cgroup.subtree_control
    mount -t tmpfs none {CGROUPS}; mkdir {CGROUPS}/memory
    until mount -t cgroup -o memory none {CGROUPS}/memory; do sleep 1; done"""
# A shell word with markup, quotes, a terminal escape, a backslash, UTF-8 and a stray byte.
HOSTILE = r"""'<b a="'"$(printf '\033[2J">\\ é\377')" """.strip()

# `probe` prints lazy or stock by the module's counters, or mixed if the features disagree.
PROBE = f"""
counted() {{
    read unmaps <{LATR}/stats/munmap_deferred; read purges <{LATR}/stats/protnone_spared
    read state <{LATR}/features/protnone/state; [ $state != unsupported ] || purges=$unmaps
}}
probe() {{
    counted; set -- $unmaps $purges
    scope_probe
    counted
    case $((unmaps > $1))$((purges > $2)) in
    11) echo lazy ;; 00) echo stock ;; *) echo mixed ;;
    esac
}}
within() {{ (echo 0 >"{CGROUPS}/$1/cgroup.procs"; shift; "$@"); }}
"""

# For what does not depend on the kernel's version.
one_kernel = pytest.mark.one_kernel


def shell(guest, script):
    """The words that a script prints. It and its children can source /tmp/probe."""
    return guest.run(f"cat >/tmp/probe <<'END'{PROBE}END\n. /tmp/probe\n{script}").split()


def lazy(guest, cgroup="."):
    (verdict,) = shell(guest, f"within {cgroup} probe")
    return {"lazy": True, "stock": False}[verdict]


def scope_of(guest):
    """The scope in `latrctl status`, without its empty lists."""
    scope = json.loads(guest.run("latrctl status --json"))["scope"]
    return {key: value for key, value in scope.items() if value != []}


def latrctl(*arguments, program=None, **options):
    """Run latrctl outside any guest."""
    command = [program or build.programs()["bin/latrctl"], *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(command, text=True, check=False, **streams | options)


def latrctl_after(mounts, *arguments, **options):
    """Run latrctl in a mount namespace of its own, where a script has replaced kernel files."""
    script = f'set -e; {mounts}; exec "$0" "$@"'
    program = build.programs()["bin/latrctl"]
    return latrctl("--mount", "sh", "-c", script, program, *arguments, program="unshare", **options)


def interrupts(counts):
    """A /proc/interrupts in which each CPU has received so many shootdowns, and no other IPI."""
    row = "".join(f"{count:11}" for count in counts.values())
    heading = "".join(f"CPU{cpu:<8}" for cpu in counts)
    return f"{'':11}{heading}\nCAL:{row}   Function call interrupts\nTLB:{row}   TLB shootdowns\n"


@contextmanager
def on_terminal(rows=24, columns=80):
    """A terminal to print a few KiB to, and a StringIO that holds them after the block."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    screen, printed = io.StringIO(), b""
    yield theirs, screen
    os.close(theirs)
    with suppress(OSError):
        while True:
            printed += os.read(ours, 4096)
    os.close(ours)
    screen.write(printed.decode())
