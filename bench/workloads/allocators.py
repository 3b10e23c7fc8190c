# SPDX-License-Identifier: GPL-2.0
"""Debian's Redis and Caddy, whose allocators give memory back with MADV_DONTNEED."""

import csv
from pathlib import Path
from statistics import mean

from bench.harness.sample import Sample, Workload, interrupts, interrupts_since
from bench.workloads import wrk
from lab.guest import Guest
from lab.initramfs import with_libraries

KEYS = 350
# Redis calls jemalloc's mallocx(), which glibc_mallocx.so sends on to malloc().
ALLOCATORS = {
    "jemalloc, immediate": "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0",
    "jemalloc, 10 s decay": "MALLOC_CONF=dirty_decay_ms:10000,muzzy_decay_ms:0",
    "jemalloc, no purging": "MALLOC_CONF=dirty_decay_ms:-1",
    "glibc": "LD_PRELOAD=/bin/glibc_mallocx.so:libc.so.6",
}


def files() -> dict[str, Path]:
    programs = ("redis-server", "redis-cli", "redis-benchmark", "caddy")
    return {**with_libraries(*(f"/usr/bin/{name}" for name in programs)), **wrk.files()}


def rss_then_stop(guest: Guest) -> Sample:
    """The server's RSS a second after the load."""
    rss = guest.run("""
        server=$(cat /tmp/server.pid)
        sleep 1; grep VmRSS /proc/$server/status
        kill -9 $server; while [ -d /proc/$server ]; do sleep 0.1; done
    """)
    return {"rss_mib": int(rss.split()[1]) / 1024}


def redis(allocator: str, requests: int) -> Workload:
    """Overwrite 40 KB values under a few keys, then fill a list with them and empty it.

    Many requests are sent as several such rounds, which keeps the list short.
    """
    rounds = max(requests // (2 * KEYS), 1)
    each = requests // rounds
    load = f"redis-benchmark -t set,lpush,lpop -d 40000 -r {KEYS} -c 8 -n {each} --csv"

    def run(guest: Guest) -> Sample:
        guest.run(f"""
            {ALLOCATORS[allocator]} redis-server --bind 127.0.0.1 --io-threads 2 --save '' \
                --locale-collate C >/dev/null &
            echo $! >/tmp/server.pid
            until redis-cli ping; do kill -0 $!; sleep 0.1; done
        """)
        before = interrupts(guest)
        rows = [row for _ in range(rounds) for row in csv.DictReader(guest.run(load).splitlines())]
        return {
            "ns": mean(1e9 / float(row["rps"]) for row in rows),
            "p99_ms": max(float(row["p99_latency_ms"]) for row in rows),
            **rss_then_stop(guest),
            **interrupts_since(guest, before, each * len(rows)),
        }

    return run


def caddy(seconds: int) -> Workload:
    """Serve files with a small heap, which keeps Go's collector and scavenger busy."""
    server = "HOME=/tmp GOGC=25 caddy file-server --listen 127.0.0.1:8080 --root /tmp/www"

    def run(guest: Guest) -> Sample:
        wrk.start_server(guest, f"{server} 2>/dev/null & echo $! >/tmp/server.pid")
        wrk.load(guest, 1)
        return {**wrk.load(guest, seconds), **rss_then_stop(guest)}

    return run
