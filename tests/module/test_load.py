# SPDX-License-Identifier: GPL-2.0
"""Disturb the system while tests/c/model.c checks every byte."""

from zlib import crc32

import pytest
from machines import FAULTS, LATR, RISES, SWITCH_ON, on, stats

TO_DEFAULTS = f"echo auto >{LATR}/policy; latrctl enable --only --features default"
DISTURBANCES = {
    "disable": "latrctl disable; switch_on",
    "rmmod": "rmmod latr; insmod /latr.ko; switch_on",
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
@pytest.mark.parametrize("shipped", [False, True], ids=["always", "defaults"])
def test_no_wrong_byte_during(guest, shipped, disturbance):
    lazy = "rises munmap_deferred" + ("" if shipped else "; rises dontneed_zeroed")
    guest.run(f"""
        {RISES}
        switch_on() {{ {TO_DEFAULTS if shipped else SWITCH_ON}; }}
        switch_on
        model {list(DISTURBANCES).index(disturbance)} 0 &
        {lazy}
        {DISTURBANCES[disturbance]}
        {lazy}
        kill $!
        wait $!
    """)
    assert stats(guest)["held_bytes"] == 0


STEPS = {"plain": 1000, "defaults": 1000, "parallel": 1000, "nohz_debug": 500, "4_cpus": 200}


@on(*STEPS)
def test_random_calls_match_the_model(request, guest, kernel, kind):
    """Each guest of each kernel has seeds of its own."""
    count, length = (200, 4) if request.config.getoption("long") else (4, 1)
    first = crc32(f"{kernel.series} {kind}".encode()) % 1000 * 1000
    purges = () if kind == "defaults" else ("dontneed_zeroed", "dontneed_released")
    for seed in range(first, first + count):
        before = stats(guest)
        guest.run(f"model {seed} {length * STEPS[kind]}")
        after = stats(guest)
        for name in ("munmap_deferred", *purges):
            assert after[name] > before[name], f"{name}, seed {seed}"


@on("test_build")
def test_model_notices_a_wrong_byte(guest):
    assert "wrong byte" in guest.attempt(f"echo ZERO >{FAULTS}; model 1 1000").err


@on("unloaded")
def test_full_ring_costs_one_round_of_ipis(guest):
    """The sibling never sweeps by itself. On PREEMPT_RT, it would switch tasks after most ticks."""
    guest.run("insmod /latr-test.ko ring_states=16 faults=TICK,SWITCH")
    guest.run(f"echo 10000 >{LATR}/deadline_ms")
    guest.run(f"echo on >{LATR}/features/munmap/state; loop anonymous threads 1100")
    counted = stats(guest)
    assert counted["munmap_deferred"] > 1000
    assert 0 < counted["forced_ring_full"] <= counted["munmap_deferred"] / 16
