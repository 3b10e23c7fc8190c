# SPDX-License-Identifier: GPL-2.0
"""Under the default policy, latr is lazy where that pays and follows a change of habit."""

import json

import pytest
from machines import LATR, on, stats
from retries import tries

CALLS = 2000
THP = "/sys/kernel/mm/transparent_hugepage/enabled"


def gained(guest, command):
    before = stats(guest)
    guest.run(f"""
        huge() {{ [ ! -e {THP} ] || echo $1 >{THP}; }}
        usual=$(grep -so '[[].*]' {THP} | tr -d '[]')
        echo auto >{LATR}/policy; huge madvise; {command}; huge $usual""")
    return {name: value - before[name] for name, value in stats(guest).items()}


@on("unloaded")
@pytest.mark.one_kernel
def test_defaults_are_exact_features_and_the_automatic_policy(guest):
    status = json.loads(
        guest.run("insmod /latr.ko; latrctl enable >/dev/null; latrctl status --json")
    )
    off = {name for name, feature in status["features"].items() if feature["state"] == "off"}
    assert (off, status["policy"]) == ({"dontneed", "recycle", "prefault"}, "auto")
    assert not gained(guest, "loop purge threads 100")["dontneed_zeroed"]


def test_purges_of_reused_pages_are_lazy_even_with_nobody_to_interrupt(guest):
    assert gained(guest, f"patterns -s purge_small {CALLS}")["dontneed_zeroed"] >= CALLS


def test_purges_of_cold_pages_go_to_the_kernel_with_nobody_to_interrupt(guest):
    counted = gained(guest, f"patterns -s purge_cold {CALLS // 4}")
    assert counted["fallback_policy"] > 4 * counted["dontneed_zeroed"] > 0


def test_purges_turn_lazy_again_when_their_pages_come_back_into_use(guest, kernel):
    if kernel.slowdown > 1:
        pytest.skip("on so slow a kernel, one sampled purge is released before the next")
    counted = gained(guest, f"patterns -s purge_cold+purge_small {CALLS // 2} 64")
    assert counted["fallback_policy"] > CALLS // 4
    assert counted["dontneed_zeroed"] > CALLS // 8


@on("nohz_debug")
def test_tickless_sibling_is_spared_whatever_that_costs(guest):
    """Purges this large waste more than an IPI costs, so any other sibling would get its IPIs.

    A run is repeated because a kernel thread can have the sibling's CPU just when the policy looks.
    """
    for _ in tries(4, "the policy did not see the sibling"):
        counted = gained(guest, "patterns purge_cold 20 1024")
        if not counted["fallback_policy"]:
            break
    assert not counted["fallback_policy"]
    assert counted["dontneed_zeroed"] >= 20


def test_reads_get_pages_only_where_writes_keep_following(guest):
    assert gained(guest, f"patterns zero_page_cow {CALLS}")["zeropage_given"] > 0.9 * CALLS
    assert gained(guest, "patterns sparse_writes 100")["zeropage_given"] < 100


def test_short_program_gets_pages_after_its_first_writes(guest):
    counted = gained(guest, "for run in 1 2 3 4 5; do patterns zero_page_cow 10; done")
    assert counted["zeropage_given"] > 5 * 5


def test_write_to_the_zero_page_that_the_policy_leaves_is_counted(guest):
    assert gained(guest, "patterns sparse_writes 100")["fallback_policy"] > 90


CAUSES = {
    "kernel_brk": "patterns brk_trim 50 8",
    "kernel_mprotect": "patterns jit_protect 50 8",
    "kernel_map_fixed": "patterns decommit 50 8",
    "kernel_munmap": "patterns jit_alias 50 8",
    "kernel_madvise": "patterns wasm_image 50 8",
    "kernel_fault": "patterns sparse_writes 50 8",
    "kernel_mremap": "shoot mremap 50",
    "kernel_fork": "shoot fork 50",
    "kernel_writeback": "shoot msync 50",
    "kernel_reclaim": "shoot reclaim 50",
    "kernel_other": "shoot clear-refs 50",
}


@pytest.mark.parametrize("counter", CAUSES)
def test_shootdown_left_to_the_kernel_is_counted_by_its_cause(guest, counter):
    """A call that meets the sibling off its CPU interrupts nobody, so a few may not count."""
    assert gained(guest, f"cd /mnt; {CAUSES[counter]}")[counter] >= 40
