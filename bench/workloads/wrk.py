# SPDX-License-Identifier: GPL-2.0
"""Load a web server on the guest's loopback with wrk, and check every body."""

from pathlib import Path

from bench.harness.sample import Sample, interrupts, interrupts_since, parse
from lab.build import SOURCE
from lab.guest import Guest, GuestError
from lab.initramfs import with_libraries

URL = "http://127.0.0.1:8080/page"


def files() -> dict[str, Path]:
    return {**with_libraries("/usr/bin/wrk"), "wrk.lua": SOURCE / "bench/workloads/wrk.lua"}


def start_server(guest: Guest, command: str) -> None:
    """`command` goes on to serve /tmp/www on port 8080."""
    guest.run(f"""
        mkdir -p /tmp/www
        base64 /dev/urandom | head -c 10240 >/tmp/www/page
        {command}
        until wget -qO /dev/null {URL}; do sleep 0.1; done
    """)


def load(guest: Guest, seconds: int, one_cpu: bool = False) -> Sample:
    """With a thread for every four CPUs but at least two, and eight connections for each.

    On one CPU, the growth of wrk's own heap causes no shootdowns.
    """
    wrk = "taskset -c 0 wrk" if one_cpu else "wrk"
    before = interrupts(guest)
    report = guest.run(f"""
        cpus=$(nproc); threads=$((cpus > 8 ? cpus / 4 : 2))
        {wrk} -t $threads -c $((8 * threads)) -d {seconds} --timeout 60 -s /wrk.lua {URL}""")
    run = parse(report.splitlines()[-1])
    if run["wrong"] or not run["requests"]:
        raise GuestError(f"the server gave wrong answers, or none:\n{report}")
    return {
        **interrupts_since(guest, before, run["requests"]),
        "ns": run["us"] * 1000 / run["requests"],
        "p99_ms": run["p99_us"] / 1000,
    }
