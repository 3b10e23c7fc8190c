# SPDX-License-Identifier: GPL-2.0
"""latrctl, sysfs, debugfs and the tracepoints, as an operator uses them."""

import json
import re

import pytest
from machines import DEFAULTS, ENABLE, LATR, PLAIN, stats

HOOKS = "/sys/kernel/tracing/enabled_functions"


@pytest.fixture
def enabled(boot):
    return boot(PLAIN, ENABLE, DEFAULTS)


def test_status_is_the_default_command(enabled):
    text = enabled.run("latrctl")
    assert text.splitlines()[0].endswith("is enabled")
    assert re.search(r"munmap +on", text)


def test_status_in_json_agrees_with_sysfs(enabled):
    status = json.loads(enabled.run(f"echo 512 >{LATR}/budget_kb; latrctl status --json"))
    assert f"latrctl {status['version']}" == enabled.run("latrctl --version")
    assert (status["enabled"], status["budget_kb"], status["deadline_ms"]) == (True, 512, 40)
    assert status["features"]["munmap"] == {"state": "on", "reason": ""}


def test_stats_count_a_workload(enabled):
    before = stats(enabled)
    enabled.run("loop anonymous threads 1000")
    after = stats(enabled)
    assert sorted(after) == sorted(enabled.run(f"ls {LATR}/stats").split())
    for name in ("munmap_deferred", "ipis_avoided", "retired"):
        assert after[name] - before[name] > 1000
    assert re.search(
        rf"munmap_deferred +{after['munmap_deferred']}\n", enabled.run("latrctl stats")
    )


def test_stats_for_an_interval_show_only_that_interval(enabled):
    enabled.run("loop anonymous threads 100")
    reports = enabled.run("latrctl stats --json 0.05 2").splitlines()
    assert [json.loads(report)["munmap_deferred"] for report in reports] == [0, 0]


def test_rings_show_pending_states_and_no_kernel_address(enabled):
    text = enabled.run(f"""
        echo 10000 >{LATR}/deadline_ms
        model 1 0 &
        until latrctl rings >/tmp/rings && grep -q seq= /tmp/rings; do kill -0 $!; done
        kill $!; wait; cat /tmp/rings
    """)
    assert re.findall(r"^cpu=(\d)", text, re.MULTILINE) == ["0", "1"]
    assert re.search(r"reason=munmap pid=\d+ range=7\w+-7\w+ ", text)
    assert not re.search(r"\bffff[0-9a-f]{12}", text)


def test_tracepoints_follow_a_state_and_name_their_reasons(enabled):
    trace = enabled.run("""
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
        ("deadline_ms", "from 1 to 10000"),
    ],
)
def test_bad_value_is_refused_and_changes_nothing(enabled, name, advice):
    before = enabled.run(f"cat {LATR}/{name}")
    for value in ("maybe", "-1", "99999999999", "1 1", "0x10", ""):
        assert enabled.attempt(f"echo '{value}' >{LATR}/{name}").status
        assert advice in enabled.run(f"cat {LATR}/error")
        assert enabled.run(f"cat {LATR}/{name}") == before


@pytest.mark.parametrize("command", ["enable", "disable", "rings"])
def test_only_root_may(enabled, command):
    result = enabled.attempt(f"su nobody -c 'latrctl {command}'")
    assert (result.status, result.out) == (4, "")
    assert re.fullmatch(r"latrctl: only root can .*sudo\n", result.err)
    assert "is enabled" in enabled.run("su nobody -c 'latrctl stats && latrctl status'")


def test_ftrace_cannot_be_switched_off_under_latr(enabled):
    assert enabled.attempt("echo 0 >/proc/sys/kernel/ftrace_enabled").status
    assert "native_flush_tlb_multi" in enabled.run(f"cat {HOOKS}")


def test_everything_but_rings_works_without_debugfs(enabled):
    result = enabled.attempt("""
        unshare -m sh -c 'umount -l /sys/kernel/debug && latrctl enable && latrctl rings'
    """)
    assert (result.status, result.out.splitlines()[0]) == (1, "latr is enabled")
    assert "mount -t debugfs" in result.err


def test_disabled_is_the_stock_kernel(enabled):
    enabled.run("latrctl disable; latrctl disable")
    assert enabled.run(f"cat {HOOKS}") == ""
    before = stats(enabled)
    enabled.run("loop anonymous threads 100")
    assert stats(enabled) == before

    enabled.run(f"echo on >{LATR}/features/munmap/state")
    assert enabled.run(f"cat {LATR}/enabled") == "1"
    enabled.run("latrctl enable")
