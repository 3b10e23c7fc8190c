# SPDX-License-Identifier: GPL-2.0
"""The OOM killer fires when it is due and only then, and kswapd gets held memory back."""

import pytest
from machines import ENABLE, FAULTS, LATR, on, stats
from operate import CGROUPS, TO_VERSION_1

KILLED = 128 + 9
LIMITED = f"{CGROUPS}/limited"
HOLD = f"""
    hold() {{
        echo 10000 >{LATR}/deadline_ms; echo $(($1 * 2048)) >{LATR}/budget_kb
        hog hold "$@" >/tmp/hog & echo $! >/tmp/hog.pid
        until grep -q holding /tmp/hog; do kill -0 $!; sleep 0.01; done; rm /tmp/hog
    }}"""
# With no sweeps, no munmap() retires the states before it.
HOLDING = "insmod /latr-test.ko faults=TICK,SWITCH; latrctl enable; dmesg -n 1"
LRU_GEN = "/sys/kernel/mm/lru_gen"
# A higher watermark wakes kswapd, and leaves the allocator no need to reclaim.
WAKE_KSWAPD = """
    runs() { grep pageoutrun /proc/vmstat; }; idle=$(runs)
    echo 3000 >/proc/sys/vm/watermark_scale_factor
    huge() { [ ! -d /sys/kernel/mm/transparent_hugepage ] || mount -o remount,huge=$1 /mnt; }
    mount -t tmpfs -o size=100% filler /mnt; huge always
    free() { awk '/^MemFree/ { print int($2 / 1024) }' /proc/meminfo; }
    # Huge pages fill memory quickly, but only small ones wake kswapd.
    fallocate -l $(($(free) - 160))M /mnt/filler; huge never
    while [ "$(runs)" = "$idle" ]; do fallocate -l 1M /mnt/$((files += 1)); done"""


def events(guest):
    rows = dict(map(str.split, guest.run(f"cat {LIMITED}/memory.events").splitlines()))
    return int(rows["oom"]), int(rows["oom_kill"])


def grow_in_cgroup(guest, prepare=""):
    """Return the cgroup's counts of OOMs and kills, once a hog has outgrown it."""
    guest.run(f"""
        dmesg -n 1; echo +cpu >{CGROUPS}/cgroup.subtree_control
        mkdir -p {LIMITED}/hog; echo 4M >{LIMITED}/memory.max; {prepare}""")
    result = guest.attempt(
        f"sh -c 'echo 0 >{LIMITED}/hog/cgroup.procs; exec hog grow'", timeout=240
    )
    counts = events(guest)
    guest.run(f"rmdir {LIMITED}/*/ {LIMITED}")
    assert result.status == KILLED
    return counts


@on("unloaded")
def test_with_nothing_held_an_oom_counts_as_on_stock(guest):
    stock = grow_in_cgroup(guest)
    guest.run(ENABLE)
    assert grow_in_cgroup(guest) == stock


@pytest.mark.one_kernel
@on("unloaded")
def test_task_whose_reclaim_takes_seconds_is_killed_at_its_first_oom(guest):
    """Another process keeps latr holding memory throughout, outside that cgroup."""
    guest.run(f"{ENABLE}; loop anonymous threads 100000000 & echo $! >/tmp/loop.pid")
    slow = f"""
        echo +memory >{LIMITED}/cgroup.subtree_control; echo 8M >{LIMITED}/memory.max
        for child in $(seq 20); do mkdir {LIMITED}/$child; done
        echo 5000 100000 >{LIMITED}/cpu.max"""
    assert grow_in_cgroup(guest, slow) == (1, 1)
    guest.run("kill $(cat /tmp/loop.pid)")


def held_mib(guest):
    return stats(guest)["held_bytes"] >> 20


