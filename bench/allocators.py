# SPDX-License-Identifier: GPL-2.0
"""Debian's Redis and Caddy, whose allocators give memory back with MADV_DONTNEED."""

import csv
from pathlib import Path
from statistics import mean

from bench import wrk
from bench.sample import Sample, Workload, interrupts, interrupts_since
from lab.guest import Guest
from lab.initramfs import with_libraries

REQUESTS = 2000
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


def redis(allocator: str) -> Workload:
    """Overwrite 40 KB values under 1,000 keys, then fill a list with them and empty it."""

    def run(guest: Guest) -> Sample:
        guest.run(f"""
            {ALLOCATORS[allocator]} redis-server --bind 127.0.0.1 --io-threads 2 --save '' \
                --locale-collate C >/dev/null &
            echo $! >/tmp/server.pid
            until redis-cli ping; do kill -0 $!; sleep 0.1; done
        """)
        before = interrupts(guest)
        report = guest.run(
            f"redis-benchmark -t set,lpush,lpop -d 40000 -r 1000 -c 8 -n {REQUESTS} --csv"
        )
        rows = list(csv.DictReader(report.splitlines()))
        return {
            "ns": mean(1e9 / float(row["rps"]) for row in rows),
            "p99_ms": max(float(row["p99_latency_ms"]) for row in rows),
            **rss_then_stop(guest),
            **interrupts_since(guest, before, REQUESTS * len(rows)),
        }

    return run


def caddy(guest: Guest) -> Sample:
    """Serve files with a small heap, which keeps Go's collector and scavenger busy."""
    server = "caddy file-server --listen 127.0.0.1:8080 --root /tmp/www"
    wrk.start_server(guest, f"HOME=/tmp GOGC=25 {server} 2>/dev/null & echo $! >/tmp/server.pid")
    wrk.load(guest, 2)
    return {**wrk.load(guest, 10), **rss_then_stop(guest)}
