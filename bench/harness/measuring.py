# SPDX-License-Identifier: GPL-2.0
"""Run parts, and save the data after each, so that a run can be taken up again.

A change to the code in src/ or tools/ makes it another run, which starts from the beginning.
"""

import hashlib
import os
import re
import time
import traceback
from collections.abc import Mapping
from pathlib import Path

from bench.harness.plan import Part, Plan
from bench.harness.record import Measured, Record, Setup
from bench.harness.table import show
from lab import build
from lab.guest import GuestError


def sources() -> str:
    digest = hashlib.sha256()
    for top in ("src", "tools"):
        for path in sorted((build.SOURCE / top).rglob("*.[ch]")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def describe(plan: Plan) -> Setup:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    guests = plan.on != "hardware"
    return Setup(
        on=plan.on,
        quick=plan.quick,
        runs=plan.runs,
        few_runs=plan.few_runs,
        kernel=plan.kernel.release,
        kernels=[kernel.release for kernel in plan.kernels],
        cpu=" ".join(re.findall(r"model name\s*:(.*)", cpuinfo)[0].split()),
        cores=len(os.sched_getaffinity(0)),
        memory_gib=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        host_kernel=".".join(os.uname().release.split(".")[:2]),
        host_is_virtual="hypervisor" in cpuinfo.split(),
        qemu=build.run("qemu-system-x86_64", "--version").split()[3] if guests else "",
        sources=sources(),
    )


def unfinished(setup: Setup) -> Path:
    """Each setup has a file of its own, so that a trial does not spoil a run that is waiting."""
    digest = hashlib.sha256(repr(setup).encode()).hexdigest()[:12]
    return build.BUILD / "bench" / f"{setup.on}-{digest}.json"


def measure(
    plan: Plan, parts: Mapping[str, Part], record: Record, path: Path, commit: str
) -> list[str]:
    """Go on past a part that fails, and return the names of those that did."""
    failed = []
    for name, part in parts.items():
        build.progress(f"part {name}")
        began = time.monotonic()
        try:
            tables = part(plan)
        except Exception as error:
            build.progress(str(error) if isinstance(error, GuestError) else traceback.format_exc())
            failed.append(name)
            continue
        seconds = round(time.monotonic() - began)
        today = time.strftime("%Y-%m-%d", time.gmtime())
        record.parts[name] = Measured(commit, today, seconds, tables)
        record.save(path)
        for table in tables:
            show(table)
        build.progress(f"part {name} took {seconds} s")
    return failed
