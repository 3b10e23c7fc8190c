# SPDX-License-Identifier: GPL-2.0
"""No process takes the saving away from another, and reclaim sends no more IPIs than on stock."""

import pytest
from machines import FAULTS, can_park, on, stats
from operate import CGROUPS

from bench.harness.sample import interrupts, interrupts_since
from bench.parts import neighbours


@pytest.mark.parametrize("chore", neighbours.CHORES)
def test_loops_stay_lazy_beside_a_neighbour_that_does(guest, chore):
    guest.run(neighbours.PREPARE)
    for operation in ("anonymous", "purge"):
        before = stats(guest)
        assert neighbours.beside(guest, chore, operation, 1500)["shootdowns"] < 0.01
        after = stats(guest)
        assert after["fallback_paused"] == before["fallback_paused"]
    guest.run(neighbours.CLEAN_UP)


def shootdowns_for_a_page_paged_out(guest):
    """The most of ten runs.

    After parking in vain, as it always does here, reclaim leaves up to 32 batches alone, and a run
    has four. Its look-ahead parks the oldest pages of the cgroup, so the file gets its own.
    """
    inside = f"echo $$ >{CGROUPS}/pageout/cgroup.procs"
    guest.run(f"""
        echo +memory >{CGROUPS}/cgroup.subtree_control; mkdir {CGROUPS}/pageout
        sh -c '{inside}; dd if=/dev/zero of=/mnt/large bs=1M count=8'; sync""")
    rates = []
    for _ in range(10):
        before = interrupts(guest)
        guest.run(f"sh -c '{inside}; pressure pageout 8 </mnt/large'")
        rates.append(interrupts_since(guest, before, 2048)["shootdowns"])
    guest.run(f"rm /mnt/large; rmdir {CGROUPS}/pageout")
    return max(rates)


@on("plain", "test_build")
def test_pageout_sends_one_shootdown_for_a_batch(guest, kernel, kind):
    if not can_park(guest):
        pytest.skip("this kernel has no NUMA balancing, so latr parks nothing")
    assert shootdowns_for_a_page_paged_out(guest) < 1 / 16
    # Only on 6.1 does MADV_PAGEOUT, whose own flush is pending, look to latr like reclaim.
    if (kernel.series, kind) == ("6.1", "test_build"):
        guest.run(f"echo OTHER_FLUSH >{FAULTS}")
        assert shootdowns_for_a_page_paged_out(guest) > 1 / 4