@on("unloaded")
def test_reclaim_takes_only_what_its_own_cgroup_pays_for_or_one_that_was_removed_from_it(guest):
    guest.run(f"""{HOLDING}; {HOLD}; cd {CGROUPS}; mkdir -p holder/gone bystander
        echo +memory >holder/cgroup.subtree_control
        (echo 0 >holder/gone/cgroup.procs; hold 16 cgroup.procs); rmdir holder/gone""")
    held = []
    for group in ("bystander", "holder"):
        guest.attempt(f"echo 4K >{CGROUPS}/{group}/memory.reclaim")
        held.append(held_mib(guest))
    guest.run(f"kill $(cat /tmp/hog.pid); cd {CGROUPS}; rmdir holder bystander")
    assert held == [16, 0]


@on("test_build")
def test_reclaim_that_finds_enough_page_cache_interrupts_nobody(guest):
    guest.run(f"""{HOLD}; echo TICK,SWITCH >{FAULTS}; mkdir {LIMITED}; truncate -s 260M /mnt/holes
        echo 200M >{LIMITED}/memory.max
        cache() {{ dd if=/mnt/holes of=/dev/null bs=1M skip=$1 count=$2; }}
        (echo 0 >{LIMITED}/cgroup.procs; cache 0 170; hold 8; cache 170 90)""")
    held = held_mib(guest)
    reclaims = guest.run(f"sed -n 's/^max //p' {LIMITED}/memory.events")
    guest.run(f"""kill $(cat /tmp/hog.pid); rm /mnt/holes
        until rmdir {LIMITED}; do sleep 0.01; done""")
    assert int(reclaims) > 10
    assert held == 8


def test_neighbour_that_is_out_of_cpu_quota_causes_no_wait_and_no_oom_event(guest):
    before = stats(guest)
    waits = guest.run(f"""cd {CGROUPS}; echo +cpu >cgroup.subtree_control; mkdir slow {LIMITED}
        echo 10000 500000 >slow/cpu.max
        echo 2560K >{LIMITED}/memory.max; echo 0 >{LIMITED}/memory.swap.max
        throttled slow/cgroup.procs {LIMITED}/cgroup.procs""")
    counts, after = events(guest), stats(guest)
    throttled = guest.run(f"sed -n 's/^nr_throttled //p' {CGROUPS}/slow/cpu.stat")
    guest.run(f"rmdir {CGROUPS}/slow {LIMITED}")
    assert int(throttled) >= 3
    # There latr must leave the neighbour alone. It can still be stopped in a lock of the kernel's,
    # as happens in one run of six without latr; in latr's it was stopped five times in each.
    real_time = "PREEMPT_RT" in guest.run("cat /proc/version")
    neighbours = "fallback_watched" if real_time else "zeropage_given"
    assert all(after[name] > before[name] for name in (neighbours, "dontneed_released"))
    assert int(waits) <= (2 if real_time else 0)
    assert counts == (0, 0)


def hold_under_version_1(guest):
    if guest.attempt("grep -qw mem_cgroup_legacy_files /proc/kallsyms").status:
        pytest.skip("this kernel has no memory controller of version 1")
    guest.run(f"{TO_VERSION_1}\n{HOLDING}")


@pytest.mark.spoils_guest
@on("no_cgroups_yet")
def test_reclaim_of_version_1_finds_what_a_process_elsewhere_has_unmapped(guest):
    hold_under_version_1(guest)

    def usage_after_reclaim(name):
        return int(
            guest.run(f"""{HOLD}; cd {CGROUPS}/memory; mkdir {name}
            (echo 0 >{name}/cgroup.procs; hold 16 cgroup.procs)
            [ $(cat {LATR}/stats/held_bytes) -ge {16 << 20} ]
            echo 0 >{name}/memory.force_empty; cat {name}/memory.usage_in_bytes
            kill $(cat /tmp/hog.pid)""")
        )

    assert usage_after_reclaim("guarded") < 4 << 20
    guest.run(f"echo TICK,SWITCH,OWN_PAYER >{FAULTS}")
    assert usage_after_reclaim("unguarded") >= 16 << 20


