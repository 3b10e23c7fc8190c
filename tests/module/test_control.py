# SPDX-License-Identifier: GPL-2.0
"""latrctl, sysfs, debugfs and the tracepoints, as an operator uses them."""

import json
import re
import shutil
import subprocess

import pytest
from machines import HOOKS, LATR, SWITCH_ON, stats
from operate import CGROUPS, EVERYONE, HOSTILE, one_kernel


def test_status_is_the_default_command(guest):
    text = guest.run("latrctl")
    assert text.splitlines()[0].endswith("is enabled")
    assert re.search(r"munmap +on", text)


def test_status_in_json_agrees_with_sysfs(guest):
    status = json.loads(guest.run(f"echo 512 >{LATR}/budget_kb; latrctl status --json"))
    assert f"latrctl {status['version']}" == guest.run("latrctl --version")
    assert (status["enabled"], status["budget_kb"], status["deadline_ms"]) == (True, 512, 40)
    on = {"state": "on", "reason": ""}
    features = status["features"]
    assert sorted(features) == guest.run(f"ls {LATR}/features").split()
    assert (features["munmap"], features["dontneed"]) == (on, on)
    assert features["recycle"]["state"] == "off"


def test_stats_count_a_workload(guest):
    before = stats(guest)
    guest.run("loop anonymous threads 1000")
    after = stats(guest)
    assert sorted(after) == sorted(guest.run(f"ls {LATR}/stats").split())
    for name in ("munmap_deferred", "ipis_avoided", "retired"):
        assert after[name] - before[name] > 1000
    assert re.search(rf"munmap_deferred +{after['munmap_deferred']}\n", guest.run("latrctl stats"))


def test_stats_for_an_interval_show_only_that_interval(guest):
    guest.run("loop anonymous threads 100")
    reports = guest.run("latrctl stats --json 0.05 2").splitlines()
    assert [json.loads(report)["munmap_deferred"] for report in reports] == [0, 0]


@one_kernel
@pytest.mark.skipif(not shutil.which("promtool"), reason="needs `lab/add promtool`")
def test_promtool_accepts_the_metrics(guest):
    text = guest.run(f"""
        mkdir -p {CGROUPS}/{HOSTILE} /tmp/collector; latrctl disable --cgroup {HOSTILE} >/dev/null
        scope_probe
        latrctl stats --prometheus --output /tmp/collector/latr.prom
        {EVERYONE}
        [ $(ls /tmp/collector) = latr.prom ]; su nobody -c 'cat /tmp/collector/latr.prom'
    """)
    subprocess.run(["promtool", "check", "metrics"], input=f"{text}\n", text=True, check=True)
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    counted = stats(guest)
    assert int(values["latr_munmap_deferred_total"]) == counted["munmap_deferred"] > 0
    assert int(values['latr_fallbacks_total{reason="stack"}']) == counted["fallback_stack"]
    assert values['latr_feature_state{feature="munmap",state="on"}'] == "1"
    assert values["latr_deadline_seconds"] == "0.04"
    assert r"""kind="cgroup",name="/<b a=\"\\x1b[2J\">\\ é\\xff"} 1""" in text


@one_kernel
def test_works_with_nothing_but_proc_sys_and_cgroup2(guest):
    out = guest.run(f"""
        mkdir -p /tmp/bare/proc /tmp/bare/sys /tmp/bare/cg {CGROUPS}/a; cd /tmp/bare
        cp -R /bin/latrctl /lib /lib64 .; echo enabled = yes >conf
        unshare -m sh -ec '
            mount -t proc proc proc; mount -t sysfs sys sys; mount -t cgroup2 cg cg
            bare() {{ chroot . /latrctl "$@"; }}
            bare enable --only --cgroup /cg/a
            bare run /latrctl status
            bare ab --runs 2 --warmup 0 --html report --metric "budget" /latrctl
            bare apply conf
            bare stats --prometheus'
        grep -o "<h1>" report
    """)
    for part in (
        "cgroup /a",
        "leases:   1",
        "4096 KiB   4096 KiB",
        "whole system",
        "latr_enabled 1",
        "<h1>",
    ):
        assert part in out


