# SPDX-License-Identifier: GPL-2.0
"""Disturb the system while tests/model.c checks every byte."""

import pytest
from machines import DEFAULTS, EIGHT_CPUS, ENABLE, LATR, NOHZ_DEBUG, PLAIN, booted_with, stats

from lab.guest import Machine

FOUR_CPUS = Machine(cpus=4)
DISTURBANCES = {
    "disable": "for i in 1 2; do latrctl disable; latrctl enable; sleep 0.5; done",
    "rmmod": f"rmmod latr; {ENABLE}; sleep 1",
    "cpu_hotplug": """
        for cpu in 1 3 2 1; do
            echo 0 >/sys/devices/system/cpu/cpu$cpu/online; sleep 0.2
            echo 1 >/sys/devices/system/cpu/cpu$cpu/online; sleep 0.2
        done""",
    "suspend": "echo +3 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state; sleep 1",
    "new_settings": f"""
        for value in 16 10000 64 20; do
            echo $value >{LATR}/budget_kb; echo $value >{LATR}/deadline_ms; sleep 0.3
        done""",
    "compaction_and_reclaim": """
        for i in 1 2 3; do
            echo 1 >/proc/sys/vm/compact_memory; echo 3 >/proc/sys/vm/drop_caches
            echo 1M >/sys/fs/cgroup/memory.reclaim || true
        done""",
}


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_no_wrong_byte_during(boot, disturbance):
    guest = boot(FOUR_CPUS, ENABLE, DEFAULTS)
    guest.run(f"""
        deferred() {{ cat {LATR}/stats/munmap_deferred; }}
        wait_for_states() {{ at=$(deferred); while [ $(deferred) = $at ]; do kill -0 $!; done; }}
        model 1 0 &
        wait_for_states
        {DISTURBANCES[disturbance]}
        wait_for_states
        kill $!
        wait $!
    """)
    assert stats(guest)["held_bytes"] == 0


@pytest.mark.parametrize(
    "machine",
    [PLAIN, booted_with(PLAIN, NOHZ_DEBUG), EIGHT_CPUS],
    ids=["2_cpus", "nohz_debug", "8_cpus"],
)
def test_random_calls_match_the_model(request, boot, machine):
    guest = boot(machine, ENABLE)
    steps = 20000 // machine.cpus**2
    for seed in range(100 if request.config.getoption("long") else 2):
        before = stats(guest)
        guest.run(f"model {seed} {steps}")
        assert stats(guest)["munmap_deferred"] > before["munmap_deferred"]


def test_model_notices_a_missing_backstop(boot):
    faults = "/sys/module/latr/parameters/faults"
    guest = boot(PLAIN, "insmod /latr-test.ko && latrctl enable", f"echo >{faults}")
    result = guest.attempt(f"echo MMAP >{faults}; model 1 100000")
    assert "wrong byte" in result.err


def test_full_ring_costs_one_round_of_ipis(boot):
    guest = boot(PLAIN, "insmod /latr-test.ko ring_states=16 faults=TICK && latrctl enable")
    guest.run("loop anonymous threads 1100")
    counted = stats(guest)
    assert counted["munmap_deferred"] > 1000
    assert 0 < counted["forced_ring_full"] <= counted["munmap_deferred"] / 16
