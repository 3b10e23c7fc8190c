# SPDX-License-Identifier: GPL-2.0
"""Disturb the system while tests/c/model.c checks every byte."""

import pytest
from machines import ENABLE, FAULTS, LATR, RISES, SWITCH_ON, on, stats

DISTURBANCES = {
    "disable": f"latrctl disable; {SWITCH_ON}",
    "rmmod": f"rmmod latr; {ENABLE}",
    "cpu_hotplug": """
        for cpu in 1 3 2 1; do
            echo 0 >/sys/devices/system/cpu/cpu$cpu/online; sleep 0.2
            echo 1 >/sys/devices/system/cpu/cpu$cpu/online; sleep 0.2
        done""",
    "suspend": """
        echo +$((3 * ${SLOWDOWN:-1})) >/sys/class/rtc/rtc0/wakealarm
        echo mem >/sys/power/state""",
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


@on("4_cpus")
@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_no_wrong_byte_during(guest, disturbance):
    guest.run(f"""
        {RISES}
        model 1 0 &
        rises munmap_deferred; rises dontneed_zeroed
        {DISTURBANCES[disturbance]}
        rises munmap_deferred; rises dontneed_zeroed
        kill $!
        wait $!
    """)
    assert stats(guest)["held_bytes"] == 0


@on("plain", "nohz_debug", "4_cpus")
def test_random_calls_match_the_model(request, guest, kind):
    steps = {"plain": 4000, "nohz_debug": 1500, "4_cpus": 700}[kind]
    for seed in range(200 if request.config.getoption("long") else 1):
        before = stats(guest)
        guest.run(f"model {seed} {steps}")
        after = stats(guest)
        for name in ("munmap_deferred", "dontneed_zeroed", "dontneed_released"):
            assert after[name] > before[name], name


@on("test_build")
def test_model_notices_a_wrong_byte(guest):
    assert "wrong byte" in guest.attempt(f"echo ZERO >{FAULTS}; model 1 1000").err


@on("unloaded")
def test_full_ring_costs_one_round_of_ipis(guest):
    guest.run("insmod /latr-test.ko ring_states=16 faults=TICK")
    guest.run(f"echo 10000 >{LATR}/deadline_ms")
    guest.run(f"echo on >{LATR}/features/munmap/state; loop anonymous threads 1100")
    counted = stats(guest)
    assert counted["munmap_deferred"] > 1000
    assert 0 < counted["forced_ring_full"] <= counted["munmap_deferred"] / 16
