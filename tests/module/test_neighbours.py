# SPDX-License-Identifier: GPL-2.0
"""No process takes the saving away from another, and reclaim sends no more IPIs than on stock."""

import pytest
from machines import FAULTS, can_park, on, stats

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
    guest.run("dd if=/dev/zero of=/mnt/large bs=1M count=8; sync")
    before = interrupts(guest)
    guest.run("pressure pageout 8 </mnt/large; rm /mnt/large")
    return interrupts_since(guest, before, 2048)["shootdowns"]


@on("plain", "test_build")
def test_pageout_sends_one_shootdown_for_a_batch(guest, kernel, kind):
    if not can_park(guest):
        pytest.skip("this kernel has no NUMA balancing, so latr parks nothing")
    assert shootdowns_for_a_page_paged_out(guest) < 1 / 16
    # Only on 6.1 does MADV_PAGEOUT, whose own flush is pending, look to latr like reclaim.
    if (kernel.series, kind) == ("6.1", "test_build"):
        guest.run(f"echo OTHER_FLUSH >{FAULTS}")
        assert shootdowns_for_a_page_paged_out(guest) > 1 / 4
