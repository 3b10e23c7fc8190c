# SPDX-License-Identifier: GPL-2.0
"""Debian's Apache serves a 10 KiB page, which it maps and unmaps for each request."""

from pathlib import Path

from bench.harness.sample import Workload
from bench.workloads import wrk
from lab.build import SOURCE
from lab.guest import Guest
from lab.initramfs import with_libraries

MODULES = "/usr/lib/apache2/modules"


def files() -> dict[str, Path]:
    programs = ("/usr/sbin/apache2", f"{MODULES}/mod_mpm_event.so", f"{MODULES}/mod_authz_core.so")
    return {
        **with_libraries(*programs),
        **wrk.files(),
        "apache.conf": SOURCE / "bench/workloads/apache.conf",
    }


def start(guest: Guest) -> None:
    wrk.start_server(guest, "apache2 -f /apache.conf")


def stop(guest: Guest) -> None:
    guest.run("kill $(cat /tmp/apache.pid); while [ -e /tmp/apache.pid ]; do sleep 0.1; done")


def load(seconds: int, one_cpu: bool = False) -> Workload:
    return lambda guest: wrk.load(guest, seconds, one_cpu)