@pytest.mark.spoils_guest
@on("no_cgroups_yet")
def test_limit_of_version_1_can_be_lowered_into_held_memory(guest, kernel):
    hold_under_version_1(guest)

    def lower(name, limit="4M"):
        """One task lowers the limits of several cgroups, as a container manager does."""
        return guest.run(f"""{HOLD}; mkfifo /tmp/{name}
            for number in 1 2 3 4; do
                group={CGROUPS}/memory/{name}$number; mkdir $group
                (echo 0 >$group/cgroup.procs; hold 16)
                [ $(cat {LATR}/stats/held_bytes) -ge {16 << 20} ]
                echo $group; read -r written </tmp/{name}; kill $(cat /tmp/hog.pid)
            done | while read -r group; do
                echo {limit} >$group/memory.limit_in_bytes && echo lowered || echo refused
                echo >/tmp/{name}
            done""").split()

    assert lower("guarded") == 4 * ["lowered"]
    # Reclaim skips every shrinker while another is being registered.
    guest.run(f"echo TICK,SWITCH,RECLAIM >{FAULTS}")
    assert lower("undrained") == 4 * ["lowered"]
    assert lower("too_far", "4K") == 4 * ["refused"]
    # Later kernels do not count what a shrinker frees as a cgroup's progress.
    shrinker = ",RECLAIM" if kernel.series == "6.1" else ""
    guest.run(f"echo TICK,SWITCH,LOWER_LIMIT{shrinker} >{FAULTS}")
    assert lower("unguarded") == 4 * ["refused"]


@pytest.mark.spoils_guest
@on("unloaded")
@pytest.mark.parametrize("without", ["OOM", "RECLAIM"])
def test_global_oom_takes_held_memory_first_and_then_kills(guest, without):
    guest.run(f"{HOLDING}; echo TICK,SWITCH,{without} >{FAULTS}; {HOLD}; hold 48")
    assert stats(guest)["held_bytes"] >= 40 << 20
    count = "awk '/^oom_kill/ { print $2 }' /proc/vmstat"
    kills = int(guest.run(count))
    assert guest.attempt("hog grow").status == KILLED
    assert stats(guest)["held_bytes"] == 0
    assert int(guest.run(f"kill $(cat /tmp/hog.pid); {count}")) == kills + 1


@pytest.mark.spoils_guest
@on("unloaded")
def test_kswapd_that_finds_nothing_else_takes_held_memory(guest):
    before, after = guest.run(f"""
        {HOLDING}; {HOLD}
        hold 8; cat {LATR}/stats/held_bytes
        {WAKE_KSWAPD}; sleep 1
        cat {LATR}/stats/held_bytes
        kill $!; wait; umount /mnt; echo 10 >/proc/sys/vm/watermark_scale_factor
    """).split()[-2:]
    assert int(before) >= 8 << 20
    assert int(after) == 0


@pytest.mark.one_kernel
@pytest.mark.spoils_guest
@on("unloaded")
@pytest.mark.parametrize(("without", "held"), [("", 8), ("WANTED_KILL", 0)])
def test_kill_for_a_young_working_set_comes_although_memory_is_free(guest, kernel, without, held):
    """MGLRU's min_ttl_ms has kswapd ask for it. Only the sleepers may be killed."""
    if guest.attempt(f"echo y >{LRU_GEN}/enabled").status:
        pytest.skip("this kernel has no MGLRU")
    if kernel.series == "6.8":
        pytest.skip("this kernel's kswapd asks for no kill here, even without latr")
    kills = guest.run(f"""
        {HOLDING}; echo TICK,SWITCH,RECLAIM,{without} >{FAULTS}; {HOLD}
        for task in /proc/[0-9]*; do echo -1000 >$task/oom_score_adj || true; done
        (echo 0 >/proc/self/oom_score_adj; for sleeper in $(seq 60); do sleep 1000 & done)
        hold 8; echo 1000000 >{LRU_GEN}/min_ttl_ms
        {WAKE_KSWAPD}; echo 0 >{LRU_GEN}/min_ttl_ms
        awk '/^oom_kill/ {{ print $2 }}' /proc/vmstat
    """).split()[-1]
    # latr takes no part in that kill, so it has no cause to drain.
    assert held_mib(guest) == held
    assert int(kills) or without
