# SPDX-License-Identifier: GPL-2.0
"""`make demo` and `make bench`. Tables go to standard output, and progress to standard error."""

import argparse
import sys

from bench import dontneed, munmap, parking, recycle, tlbmalloc
from lab.build import kernels, progress
from lab.guest import GuestError

# These run once, on this machine's own CPUs and without the module.
HOST_PARTS = {
    "host": dontneed.costs_on_this_machine,
    "malloc-loops": tlbmalloc.loops,
    "malloc-programs": tlbmalloc.programs,
}
# These run once for each kernel.
PARTS = {
    "ipis": munmap.ipis_and_time,
    "instructions": munmap.instructions,
    "memory": munmap.memory,
    "purges": dontneed.loops,
    "allocators": dontneed.programs,
    "pages": parking.pages,
    "memcached": parking.memcached,
    "recycle-mixes": recycle.mixes,
    "recycle-programs": recycle.programs,
}


def main() -> None:
    every_part = [*HOST_PARTS, *PARTS]
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("command", choices=("demo", "bench"))
    parser.add_argument("parts", nargs="*", choices=every_part, help="default: all")
    parser.add_argument("--kernels", default="", help="series to run, default: 6.12")
    options = parser.parse_args()

    chosen = options.parts or every_part
    on_host = [part for name, part in HOST_PARTS.items() if name in chosen]
    in_guests = [part for name, part in PARTS.items() if name in chosen]
    if options.command == "demo":
        on_host, in_guests = [], [munmap.demo]
    series = kernels(options.kernels or "6.12")

    for host_part in on_host:
        host_part()
    for kernel in series if in_guests else []:
        progress(f"Linux {kernel.release}, under QEMU")
        for part in in_guests:
            part(kernel)


try:
    main()
except GuestError as error:
    sys.exit(f"bench: {error}")
