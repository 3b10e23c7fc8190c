# SPDX-License-Identifier: GPL-2.0
"""The differential test with any seeds. tests/support/differential.py says how they are judged."""

import argparse
import sys
from collections import Counter
from itertools import batched

from differential import LAZY_PATHS, Comparison, Verdict
from machines import KINDS

from lab import build
from lab.guest import Guest

KIND = KINDS["differential"]
# The seeds for each switching of latr, and for each guest.
BATCH = 50
BOOT = 500


def seeds(text):
    """Such as 7 or 1-3000,4711."""
    spans = [span.split("-") for span in text.split(",")]
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def show(comparison, seed):
    comparison.differ("stock", [seed])
    print(f"On stock, {comparison.differ('show', [seed])}")
    print(f"Under latr, {comparison.under_latr('show', [seed], Counter())}")


def judge(comparison, batch, verdict):
    known = len(verdict.confirmed), len(verdict.unconfirmed)
    comparison.judge(list(batch), verdict)
    for difference, runs in verdict.confirmed[known[0] :]:
        print(f"DIFFERS: {comparison.report(difference, runs)}")
    for difference, runs in verdict.unconfirmed[known[1] :]:
        print(f"Too seldom to tell from chance: {comparison.report(difference, runs)}")
    print(f"{comparison.kernel.series}: done up to seed {batch[-1]}", flush=True)


def summarise(kernel, verdict, options):
    """Returns whether the kernel has passed."""
    print(f"\nLinux {kernel.release}, {len(options.seeds)} seeds. The seeds in which")
    for title, names in (
        ("latr differs", [difference.name for difference, _ in verdict.confirmed]),
        ("a difference was seldom", [difference.name for difference, _ in verdict.unconfirmed]),
        ("stock disagreed with itself", [name for _, name in verdict.unsteady]),
    ):
        print(f"  {title}: {listing(Counter(names))}")
    print(f"Counters: {listing(+verdict.counters)}")
    # A few seeds need not take every path.
    expected = LAZY_PATHS if options.features and len(options.seeds) >= BATCH else ()
    if missed := [name for name in expected if not verdict.counters[name]]:
        print(f"FAILED: these lazy paths were never taken: {', '.join(missed)}")
    return not verdict.confirmed and not missed


def listing(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"


def passes(kernel, options):
    files = build.programs() | {"latr.ko": build.module(kernel)}
    verdict = Verdict()
    for some in batched(options.seeds, BOOT, strict=False):
        with Guest(kernel, KIND.machine, files) as guest:
            guest.run(KIND.setup)
            comparison = Comparison(guest, kernel, options.features)
            for seed in some if options.show else ():
                show(comparison, seed)
            for batch in batched(some, BATCH, strict=False):
                judge(comparison, batch, verdict)
    return summarise(kernel, verdict, options)


def main():
    parser = argparse.ArgumentParser(prog="make test-differential", description=__doc__)
    parser.add_argument("--kernels", default="", help="series to test, such as '6.1 6.12'")
    parser.add_argument("--seeds", type=seeds, required=True, help=seeds.__doc__)
    parser.add_argument("--features", default="default", help="such as default,dontneed")
    parser.add_argument(
        "--stock",
        dest="features",
        action="store_const",
        const=None,
        help="compare stock with itself, to look for false alarms",
    )
    parser.add_argument("--show", action="store_true", help="print each step of both sides")
    options = parser.parse_args()
    results = [passes(kernel, options) for kernel in build.kernels(options.kernels)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
