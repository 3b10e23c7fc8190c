# SPDX-License-Identifier: GPL-2.0
"""latrctl verify on the machine itself, which is always a guest here."""

import json

import pytest
from machines import LATR, can_park, on
from operate import latrctl, one_kernel, shell

pytestmark = one_kernel

CHECK = "stale_read_never_sees_a_reused_file_page"
# It sets deadline_ms to 0, and then sleeps.
SLOW_CHECK = "with_no_deadline_a_tickless_cpu_is_left_alone"
EVERY_FEATURE = "--features default,dontneed,recycle,prefault"
# With this, munmap and recycle are unsupported, as they are under Xen or with INVLPGB.
WITHOUT_MUNMAP = "insmod /latr-test.ko rename=vm_unmapped_area,no_such_function"
TUNE = f"echo 77 >{LATR}/deadline_ms; echo 2000 >{LATR}/budget_kb; echo auto >{LATR}/policy"
SETTINGS = """
    latrctl status --json; ls /sys/fs/cgroup /mnt; cat /proc/mounts
    cd /proc/sys; cat vm/max_map_count vm/nr_hugepages /sys/devices/virtual/workqueue/cpumask
    grep -s . kernel/numa_balancing /sys/kernel/mm/ksm/run /sys/kernel/mm/lru_gen/enabled \\
        /sys/kernel/mm/transparent_hugepage/*enabled || true"""
# Leaves verify running as $!, in the middle of a check.
START = f"""
    latrctl verify --only {SLOW_CHECK} --seconds 250 >/tmp/report 2>/tmp/progress &
    until grep -qx 0 {LATR}/deadline_ms; do kill -0 $!; done"""
WAIT = "status=0; wait $! || status=$?; echo $status"
# The keeper holds the lock that this takes.
SETTLE = "latrctl disable --features recycle >/dev/null 2>&1"


@pytest.fixture
def idle(guest):
    """A guest in which latr is off, and whose settings the test must leave as they are."""
    guest.run(f"[ -e {LATR} ] || insmod /latr.ko; latrctl disable; {TUNE}")
    before = guest.run(SETTINGS)
    yield guest
    assert guest.run(SETTINGS) == before
    assert "latr" not in guest.run("cat /proc/[0-9]*/cmdline 2>/dev/null || true")


@on("newest_cpu")
def test_every_check_passes_on_its_lazy_path_with_five_levels(idle, kernel):
    if not kernel.five_levels:
        pytest.skip("this kernel has only four levels")
    # Four levels leave vmalloc 32 TiB.
    assert int(idle.run("grep VmallocTotal /proc/meminfo").split()[1]) > 1 << 40
    result = idle.attempt(
        f"latrctl verify {EVERY_FEATURE} --json --seconds 1 --directory /mnt", 900
    )
    found = json.loads(result.out)
    doubtful = {name: check for name, check in found["checks"].items() if check["reason"]}
    assert (result.status, found["outcome"]) == (0, "passed"), doubtful
    assert list(found["checks"]) == idle.run(f"latrctl verify {EVERY_FEATURE} --list").split()
    assert f"passed    {CHECK}\n" in result.err

    lazy = {name for name, feature in found["features"].items() if feature["state"] == "lazy"}
    expected = {"munmap", "writeback", "zeropage", "protnone", "refill", "dontneed", "recycle"}
    expected.add("prefault")
    if found["kernel"]["release"].startswith("6.14."):
        expected.remove("protnone")
    assert lazy == set(found["checked"]) == expected | ({"reclaim"} if can_park(idle) else set())
    assert set(found["features"]) == set(idle.run(f"ls {LATR}/features").split())
    assert found["stale_tlb"]["kept"]
    assert "la57" in found["cpu"]["flags"].split()
    assert found["kernel"]["release"] == idle.run("uname -r")
    assert found["emulated"] == (found["hypervisor"] == "QEMU TCG")
    for loop in ("munmap", "purge"):
        assert found["costs"][loop]["latr"]["ipis"] < found["costs"][loop]["stock"]["ipis"] / 2


