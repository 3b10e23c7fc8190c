# SPDX-License-Identifier: GPL-2.0
"""Run soak_jobs.py's lanes for a long time on each kernel, side by side.

build/soak/SERIES/ keeps the console, a journal of the jobs and the memory figures.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import foreign
import soak_jobs as jobs
import soak_leaks as leaks

from lab import build
from lab.guest import KERNEL_TROUBLE, GuestError, Machine

# A warning fails the soak, but the rest of a long run is still worth having.
CMDLINE = f"""panic_on_warn=0 numa_balancing=disable brd.rd_size=65536 tsc=reliable
    no_console_suspend {foreign.STARVED} {leaks.CMDLINE}"""
PATIENCE = 600
REPORT_EVERY = 60

# Each of these counters, latr's and the kernel's, must have risen.
LAZY_PATHS = (
    *("munmap_deferred", "dontneed_zeroed", "dontneed_released", "numa_deferred"),
    *("reclaim_parked_ahead", "migrate_parked", "pages_rescued", "recycle_deferred"),
    *("writeback_cleaned", "zeropage_given", "zeropage_returned", "protnone_spared"),
    *("refilled", "prefault_mapped"),
)
KERNEL_EVENTS = (
    *("pswpout", "pswpin", "pgsteal_kswapd", "workingset_refault_file"),
    *("numa_pages_migrated", "compact_isolated", "cow_ksm"),
)


class SoakError(Exception):
    """A job failed or hung, something never happened, or memory leaked."""


def numbers(text):
    return Counter({name: int(n) for name, n in re.findall(r"^(\w+)[: ](\d+)$", text, re.M)})


class Soak:
    def __init__(self, kernel, seed, scratch):
        self.kernel, self.seed = kernel, seed
        self.out = build.BUILD / "soak" / kernel.series
        self.out.mkdir(parents=True, exist_ok=True)
        self.journal = (self.out / "journal").open("w", buffering=1)
        self.saved_console = (self.out / "console").open("w", buffering=1)
        self.disk = scratch / "swap"
        self.started = time.monotonic()
        self.done, self.faults = Counter(), []
        # latr's counters: those of the earlier loads, and the last reading of this one.
        self.earlier, self.latest = Counter(), Counter()

    def clock(self):
        return time.monotonic() - self.started

    def note(self, text, aloud=False):
        line = f"{self.kernel.series:>4} {self.clock():5.0f} s  {text}\n"
        self.journal.write(line)
        if aloud:
            print(line, end="", flush=True)

    def boot(self):
        with self.disk.open("wb") as disk:
            disk.truncate(512 << 20)
        machine = Machine(
            cpus=jobs.CPUS,
            memory_mib=2048,
            nodes=2,
            cmdline=" ".join(CMDLINE.split()),
            modules=("brd", "ext4", "virtio_pci", "virtio_blk"),
            disk=self.disk,
        )
        self.guest = foreign.LargeGuest(self.kernel, machine)
        self.console = self.guest.take_console()
        return self.guest

    def read_console(self):
        text = self.console.read()
        self.saved_console.write(text)
        for line in filter(KERNEL_TROUBLE.search, text.splitlines()):
            self.faults.append("the kernel complained")
            self.note(f"FAULT: {line}", aloud=True)

    def run(self, script):
        try:
            return self.guest.run(f". /run/functions\n{script}", PATIENCE)
        finally:
            self.read_console()

    def deck(self, lane):
        """A lane's jobs and rests follow from the seed. How the lanes interleave does not."""
        dice = random.Random(f"{self.seed} {lane}")
        while True:
            hand = jobs.LANES[lane].deal(dice, self.kernel)
            self.done.update({job.kind: 0 for job in hand})
            for job in dice.sample(hand, len(hand)):
                yield job, jobs.LANES[lane].rest * dice.uniform(0.5, 1.5)

    def launch(self, lane, job):
        self.note(f"{lane} starts: {job}")
        script = f"lane={lane}; log=/run/{lane}.log\n(set -e\n{job.script}\n) >$log 2>&1"
        script = f"set +e; {script}; echo $? >/run/{lane}.status"
        # The serial port loses what is sent to a sleeping guest, so wait for that job.
        if job is jobs.SUSPEND:
            self.run(script)
        else:
            self.run(f"({script}) >/dev/null 2>&1 &")

    def collect(self, lane, job, status, seconds):
        output = self.run(f"cat /run/{lane}.log; rm /run/{lane}.log /run/{lane}.status")
        self.note(f"{lane} ends: {job.kind}, status {status}, {seconds:.0f} s")
        for line in re.findall(r"^(?:not ok|Bail out|ERROR).*", output, re.M):
            self.note(f"{lane} reports: {line}")
        stressor = job.kind == "stress-ng"
        if status not in (0, jobs.NOT_NOW) or (stressor and "fail:" in output):
            self.faults.append(f"{job.kind} failed")
            self.note(f"FAULT: {job}\nexit status {status}\n{output[-4000:]}", aloud=True)
        elif status or (stressor and not foreign.operations(output)):
            self.note(f"did nothing: {job}\n{output[-300:].strip()}")
            self.done[f"{job.kind} (did nothing)"] += 1
        else:
            self.done[job.kind] += 1
        if lane == "module":
            self.latest = numbers(output)
        if job.kind == "reload":
            self.earlier, self.latest = self.earlier + self.latest, Counter()

    def mix(self, seconds):
        decks = {lane: self.deck(lane) for lane in jobs.LANES}
        due = dict.fromkeys(decks, 0)
        running = {}
        end, report = self.clock() + seconds, self.clock() + REPORT_EVERY
        while running or self.clock() < end:
            for lane in decks:
                if lane not in running and due[lane] <= self.clock() < end:
                    job, rest = next(decks[lane])
                    running[lane] = job, rest, self.clock()
                    self.launch(lane, job)
            time.sleep(1)
            poll = "cd /run; for f in *.status; do ! read -r n <$f || echo ${f%.*} $n; done"
            ended = numbers(self.run(poll))
            for lane, (job, rest, since) in list(running.items()):
                took = self.clock() - since
                if lane in ended:
                    self.collect(lane, job, ended[lane], took)
                    due[lane] = self.clock() + max(rest, took * jobs.LANES[lane].half_time)
                    del running[lane]
                elif took > PATIENCE:
                    self.run("dmesg -n 8; for key in l w; do echo $key >/proc/sysrq-trigger; done")
                    raise SoakError(f"{job} hangs\n{self.run(f'ps; cat /run/{lane}.log')}")
            if self.clock() > report:
                report += REPORT_EVERY
                if "module" not in running:
                    self.latest = numbers(self.run("counters"))
                self.note(f"{self.done.total()} jobs; {self.lazy_paths()}", aloud=True)

    def lazy_paths(self):
        counted = self.earlier + self.latest
        return {name: counted[name] for name in LAZY_PATHS}

    def measure(self, name):
        figures, text = leaks.measure(self.guest)
        (self.out / f"memory.{name}").write_text(text)
        return figures

    def warm_up(self):
        """Return the baseline."""
        self.note("booted", aloud=True)
        self.guest.run(f"cat >/run/functions <<'END'{jobs.FUNCTIONS}END")
        # The kernel keeps some memory from the first use of swap, ftrace and so on.
        self.run(f"{jobs.SETUP}\n{jobs.BEGIN}")
        if not leaks.sees_a_record(self.guest):
            self.faults.append("the leak check cannot see a process's record and its shares")
            self.note(f"FAULT: {self.faults[-1]}", aloud=True)
        self.run(jobs.END)
        if not leaks.sees_a_page(self.guest):
            raise SoakError("the leak check cannot see a single page")
        return self.measure("before")

    def soak(self, seconds, before):
        self.run(jobs.BEGIN)
        events = numbers(self.run("cat /proc/vmstat"))
        self.note(f"soaking with seed {self.seed}", aloud=True)
        start = self.clock()
        self.mix(seconds)
        self.note(f"soaked for {(self.clock() - start) / 60:.1f} minutes", aloud=True)
        events = numbers(self.run("cat /proc/vmstat")) - events
        self.latest = numbers(self.run("disable; counters"))
        self.run(jobs.END)

        # Dead cgroups and the like go in the background, so look again before blaming latr.
        for _ in range(3):
            after = self.measure("after")
            if not leaks.leaks(before, after):
                break
        self.judge({name: events[name] for name in KERNEL_EVENTS}, before, after)

    def judge(self, events, before, after):
        self.read_console()
        counted = (self.earlier + self.latest).items()
        self.note(f"all counters: {[pair for pair in counted if pair[0] not in jobs.GAUGES]}")
        for counts in (self.done, self.lazy_paths(), events):
            self.note(", ".join(f"{name} {n}" for name, n in counts.items()), aloud=True)
        for name, limit in leaks.TOLERANCES.items():
            self.note(f"{name}: {before[name]} -> {after[name]} (may rise {limit})", aloud=True)
        counts = {**self.done, **self.lazy_paths(), **events}
        faults = self.faults + [
            f"never happened: {name}" for name, count in counts.items() if not count
        ]
        faults += [f"leak: {name}" for name in leaks.leaks(before, after)]
        if faults:
            raise SoakError("; ".join(dict.fromkeys(faults)))


def passes(kernel, seed, minutes):
    with TemporaryDirectory() as scratch:
        soak = Soak(kernel, seed, Path(scratch))
        try:
            with soak.boot():
                try:
                    soak.soak(60 * minutes, soak.warm_up())
                finally:
                    soak.read_console()
        except (GuestError, SoakError) as error:
            soak.note(f"FAILED: {error}", aloud=True)
            return False
        soak.note("PASSED", aloud=True)
        return True


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--kernels", default="", help="series to soak, such as '6.1 6.12'")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--one-by-one", action="store_true", help="not side by side")
    options = parser.parse_args()
    if not options.minutes > 0:
        parser.error("MINUTES must be a positive number")

    kernels = build.kernels(options.kernels)
    for kernel in kernels:
        foreign.files(kernel)
    with ThreadPoolExecutor(1 if options.one_by_one else len(kernels)) as pool:
        results = list(pool.map(lambda one: passes(one, options.seed, options.minutes), kernels))
    sys.exit(0 if all(results) else "soak: failed; see build/soak")


if __name__ == "__main__":
    main()
