# SPDX-License-Identifier: GPL-2.0
"""The kernel's mm selftests and stress-ng give the same results under latr as without it.

Two equal guests run each program at once, and only one of them has the module.
That one has dontneed and the policy "always". latr leaves a single-threaded process alone, so a
preloaded library gives each program a second thread. A case that differs is run again on stock,
to see whether it varies there too.

foreign.py says what is left out and why, and lab/selftests which sizes it reduces and which race
it closes. build/upstream/ keeps all output.
"""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import foreign
import pytest
from machines import ENABLE, KSM, LATR

from lab import build
from lab.guest import GuestError, Machine

MACHINE = Machine(
    cpus=4,
    # khugepaged keeps a part of each of 512 huge pages.
    memory_mib=3072,
    nodes=2,
    # Balancing would move and hide the pages that tests look at, at random.
    cmdline="numa_balancing=disable secretmem.enable=1 brd.rd_size=131072 tsc=reliable",
    modules=("brd", "ext4", "hwpoison-inject"),
    count_instructions=True,
    qemu_options=(*foreign.IN_TURNS, "-cpu", "qemu64,+xsave,+xsaveopt,+pku"),
)
# Runs a program in a cgroup, and meanwhile repeats its first argument there.
MEDDLE = """#!/bin/sh
    cgroup=/sys/fs/cgroup/meddled; mkdir -p $cgroup; action=$1; shift
    (echo 0 >$cgroup/cgroup.procs; exec "$@") &
    while kill -0 $! && sleep 0.1; do (cd $cgroup; eval "$action"); done 2>/dev/null
    wait $!"""
# The guests have plenty of memory, and a stressor's own MADV_PAGEOUT takes the kernel's path.
SQUEEZE = "echo 1M >memory.reclaim"
SQUEEZED = ("malloc", "mmap", "mremap", "vm")
# A stressor that never rests reuses or unmaps what it purged before the release is due.
PAUSE = "sleep 0.3; echo 1 >cgroup.freeze; sleep 0.7; echo 0 >cgroup.freeze"
PAUSED = ("malloc",)
SETUP = f"""
    echo '{MEDDLE}' >/run/meddle; chmod +x /run/meddle
    /usr/sbin/mke2fs -b 4096 -O extent /dev/ram0; mount -t ext4 /dev/ram0 /mnt
    mkswap /dev/ram1; swapon /dev/ram1
    # ksm_tests expects a merge within two scans, and a smart scan skips pages.
    [ ! -e {KSM}/smart_scan ] || echo 0 >{KSM}/smart_scan
    echo 5000 >{KSM}/pages_to_scan; echo 1 >{KSM}/sleep_millisecs
    {foreign.SETUP}"""
HUGE_PAGES = {"hugetlb_fault_after_madv": 1, "hugetlb_madv_vs_map": 1}
PATIENCE = 600
# How often a program may run again, to show that a result was chance.
RERUNS = 2
# This gives up when the processes that it races with keep the page busy, as they do for most of its
# tries on either side. If that is all that goes wrong under latr, the program is run again.
UNLUCKY = "migration.shared_anon"
LAZY = {
    # These purge only huge, shared or watched pages, which latr must look at and leave alone.
    "selftests": (
        *("munmap_deferred", "steered", "migrate_parked", "fallback_page", "fallback_watched"),
    ),
    "stress-ng": (
        *("munmap_deferred", "steered", "dontneed_zeroed", "dontneed_released", "reclaim_parked"),
        *("writeback_cleaned", "zeropage_given"),
    ),
}


