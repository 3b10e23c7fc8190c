# SPDX-License-Identifier: GPL-2.0
"""The parts of `make bench`, in the order in which they run, and where they cannot."""

from bench.harness.plan import Part
from bench.parts import (
    dontneed,
    instructions,
    munmap,
    neighbours,
    parking,
    patterns,
    recycle,
    tlbmalloc,
)
from bench.priced import part as priced
from bench.programs.part import programs

PARTS: dict[str, Part] = {
    "programs": programs,
    **priced.PARTS,
    # These need no idle machine.
    **instructions.PARTS,
    **patterns.PARTS,
    **neighbours.PARTS,
    "ipis": munmap.loops_and_apache,
    "tickless": munmap.tickless,
    "over-pages": munmap.over_pages,
    "memory": munmap.memory,
    "purges": dontneed.loops,
    "allocators": dontneed.programs,
    "pages": parking.pages,
    "memcached": parking.memcached,
    "recycle-mixes": recycle.mixes,
    "recycle-instructions": recycle.instructions,
    "recycle-apache": recycle.web_server,
    "recycle-lmdb": recycle.lmdb,
    "over-cpus": munmap.over_cpus,
    # These need neither a guest nor the module.
    "host": dontneed.costs_on_this_machine,
    "malloc-loops": tlbmalloc.loops,
    "malloc-programs": tlbmalloc.programs,
}

NOT_ON_HARDWARE = {
    **dict.fromkeys(instructions.PARTS, "It needs the emulator"),
    **dict.fromkeys(priced.PARTS, "It needs the emulator"),
    "patterns": "It would add a RAM disk and a cgroup, and switch transparent huge pages",
    "pattern-instructions": "It needs the emulator",
    "pattern-machines": "It needs boot options",
    "neighbours": "It needs the emulator",
    "recycle-instructions": "It needs the emulator",
    "tickless": "It needs boot options",
    "pages": "It would add swap, switch the LRU, KSM and AutoNUMA, and drop the caches",
    "memcached": "It would replace the machine's swap, and set up RDMA devices",
    "recycle-lmdb": "It would drop the machine's caches, and add a cgroup",
}
NEED_RECYCLE = ("recycle-mixes", "recycle-apache")


def left_out_on_hardware(unsupported: dict[str, str]) -> dict[str, str]:
    """Each part that cannot run, with its reason. `unsupported` has those of latr's features."""
    needy = NEED_RECYCLE if "recycle" in unsupported else ()
    return NOT_ON_HARDWARE | dict.fromkeys(needy, "It needs the `recycle` feature")
