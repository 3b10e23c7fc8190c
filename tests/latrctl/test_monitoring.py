# SPDX-License-Identifier: GPL-2.0
"""latrctl stats for a terminal and for Prometheus, and the alert rules."""

import json
import re
import shutil
import subprocess

import pytest
from operate import CGROUPS, EVERYONE, interrupts, latrctl_after, on_terminal, one_kernel

from lab import build

RULES = build.SOURCE / "packaging/latr.rules.yml"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs `lab/add promtool`")

RECYCLING = 'latr_feature_state{feature="recycle",state="on"}'
# A value for each minute, in promtool's notation.
HEALTHY = {
    "latr_enabled": "1x120",
    'latr_scope_rule_matches{rule="exclude",name="/a"}': "1x120",
    "latr_ipis_avoided_total": "0+60000x120",
    "latr_ipis_sent_total": "0+600x120",
    'latr_fallbacks_total{reason="page"}': "0+12000x120",
    'latr_fallbacks_total{reason="busy"}': "0+60x120",
    'latr_shootdowns_total{cpu="0"}': "0+6000x120",
    'latr_shootdowns_total{cpu="1"}': "4294500000+6000x77 700+6000x42",  # It wraps.
    "latr_pending_states": "3x120",
    "latr_retired_total": "0+60000x120",
    "latr_deadline_seconds": "0.04x120",
    'latr_feature_state{feature="munmap",state="on"}': "1x120",
    RECYCLING: "0x120",
    'node_textfile_mtime_seconds{file="/var/lib/latr.prom"}': "0+60x120",
    'node_textfile_mtime_seconds{file="/var/lib/other.prom"}': "0x120",
}
NO_MATCH = {'latr_scope_rule_matches{rule="exclude",name="/a"}': "0x120"}
# What differs from that, and the one alert that must then fire.
CASES = [
    ({}, None),
    ({"latr_enabled": "0x120", **NO_MATCH}, None),
    ({"latr_enabled": "1x60 0x60"}, "LatrSwitchedOff"),
    (NO_MATCH, "LatrScopeRuleMatchesNothing"),
    ({"latr_ipis_sent_total": "0+90000x120"}, "LatrSendsMoreThanItAvoids"),
    ({"latr_ipis_avoided_total": "0+600x120"}, "LatrMostlyFallsBack"),
    ({"latr_retired_total": "5x120"}, "LatrHoldsMemoryForTooLong"),
    ({"latr_retired_total": "5x120", "latr_pending_states": "0x120"}, None),
    ({"latr_retired_total": "5x120", "latr_deadline_seconds": "0x120"}, None),
    ({"latr_retired_total": "5x120", RECYCLING: "1x120"}, None),
    ({'node_textfile_mtime_seconds{file="latr.prom"}': "0x120"}, "LatrMetricsAreStale"),
]


@needs_promtool
def test_each_alert_fires_in_its_own_case_alone(tmp_path):
    def case(changes, alert):
        series = [{"series": name, "values": each} for name, each in (HEALTHY | changes).items()]
        firing = {
            "expr": 'count by(alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "85m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}

    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == {a for _, a in CASES if a}
    tests = {"rule_files": [str(RULES)], "tests": [case(*each) for each in CASES]}
    (tmp_path / "tests.yml").write_text(json.dumps(tests))
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", RULES], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "tests.yml"], check=True)


@one_kernel
def test_alerts_use_only_metrics_that_are_exported(guest):
    text = guest.run(f"""
        mkdir -p {CGROUPS}/a; latrctl disable --cgroup a >/dev/null
        latrctl stats --prometheus; {EVERYONE}""")
    used = set(re.findall(r"latr_\w+", RULES.read_text()))
    assert used <= set(re.findall(r"^\w+", text, re.MULTILINE))
    assert "\nlatr_loaded 1\n" in text


def test_metrics_file_says_off_once_the_module_is_gone(tmp_path):
    (tmp_path / "latr.prom").write_text("latr_enabled 1\n")
    (tmp_path / "table").write_text(interrupts({0: 2**32 - 1, 2: 7}))
    mounts = "mount -t tmpfs none /sys; mkdir /sys/kernel; mount --bind table /proc/interrupts"
    result = latrctl_after(mounts, "stats", "--prometheus", "--output=latr.prom", cwd=tmp_path)
    assert result.returncode == 3
    assert [
        line for line in (tmp_path / "latr.prom").read_text().splitlines() if line[0] != "#"
    ] == [
        "latr_loaded 0",
        "latr_enabled 0",
        'latr_shootdowns_total{cpu="0"} 4294967295',
        'latr_shootdowns_total{cpu="2"} 7',
    ]


def test_interval_is_one_line_of_rates_on_a_terminal(tmp_path):
    """Each counter is a pipe that yields 0 to the first sample, and its value to the second."""
    values = {
        "dontneed_zeroed": 4,
        "fallback_busy": 1,
        "fallback_page": 5,
        "held_bytes": 8192,
        "ipis_avoided": 100,
        "ipis_sent": 2,
        "kept_bytes": 2048,
        "munmap_deferred": 30,
        "reclaim_parked": 3,
        "reclaim_parked_ahead": 4,
        "retained_bytes": 4096,
    }
    second = "; ".join(f"echo {value} >{name}" for name, value in values.items())
    mounts = f"""
        mount --bind table /proc/interrupts; mount -t tmpfs none /sys
        mkdir -p /sys/kernel/latr/stats; cd /sys/kernel/latr/stats; echo 1 >../enabled
        mkfifo {" ".join(values)}
        (for name in *; do echo 0 >$name; done; {second}) >/dev/null 2>&1 & true"""
    (tmp_path / "table").write_text(interrupts({0: 5}))
    with on_terminal() as (terminal, screen):
        latrctl_after(mounts, "stats", "0.1", "1", cwd=tmp_path, stdout=terminal, timeout=60)
    groups, headings, line = screen.getvalue().splitlines()
    assert len(groups) < 80
    assert dict(zip(headings.split(), line.split(), strict=True)) == {
        **{"left": "0", "avoided": "1000", "sent": "20"},
        **{"unmaps": "300", "purges": "40", "pages": "70"},
        **{"held": "14", "calls": "60", "mostly": "page"},
    }
