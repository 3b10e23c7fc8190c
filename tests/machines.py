# SPDX-License-Identifier: GPL-2.0
"""The kinds of guest that the tests share, since booting one takes longer than most tests."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest

from bench import apache
from lab.guest import NOHZ_DEBUG, Machine

LATR = "/sys/kernel/latr"
FAULTS = "/sys/module/latr/parameters/faults"
HOOKS = "/sys/kernel/tracing/enabled_functions"
ENABLE = "insmod /latr.ko && latrctl enable"
DEFAULTS = f"echo 4096 >{LATR}/budget_kb; echo 40 >{LATR}/deadline_ms"

# The coherence tests want a second node, a movable zone, a disk, swap and KVM.
EQUIPPED = Machine(
    cmdline="numa_balancing=disable movablecore=300M",
    modules=("brd", "ext4", "kvm-amd"),
    node_per_cpu=True,
)
DISKS = """
    mke2fs -b 4096 /dev/ram0 4096; mount -t ext4 /dev/ram0 /mnt
    mkswap /dev/ram1; swapon /dev/ram1"""


@dataclass(frozen=True)
class Kind:
    """`setup` runs after boot, and `reset` after each test."""

    machine: Machine
    setup: str = ENABLE
    reset: str = DEFAULTS
    files: Callable = dict


KINDS = {
    "plain": Kind(EQUIPPED, f"{DISKS}; {ENABLE}", files=apache.files),
    "nohz_debug": Kind(
        replace(EQUIPPED, cmdline=f"{EQUIPPED.cmdline} {NOHZ_DEBUG}"), f"{DISKS}; {ENABLE}"
    ),
    "test_build": Kind(
        EQUIPPED, f"{DISKS}; insmod /latr-test.ko; latrctl enable", f"echo >{FAULTS}; {DEFAULTS}"
    ),
    "unloaded": Kind(Machine(), "", "[ ! -d /sys/module/latr ] || rmmod latr"),
    "4_cpus": Kind(Machine(cpus=4)),
    "8_cpus": Kind(Machine(cpus=8)),
}


def on(*kinds):
    """Run a test in each of these kinds of guest, instead of the plain one."""
    return pytest.mark.parametrize("kind", kinds)


def stats(guest):
    return json.loads(guest.run("latrctl stats --json"))
