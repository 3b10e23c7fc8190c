# SPDX-License-Identifier: GPL-2.0
"""While threads keep writing, the disk holds every byte that was stored before a sync."""

import pytest
from machines import FAULTS, on, stats
from retries import tries

pytestmark = on("filesystems")

MKFS = {
    "ext4": "mke2fs -F -b 4096 /tmp/disk 16384",
    "xfs": "/usr/sbin/mkfs.xfs -q /tmp/disk",
    "btrfs": "/usr/sbin/mkfs.btrfs -qK /tmp/disk",
}


@pytest.fixture(params=MKFS)
def disk(request, guest):
    if request.param == "btrfs" and guest.attempt("grep -w btrfs /proc/filesystems").status:
        pytest.skip("this kernel has no btrfs")
    guest.run(f"""
        truncate -s 300M /tmp/disk; {MKFS[request.param]}
        # RHEL makes a loop device only when asked for one.
        losetup -f; losetup /dev/loop0 /tmp/disk; mount -t {request.param} /dev/loop0 /mnt""")
    yield
    guest.run("umount /mnt; losetup -d /dev/loop0; rm /tmp/disk")


@pytest.mark.usefixtures("disk")
def test_no_store_is_lost_by_any_kind_of_sync(guest):
    for how in ("fsync", "msync", "sync_file_range", "syncfs"):
        before = stats(guest)["writeback_cleaned"]
        guest.run(f"cd /mnt; syncers {how} /tmp/disk 4")
        assert stats(guest)["writeback_cleaned"] - before > 96, how

    guest.run(f"echo CLEAN_FLUSH >{FAULTS}")
    assert any(
        "lost store" in guest.attempt("cd /mnt; syncers fsync /tmp/disk 20").err
        for _ in tries(10, "no store was lost without the guard")
    )
