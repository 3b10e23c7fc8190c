# SPDX-License-Identifier: GPL-2.0
"""What the soak does: lanes that run at once, each of them one shell script after another."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import foreign
from machines import BALANCING, FEATURES, KSM, LATR

CPUS = 8
# The status of a job that could not run, and so does not count.
NOT_NOW = 75
VM = "/proc/sys/vm"
GAUGES = ("pending_states", "held_bytes", "retained_bytes", "kept_bytes")
POLICIES = ("auto", "always")

# Each program gets a new cgroup in this one, which goes on counting any page that it leaves.
JOBS = "/sys/fs/cgroup/jobs"

# Each script can call these.
FUNCTIONS = f"""
    # Another lane may be suspending the machine, and latr refuses to start a feature meanwhile.
    once_awake() {{
        until said=$(eval "$1" 2>&1); do
            echo "$said"
            echo "$said" | cat - {LATR}/error | grep 'being suspended' || return 1
            sleep 1
        done
    }}
    enable() {{ once_awake 'latrctl enable --features default,dontneed,recycle,prefault'; }}
    counters() {{ (cd {LATR}/stats; grep . *); }}
    disable() {{
        latrctl disable
        for gauge in {" ".join(GAUGES)}; do grep -Hx 0 {LATR}/stats/$gauge; done
    }}
    start() {{
        cgroup={JOBS}/$lane; mkdir $cgroup; mkdir -p /mnt/$lane
        echo $1 >$cgroup/memory.high; echo $2 >$cgroup/memory.swap.max; shift 2
        echo 192M >$cgroup/memory.max
        (echo 0 >$cgroup/cgroup.procs; cd /mnt/$lane; exec "$@") &
    }}
    finish() {{
        status=0; wait $! || status=$?
        echo 1 >$cgroup/cgroup.kill
        until rmdir $cgroup 2>/dev/null; do sleep 0.5; done
        rm -rf /mnt/$lane/*; return $status
    }}
    # Status 4 is a skip in both suites, and 3 is stress-ng's lack of resources.
    finish_or_skip() {{ finish || case $? in 3 | 4) exit {NOT_NOW} ;; *) exit $status ;; esac; }}
    end_within() {{
        for second in $(seq $1); do [ ! -d /proc/$! ] || sleep 1; done
        echo 1 >$cgroup/cgroup.kill; finish || true
    }}
    # A checker is ready for SIGTERM once it has a second thread.
    stop_after() {{
        while grep -qsx 'Threads:.1' /proc/$!/status; do sleep 0.5; done
        sleep $1; kill $! || true; finish
    }}
"""

SELFTESTS = (
    *("map_fixed_noreplace", "map_populate", "mlock-random-test", "mremap_dontunmap"),
    *("mseal_test", "on-fault-limit"),
)
# These take minutes in so busy a guest, or look at residence and placement, which the soak
# changes under them. So they run for a while as load, and the journal lists what they report.
SELFTESTS_AS_LOAD = (
    *("cow", "guard-regions", "gup_longterm", "madv_populate", "mdwe_test", "merge", "mkdirty"),
    *("mlock2-tests", "mrelease_test", "mremap_test", "pagemap_ioctl", "process_madv"),
    *("soft-dirty", "uffd-stress", "uffd-unit-tests", "userfaultfd"),
)
# A selftest that is cut short leaves its pool. stress-ng's mmap fails if it gets a page of that.
EMPTY_HUGE_POOL = f"echo 0 >{VM}/nr_hugepages"


@dataclass(frozen=True)
class Job:
    kind: str
    script: str

    def __str__(self):
        return "; ".join(line.strip() for line in self.script.strip().splitlines())


@dataclass(frozen=True)
class Lane:
    """`deal` gives a round of jobs. A rest of about `rest` seconds follows each job.

    With `half_time` the rest is no shorter than the job was.
    """

    deal: Callable[[random.Random, object], list[Job]]
    rest: int
    half_time: bool = False


def pinning(kind, command):
    """For a program that gives up if it finds one of its CPUs offline."""
    ending = f"finish || {{ grep 'cannot run on CPU' $log; exit {NOT_NOW}; }}"
    return Job(kind, f"start max max {command}; {ending}")


def coherence(test):
    """Status 2 says that latr was off, or CPU 1 offline. The test must judge by bytes alone."""
    ending = f"finish || case $? in 2) exit {NOT_NOW} ;; *) exit $status ;; esac"
    return Job(test, f"start max max coherence {test}; {ending}")


def unmappers(dice, kernel):
    # It reads fresh pages before it writes them, so it checks zeropage too.
    def model(threads, seconds):
        command = f"model {dice.randrange(10**6)} 0 {threads}"
        return Job("model", f"start max max {command}; stop_after {seconds}")

    return [
        *(model(2, 10), model(2, 10), model(3, 8), model(CPUS, 3)),
        pinning("mixes", "mixes pages 256 4000 ii"),
        pinning("closed purges", "patterns -a close_purge 20"),
        coherence("purge_of_readable_memory_still_flushes"),
    ]


def writers(dice, kernel):
    limits = {
        "swap": "6M max writers anonymous",
        "eviction": "6M 0 writers file",
        "ksm": "max max writers mergeable",
        "numa": "max max writers anonymous",
    }
    hand = [Job(f"writers: {name}", f"start {rest}; stop_after 8") for name, rest in limits.items()]
    return [*hand, coherence("store_after_a_sync_dirties_its_page_again")]


def selftests_and_stressors(dice, kernel):
    hand = []

    def add(kind, command, ending, first=""):
        hand.append(Job(kind, f"{first}\nstart max 64M {command}; {ending}"))

    for run in foreign.selftest_runs(kernel):
        if run.split()[0] in SELFTESTS:
            add("selftest", foreign.selftest_command(run), "finish_or_skip")
        elif run.split()[0] in SELFTESTS_AS_LOAD and "huge" not in run:
            add("selftest as load", foreign.selftest_command(run), "end_within 15")
    for name in foreign.STRESSORS:
        command = foreign.stressor_command(name, 4, dice.randrange(10**6))
        add("stress-ng", command, "finish_or_skip", first=EMPTY_HUGE_POOL)
    return hand


def hotplug(cpus):
    switch = "for cpu in {}; do echo {} >/sys/devices/system/cpu/cpu$cpu/online; done"
    names = " ".join(map(str, cpus))
    return f"{switch.format(names, 0)}; sleep 1; {switch.format(names, 1)}"


# kswapd wakes below the minimum plus the scale factor. These two add up to all of memory.
WAKE_KSWAPD = f"""
    least=$(cat {VM}/min_free_kbytes); echo 3000 >{VM}/watermark_scale_factor
    awk '/^MemTotal/ {{ print int($2 * 0.7) }}' /proc/meminfo >{VM}/min_free_kbytes
    sleep 2; echo $least >{VM}/min_free_kbytes; echo 10 >{VM}/watermark_scale_factor"""
# A task that waits for a frozen userfaultfd handler, for one, makes the kernel give up.
SUSPEND = Job("suspend", f"echo mem >/sys/power/state || exit {NOT_NOW}")


def machine(dice, kernel):
    lru = "/sys/kernel/mm/lru_gen/enabled"
    return [
        Job("hotplug", hotplug([dice.choice((1, CPUS - 1))])),
        Job("hotplug", hotplug(dice.sample(range(1, CPUS), 2))),
        SUSPEND,
        Job("swapoff", "swapoff /dev/{0}; swapon /dev/{0}".format(dice.choice(("ram1", "vda")))),
        Job("kswapd", WAKE_KSWAPD),
        Job("compaction", f"echo 1 >{VM}/compact_memory"),
        Job("drop caches", f"echo 1 >{VM}/drop_caches; echo 2 >{KSM}/run; echo 1 >{KSM}/run"),
        Job("other LRU", f"[ $(cat {lru}) = 0x0000 ] && echo y >{lru} || echo n >{lru}"),
    ]


def module(dice, kernel):
    """Each job prints the counters, and a reload does so just before they are lost."""
    state = f"{LATR}/features/{dice.choice(FEATURES)}/state"
    settings = {
        "budget_kb": dice.choice((256, 4096, 4096, 65536)),
        "deadline_ms": dice.choice((0, 4, 40, 40, 1000)),
        "dontneed_max_kb": dice.choice((64, 256, 4096)),
        "policy": dice.choice(POLICIES),
    }
    change = "; ".join(f"echo {value} >{LATR}/{name}" for name, value in settings.items())
    load = f"insmod /latr.ko ring_states={dice.choice((16, 512, 512))}"
    load += f"; echo {dice.choice(POLICIES)} >{LATR}/policy"
    return [
        Job("disable", "disable; enable; counters"),
        Job("reload", f"counters; rmmod latr; {load}; enable"),
        Job("one feature", f"echo off >{state}; once_awake 'echo on >{state}'; {change}; counters"),
    ]


LANES = {
    "unmappers": Lane(unmappers, rest=2),
    "writers": Lane(writers, rest=3),
    "foreign": Lane(selftests_and_stressors, rest=1),
    "machine": Lane(machine, rest=3),
    # Switching takes long in a starved guest, and latr must be on for most of the soak.
    "module": Lane(module, rest=10, half_time=True),
}

SETUP = f"""
    # Fill the RAM disks now, or their growth would look like a leak.
    for disk in 0 1 2; do dd if=/dev/zero of=/dev/ram$disk bs=1M count=64 oflag=direct; done
    mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt; mkswap /dev/ram1; mkswap /dev/vda
    # stress-ng may fill its disk, and the checkers need room on theirs.
    mke2fs -b 4096 /dev/ram2; mkdir /mnt/foreign; mount -t ext4 /dev/ram2 /mnt/foreign
    {foreign.SETUP}
    mkdir {JOBS}; echo +memory >{JOBS}/cgroup.subtree_control
    echo 200 >{VM}/swappiness; echo 300 >{KSM}/pages_to_scan; echo 100 >{KSM}/sleep_millisecs
    echo 60000 >/sys/power/pm_freeze_timeout; echo 0 >/sys/power/sync_on_suspend
    # Turn back just before the firmware, whose waking of eight starved vCPUs often goes wrong.
    echo core >/sys/power/pm_test; echo 1 >/sys/module/suspend/parameters/pm_test_delay
    # The last step can make 6.1 warn: its ACPI may ask for a random number while time stands still.
    case $(uname -r) in 6.1.*) echo processors >/sys/power/pm_test ;; esac
    cd /sys/kernel/debug/sched/numa_balancing
    echo 100 >scan_delay_ms; echo 500 >scan_period_min_ms; echo 2000 >scan_period_max_ms
    echo 4 >scan_size_mb"""
# One swap disk writes at once, and the other interrupts later.
BEGIN = f"""
    swapon /dev/ram1; swapon /dev/vda; echo 1 >{KSM}/run; echo 1 >{BALANCING}
    insmod /latr.ko; echo always >{LATR}/policy; enable"""
END = f"""
    rmmod latr; echo 0 >{BALANCING}; echo 2 >{KSM}/run; swapoff /dev/ram1; swapoff /dev/vda
    {EMPTY_HUGE_POOL}; rm -rf /tmp/* /dev/shm/*"""
