# SPDX-License-Identifier: GPL-2.0
"""Search the model with every guard, and then without each one."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from model import crosscheck, verifier
from model.searches import GUARDS, SEARCHES
from model.verifier import Failure, Result

# Each may use verifier.MEMORY_MB.
WORKERS = 2


def check_search(name: str) -> Result:
    result = verifier.search(name, SEARCHES[name])
    if result.broken:
        raise Failure(f"{name} breaks {result.broken}:\n{verifier.trace(name, SEARCHES[name])}")
    return result


def check_guard(name: str) -> None:
    guard = GUARDS[name]
    broken = verifier.search(guard.search, SEARCHES[guard.search], name).broken
    if broken != guard.rule:
        raise Failure(f"without {name}, {guard.rule} must break, but {broken or 'nothing'} does")


def check_limit() -> None:
    """A search that is cut short must not pass."""
    try:
        verifier.search("shallow", SEARCHES["frames"], depth=20)
    except Failure:
        return
    raise Failure("a search that hit its depth limit was taken for a complete one")


def check_all() -> None:
    check_limit()
    reached: set[str] = set()
    states = 0
    pool = ThreadPoolExecutor(WORKERS)
    try:
        for name, result in zip(SEARCHES, pool.map(check_search, SEARCHES), strict=True):
            print(f"{name:18} {result.states:>10,} states  {SEARCHES[name]}", flush=True)
            reached |= result.steps
            states += result.states
        if missed := crosscheck.named("step") - reached:
            raise Failure(f"no search reaches these steps: {', '.join(sorted(missed))}")
        print()
        for name, _ in zip(GUARDS, pool.map(check_guard, GUARDS), strict=True):
            print(f"{name:18} breaks {GUARDS[name].rule:10} if {GUARDS[name].without}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print(
        f"\nmodel: every rule holds in {states:,} states of {len(SEARCHES)} complete searches; "
        f"all {len(reached)} steps are reached, and all {len(GUARDS)} guards are needed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="make model", description=__doc__)
    parser.add_argument(
        "--without", choices=GUARDS, metavar="GUARD", help="only print this guard's counterexample"
    )
    without = parser.parse_args().without
    try:
        if complaints := list(crosscheck.complaints()):
            raise Failure("\nmodel: ".join(complaints))
        verifier.build()
        if without:
            check_guard(without)
            search = GUARDS[without].search
            print(verifier.trace(search, SEARCHES[search], without))
        else:
            check_all()
    except Failure as failure:
        sys.exit(f"model: {failure}")


if __name__ == "__main__":
    main()
