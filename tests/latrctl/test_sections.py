# SPDX-License-Identifier: GPL-2.0
"""A section of latr.conf sets one service apart, and each cgroup rule has counters of its own."""

import json
import subprocess

import pytest
from machines import LATR, THP, stats
from operate import CGROUPS, EVERYONE, one_kernel

CALLS = 100
PURGES = f"patterns purge_small {CALLS} 16"
# With no sibling to interrupt, the automatic policy soon leaves these to the kernel.
COLD_PURGES = "patterns -s purge_cold 300"


@pytest.fixture
def apply(guest):
    def write(text):
        guest.run(f"printf 'enabled = yes\\n{text}\\n' >/tmp/conf; latrctl apply /tmp/conf")

    huge_pages = guest.run(f"grep -so '[[].*]' {THP}/enabled | tr -d '[]'")
    set_huge_pages = f"[ ! -d {THP} ] || echo {{}} >{THP}/enabled".format
    guest.run(f"cd {CGROUPS}; mkdir -p one/inner/most other; {set_huge_pages('madvise')}")
    yield write
    guest.run(f"cd {CGROUPS}; rmdir one/inner/most one/inner one other; {EVERYONE}")
    guest.run(set_huge_pages(huge_pages))


def rise(guest, cgroup, command, counter):
    before = stats(guest)[counter]
    guest.run(f"echo 0 >{CGROUPS}/{cgroup}/cgroup.procs; {command}")
    return stats(guest)[counter] - before


def purging(guest, *cgroups):
    return [rise(guest, cgroup, PURGES, "dontneed_zeroed") >= CALLS for cgroup in cgroups]


def rules(guest):
    listed = json.loads(guest.run("latrctl stats --rules --json"))["rules"]
    return {(rule.pop("rule"), rule.pop("name")): rule for rule in listed}


def test_opt_in_feature_reaches_its_section_alone_and_the_deepest_decides(guest, apply):
    apply("[/one/inner/most]\\nfeatures = default\\n[/one]\\nfeatures = dontneed\\n[/one/inner]")
    assert purging(guest, "one", "one/inner", "one/inner/most", "other") == [1, 1, 0, 0]
    assert rise(guest, "other", f"loop anonymous threads {CALLS}", "munmap_deferred") >= CALLS / 2


@one_kernel
def test_section_can_do_without_what_the_rest_has(guest, apply):
    apply("features = default, dontneed\\n[/on?]\\nfeatures = default")
    assert purging(guest, "one", "other") == [False, True]


@pytest.mark.parametrize(
    "change",
    [f"echo $PPID >{CGROUPS}/other/cgroup.procs", "latrctl apply /tmp/later >/dev/null"],
    ids=["move", "apply"],
)
def test_process_that_leaves_its_section_keeps_every_page_that_it_touches(guest, apply, change):
    apply("[/one]\\nfeatures = dontneed, prefault\\npolicy = always")
    # The feature stays on for another cgroup, since stopping it would release every page anyway.
    guest.run("printf 'enabled = yes\\n[/one/inner]\\nfeatures = dontneed\\n' >/tmp/later")
    assert rise(guest, "one", f"leaver '{change}' >/tmp/missing", "dontneed_zeroed") >= CALLS
    assert guest.run("cat /tmp/missing") == "0"


@one_kernel
def test_section_and_its_counters_outlast_its_cgroup(guest, apply):
    apply("[/one/inner/most]\\nfeatures = dontneed")
    purges = 0
    for _ in range(2):
        guest.run(f"cd {CGROUPS}/one/inner; rmdir most; mkdir most")
        purges += rise(guest, "one/inner/most", PURGES, "dontneed_zeroed")
    assert rules(guest)["include", "/one/inner/most"]["dontneed_zeroed"] == purges >= 2 * CALLS


@one_kernel
def test_later_of_two_patterns_decides_whatever_cgroup_lines_come_first(guest, apply):
    for above in ("", "cgroup = /on*\\n"):
        apply(f"{above}[/o*]\\nfeatures = dontneed\\n[/on*]\\nfeatures = default")
        assert purging(guest, "one", "other") == [False, True], above


@one_kernel
def test_section_that_names_a_cgroup_beats_a_later_pattern_as_deep(guest, apply):
    apply("[/one]\\nfeatures = default\\n[/o*]\\nfeatures = dontneed")
    assert purging(guest, "one", "other") == [False, True]


@one_kernel
def test_section_outlasts_a_disable_and_enable_of_its_cgroup(guest, apply):
    apply("features = default, dontneed\\n[/one]\\nfeatures = default")
    guest.run("latrctl disable --cgroup /one; latrctl enable --cgroup /one")
    assert purging(guest, "one", "other") == [False, True]


