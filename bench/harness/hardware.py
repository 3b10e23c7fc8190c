# SPDX-License-Identifier: GPL-2.0
"""ON=hardware: measure with the module in the running kernel, once its owner has agreed.

The workloads run in namespaces of their own, and latr is on only for them. Their threads are
pinned to CPU 0, 1 and so on, whichever cores and nodes those are.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from lab import build
from lab.guest import Guest, GuestError
from lab.host import Host

# `make modules` builds it outside the lab, with this machine's compiler and headers.
MODULE = build.SOURCE / "latr.ko"
PROC = Path("/proc")
WARNING = """\
ON=hardware runs latr in this machine's own kernel, Linux {release}. It will:
  - load latr.ko for each part, and unload it afterwards, also after an error or Ctrl-C;
  - switch latr on only for the benchmark's processes, though its hooks see every process;
  - keep up to {cpus} CPUs busy, with servers that only a private network can reach;
  - add a trace buffer and a directory in the lab's cache, and remove them again.
It changes no sysctl, swap or cgroup. The kernel stays tainted until the next boot.
A fault in the module can crash the machine or corrupt its memory: use one that you can spare.
"""


def cpus() -> int:
    """The workloads pin their threads to CPU 0, 1 and so on."""
    allowed = os.sched_getaffinity(0)
    return next(cpu for cpu in count() if cpu not in allowed)


def refusal() -> str:
    """Why this machine cannot be measured now, if so. It only reads."""
    # The lab makes any user root, but of a namespace of their own.
    if os.geteuid() or (PROC / "self/uid_map").read_text().split() != ["0", "0", str(2**32 - 1)]:
        return "ON=hardware loads a module, so it needs root: use sudo, outside any container"
    if any(line.startswith("latr ") for line in (PROC / "modules").read_text().splitlines()):
        return "latr is loaded already, and its settings are yours; `rmmod latr` first"
    if not MODULE.exists():
        return "there is no latr.ko; `make modules` builds it"
    if cpus() < 2:
        return "ON=hardware needs CPUs 0 and 1; bring them online, and lift any taskset or cpuset"
    return ""


def ask(agreed: bool) -> None:
    if reason := refusal():
        sys.exit(f"bench: {reason}")
    print(WARNING.format(release=os.uname().release, cpus=cpus()), file=sys.stderr)
    if agreed:
        return
    if not sys.stdin.isatty():
        sys.exit("bench: there is no terminal to ask on; add YES=1 to agree")
    print("Type yes to go on: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip() != "yes":
        sys.exit("bench: nothing was loaded")


def _or_exit(*command: str | Path, cure: str) -> None:
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    if done.returncode:
        sys.exit(f"{done.stderr}bench: {cure}")


@contextmanager
def start(cpus: int, files: dict[str, Path]) -> Iterator[Guest]:
    """A kernel that has complained is no place to go on, so any failure ends the run."""
    files = build.programs() | files
    _or_exit("insmod", MODULE, cure="latr.ko did not load; `latrctl doctor` and dmesg say why")
    try:
        with Host(cpus, files) as host:
            yield host
    except GuestError as error:
        build.progress(str(error))
        sys.exit("bench: stopping, as that was the running kernel")
    finally:
        # kmod's rmmod wants a /sys, which the lab lacks.
        _or_exit("busybox", "rmmod", "latr", cure="latr is still loaded; `rmmod latr` removes it")


def unsupported() -> dict[str, str]:
    """The features that this kernel or CPU rules out, each with its reason."""
    with start(2, {}) as host:
        host.run("latrctl enable $LATR_SCOPE")
        listing = host.run("""
            cd /sys/kernel/latr/features
            for name in *; do
                ! grep -qx unsupported $name/state || echo $name $(cat $name/reason)
            done""")
    return {name: why for name, _, why in (line.partition(" ") for line in listing.splitlines())}