def checks_of(*options):
    return set(latrctl("verify", "--list", *options).stdout.split())


def test_features_choose_the_checks():
    default, every = checks_of(), checks_of(*EVERY_FEATURE.split())
    assert CHECK in default
    assert default == checks_of("--features", "default")
    assert every - default >= {
        "every_thread_reads_zeroes_at_once",
        "truncation_frees_recycled_pages",
    }
    assert checks_of("--only", "*") == every
    assert "writable_shared_mapping_is_never_recycled" not in checks_of("--features", "recycle")
    # A check whose counters name no feature would run whichever features are on.
    assert not checks_of("--features", "numa") & checks_of("--features", "migrate")


@on("unloaded")
def test_fault_in_an_opt_in_feature_fails_only_a_run_that_asks_for_it(idle):
    idle.run(f"rmmod latr; insmod /latr-test.ko faults=ZERO; {TUNE}")
    found = json.loads(idle.run("latrctl verify --json --seconds 0.1 --only '*_flushes'"))
    assert (found["outcome"], found["stale_tlb"]["after"]) == ("passed", "munmap")
    assert found["features"]["dontneed"]["state"] == "unchecked"
    assert found["costs"]["purge"]["latr"] is None
    asked = {name for name, feature in found["features"].items() if feature["asked"]}
    opt_in = idle.run(f"latrctl run -- sh -c 'cd {LATR}/features; grep -lx off */state'")
    assert {f"{name}/state" for name in set(found["features"]) - asked} == set(opt_in.split())

    result = idle.attempt("latrctl verify --features dontneed --only 'every_thread_*'")
    assert result.status == 1
    assert "\nFAILED: every_thread_reads_zeroes_at_once: " in result.out
    assert "An opt-in feature was on" in result.out


@on("unloaded")
def test_it_passes_without_munmap_and_says_of_what(guest):
    some = f"--only {CHECK} --only 'page_that_was_read_and_*'"
    report = guest.run(f"{WITHOUT_MUNMAP}; latrctl verify --seconds 0.1 {some}")
    assert "skipped    1: munmap is unsupported" in report
    verdict = report.partition("\nPASSED: ")[2].splitlines()[1:]
    rows = {
        label: set(rest.split())
        for label, _, rest in (line.replace(",", "").partition(":") for line in verdict)
    }
    assert rows["checked"] == {"zeropage"}
    assert rows["unchecked"] >= {"writeback", "dontneed"}
    assert rows["unsupported"] >= {"munmap", "recycle"}
    assert verdict[-1] == "This verdict says nothing of a feature that was not checked."
    assert "stale TLB:   kept: another CPU used its old entry" in report


@on("unloaded")
def test_named_feature_that_is_not_checked_is_no_pass(idle):
    options = (
        f"--features munmap,writeback --seconds 0.1 --only {CHECK} --only 'store_after_a_sync_*'"
    )
    result = idle.attempt(f"cd /; latrctl verify --json {options}")
    found = json.loads(result.out)
    assert (result.status, found["outcome"], found["checked"]) == (1, "inconclusive", ["munmap"])
    assert found["summary"].startswith(
        "writeback is named in --features, but was not checked: found"
    )


@on("unloaded")
def test_checks_that_prove_no_feature_are_no_pass(idle):
    result = idle.attempt("latrctl verify --seconds 0.1 --only 'steering_never_lands_*'")
    assert result.status == 1
    assert "INCONCLUSIVE: nothing failed, but none of these checks proves" in result.out


@on("unloaded")
def test_removed_guard_fails_and_names_its_check(idle, kernel):
    if kernel.slowdown > 1:
        pytest.skip("on so slow a kernel, the window ends before the page is reused")
    idle.run(f"rmmod latr; insmod /latr-test.ko faults=TICK,FRAMES; {TUNE}")
    with idle.dangling_allowed():
        result = idle.attempt("latrctl verify --only '*_reused_file_page'")
    assert result.status == 1
    assert f"\nFAILED: {CHECK}: " in result.out


