# SPDX-License-Identifier: GPL-2.0
"""The recycle feature in whole programs. The checks in recycle.c have its rules."""

import pytest
from machines import HOOKS, LATR, RISES, stats
from retries import tries

from bench.workloads import apache, wrk

FEATURES = f"{LATR}/features"


def test_recycle_runs_without_munmap_and_stops_under_load(guest):
    # Both threads check each page that they map. The file is larger than a bin.
    report = guest.run(f"""
        {RISES}
        echo on >{FEATURES}/recycle/state
        echo off >{FEATURES}/munmap/state
        mixes /mnt/pages 1024 600000 ii &
        rises recycle_deferred 21
        echo 1 >/proc/sys/vm/drop_caches
        echo on >{FEATURES}/munmap/state
        rises recycle_deferred 21
        echo off >{FEATURES}/recycle/state
        rises munmap_deferred 21
        latrctl rings; cat {HOOKS}
        kill $!; wait; rm /mnt/pages
        echo 1 >/sys/kernel/tracing/tracing_on
    """)
    assert "reason=recycle" not in report
    assert "flush_tlb_mm_range" not in report and "mmap_region" in report


@pytest.mark.one_kernel
def test_latrctl_run_recycles_the_files_of_an_unchanged_apache(guest, kernel):
    guest.run("mkdir -p /mnt/www /tmp/www; mount --bind /mnt/www /tmp/www")
    server = "latrctl run --recycle /tmp/www -- apache2 -f /apache.conf -DFOREGROUND"
    wrk.start_server(guest, f"{server} >/tmp/run.log 2>&1 & echo $! >/tmp/run.pid")
    before = stats(guest)["recycle_deferred"]
    # It takes two threads of one process on both CPUs at once. wrk checks every body.
    for _ in tries(10, "nothing was recycled"):
        apache.load(kernel.slowdown)(guest)
        if stats(guest)["recycle_deferred"] > before:
            break
    assert stats(guest)["recycle_deferred"] > before

    apache.stop(guest)
    guest.run("while kill -0 $(cat /tmp/run.pid); do sleep 0.1; done; umount /tmp/www")
    assert guest.run(f"cat {FEATURES}/recycle/state") == "off"