class Pair:
    """A guest with the stock kernel and one with latr."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.logs = build.BUILD / "upstream" / kernel.series
        self.logs.mkdir(parents=True, exist_ok=True)
        self.guests = {}
        # A guest dies with the thread that started it, so the threads must last.
        self.pool = ThreadPoolExecutor(2)
        self.counted = {suite: Counter() for suite in LAZY}
        self.tally = Counter()

    def both(self, action):
        foreign.files(self.kernel)
        sides = [self.pool.submit(action, side) for side in ("stock", "latr")]
        wait(sides)
        return [side.result() for side in sides]

    def guest(self, side):
        if side not in self.guests:
            self.guests[side] = foreign.LargeGuest(self.kernel, MACHINE)
            self.guests[side].run(f"{SETUP}\n{ENABLE if side == 'latr' else ''}")
        return self.guests[side]

    def run(self, side, name, command, huge_pages=0):
        """Return the exit status, the output and what latr has counted."""
        stats = f"cd {LATR}/stats && grep . * >&2" if side == "latr" else ":"
        guest, start = self.guest(side), time.monotonic()
        log = self.logs / f"{re.sub('[ /]+', '_', name)}.{side}"
        try:
            result = guest.attempt(
                f"""
                echo {huge_pages} >/proc/sys/vm/nr_hugepages; echo 2 >{KSM}/run
                echo 0 >{KSM}/run; {stats}
                cd /mnt; ln -s /huge huge
                timeout -s KILL {PATIENCE} {command} >/run/log 2>&1; status=$?
                # protection_keys leaves its last cases to an orphan.
                while pidof protection_keys_32 protection_keys_64 >/dev/null; do sleep 0.1; done
                cat /run/log; rm -rf /mnt/* /huge/* /tmp/*; {stats}; exit $status""",
                timeout=3 * PATIENCE,
            )
        except GuestError as error:
            log.write_text(f"{error}\n")
            del self.guests[side]
            raise
        counted = {}
        for stat, value in re.findall(r"^(\w+):(\d+)$", result.err, re.M):
            counted[stat] = int(value) - counted.get(stat, 0)
        counted = +Counter(counted)
        ending = f"status {result.status}, {time.monotonic() - start:.0f} s, {dict(counted)}"
        log.write_text(f"{result.out}\n{ending}\n")
        return result.status, result.out, counted

    def close(self):
        while self.guests:
            self.guests.popitem()[1].close()
        self.pool.shutdown()


def pytest_generate_tests(metafunc):
    kernels = build.kernels(metafunc.config.getoption("kernels"))
    cases = [
        pytest.param(kernel, check, name, id=f"{kernel.series}-{check.__name__}-{name}")
        for kernel in kernels
        for check, names in (
            (selftest, foreign.selftest_runs(kernel)),
            (stressor, foreign.STRESSORS),
            (squeezed_stressor, SQUEEZED),
            (paused_stressor, PAUSED),
            (lazy_paths, LAZY),
        )
        for name in names
    ]
    metafunc.parametrize("linux, check, name", cases)


@pytest.fixture(scope="module")
def pairs():
    running = {}
    yield running
    for pair in running.values():
        pair.close()


def test_same_under_latr(pairs, capsys, linux, check, name):
    if linux not in pairs:
        while pairs:
            pairs.popitem()[1].close()
        pairs[linux] = Pair(linux)
    remark = check(pairs[linux], name)
    with capsys.disabled():
        print(remark, end=" ")


def selftest(pair, run):
    program = run.split()[0]
    huge = re.search("huge|uffd|userfault|cow|gup|migration|pagemap|protection|failure", program)
    huge_pages = HUGE_PAGES.get(program, 40 if huge else 0)

    def results(side):
        status, output, counted = pair.run(side, run, foreign.selftest_command(run), huge_pages)
        assert status != 137, f"killed on the {side} side"
        pair.counted["selftests"] += counted
        return {"exit status": status, **foreign.verdicts(output)}

    def differences():
        return {case for case in stock.keys() | latr.keys() if stock.get(case) != latr.get(case)}

    stock, latr = pair.both(results)
    for _ in range(RERUNS):
        lost = {case for case in differences() if UNLUCKY in case and stock.get(case) == "ok"}
        if lost and differences() <= lost | {"exit status"}:
            latr = results("latr")
    different = unexplained = differences()
    known = {
        case: "it lost its race on stock"
        for case in different
        if UNLUCKY in case and latr.get(case) == "ok"
    }
    if known:
        unexplained = different = different - known.keys() - {"exit status"}
    for _ in range(RERUNS):
        if unexplained:
            again = results("stock")
            unexplained = {case for case in unexplained if again.get(case) != latr.get(case)}
    assert not unexplained, "\n".join(
        f"{case}: stock {stock.get(case)}, latr {latr.get(case)}" for case in sorted(unexplained)
    )
    status = latr.pop("exit status")
    pair.tally.update(latr.values() or [f"exit {status}"])
    flaky = f"; these vary on stock too: {sorted(different)}" if different else ""
    documented = f"; differs: {known}" if known else ""
    return f"exit {status} {dict(Counter(latr.values()))}{flaky}{documented}"


def stressor(pair, name, title=None, meddling=None, lengths=(1, 4, 16)):
    title, wrapper = title or name, f"/run/meddle '{meddling}'" if meddling else ""

    def result(side):
        for seconds in lengths:
            command = f"{wrapper} {foreign.stressor_command(name, seconds, seed=1)}"
            status, output, counted = pair.run(side, f"stress-ng {title}", command)
            pair.counted["stress-ng"] += counted
            assert status in (0, 3, 4) and "fail:" not in output, f"on the {side} side:\n{output}"
            if not re.search(r"passed: 1\b", output):
                return "skipped"
            if foreign.operations(output):
                return "passed"
        pytest.fail(f"it got nothing done on the {side} side")

    stock, latr = pair.both(result)
    assert stock == latr
    return latr


def squeezed_stressor(pair, name):
    return stressor(pair, name, f"{name} squeezed", SQUEEZE)


def paused_stressor(pair, name):
    return stressor(pair, name, f"{name} paused", PAUSE, lengths=(8, 16))


def lazy_paths(pair, suite):
    counted = pair.counted[suite]
    shown = {stat: counted[stat] for stat in LAZY[suite]}
    assert all(shown.values()), shown
    return f"{shown} {dict(pair.tally) if suite == 'selftests' else ''}"
