# SPDX-License-Identifier: GPL-2.0
"""Each refusal is one clear message and a non-zero exit, with nothing half enabled."""

import json

import pytest
from machines import HOOKS, on

pytestmark = on("unloaded")


def check_refused(guest, *words):
    hooks = guest.run(f"cat {HOOKS}")
    result = guest.attempt("latrctl enable")
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    for word in words:
        assert word in result.err
    status = json.loads(guest.run("latrctl status --json"))
    assert not status["enabled"]
    assert all(feature["state"] != "on" for feature in status["features"].values())
    assert guest.run(f"cat {HOOKS}") == hooks


@pytest.mark.parametrize("command", ["", "enable", "disable", "stats", "rings"])
def test_missing_module(guest, command):
    result = guest.attempt(f"latrctl {command}")
    assert (result.status, result.out) == (3, "")
    assert result.err == "latrctl: the latr module is not loaded; run `modprobe latr` as root\n"


def test_loading_changes_nothing(guest):
    guest.run("insmod /latr.ko")
    assert guest.run(f"cat {HOOKS}") == ""
    assert "is disabled" in guest.run("latrctl")


def test_bad_ring_size(guest):
    assert guest.attempt("insmod /latr.ko ring_states=100").status
    assert "ring_states must be a power of two" in guest.run("dmesg | tail -n 3")
    assert guest.attempt("latrctl").status == 3


def test_untested_kernel_needs_consent(guest):
    guest.run("insmod /latr-test.ko faults=TESTED_SERIES")
    check_refused(guest, "is untested", "allow_untested=1")
    assert "unsupported: Linux" in guest.run("latrctl")
    guest.run("rmmod latr; insmod /latr-test.ko faults=TESTED_SERIES allow_untested=1")
    assert "is enabled" in guest.run("latrctl enable")


def test_missing_symbol(guest):
    guest.run("insmod /latr-test.ko rename=native_flush_tlb_multi,no_such_function")
    check_refused(guest, "no_such_function is missing")


def test_cloned_symbol(guest):
    clone = guest.run(r"grep -m 1 ' t [a-z_]*\.isra\.0$' /proc/kallsyms").split()[2]
    name = clone.partition(".")[0]
    guest.run(f"insmod /latr-test.ko rename=native_flush_tlb_multi,{name}")
    check_refused(guest, f"{name} was cloned")


def test_backstop_that_never_fires(guest):
    guest.run("insmod /latr-test.ko rename=do_brk_flags,kernel_restart")
    check_refused(guest, "self-test", "brk")


def test_ftrace_switched_off(guest):
    guest.run("insmod /latr.ko")
    if guest.attempt("echo 0 >/proc/sys/kernel/ftrace_enabled").status:
        pytest.skip("this kernel's ftrace has no off switch")
    check_refused(guest, "sysctl kernel.ftrace_enabled=1")
    guest.run("echo 1 >/proc/sys/kernel/ftrace_enabled")


@pytest.mark.spoils_guest
def test_livepatch_and_latr_refuse_each_other(guest):
    patch = "insmod /livepatch.ko function=memfd_fcntl"
    guest.run("insmod /latr.ko; latrctl enable")
    assert guest.attempt(patch).status
    guest.run("coherence memfd_seals_with_its_pages_held")

    guest.run(f"latrctl disable; until [ ! -d /sys/module/patch ]; do sleep 0.1; done; {patch}")
    check_refused(guest, "livepatch", "memfd_fcntl")
    assert guest.run("cat /sys/kernel/livepatch/patch/enabled") == "1"