def test_rings_show_pending_states_and_no_kernel_address(guest):
    text = guest.run(f"""
        echo 10000 >{LATR}/deadline_ms
        model 1 0 &
        until latrctl rings >/tmp/rings && grep -q seq= /tmp/rings; do kill -0 $!; done
        kill $!; wait; cat /tmp/rings
    """)
    assert re.findall(r"^cpu=(\d)", text, re.MULTILINE) == ["0", "1"]
    assert re.search(r"reason=munmap pid=\d+ range=7\w+-7\w+ ", text)
    assert not re.search(r"\bffff[0-9a-f]{12}", text)


def test_tracepoints_follow_a_state_and_name_their_reasons(guest):
    trace = guest.run("""
        cd /sys/kernel/tracing
        echo 1 >events/latr/enable
        coherence no_store_reaches_a_file_after_munmap
        coherence map_fixed_onto_unmapped_range_sees_new_page
        echo 0 >events/latr/enable
        cat trace
    """)
    for event in ("publish: seq=", "sweep: ring=0", "retire: ring=0"):
        assert f"latr_{event}" in trace
    assert "latr_fallback: reason=fallback_shared_write" in trace
    assert "latr_force: reason=forced_backstop" in trace


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("enabled", "1, 0, on or off"),
        ("features/munmap/state", "1, 0, on or off"),
        ("budget_kb", "from 16 to 1048576"),
        ("deadline_ms", "from 0 to 10000"),
        ("policy", "auto or always"),
        ("dontneed_max_kb", "from 4 to 1048576"),
    ],
)
def test_bad_value_is_refused_and_changes_nothing(guest, name, advice):
    before = guest.run(f"cat {LATR}/{name}")
    for value in ("maybe", "-1", "99999999999", "1 1", "0x10", ""):
        assert guest.attempt(f"echo '{value}' >{LATR}/{name}").status
        assert advice in guest.run(f"cat {LATR}/error")
        assert guest.run(f"cat {LATR}/{name}") == before


@pytest.mark.parametrize("command", ["enable", "disable", "rings"])
def test_only_root_may(guest, command):
    result = guest.attempt(f"su nobody -c 'latrctl {command}'")
    assert (result.status, result.out) == (4, "")
    assert re.fullmatch(r"latrctl: only root can .*sudo\n", result.err)
    assert "is enabled" in guest.run("su nobody -c 'latrctl stats && latrctl status'")


def test_ftrace_cannot_be_switched_off_under_latr(guest):
    assert guest.attempt("echo 0 >/proc/sys/kernel/ftrace_enabled").status
    assert "native_flush_tlb_multi" in guest.run(f"cat {HOOKS}")


def test_switching_on_during_a_suspend_is_refused_for_that_reason_and_changes_nothing(guest):
    if guest.attempt("test -e /dev/snapshot").status:
        pytest.skip("this kernel cannot hibernate")
    guest.run(f"latrctl disable; echo on >{LATR}/features/munmap/state")
    states = f"grep . {LATR}/features/*/state"
    before = guest.run(states)
    # While this device is open, the kernel is prepared for hibernation, and freezes nobody.
    result = guest.attempt("latrctl enable --features default,dontneed </dev/snapshot")
    after = guest.run(states)
    guest.run(SWITCH_ON)
    assert result.status == 1
    assert "the machine is being suspended; try again" in result.err
    assert after == before


def test_everything_but_rings_works_without_debugfs(guest):
    result = guest.attempt("""
        unshare -m sh -c 'umount -l /sys/kernel/debug && latrctl enable && latrctl rings'
    """)
    assert (result.status, result.out.splitlines()[0]) == (1, "latr is enabled")
    assert "mount -t debugfs" in result.err


def test_purge_over_the_size_limit_takes_the_stock_path(guest):
    guest.run(f"echo 16 >{LATR}/dontneed_max_kb")
    before = stats(guest)
    guest.run(
        f"loop purge threads 10 4; loop purge threads 10 5; echo 2048 >{LATR}/dontneed_max_kb"
    )
    after = stats(guest)
    for name in ("dontneed_zeroed", "fallback_too_large"):
        assert after[name] - before[name] == 12


def test_disabled_is_the_stock_kernel(guest):
    guest.run("latrctl disable; latrctl disable")
    assert guest.run(f"cat {HOOKS}") == ""
    before = stats(guest)
    guest.run("loop anonymous threads 100")
    assert stats(guest) == before

    guest.run(f"echo on >{LATR}/features/munmap/state")
    running = guest.run(f"cd {LATR}; cat enabled; grep -lx on features/*/state")
    assert running.split() == ["1", "features/munmap/state"]
    guest.run(SWITCH_ON)
