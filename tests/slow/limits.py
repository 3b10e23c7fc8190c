# SPDX-License-Identifier: GPL-2.0
"""An ordinary user's greedy processes against the budget, and against another user's process.

The crowd leaves latr with all that it can hold. What latr kept is measured from outside, as what
the cgroup and the machine get back when it lets go. That must stay within the budget, and must
exceed it once the budget's guards are removed.
"""

import pytest
from machines import BALANCING, FAULTS, on, stats
from operate import CGROUPS, one_kernel

# Processes, and the threads and mappings of each.
USUAL, TENFOLD = (10, 4, 100), (100, 40, 1000)
CROWDS = pytest.mark.parametrize("crowd", [USUAL, TENFOLD], ids=["usual", "tenfold"])

# In KiB. The kernel's figures also move by its per-CPU caches and its own work.
BUDGET = 2 * 4096
NOISE = 512
# Each ring may hold one huge page that an earlier state paid for.
UNPAID = 2 * 2048

HOARDING = ("large_unmaps", "page_tables", "purges", "recycled_unmaps", "slivers_of_huge_pages")
HOARDING += ("lazy_frees", "first_reads")
OTHER = ("small_unmaps", "oversized_unmap", "slivers_of_a_tmpfs_file", "slivers_of_a_disk_file")


def run_crowd(guest, job, crowd, *habits, lazy=True):
    """For each habit, the figures that tests/c/crowd prints."""
    guest.run(f"""
        mkdir -p {CGROUPS}/crowd; chmod 777 /mnt; mount -o remount,huge=always /tmp
        [ -e /mnt/crowd ] || dd if=/dev/zero of=/mnt/crowd bs=1M count=14 conv=fsync
        latrctl {"enable --features default,dontneed,recycle" if lazy else "disable"}
    """)
    output = guest.run(
        f"""
        crowd {job} {" ".join(map(str, crowd))} {" ".join(habits)}
        while grep -q 'populated 1' {CGROUPS}/crowd/cgroup.events; do sleep 0.2; done
        """,
        timeout=3600,
    )
    print(f"\n{output}")
    return {
        name: {key: int(value) for key, value in (pair.split("=") for pair in pairs)}
        for name, *pairs in map(str.split, output.splitlines())
    }


@CROWDS
def test_memory_stays_within_the_budget(guest, crowd):
    # The kernel itself leaves some slab memory of each thread and mapping uncharged.
    stock = run_crowd(guest, "weigh", crowd, "oversized_unmap", lazy=False)["slab"]
    weights = run_crowd(guest, "weigh", crowd, *HOARDING, *OTHER)
    uncharged = weights.pop("slab")["uncharged"]
    for habit, kib in weights.items():
        assert kib["gauges"] <= BUDGET, habit
        assert max(kib["cgroup"], kib["machine"]) <= kib["gauges"] + UNPAID + NOISE, habit
        assert kib["gauges"] >= (1024 if habit in HOARDING else 4), f"{habit} was not lazy"
    left = stats(guest)
    assert left["pending_states"] == left["held_bytes"] == 0
    assert uncharged <= stock["uncharged"] + 8 * NOISE


@one_kernel
@on("test_build")
def test_the_kernel_shows_the_excess_without_the_guards(guest):
    guest.run(f"echo BUDGET,ACCOUNT >{FAULTS}")
    kib = run_crowd(guest, "weigh", USUAL, "oversized_unmap")["oversized_unmap"]
    assert min(kib.values()) > BUDGET + UNPAID + NOISE


@CROWDS
def test_modest_process_stays_lazy_and_its_states_retire(guest, crowd):
    """On the stock kernel each of its calls is one IPI."""
    before = stats(guest)
    guest.run(f"echo 1 >{BALANCING}")
    habits = ("small_unmaps", "large_unmaps", "purges", "recycled_unmaps")
    shares = run_crowd(guest, "share", crowd, *habits)
    for habit in habits:
        modest = shares[habit]
        assert modest["lazy"] >= 0.9 * modest["calls"], habit
        assert modest["ipis"] <= 0.1 * modest["calls"], habit
        assert not modest["left_pending"], habit
    assert stats(guest)["numa_deferred"] > before["numa_deferred"]


def test_seals_that_wait_take_no_saving_from_others(guest):
    modest = run_crowd(guest, "share", USUAL, "futile_seals")["futile_seals"]
    assert modest["ipis"] <= 0.1 * modest["calls"]
    assert not modest["left_pending"]
