# SPDX-License-Identifier: GPL-2.0
"""`make test-top`: latrctl top and the shipped scripts, under the real bpftrace."""

import json
import re

import pytest

from lab import build, initramfs
from lab.guest import Guest, Machine

MACHINE = Machine(cmdline="numa_balancing=disable", modules=("brd",), nodes=2)
CALLS = 400
# What `shoot` does, the cause that top must name, whether latr could remove it, and if not why.
WORKLOADS = {
    "munmap": ("munmap", True, None),
    "shared": ("munmap", False, "shared_write"),
    "large-unmap": ("munmap", False, "too_large"),
    "madvise": ("madvise", True, None),
    "large-purge": ("madvise", False, "too_large"),
    "closed-purge": ("madvise", True, None),
    "purge-and-close": ("madvise", False, None),
    "madv-free": ("madv-free", True, None),
    "mprotect": ("mprotect", False, None),
    "mremap": ("mremap", False, None),
    "copy-on-write": ("copy-on-write", True, None),
    "reclaim": ("reclaim", False, None),
}
REFUSED = {name: reason for name, (_, _, reason) in WORKLOADS.items() if reason}
SERVICE = r"/system.slice/app\x2dfoo.service"
JOIN = f"mkdir -p '/sys/fs/cgroup{SERVICE}'; echo 0 >'/sys/fs/cgroup{SERVICE}/cgroup.procs'"


def calls(name):
    return CALLS // 20 if name.startswith("large-") else CALLS


def shoot(*names):
    return "; ".join(f"shoot {name} {calls(name)} {name}" for name in names)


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


def watch(guest, script, options=""):
    """Return top's report on a script, and check it against /proc/interrupts."""
    before, after, report = guest.run(f"""
        rm -f /tmp/notices
        latrctl top {options} --json 3600 >/tmp/report 2>/tmp/notices &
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
    assert options or report["ipis"] == pytest.approx(received, rel=0.1)
    return report


def tally(report, name, cause):
    named = [process["causes"] for process in report["processes"] if process["name"] == name]
    return next((causes[cause] for causes in named if cause in causes), {"shootdowns": 0})


def reasons(report, name):
    named = [process for process in report["processes"] if process["name"] == name]
    return [
        (each["reason"], each["observed"]) for process in named for each in process["fallbacks"]
    ]


def test_top_names_process_and_cause_without_the_module(guest):
    guest.run("mkswap /dev/ram1; swapon /dev/ram1")
    script = shoot(*WORKLOADS, "migrate")
    numa = "/proc/sys/kernel/numa_balancing"
    report = watch(guest, f"{script}; echo 1 >{numa}; shoot numa 8 numa")

    assert not report["latr"]["loaded"]
    pids = {(process["name"], process["pid"]) for process in report["processes"]}
    assert set(zip(WORKLOADS, map(int, guest.run("cat /tmp/pids").split()), strict=False)) <= pids
    for name, (cause, removable, reason) in WORKLOADS.items():
        found = tally(report, name, cause)
        # A call sends nothing while some other task has the spinner's CPU.
        assert calls(name) / 2 <= found["shootdowns"] <= calls(name) * 1.1, name
        assert round(found["removable_share"]) == removable, name
        assert reasons(report, name) == ([(reason, False)] if reason else []), name
        assert found["wait_seconds"] > 0
    assert tally(report, "migrate", "migrate")["shootdowns"] >= CALLS / 2
    assert tally(report, "numa", "numa")["shootdowns"] > 0


def test_filters_keep_senders_that_have_ended_and_names_keep_their_backslashes(guest):
    name = r"a\x2d\xc3\x0a"
    guest.run(f"({JOIN})")
    script = f"{shoot('mprotect')}; ({JOIN}; shoot madvise {5 * CALLS} '{name}')"
    report = watch(guest, script, f"--cgroup '{SERVICE}'")
    assert {process["cgroup"] for process in report["processes"]} == {SERVICE}
    assert report["processes"][0]["name"] == name
    assert report["advice"]["command"] == f"modprobe latr && latrctl tune --cgroup '{SERVICE}'"

    parent = guest.run(f"""
        mkfifo /tmp/go /tmp/done
        (read _ </tmp/go; ({shoot("munmap")}; true); echo >/tmp/done; sleep 999) >/dev/null &
        echo $!""")
    script = f"{shoot('mprotect')}; echo >/tmp/go; read _ </tmp/done"
    report = watch(guest, script, f"--pid {parent}")
    assert tally(report, "munmap", "munmap")["shootdowns"] >= CALLS / 2
    assert "mprotect" not in {process["name"] for process in report["processes"]}


def test_stacks_lead_to_the_function_and_the_mapping(guest):
    """The programs are still running at the end, as only then do their addresses have names."""
    report = guest.run("""
        latrctl top --stacks --json 3600 >/tmp/report 2>/tmp/notices &
        top=$!
        until [ -s /tmp/notices ]; do sleep 0.2; done
        for pattern in purge_small sparse_writes file_scan; do
            patterns $pattern 99999999 >/dev/null & sleep 3; kill -STOP $!; stopped="$stopped $!"
        done
        kill $top; wait $top; kill -9 $stopped; cat /tmp/report""")
    firsts = [process["stacks"][0] for process in json.loads(report)["processes"]]
    found = {first["cause"]: (first["mapping"], first["frames"]) for first in reversed(firsts)}
    assert found["madvise"][0] == found["copy-on-write"][0] == "anonymous memory"
    assert found["madvise"][1][1] == "reuse"
    assert found["copy-on-write"][1][0] == "mostly_read"
    assert found["munmap"][0].startswith("#"), "a file that was made with O_TMPFILE"


def test_top_follows_latr_on_and_off_and_then_lets_the_module_go(guest):
    guest.run(f"""
        insmod /latr.ko; latrctl top --json 1 9999 >/tmp/reports 2>/dev/null &
        top=$!
        until [ -s /tmp/reports ]; do sleep 0.5; done
        latrctl enable
        until grep -q '"observed": true' /tmp/reports; do {shoot("shared")}; sleep 1; done
        latrctl disable
        until rmmod latr 2>/dev/null; do sleep 1; done
        until tail -n 1 /tmp/reports | grep -q '"loaded": false'; do sleep 1; done
        kill $top""")


def test_top_and_the_scripts_while_latr_is_on(guest):
    guest.run("insmod /latr.ko; latrctl enable --features default,dontneed")
    script = f"shoot munmap {CALLS} lazy; shoot mprotect {CALLS} eager; {shoot(*REFUSED)}"
    report = watch(guest, script)
    for name, reason in REFUSED.items():
        assert reasons(report, name)[0] == (reason, True), name
    assert report["removable_share"] == 0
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
