# SPDX-License-Identifier: GPL-2.0
"""Run the coherence checks: on the release build, and then with each check's guards removed."""

from contextlib import nullcontext

import pytest
from checks import BROKEN, guarded, listed, miss, require_pass
from machines import DEFAULTS, FAULTS, HOOKS, OPT_IN, SWITCH_ON, on, stats
from retries import tries

KEEP_FRAMES = {"refill", "prefault"}
# The automatic policy leaves these to the kernel.
DECLINED = (
    # It parks clean pages only where a shootdown costs more than it does here.
    "evicted_page_has_no_translation_left",
    # A new process only reads.
    "pages_that_were_only_read_take_no_room_in_a_core_file",
)


def is_of_the_defaults(name):
    return name not in DECLINED and not listed()[name].features & OPT_IN


@on("checks")
@pytest.mark.parametrize("name", listed())
def test_holds(guest, name):
    require_pass(guest, f"coherence {name}")


@on("checks")
def test_purge_that_has_waited_too_long_for_another_flushes_by_itself(guest):
    """Where CPUs run at once, a busy host can stretch the wait until the other flush is done."""
    before = stats(guest)["forced_overlap"]
    require_pass(guest, "coherence purge_waits_for_the_flush_of_an_overlapping_one", runs=1)
    assert stats(guest)["forced_overlap"] > before


@on("defaults")
@pytest.mark.parametrize("name", filter(is_of_the_defaults, listed()))
def test_holds_on_the_shipped_defaults(guest, name):
    gives_pages = "zeropage" in listed()[name].features
    require_pass(guest, f"coherence {name} {'habit' if gives_pages else ''}", runs=1)


@pytest.mark.one_kernel
@on("parallel")
@pytest.mark.parametrize("name", listed())
def test_holds_on_cpus_that_run_at_once(guest, name):
    require_pass(guest, f"coherence {name}", runs=1)


@pytest.mark.one_kernel
@on("nohz_debug")
@pytest.mark.parametrize("name", [n for n in listed() if not listed()[n].features & KEEP_FRAMES])
def test_holds_with_pti_beside_a_tickless_peer(guest, name):
    require_pass(guest, f"coherence {name}", runs=1)


@pytest.mark.one_kernel
@on("nohz_debug")
@pytest.mark.parametrize("feature", sorted(KEEP_FRAMES))
def test_no_frame_is_kept_from_a_kernel_that_poisons_freed_pages(guest, feature):
    result = guest.attempt(f"latrctl enable --features default,dontneed,{feature}")
    assert result.status and "page_poison" in result.err


@on("checks")
@pytest.mark.parametrize("name", listed("coherence32"))
def test_holds_in_a_32_bit_process(guest, name):
    require_pass(guest, f"coherence32 {name}", runs=1)


@on("unloaded")
def test_purges_hold_where_the_system_call_is_wrapped(guest):
    """That is the way on a kernel whose compiler has split do_madvise(), such as RHEL 9's."""
    guest.run(f"insmod /latr-test.ko rename=do_madvise,no_such_function; {SWITCH_ON}")
    assert "do_madvise" not in guest.run(f"cat {HOOKS}")
    for name in (
        "every_thread_reads_zeroes_at_once",
        "purge_across_holes_clears_each_mapping_and_reports_them",
        "bad_purges_fail_as_on_the_stock_kernel",
        "purged_private_file_mapping_reads_its_file_again",
    ):
        require_pass(guest, f"coherence {name}")


@on("unloaded")
def test_own_flushes_reach_the_whole_mask_on_a_kernel_whose_own_can_miss_a_cpu(guest):
    """None of the lab's kernels has that flaw, so the test build pretends."""
    check = "coherence own_flush_reaches_the_whole_mask_if_the_kernels_can_miss_a_cpu"
    guest.run(f"insmod /latr-test.ko faults=SOUND_FLUSH; {SWITCH_ON}")
    require_pass(guest, check)
    assert guest.attempt(f"echo SOUND_FLUSH,WHOLE_MASK >{FAULTS}; {check}").status == BROKEN


@on("test_build")
@pytest.mark.parametrize("name", guarded())
def test_breaks_without_its_guard(guest, kernel, name):
    if (kernel.series, name) == ("RHEL-10.0", "rest_of_a_trimmed_huge_page_can_be_pinned"):
        pytest.skip("this kernel has an oops of its own when a pin's migration fails")
    if others := listed()[name].guards.rpartition(",")[0]:
        with guest.dangling_allowed() if "FRAMES" in others else nullcontext():
            require_pass(guest, f"echo {others} >{FAULTS}; coherence {name}", runs=1)
            guest.run(DEFAULTS)
    for _ in tries(5, "the check did not notice"):
        if not (result := miss(guest, name)):
            return
    pytest.fail(f"the check does not notice that its guard is gone: {result}")
