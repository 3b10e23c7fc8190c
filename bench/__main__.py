# SPDX-License-Identifier: GPL-2.0
"""`make demo` and `make bench`. Tables go to standard output, and progress to standard error."""

import argparse
import sys

from bench import dontneed, munmap
from lab.build import kernels, progress
from lab.guest import GuestError

PARTS = {
    "ipis": munmap.ipis_and_time,
    "instructions": munmap.instructions,
    "memory": munmap.memory,
    "purges": dontneed.loops,
    "allocators": dontneed.programs,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("command", choices=("demo", "bench"))
    parser.add_argument("parts", nargs="*", choices=[*PARTS, "host"], help="default: all")
    parser.add_argument("--kernels", default="", help="series to run, default: 6.12")
    options = parser.parse_args()

    demo = options.command == "demo"
    parts = options.parts or [*PARTS, "host"]
    if not demo and "host" in parts:
        dontneed.costs_on_this_machine()
    for kernel in kernels(options.kernels or "6.12"):
        progress(f"Linux {kernel.release}, under QEMU")
        for part in [munmap.demo] if demo else [PARTS[name] for name in PARTS if name in parts]:
            part(kernel)


try:
    main()
except GuestError as error:
    sys.exit(f"bench: {error}")