@one_kernel
def test_disable_stops_a_section_and_latr_goes_off_with_the_last(guest, apply):
    apply("cgroup = /one\\n[/one]\\nfeatures = dontneed\\n[/other]\\nfeatures = dontneed")
    guest.run("latrctl disable --cgroup /one")
    assert purging(guest, "one", "other") == [False, True]
    guest.run("latrctl disable --cgroup /other")
    assert guest.run(f"cat {LATR}/enabled") == "0"


@one_kernel
def test_enable_keeps_a_section_that_alone_had_a_feature_on(guest, apply):
    apply("features = munmap\\n[/one]\\nfeatures = dontneed")
    guest.run("latrctl disable --features munmap; latrctl enable --cgroup /other")
    assert purging(guest, "one", "other") == [True, False]
    assert not json.loads(guest.run("latrctl --json"))["scope"]["system"]


@pytest.mark.parametrize(("machine", "section"), [("auto", "always"), ("always", "auto")])
def test_section_has_a_policy_of_its_own(guest, apply, machine, section):
    apply(f"features = default, dontneed\\npolicy = {machine}\\n[/one]\\npolicy = {section}")
    for cgroup, policy in {"one/inner": section, "other": machine}.items():
        refused = rise(guest, cgroup, COLD_PURGES, "fallback_policy")
        assert bool(refused) == (policy == "auto"), cgroup


@one_kernel
def test_lease_has_a_policy_of_its_own(guest, apply):
    apply("features = default, dontneed")
    assert not rise(guest, ".", f"latrctl run --policy always {COLD_PURGES}", "fallback_policy")
    assert rise(guest, ".", COLD_PURGES, "fallback_policy")


@one_kernel
def test_sections_outlast_enable_and_show_in_status(guest, apply):
    apply("[/one]\\nfeatures = dontneed, prefault\\npolicy = always")
    assert "features = default, dontneed, prefault" in guest.run("latrctl enable --cgroup other")
    guest.run("latrctl disable --features prefault")
    refusal = guest.attempt("latrctl enable --cgroup one/inner --features prefault")
    assert (refusal.status, "add prefault there" in refusal.err) == (1, True)
    one, other = json.loads(guest.run("latrctl status --json"))["cgroup_rules"]
    assert (one["features"], one["policy"]) == (["default", "dontneed"], "always")
    assert not {"features", "policy"} & set(other)


@one_kernel
@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("with policy always", "must follow"),
        ("include cgroup /a\\ninclude system\\nwith policy always", "must follow"),
        ("include pid 1\\nwith policy always", "must follow"),
        ("exclude cgroup /a\\nwith policy always", "must follow"),
        ("include cgroup /a\\nwith feature munmap", "takes an opt-in one"),
        ("include cgroup /a\\nwith policy never", "auto or always"),
        ("include cgroup /a\\nwith budget_kb 64", "takes feature NAME or policy WORD"),
        ("include cgroup /a" + "\\nwith policy auto" * 160, "name a common parent"),
    ],
    ids=lambda text: text[:50],
)
def test_module_refuses_a_bad_section_and_changes_nothing(guest, text, advice):
    before = guest.run(f"cat {LATR}/scope")
    assert guest.attempt(f"printf '{text}\\n' >/tmp/text; cat /tmp/text >{LATR}/scope").status
    assert advice in guest.run(f"cat {LATR}/error")
    assert guest.run(f"cat {LATR}/scope") == before


def test_each_rule_counts_its_own_processes_and_goes_on_after_a_change(guest, apply):
    apply("exclude_cgroup = /other\\n[/one]\\n[/one/inner]\\nfeatures = dontneed")
    unmaps = rise(guest, "one", f"loop anonymous threads {CALLS}", "munmap_deferred")
    refilled = rise(guest, "one", "patterns frame_chunk 20 64", "refilled")
    purges = rise(guest, "one/inner/most", PURGES, "dontneed_zeroed")
    left = rise(guest, "other", PURGES, "kernel_madvise")
    guest.run(f"loop anonymous threads {10 * CALLS}")

    counted = rules(guest)
    one, inner, other = (
        counted[key]
        for key in (("include", "/one"), ("include", "/one/inner"), ("exclude", "/other"))
    )
    assert CALLS / 2 <= unmaps <= one["munmap_deferred"] <= unmaps + 30
    assert one["ipis_avoided"] >= CALLS / 2
    assert 100 < refilled <= one["refilled"]
    assert (one["dontneed_zeroed"], inner["dontneed_zeroed"]) == (0, purges)
    assert CALLS / 2 <= left <= other.pop("kernel_ipis")
    assert not any(other.values())

    guest.run("latrctl enable --features prefault")
    assert rules(guest)["include", "/one/inner"]["dontneed_zeroed"] == purges >= CALLS
    metrics = guest.run("su nobody -c 'latrctl stats --prometheus'") + "\n"
    assert f'rule_dontneed_zeroed_total{{rule="include",name="/one/inner"}} {purges}\n' in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    table = guest.run("latrctl stats --rules 0.1 1").splitlines()
    assert table[table.index("include /one/inner") + 1].split() == ["0"] * 6
