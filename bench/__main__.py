# SPDX-License-Identifier: GPL-2.0
"""`make demo` and `make bench`. Tables go to standard output, and progress to standard error."""

import argparse
import sys

from bench import munmap
from lab.build import kernels, progress
from lab.guest import GuestError

PARTS = {
    "ipis": munmap.ipis_and_time,
    "instructions": munmap.instructions,
    "memory": munmap.memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("command", choices=("demo", "bench"))
    parser.add_argument("parts", nargs="*", choices=PARTS, help="what to measure (default: all)")
    parser.add_argument("--kernels", default="", help="series to run, such as '6.1 6.12'")
    options = parser.parse_args()

    demo = options.command == "demo"
    for kernel in kernels(options.kernels or ("6.12" if demo else "")):
        progress(f"building latr for Linux {kernel.release}, then booting it under QEMU")
        for part in [munmap.demo] if demo else [PARTS[name] for name in options.parts or PARTS]:
            part(kernel)


try:
    main()
except GuestError as error:
    sys.exit(f"bench: {error}")
