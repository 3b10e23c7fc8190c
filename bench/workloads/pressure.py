# SPDX-License-Identifier: GPL-2.0
"""The jobs of pressure.c, and what each costs for a page that the kernel takes."""

from bench.harness.sample import Sample, Workload, interrupts, interrupts_since, parse
from lab.guest import Guest

CGROUP = "/sys/fs/cgroup/pressure"
LRUS = {"MGLRU": "y", "classic LRU": "n"}
RESCUED = "/sys/kernel/latr/stats/pages_rescued"


def in_cgroup(mib: int, command: str) -> str:
    return f"""
        mkdir -p {CGROUP}; echo {mib}M >{CGROUP}/memory.max
        sh -c 'echo 0 >{CGROUP}/cgroup.procs; exec {command}'"""


def use_lru(guest: Guest, name: str) -> None:
    guest.run(f"echo {LRUS[name]} >/sys/kernel/mm/lru_gen/enabled")


def counters(guest: Guest) -> Sample:
    """/proc/vmstat, and latr's rescues."""
    return parse(guest.run(f"tr ' ' = </proc/vmstat; printf rescued=; cat {RESCUED}"))


def per_page(script: str, counter: str, pages: int = 0) -> Workload:
    """Run a job, and divide by the rise of `counter` in /proc/vmstat, or else by `pages`."""

    def run(guest: Guest) -> Sample:
        first, before = counters(guest), interrupts(guest)
        ns = parse(guest.run(script))["ns"]
        risen = {key: value - first[key] for key, value in counters(guest).items()}
        count = max(risen[counter] if counter else pages, 1)
        return {
            **interrupts_since(guest, before, count),
            "ns": ns / count,
            "pages": count,
            "rescued": risen["rescued"] / count,
        }

    return run


def swap(mib: int) -> Workload:
    """Write `mib` twice, in a cgroup of half that. The guest needs swap space."""
    return per_page(in_cgroup(mib // 2, f"pressure swap {mib}"), "pswpout")


def evict(file: str, mib: int, reads: int) -> Workload:
    """Random reads of a file on disk, in a cgroup of `mib`."""
    job = in_cgroup(mib, f"pressure evict {reads} <{file}")
    return per_page(f"sync; echo 1 >/proc/sys/vm/drop_caches; {job}", "pgsteal_file")


def compact(mib: int) -> Workload:
    """Free every other page of `mib`, and compact the machine. Unmapped pages move too."""
    job = f"echo 1 >/proc/sys/vm/compact_memory; pressure compact {mib}"
    return per_page(job, "pgmigrate_success")


def merge(mib: int, job: str = "merge") -> Workload:
    run = "/sys/kernel/mm/ksm/run"
    # On the sibling's CPU, ksmd would have nobody to interrupt.
    start = f"taskset -p 1 $(pidof ksmd) >/dev/null; echo 1 >{run}"
    return per_page(f"{start}; pressure {job} {mib}; echo 2 >{run}", "", mib * 256)


def numa(seconds: int) -> Workload:
    """Use 2,000 mappings of four pages from both nodes. The guest needs a node for each CPU.

    The 4,000 pages of the second thread start on the wrong one.
    """
    switch = "/proc/sys/kernel/numa_balancing"
    job = f"echo 1 >{switch}; pressure numa {seconds}; echo 0 >{switch}"
    return per_page(job, "numa_pages_migrated")
