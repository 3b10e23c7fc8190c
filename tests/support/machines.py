# SPDX-License-Identifier: GPL-2.0
"""The kinds of guest that the tests share, since booting one takes longer than most tests."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest

from lab.cpu import LabCpu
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
FEATURES = ("munmap", "dontneed", "numa", "reclaim", "migrate", "recycle")
FEATURES += ("writeback", "zeropage", "protnone", "refill", "prefault")
OPT_IN = {"dontneed", "recycle", "prefault"}
# Most tests need their lazy path taken, whether or not it pays.
SWITCH_ON = f"echo always >{LATR}/policy && latrctl enable --features default,dontneed"
ENABLE = f"insmod /latr.ko && {SWITCH_ON}"
# A guest has this file if its kind leaves features off on purpose.
FEW_FEATURES = "/run/few_features"
AS_SHIPPED = f"touch {FEW_FEATURES}; insmod /latr.ko && latrctl enable"
RESET = f"""
    echo 4096 >{LATR}/budget_kb; echo 40 >{LATR}/deadline_ms
    ! grep -qx on {LATR}/features/prefault/state || echo off >{LATR}/features/prefault/state
    echo 0 >{KSM}/run; [ ! -e {BALANCING} ] || echo 0 >{BALANCING}"""
DEFAULTS = f"""{RESET}
    echo always >{LATR}/policy
    grep -qx on {LATR}/features/dontneed/state || {{ {SWITCH_ON}; }}"""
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
    lab_cpu=LabCpu(),
)
# A tick ends the window that a coherence check needs, so here one comes as seldom as on hardware.
QUICK = replace(EQUIPPED, lab_cpu=LabCpu(shift=1))
# Linux broadcasts only for a process that is on four CPUs, and never with PTI.
WITH_INVLPGB = replace(
    EQUIPPED, cpus=4, cmdline=f"{EQUIPPED.cmdline} pti=off", lab_cpu=LabCpu(invlpgb=True)
)
SMALL = Machine(lab_cpu=LabCpu())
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
class Traits:
    """Where users' machines differ. The tests spread these over the kernels."""

    pti: bool
    five_levels: bool
    always_huge: bool

    def opposite(self):
        return Traits(not self.pti, not self.five_levels, not self.always_huge)


TRAITS = {
    "6.1": Traits(pti=True, five_levels=False, always_huge=True),
    "6.12": Traits(pti=False, five_levels=True, always_huge=True),
    "7.3": Traits(pti=False, five_levels=False, always_huge=False),
}


@dataclass(frozen=True)
class Kind:
    """`setup` runs after boot, and `reset` after each test.

    A `contrary` kind has the opposite of its kernel's traits, so each kernel meets each trait.
    """

    machine: Machine
    setup: str = ENABLE
    reset: str = DEFAULTS
    files: Callable = dict
    contrary: bool = False

    def traits(self, kernel):
        usual = TRAITS.get(kernel.series, TRAITS["6.12"])
        wanted = usual.opposite() if self.contrary else usual
        return replace(wanted, five_levels=wanted.five_levels and kernel.five_levels)

    def machine_for(self, kernel):
        if not self.machine.lab_cpu:
            return self.machine
        traits = self.traits(kernel)
        # Linux asks AMD's CPUs for TCE from 6.15. The kind's own words come last, and so win.
        cpu = replace(
            self.machine.lab_cpu, five_levels=traits.five_levels, tce=kernel.version >= (6, 15)
        )
        # By the usual clock, a slow kernel would spend most of its time in its ticks.
        if kernel.slowdown > 1:
            cpu = replace(cpu, shift=QUICK.lab_cpu.shift)
        words = (
            f"pti={'on' if traits.pti else 'off'}",
            f"transparent_hugepage={'always' if traits.always_huge else 'madvise'}",
            # These two only save time. The contrary guests keep their retpolines.
            "cryptomgr.notests",
            "" if self.contrary else "spectre_v2=off",
            self.machine.cmdline,
        )
        return replace(self.machine, lab_cpu=cpu, cmdline=" ".join(words))


def apache_files():
    """The benchmark needs a newer Python than `make check` does, so it is imported only here."""
    from bench.workloads import apache

    return apache.files()


def in_parallel(machine):
    """Each CPU gets a thread of the host, so that races and memory ordering are real."""
    return replace(machine, lab_cpu=LabCpu(takes_turns=False))


KINDS = {
    "plain": Kind(EQUIPPED, f"{EQUIP}; {ENABLE}", files=apache_files),
    "checks": Kind(QUICK, f"{EQUIP}; {ENABLE}"),
    "defaults": Kind(QUICK, f"{EQUIP}; {AS_SHIPPED}", RESET, contrary=True),
    "parallel": Kind(in_parallel(EQUIPPED), f"{EQUIP}; {ENABLE}"),
    "nohz_debug": Kind(
        replace(EQUIPPED, cmdline=f"{EQUIPPED.cmdline} {NOHZ_DEBUG}"), f"{EQUIP}; {ENABLE}"
    ),
    "test_build": Kind(
        QUICK, f"{EQUIP}; insmod /latr-test.ko; {SWITCH_ON}", f"echo >{FAULTS}; {DEFAULTS}"
    ),
    "filesystems": Kind(
        replace(SMALL, modules=("loop", "ext4", "xfs", "btrfs")),
        f"insmod /latr-test.ko; {SWITCH_ON}",
        f"echo >{FAULTS}",
        lambda: with_libraries("/usr/sbin/mkfs.xfs", "/usr/sbin/mkfs.btrfs"),
    ),
    "unloaded": Kind(SMALL, "", "[ ! -d /sys/module/latr ] || rmmod latr"),
    # The removed cgroups of other tests could keep a controller from changing its version.
    "no_cgroups_yet": Kind(SMALL, "", ""),
    # All that Debian's QEMU can emulate, which is what `latrctl verify --vm` asks for.
    "newest_cpu": Kind(
        replace(EQUIPPED, lab_cpu=None, qemu_options=("-cpu", "max"), allow_kvm=False),
        EQUIP,
        "rmmod latr",
    ),
    "differential": Kind(TAKING_TURNS, STEADY, "rmmod latr"),
    "4_cpus": Kind(in_parallel(Machine(cpus=4))),
    "invlpgb": Kind(WITH_INVLPGB, f"touch {FEW_FEATURES}; {EQUIP}; {ENABLE}"),
    "invlpgb_unused": Kind(replace(WITH_INVLPGB, cmdline="pti=off tlbi=ipi")),
    "8_cpus": Kind(replace(SMALL, cpus=8)),
}


def on(*kinds):
    """Run a test in each of these kinds of guest, instead of the plain one."""
    return pytest.mark.parametrize("kind", kinds)


def can_park(guest):
    """Parking needs CONFIG_NUMA_BALANCING, which PREEMPT_RT rules out."""
    return not guest.attempt(f"[ -e {BALANCING} ]").status


def stats(guest):
    return json.loads(guest.run("latrctl stats --json"))
