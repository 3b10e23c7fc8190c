# SPDX-License-Identifier: GPL-2.0
"""The kinds of guest that the tests share, since booting one takes longer than most tests."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest

from bench.workloads import apache
from lab.guest import NOHZ_DEBUG, Machine
from lab.initramfs import with_libraries

LATR = "/sys/kernel/latr"
FAULTS = "/sys/module/latr/parameters/faults"
HOOKS = "/sys/kernel/tracing/enabled_functions"
BALANCING = "/proc/sys/kernel/numa_balancing"
# RHEL sets this.
NO_IO_URING = "/proc/sys/kernel/io_uring_disabled"
KSM = "/sys/kernel/mm/ksm"
THP = "/sys/kernel/mm/transparent_hugepage"
# Most tests need their lazy path taken, whether or not it pays.
SWITCH_ON = f"echo always >{LATR}/policy && latrctl enable --features default,dontneed"
ENABLE = f"insmod /latr.ko && {SWITCH_ON}"
DEFAULTS = f"""
    echo 4096 >{LATR}/budget_kb; echo 40 >{LATR}/deadline_ms; echo always >{LATR}/policy
    grep -qx on {LATR}/features/dontneed/state || {{ {SWITCH_ON}; }}
    echo 0 >{KSM}/run; [ ! -e {BALANCING} ] || echo 0 >{BALANCING}"""
# `rises COUNTER [BY [PID]]` waits for a counter, and fails if PID or the last job ends first.
RISES = f"""
    rises() {{
        goal=$(($(cat {LATR}/stats/$1) + ${{2:-1}}))
        until [ $(cat {LATR}/stats/$1) -ge $goal ]; do kill -0 ${{3:-$!}}; done
    }}"""

# The coherence tests want a second node, a movable zone, a disk, swap, KVM and quick scanners.
EQUIPPED = Machine(
    cmdline="numa_balancing=disable movablecore=300M",
    modules=("brd", "ext4", "kvm-amd"),
    nodes=2,
)
EQUIP = f"""
    mke2fs -b 4096 /dev/ram0 16384; mount -t ext4 /dev/ram0 /mnt
    mkswap /dev/ram1; swapon /dev/ram1
    echo 1000 >{KSM}/pages_to_scan
    [ ! -e {NO_IO_URING} ] || echo 0 >{NO_IO_URING}
    if [ -e {BALANCING} ]; then
        cd /sys/kernel/debug/sched/numa_balancing
        echo 1 >scan_delay_ms; echo 20 >scan_period_min_ms; echo 100 >scan_period_max_ms
        echo 2 >scan_size_mb
    fi"""

# This guest's clock counts instructions. So a tick holds about as many calls as on hardware, and
# the host's load changes nothing. Its CPUs take turns on one of the host's.
TAKING_TURNS = Machine(
    cmdline="numa_balancing=disable", modules=("brd", "ext4"), nodes=2, count_instructions=True
)
# khugepaged, fault-around and swap readahead are off, as they depend on time and on addresses.
# Without favordynmods, each move between cgroups would wait until all that latr holds is gone.
STEADY = f"""
    mke2fs -b 4096 /dev/ram0 4096; mount -t ext4 /dev/ram0 /mnt
    mkswap /dev/ram1; swapon /dev/ram1
    mount -o remount,favordynmods /sys/fs/cgroup
    echo 0 >/proc/sys/vm/page-cluster; echo 4096 >/sys/kernel/debug/fault_around_bytes
    if [ -d {THP} ]; then
        echo madvise >{THP}/enabled; echo advise >{THP}/shmem_enabled
        echo 4000000000 >{THP}/khugepaged/scan_sleep_millisecs
    fi"""


@dataclass(frozen=True)
class Kind:
    """`setup` runs after boot, and `reset` after each test."""

    machine: Machine
    setup: str = ENABLE
    reset: str = DEFAULTS
    files: Callable = dict


KINDS = {
    "plain": Kind(EQUIPPED, f"{EQUIP}; {ENABLE}", files=apache.files),
    "nohz_debug": Kind(
        replace(EQUIPPED, cmdline=f"{EQUIPPED.cmdline} {NOHZ_DEBUG}"), f"{EQUIP}; {ENABLE}"
    ),
    "test_build": Kind(
        EQUIPPED, f"{EQUIP}; insmod /latr-test.ko; {SWITCH_ON}", f"echo >{FAULTS}; {DEFAULTS}"
    ),
    "filesystems": Kind(
        Machine(modules=("loop", "ext4", "xfs", "btrfs")),
        f"insmod /latr-test.ko; {SWITCH_ON}",
        f"echo >{FAULTS}",
        lambda: with_libraries("/usr/sbin/mkfs.xfs", "/usr/sbin/mkfs.btrfs"),
    ),
    "unloaded": Kind(Machine(), "", "[ ! -d /sys/module/latr ] || rmmod latr"),
    # The removed cgroups of other tests could keep a controller from changing its version.
    "no_cgroups_yet": Kind(Machine(), "", ""),
    # All that QEMU can emulate: five levels of page tables, protection keys and SMAP.
    "newest_cpu": Kind(
        replace(EQUIPPED, qemu_options=("-cpu", "max"), allow_kvm=False), EQUIP, "rmmod latr"
    ),
    "differential": Kind(TAKING_TURNS, STEADY, "rmmod latr"),
    "4_cpus": Kind(Machine(cpus=4)),
    "8_cpus": Kind(Machine(cpus=8)),
}


def move_to_bochs():
    """Make the plain guest and the test build's run with PCID, INVPCID and PTI."""
    cmdline = f"{EQUIPPED.cmdline} pti=on"
    machine = Machine(cmdline=cmdline, modules=("brd", "ext4"), bochs=True)
    flags = "for flag in pcid invpcid pti; do grep -qw $flag /proc/cpuinfo; done"
    for name in ("plain", "test_build"):
        KINDS[name] = Kind(machine, f"{flags}; {KINDS[name].setup}", KINDS[name].reset)


def on(*kinds):
    """Run a test in each of these kinds of guest, instead of the plain one."""
    return pytest.mark.parametrize("kind", kinds)


def can_park(guest):
    """Parking needs CONFIG_NUMA_BALANCING, which PREEMPT_RT rules out."""
    return not guest.attempt(f"[ -e {BALANCING} ]").status


def stats(guest):
    return json.loads(guest.run("latrctl stats --json"))
