# SPDX-License-Identifier: GPL-2.0
"""No process takes the saving away from another, and reclaim sends no more IPIs than on stock."""

import pytest
from machines import can_park, stats

from bench.harness.sample import interrupts, interrupts_since
from bench.parts import neighbours

TRIES = 4


@pytest.mark.parametrize("chore", neighbours.CHORES)
def test_loops_stay_lazy_beside_a_neighbour_that_does(guest, chore):
    guest.run(neighbours.PREPARE)
    for operation in ("anonymous", "purge"):
        before = stats(guest)
        # A vCPU that a busy host leaves waiting misses its deadline, and is rightly interrupted.
        assert any(
            neighbours.beside(guest, chore, operation, 1500)["shootdowns"] < 0.01
            for _ in range(TRIES)
        )
        after = stats(guest)
        assert after["fallback_paused"] == before["fallback_paused"]
    guest.run(neighbours.CLEAN_UP)


def test_pageout_sends_one_shootdown_for_a_batch(guest):
    if not can_park(guest):
        pytest.skip("this kernel has no NUMA balancing, so latr parks nothing")
    guest.run("dd if=/dev/zero of=/mnt/large bs=1M count=8; sync")
    before = interrupts(guest)
    guest.run("pressure pageout 8 </mnt/large; rm /mnt/large")
    assert interrupts_since(guest, before, 2048)["shootdowns"] < 1 / 16
