# SPDX-License-Identifier: GPL-2.0
"""Measure what an idle guest's kernel holds, and compare two such measurements."""

import re

from machines import LATR
from soak_jobs import CPUS, JOBS

# Slab debugging records who allocated each live object, and poisons the freed ones. That is slow
# for the busy caches of small objects, so it begins at the size of a record's smallest share.
SIZES = ("32", "64", "96", "128", "192", "256", "512", "1k", "2k", "4k", "8k")
TRACKED = ("mm_struct", *(f"kmalloc-{size}" for size in SIZES))
CMDLINE = f"slab_nomerge slub_debug=FZPU,{','.join(TRACKED)}"

# Caches of objects that pin an address space, or that latr could keep.
CACHES = ("mm_struct", "vm_area_struct", "anon_vma", "filp")

# Each CPU caches charges for up to seven cgroups, and that can keep a dead one dying. These
# cgroups stay, and push the others out.
DISPLACE_CHARGES = """
    for number in $(seq 14); do
        cgroup=/sys/fs/cgroup/filler$number; mkdir -p $cgroup
        (
            echo 0 >$cgroup/cgroup.procs
            for cpu in $(seq 0 $(($(nproc) - 1))); do taskset -c $cpu /bin/true; done
        )
    done"""

SETTLE = f"""{DISPLACE_CHARGES}
    for round in 1 2; do
        sync; echo 3 >/proc/sys/vm/drop_caches; echo 1 >/proc/sys/vm/compact_memory; sleep 2
    done
    for shrink in /sys/kernel/slab/*/shrink; do echo 1 >$shrink; done
    echo 1 >/proc/sys/vm/stat_refresh
    cat /proc/meminfo /proc/slabinfo /proc/zoneinfo /sys/fs/cgroup/cgroup.stat
    sed 's/^/jobs./' {JOBS}/memory.stat"""
LISTS = ("active_anon", "inactive_anon", "active_file", "inactive_file", "unevictable")
LEFT_BY_JOBS = "pages left by jobs"

# The caller's name ends in [latr], or is a bare address in the modules' area after rmmod.
OWN_OBJECTS = r"""
    { cat /sys/kernel/debug/slab/kmalloc-*/alloc_traces | grep age= | awk '{ print $1, $2, $3 }'
      awk '{ print 1, $3, $4 }' /proc/vmallocinfo
    } | grep -E '\[latr\]|^[0-9]+ 0xffffffff[c-f]' || true"""

# How far each figure may rise. The first two are exact. The others move without latr too.
TOLERANCES = {
    "latr's own allocations": 0,
    LEFT_BY_JOBS: 0,
    # Writeback and the kernel's caches keep a few. latr could keep one only through a page.
    "dying cgroups": CPUS,
    # An idle CPU keeps the last address space that it ran.
    "mm_struct": CPUS,
    # The free objects of each CPU's own slab count as live.
    "vm_area_struct": 64 * CPUS,
    "anon_vma": 64 * CPUS,
    "filp": 64 * CPUS,
    # Pages on an LRU list that no process maps and no file has.
    "orphaned pages, KiB": 256,
    "page tables, KiB": 16 * CPUS,
    # The per-CPU allocator keeps emptied chunks, and each CPU two stacks.
    "per-CPU memory, KiB": 256 * CPUS,
    "vmalloc, KiB": 128 * CPUS,
    # Mostly slabs that are partly used.
    "slab, KiB": 8192,
    "other memory in use, KiB": 4096,
}


def own_objects(guest):
    """The number of live allocations that latr's code has made."""
    return sum(int(line.split()[0]) for line in guest.run(OWN_OBJECTS).splitlines())


def sees_a_record(guest):
    """With latr on: whether own_objects() finds a running program's record, and a share of it."""
    found = guest.run(f"""
        model 1 0 2 &
        until grep -qvx 0 {LATR}/stats/munmap_deferred; do kill -0 $!; sleep 0.2; done
        kill -STOP $!; {OWN_OBJECTS}
        kill -KILL $!; wait""")
    # src/core/mm_record.c allocates in these two places, and the compiler may inline create().
    return len(set(re.findall(r"\b(?:latr_share_get|create)(?:\.\S+)?\+0x\w+", found))) >= 2


def measure(guest):
    """Return the figures, and the text that they come from."""
    text = guest.run(SETTLE, timeout=600)

    def total(*names):
        pattern = rf"^ *(?:{'|'.join(map(re.escape, names))}):? +(\d+)"
        numbers = re.findall(pattern, text, re.M)
        assert numbers, names
        return sum(map(int, numbers))

    free = total("MemFree") + 4 * total("count")
    listed = total("Active", "Inactive", "Unevictable")
    figures = {
        "latr's own allocations": own_objects(guest),
        LEFT_BY_JOBS: total(*(f"jobs.{name}" for name in LISTS)) // 4096,
        "dying cgroups": total("nr_dying_descendants"),
        **{cache: total(cache) for cache in CACHES},
        "orphaned pages, KiB": listed - total("AnonPages", "Cached", "Buffers", "SwapCached"),
        "page tables, KiB": total("PageTables"),
        "per-CPU memory, KiB": total("Percpu"),
        "vmalloc, KiB": total("VmallocUsed") - total("KernelStack"),
        "slab, KiB": total("Slab"),
        "other memory in use, KiB": total("MemTotal") - free - total("Slab"),
    }
    return figures, text


def sees_a_page(guest):
    """Whether measure() finds the one page that a job has left."""
    guest.run(""". /run/functions
        lane=control; start max max sh -c 'echo >/run/page'; finish""")
    figures, _ = measure(guest)
    guest.run("rm /run/page")
    return figures[LEFT_BY_JOBS] == 1


def leaks(before, after):
    return [name for name, limit in TOLERANCES.items() if after[name] - before[name] > limit]
