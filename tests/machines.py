# SPDX-License-Identifier: GPL-2.0
"""The guests and shell snippets that several test files share."""

import json
from dataclasses import replace

from lab.guest import Machine

LATR = "/sys/kernel/latr"
ENABLE = "insmod /latr.ko && latrctl enable"
DEFAULTS = f"echo 4096 >{LATR}/budget_kb; echo 40 >{LATR}/deadline_ms"

PLAIN = Machine()
EIGHT_CPUS = Machine(cpus=8)
NOHZ_DEBUG = "nohz_full=1 pti=on preempt=full page_poison=1 slub_debug=FZP"

# The coherence tests also want a second node, a movable zone, a disk, and KVM for its MMU notifier.
EQUIPPED = Machine(
    cmdline="numa_balancing=disable movablecore=300M",
    modules=("brd", "ext4", "kvm-amd"),
    node_per_cpu=True,
)
MOUNT_DISK = "mke2fs /dev/ram0 >/dev/null && mount -t ext4 /dev/ram0 /mnt"


def booted_with(machine, options):
    return replace(machine, cmdline=f"{machine.cmdline} {options}")


def stats(guest):
    return json.loads(guest.run("latrctl stats --json"))
