# SPDX-License-Identifier: GPL-2.0
"""`make demo`, `make bench` and `make bench-page`. Progress goes to standard error."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from bench.harness import hardware, measuring
from bench.harness.plan import PLACES, Plan
from bench.harness.record import Record
from bench.harness.table import show
from bench.parts.catalogue import PARTS, left_out_on_hardware
from bench.programs import part as programs
from lab.build import SOURCE, Kernel, kernels, progress
from lab.guest import GuestError, has_kvm

# Most parts run only on this series if it is among those chosen, and else on the oldest.
MAIN_SERIES = "6.12"
NO_KVM = (
    "ON=kvm needs a CPU with the vmx or svm flag, and access to /dev/kvm. Switch virtualisation on "
    "in the firmware, or nesting in the hypervisor, and join the group kvm; or use ON=emulator"
)


def demo(options: argparse.Namespace) -> None:
    for kernel in kernels(options.kernels or MAIN_SERIES):
        show(programs.demo(Plan("kvm" if has_kvm() else "emulator", kernel, [kernel])))
    print("\nEach program's output was checked. `latr` is what `latrctl enable` switches on,")
    print("and `opt-in` adds the features dontneed and prefault.")
    print("docs/performance.md has more programs, and what latr costs them.")


def make_plan(options: argparse.Namespace) -> Plan:
    if options.on == "hardware":
        if options.kernels:
            sys.exit("bench: ON=hardware measures the running kernel, so leave out KERNELS")
        chosen = [Kernel(os.uname().release, Path("/"))]
    elif options.on == "kvm" and not has_kvm():
        sys.exit(f"bench: {NO_KVM}")
    else:
        chosen = kernels(options.kernels)
    usual = next((kernel for kernel in chosen if kernel.series == MAIN_SERIES), chosen[0])
    plan = Plan(options.on, usual, chosen, options.quick)
    if plan.on == "kvm" and plan.most_cpus < 2:
        sys.exit("bench: ON=kvm needs two CPUs; use ON=emulator")
    return plan


def write_page(options: argparse.Namespace, record: Record | None = None) -> None:
    # `make demo` installs neither Jinja nor matplotlib.
    from bench.report import writing
    from bench.report.page import DATA, PAGE, results

    directory = writing.directory(options.on, options.quick, options.kernels)
    writing.write(record or Record.load(results(directory) / DATA), directory)
    progress(f"wrote {(directory / PAGE).relative_to(SOURCE)}, with its tables and data")


def bench(options: argparse.Namespace) -> None:
    plan = make_plan(options)
    if plan.on == "hardware":
        hardware.ask(options.yes)
    setup = measuring.describe(plan)
    path = measuring.unfinished(setup)
    record = Record.load(path) if path.exists() and not options.fresh else Record(setup)
    if plan.on == "hardware":
        record.unsupported = hardware.unsupported()
        record.left_out = left_out_on_hardware(record.unsupported)

    chosen = options.parts or [name for name in PARTS if name not in record.parts]
    if record.parts and not options.parts:
        progress(f"keeping {', '.join(record.parts)} from {path.relative_to(SOURCE)}")
        progress("FRESH=1 would measure those again")
    for name in chosen:
        if name in record.left_out:
            progress(f"leaving out {name}. {record.left_out[name]}")
    parts = {name: PARTS[name] for name in chosen if name not in record.left_out}
    if options.parts and not parts:
        sys.exit("bench: none of those parts can run here; try them with ON=kvm")
    if failed := measuring.measure(plan, parts, record, path, options.commit):
        sys.exit(f"bench: {', '.join(failed)} failed; the rest is saved, so try the same again")
    if not options.parts:
        write_page(options, record)
        path.unlink()


def main() -> None:
    commands: dict[str, Callable[[argparse.Namespace], None]]
    commands = {"demo": demo, "bench": bench, "page": write_page}
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="PARTS: only these, and no page")
    parser.add_argument("--on", choices=PLACES, default="emulator", help="ON: where to run")
    parser.add_argument("--kernels", default="", help="KERNELS: the series, such as '6.1 6.12'")
    parser.add_argument("--quick", action="store_true", help="QUICK=1: tiny counts, as a trial")
    parser.add_argument("--fresh", action="store_true", help="FRESH=1: drop an unfinished run")
    parser.add_argument("--yes", action="store_true", help="YES=1: agree to ON=hardware")
    parser.add_argument("--commit", default="unknown", help="what to record as the commit")
    options = parser.parse_args()

    # Unwind as for Ctrl-C, which unloads the module.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    try:
        commands[options.command](options)
    except GuestError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted; the parts that had ended are saved")


if __name__ == "__main__":
    main()
