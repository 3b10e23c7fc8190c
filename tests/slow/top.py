# SPDX-License-Identifier: GPL-2.0
"""`make test-top`: latrctl top and the shipped scripts, under the real bpftrace."""

import json
import re

import pytest

from lab import build, initramfs
from lab.guest import Guest, Machine

MACHINE = Machine(cmdline="numa_balancing=disable", modules=("brd",), nodes=2)
CALLS = 400
# What `shoot` does, the cause that top must name, and whether latr could remove it.
WORKLOADS = {
    "munmap": ("munmap", True),
    "shared": ("munmap", False),
    "madvise": ("madvise", True),
    "large-purge": ("madvise", False),
    "madv-free": ("madv-free", False),
    "mprotect": ("mprotect", False),
    "mremap": ("mremap", False),
    "copy-on-write": ("copy-on-write", False),
    "reclaim": ("reclaim", True),
}


@pytest.fixture
def guest(kernel):
    files = {
        **build.programs(),
        **initramfs.with_libraries("/usr/bin/bpftrace"),
        **{script.name: script for script in build.SOURCE.glob("tools/bpftrace/*.bt")},
        "latr.ko": build.module(kernel),
    }
    with Guest(kernel, MACHINE, files) as booted:
        yield booted


def watch(guest, script):
    """Return top's report on a script, and check it against /proc/interrupts."""
    before, after, report = guest.run(f"""
        rm -f /tmp/notices
        latrctl top --json 3600 >/tmp/report 2>/tmp/notices &
        top=$!
        until [ -s /tmp/notices ]; do sleep 0.2; done
        grep TLB: /proc/interrupts
        ({script}) >/tmp/pids
        grep TLB: /proc/interrupts
        kill $top || cat /tmp/notices
        wait $top
        cat /tmp/report""").splitlines()
    report = json.loads(report)
    received = sum(map(int, re.findall(r"\d+", after))) - sum(map(int, re.findall(r"\d+", before)))
    print(f"top counted {report['ipis']} IPIs, and /proc/interrupts {received}")
    assert report["ipis"] == pytest.approx(received, rel=0.1)
    return report


def tally(report, name, cause):
    named = [process["causes"] for process in report["processes"] if process["name"] == name]
    return next((causes[cause] for causes in named if cause in causes), {"shootdowns": 0})


def test_top_names_process_and_cause_without_the_module(guest):
    guest.run("mkswap /dev/ram1; swapon /dev/ram1")
    script = "; ".join(f"shoot {name} {CALLS} {name}" for name in (*WORKLOADS, "migrate"))
    numa = "/proc/sys/kernel/numa_balancing"
    report = watch(guest, f"{script}; echo 1 >{numa}; shoot numa 8 numa")

    assert not report["latr"]["loaded"]
    pids = {(process["name"], process["pid"]) for process in report["processes"]}
    assert set(zip(WORKLOADS, map(int, guest.run("cat /tmp/pids").split()), strict=False)) <= pids
    for name, (cause, removable) in WORKLOADS.items():
        found = tally(report, name, cause)
        # A call sends nothing while some other task has the spinner's CPU.
        assert CALLS / 2 <= found["shootdowns"] <= CALLS * 1.1, name
        assert round(found["removable_share"]) == removable, name
        assert found["wait_seconds"] > 0
    assert tally(report, "migrate", "migrate")["shootdowns"] >= CALLS / 2
    assert tally(report, "numa", "numa")["shootdowns"] > 0


def test_top_and_the_scripts_while_latr_is_on(guest):
    guest.run("insmod /latr.ko; latrctl enable")
    report = watch(guest, f"shoot munmap {CALLS} lazy; shoot mprotect {CALLS} eager")
    assert report["latr"]["enabled"]
    assert report["latr"]["ipis_avoided"] >= CALLS / 2
    assert tally(report, "lazy", "munmap")["shootdowns"] < CALLS / 10
    assert tally(report, "eager", "mprotect")["shootdowns"] >= CALLS / 2

    def trace(script, cause):
        return guest.run(f"bpftrace /{script}.bt -c '/bin/shoot {cause} {CALLS}'")

    timed = re.findall(r"(\d+) \|", trace("lifetime", "munmap"))
    assert CALLS / 32 <= sum(map(int, timed)) <= CALLS / 8 + 2
    assert "@states[shoot]" in trace("deferred", "munmap")
    assert "@reasons[shoot, fallback_shared_write]" in trace("reasons", "shared")
