# SPDX-License-Identifier: GPL-2.0
"""A task that waits for a slow disk inside a wrapper holds up rmmod, but not disable."""

import pytest
from machines import ENABLE, HOOKS, LATR, RISES
from operate import CGROUPS

PAGES = 64
LAST_PAGE = f"of=/mnt/pages bs=4k seek={PAGES} count=1"
REMOVALS = {
    "truncate_inode_pages_range": "truncate -s 0 /mnt/pages",
    "invalidate_inode_pages2_range": f"dd if=/dev/zero {LAST_PAGE} conv=notrunc oflag=direct",
}


@pytest.mark.one_kernel
@pytest.mark.parametrize("function", REMOVALS)
def test_removal_that_waits_for_the_disk_delays_only_rmmod(guest, function):
    hooks = guest.run(f"""
        {RISES}
        recycles() {{ rises recycle_deferred 20; }}
        sleeps_in() {{
            until tr -d '\\n' </proc/$2/stack | grep -Eq "$1"; do
                kill -0 $2 || {{ echo "it ended without sleeping in $1" >&2; exit 1; }}
                sleep 0.05
            done
        }}
        throttle() {{ echo "$(cat /sys/block/ram0/dev) rbps=$1" >{CGROUPS}/slow/io.max; }}
        echo +io >{CGROUPS}/cgroup.subtree_control; mkdir {CGROUPS}/slow; throttle 2

        # The bins get pages of a file whose last page is on the disk alone.
        echo on >{LATR}/features/recycle/state
        mixes /mnt/pages {PAGES} 600000 ii >/dev/null & mixes=$!
        recycles; dd if=/dev/zero {LAST_PAGE} conv=notrunc oflag=direct; recycles

        # That page stays locked for as long as its read is throttled.
        (echo 0 >{CGROUPS}/slow/cgroup.procs; exec tail -c 1 /mnt/pages >/dev/null) &
        sleeps_in '(folio_wait_bit|filemap_update_page).*filemap_get_pages' $!
        kill -STOP $mixes
        {REMOVALS[function]} & removal=$!
        sleeps_in '{function}.*drain_around_removal' $removal

        latrctl disable >/dev/null; cat {HOOKS}
        rmmod latr & unload=$!
        sleeps_in latr_hooks_exit $unload
        grep -q drain_around_removal /proc/$removal/stack
        throttle max; wait $removal; wait $unload

        kill -KILL $mixes; wait; rm /mnt/pages; rmdir {CGROUPS}/slow
        echo -io >{CGROUPS}/cgroup.subtree_control; echo 1 >/sys/kernel/tracing/tracing_on
        {{ {ENABLE}; }} >/dev/null
    """)
    assert hooks == ""