@on("unloaded")
def test_run_that_checks_nothing_is_no_pass(idle):
    result = idle.attempt("cd /; latrctl verify --only 'store_after_a_sync_*'")
    assert result.status == 1
    assert "INCONCLUSIVE: no check could run here" in result.out
    assert "writeback:   unchecked: found no directory on ext4" in result.out
    assert "A shootdown of one other CPU costs" in result.out


@on("unloaded")
def test_others_stay_stock_and_a_signal_restores_the_settings(idle):
    assert shell(idle, f"{START}; probe; kill -TERM $!; {WAIT}") == ["stock", "143"]
    assert "INCONCLUSIVE: it was interrupted" in idle.run("cat /tmp/report")


@on("unloaded")
def test_keeper_restores_the_settings_after_sigkill(idle):
    assert idle.run(f"{START}; kill -KILL $!; {WAIT}; {SETTLE}") == "137"


@on("unloaded")
def test_kernel_warning_fails_the_check_that_is_running(idle):
    # At this priority the line stays off the console, where it would fail this test too.
    assert idle.run(f"{START}; echo '<7>WARNING: made up' >/dev/kmsg; {WAIT}") == "1"
    expected = f"FAILED: {SLOW_CHECK}: the kernel complained: WARNING: made up"
    assert expected in idle.run("cat /tmp/report")


@on("unloaded")
def test_it_stops_when_latr_goes_on_for_another(idle):
    assert idle.run(f"{START}; latrctl run -- sleep 1; {WAIT}") == "1"
    assert "INCONCLUSIVE: latr was switched on for other" in idle.run("cat /tmp/report")


@on("4_cpus")
def test_it_keeps_to_the_cpus_that_it_was_given(idle):
    found = json.loads(idle.run(f"taskset c latrctl verify --json --seconds 0.1 --only {CHECK}"))
    assert sorted(found["cpu"]["used"]) == [2, 3]
    assert found["costs"]["munmap"]["stock"]["ipis"] > 0.5


def test_it_refuses_while_latr_is_on(guest):
    before = guest.run(SETTINGS)
    result = guest.attempt("latrctl verify")
    assert (result.status, result.out) == (1, "")
    assert "run `latrctl disable` first, or use `latrctl verify --vm`" in result.err
    assert guest.run(SETTINGS) == before


@on("unloaded")
def test_each_obstacle_is_named(guest):
    exclude = f"echo exclude system >{LATR}/scope"
    fakes = "cd /tmp; cp /bin/busybox qemu-system-x86_64; touch image; chmod 600 image"
    in_guest = "PATH=/tmp /bin/latrctl verify --vm --kernel /tmp/image"
    for script, status, complaint in (
        ("latrctl verify", 3, "not loaded; run `modprobe latr` as root, or use"),
        ("insmod /latr.ko; su nobody -c '/bin/latrctl verify'", 4, "only root can verify"),
        (f"{fakes}; su nobody -c '{in_guest}'", 4, "only root can read the kernel image"),
        ("taskset 2 latrctl verify", 1, "needs two CPUs"),
        ("latrctl verify --directory /tmp", 1, "/tmp: it is not on ext4, XFS or btrfs"),
        ("latrctl verify --directory /absent", 1, "/absent: No such file"),
        (f"{exclude}; latrctl verify", 1, "is excluded"),
        ("rmmod latr; insmod /latr.ko off=1; latrctl verify", 1, "cannot be switched on: "),
        (
            f"rmmod latr; {WITHOUT_MUNMAP}; latrctl verify --features default,munmap",
            *(1, "cannot verify munmap, which is unsupported here: "),
        ),
    ):
        result = guest.attempt(script)
        assert (result.status, result.out) == (status, ""), script
        assert complaint in result.err
