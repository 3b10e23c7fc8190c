# SPDX-License-Identifier: GPL-2.0
"""Each refusal is one clear message and a non-zero exit, with nothing half enabled."""

import json

import pytest
from machines import HOOKS, LATR, can_park, on

pytestmark = on("unloaded")


def check_refused(guest, *words, features="default"):
    hooks = guest.run(f"cat {HOOKS}")
    result = guest.attempt(f"latrctl enable --features {features}")
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    for word in words:
        assert word in result.err
    status = json.loads(guest.run("latrctl status --json"))
    assert not status["enabled"]
    assert all(feature["state"] != "on" for feature in status["features"].values())
    assert guest.run(f"cat {HOOKS}") == hooks


def state_of(guest, feature):
    return guest.run(f"cat {LATR}/features/{feature}/state")


def reason_of(guest, feature):
    return guest.run(f"cat {LATR}/features/{feature}/reason")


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
    guest.run(f"insmod /latr-test.ko faults=BTF rename=native_flush_tlb_multi,{name}")
    check_refused(guest, f"{name} was cloned")


def split_function(guest):
    """A function that this kernel has both whole and as a clone. They lie side by side."""
    return guest.run(r"""
        [ -s /tmp/split ] ||
            grep -A 2 '\.part\.0$' /proc/kallsyms | grep -e ' T ' -e '\.part\.0$' |
            awk '{ sub(/\.part\.0$/, "", $3) } !kinds[$2 $3]++ && seen[$3]++ { print $3 }' |
            grep -m 1 -xFf - /sys/kernel/tracing/available_filter_functions >/tmp/split
        cat /tmp/split""")


@pytest.mark.parametrize(
    ("function", "lost"),
    [
        ("exit_mmap", []),
        ("soft_offline_page", []),
        ("folio_mkclean", []),
        ("mmap_region", []),
        ("try_to_merge_one_page", ["migrate"]),
        ("do_brk_flags", ["munmap", "recycle"]),
    ],
)
@pytest.mark.one_kernel
def test_clone_matters_only_if_a_needed_call_can_reach_it(guest, function, lost):
    """The split function takes the place of a hooked one, so latr must stay off."""
    name = split_function(guest)
    guest.run(f"insmod /latr-test.ko faults=BTF rename={function},{name}")
    assert name in guest.run(f"cat {LATR}/hooks").split()
    features = guest.run(f"ls {LATR}/features").split()
    refused = [each for each in features if f"{name} was cloned" in reason_of(guest, each)]
    assert refused == [each for each in lost if each != "migrate" or can_park(guest)]


@pytest.mark.one_kernel
@pytest.mark.parametrize("enable", ["latrctl enable", f"echo 1 >{LATR}/enabled"])
def test_hook_that_never_fires_costs_only_the_features_that_need_it(guest, enable):
    guest.run(f"insmod /latr-test.ko faults=BTF rename=do_brk_flags,kernel_restart; {enable}")
    for feature in ("munmap", "recycle"):
        assert state_of(guest, feature) == "unsupported"
        assert "the hook for brk does not work" in reason_of(guest, feature)
    assert state_of(guest, "zeropage") == state_of(guest, "writeback") == "on"


def need_btf(guest):
    if guest.attempt("[ -e /sys/kernel/btf/vmlinux ]").status:
        pytest.skip("this kernel has no BTF")


def test_every_prototype_is_checked_and_agrees(guest):
    need_btf(guest)
    log = guest.run("dmesg -c >/dev/null; insmod /latr.ko; dmesg")
    assert "cannot check" not in log
    assert "latr expects" not in log


@pytest.mark.parametrize(
    ("function", "impostor", "feature", "difference"),
    [
        ("do_writepages", "filemap_flush", "writeback", "it has fewer parameters"),
        ("do_writepages", "filemap_fdatawait_range", "writeback", "2 is not `struct writeback_"),
        ("folio_mkclean", "kernel_restart", "writeback", "1 is not `struct folio *folio`"),
        ("unlink_anon_vmas", "__vm_munmap", "dontneed", "it has another result"),
        ("tlb_flush_mmu", "tlb_gather_mmu", "munmap", "it has more parameters"),
    ],
)
@pytest.mark.one_kernel
def test_function_with_another_prototype(guest, function, impostor, feature, difference):
    need_btf(guest)
    guest.run(f"insmod /latr-test.ko rename={function},{impostor}; latrctl enable")
    assert state_of(guest, feature) == "unsupported"
    assert f"{impostor}() is not as latr expects" in reason_of(guest, feature)
    assert difference in reason_of(guest, feature)
    assert state_of(guest, "zeropage") == "on"


def test_structure_with_another_layout(guest):
    need_btf(guest)
    guest.run("insmod /latr-test.ko rename=userfaultfd_ctx,mmu_gather")
    assert state_of(guest, "zeropage") == "unsupported"
    assert "userfaultfd_ioctl() uses, `struct mm_struct * mm` is not" in reason_of(
        guest, "zeropage"
    )


@pytest.mark.parametrize(
    ("function", "feature", "subject"),
    [
        ("do_brk_flags", "munmap", "brk"),
        ("do_prlimit", "munmap", "the stack's limit"),
        ("truncate_inode_pages_range", "munmap", "truncation"),
        ("truncate_inode_partial_folio", "munmap", "a hole in a file"),
        ("invalidate_inode_pages2_range", "munmap", "direct I/O"),
        ("get_user_pages_fast", "zeropage", "get_user_pages"),
        ("populate_vma_page_range", "zeropage", "MAP_POPULATE"),
        ("kernel_move_pages", "zeropage", "move_pages"),
        ("do_mbind", "zeropage", "memory policies"),
        ("new_userfaultfd", "zeropage", "userfaultfd"),
        ("numa_migrate_check", "numa", "a NUMA hinting fault"),
    ],
)
@pytest.mark.one_kernel
def test_hook_that_never_fires(guest, function, feature, subject):
    """That is how a function looks that the compiler has inlined in its callers."""
    guest.run(f"insmod /latr-test.ko faults=BTF rename={function},kernel_restart")
    if guest.attempt(f"grep -x kernel_restart {LATR}/hooks").status or (
        "NUMA" in subject and not can_park(guest)
    ):
        pytest.skip(f"this kernel has no {function}")
    cause = f"self-test found that the hook for {subject} does not work"
    check_refused(guest, cause, features=f"default,{feature}")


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
