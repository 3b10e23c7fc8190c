# SPDX-License-Identifier: GPL-2.0
"""Cgroup rules with wildcards, and what status and the metrics say that each rule matches."""

import json
import re

import pytest
from machines import LATR
from operate import CGROUPS, EVERYONE, one_kernel, scope_of, shell

TOP = f"{CGROUPS}/p"
ONLY = "latrctl enable --only --features default,dontneed"

pytestmark = pytest.mark.usefixtures("own_subtree")


@pytest.fixture
def own_subtree(guest):
    guest.run(f"mkdir {TOP}")
    yield
    guest.run(f"{EVERYONE}; find {TOP} -depth -type d -exec rmdir {{}} +")


def probe_new(guest, names):
    """Make each cgroup below /p. Return those in which a first process is lazy."""
    script = "\n".join(f"mkdir -p '{TOP}/{name}'; within 'p/{name}' probe" for name in names)
    verdicts = dict(zip(names, shell(guest, script), strict=True))
    assert "mixed" not in verdicts.values()
    return [name for name in names if verdicts[name] == "lazy"]


def rules_of(guest):
    return json.loads(guest.run("latrctl status --json"))["cgroup_rules"]


def test_new_sandbox_is_excluded_from_its_first_call(guest):
    guest.run("""
        printf 'enabled = yes\\nfeatures = default, dontneed\\n' >/tmp/conf
        echo 'exclude_cgroup = /p/docker-*.scope' >>/tmp/conf
        latrctl apply /tmp/conf
    """)
    sandboxes = ["docker-1.scope", "docker-1.scope/inner", "docker-.scope"]
    others = ["docker.service", "docker-1/x.scope"]
    assert probe_new(guest, sandboxes + others) == others
    guest.run(f"rmdir {TOP}/docker-1.scope/inner {TOP}/docker-1.scope")
    assert probe_new(guest, ["docker-1.scope", "docker-2.scope"]) == []


# A pattern, the cgroups that it matches, and some that it does not.
WILDCARDS = [
    ("a?c", ["abc"], ["ac"]),
    ("b*ab*c", ["baabxbc"], ["bab"]),
    ("c[0-9x-]", ["c-", "c7", "c[0-9x-]"], ["cy"]),
    ("d[!x]*", ["dy"], ["d", "dx"]),
    ("e[^]a]", ["eb"], ["e]"]),
    (r"f\x2d*", [r"f\x2d1"], ["f-1", "fx2d1"]),
    ("g*/h*", ["g1/h1"], ["g1"]),
    ("i[*]", ["i*"], ["ii"]),
]


def test_module_and_status_agree_on_every_wildcard(guest):
    guest.run(" ".join([ONLY, *(f"--cgroup '/p/{pattern}'" for pattern, _, _ in WILDCARDS)]))
    inside = [name for _, names, _ in WILDCARDS for name in names]
    outside = [name for _, _, names in WILDCARDS for name in names]
    assert probe_new(guest, inside + outside) == inside
    shown = [match["cgroup"] for rule in rules_of(guest) for match in rule["matches"]]
    assert shown == [f"/p/{name}" for name in inside]


@one_kernel
def test_remembered_verdict_serves_no_other_cgroup_and_no_later_scope(guest):
    """There are more cgroups here than a CPU remembers, so some share a slot."""
    names = [f"{side}{number}" for number in range(17) for side in ("in", "out")]
    guest.run("latrctl disable --cgroup '/p/out*'")
    assert probe_new(guest, names) == names[::2]
    guest.run("latrctl enable --cgroup '/p/out*'; latrctl disable --cgroup '/p/in*'")
    assert probe_new(guest, names[-2:]) == names[-1:]


@one_kernel
def test_cgroup_line_in_sysfs_has_no_wildcards_even_after_latrctl_rewrites_it(guest):
    guest.run(f"""
        (cat {LATR}/scope; echo 'exclude cgroup /p/a*') >/tmp/scope; cat /tmp/scope >{LATR}/scope
        latrctl disable --cgroup '/p/b*'
    """)
    assert guest.run(f"grep exclude {LATR}/scope") == "exclude cgroup /p/a*\nexclude pattern /p/b*"
    assert probe_new(guest, ["a*", "a1", "b1"]) == ["a1"]


@one_kernel
def test_enable_and_disable_weigh_a_pattern_against_the_other_rules(guest):
    guest.run(f"mkdir {TOP}/jail-1; {ONLY} --cgroup '/p/web-*' --cgroup '/p/db-*'")
    guest.run("latrctl enable --cgroup '/p/*-eu' --exclude-cgroup '/p/jail-*'")
    for target in ("/p/jail-1", "/p/jail-a*"):
        result = guest.attempt(f"latrctl enable --cgroup '{target}'")
        assert result.status == 1
        assert "cgroup pattern /p/jail-* is excluded" in result.err

    # /p/*-eu would still take in /p/web-eu, so withdrawing the inclusion is not enough.
    guest.run("latrctl disable --cgroup '/p/web-*'")
    assert scope_of(guest)["excluded_cgroups"] == ["/p/jail-*", "/p/web-*"]
    guest.run(f"{ONLY} --cgroup '/p/a*' --cgroup '/p/b*'; latrctl disable --cgroup '/p/a*'")
    assert scope_of(guest)["cgroups"] == ["/p/b*"]
    assert "/p/a*" not in scope_of(guest)["excluded_cgroups"]


@one_kernel
def test_status_and_metrics_show_what_each_rule_matches_now(guest):
    out = guest.run(f"""
        cd {TOP}; mkdir -p gone pod0/inner $(seq 9 | sed s/^/pod/)
        latrctl enable --exclude-cgroup '/p/pod*' --exclude-cgroup gone >/dev/null; rmdir gone
        sleep 99 & echo $! >pod0/inner/cgroup.procs
        su nobody -c 'latrctl status; latrctl stats --prometheus'; kill $!; wait
    """)
    assert re.search(r"pattern /p/pod\* \(10 cgroups\)\n +/p/pod0 \(1 process\)\n", out)
    assert "and 2 more" in out
    assert "cgroup /p/gone (matches nothing now)" in out
    assert 'latr_scope_rule_matches{rule="exclude",name="/p/pod*"} 10\n' in out
    assert 'latr_scope_rule_matches{rule="exclude",name="/p/gone"} 0\n' in out
    pods, gone = rules_of(guest)
    assert pods["matches"][9] == {"cgroup": "/p/pod9", "processes": 0}
    assert gone == {"rule": "exclude", "name": "/p/gone", "pattern": False, "matches": []}

    hidden = guest.run(f"""
        unshare -m sh -c 'umount {CGROUPS}; latrctl status; latrctl stats --prometheus'
    """)
    assert "matches unknown" in hidden
    assert "latr_scope_rule_matches{" not in hidden


@one_kernel
def test_rule_that_matches_nothing_gets_a_note_with_the_likely_cgroup(guest):
    guest.run(f"mkdir {TOP}/redis.service {TOP}/crio-1.scope")
    for value, hint in {
        "redis.service": "(but there is /p/redis.service)",
        "/p/Redis": "(but there is /p/redis.service)",
        "crio-*.scope": "(but there is /p/crio-1.scope)",
        "docker,lxc": "(this is one name, not a list)",
    }.items():
        guest.run(f"echo 'exclude_cgroup = {value}' >/tmp/conf")
        result = guest.attempt("latrctl apply --check /tmp/conf")
        assert result.status == 0
        assert hint in result.err


@one_kernel
def test_name_that_looks_like_a_slip_is_taken_if_a_cgroup_has_it(guest):
    command = "latrctl disable --cgroup '/p/a.slice, b.slice'"
    assert guest.attempt(command).status == 2
    guest.run(f"mkdir '{TOP}/a.slice, b.slice'; {command}")
    assert scope_of(guest)["excluded_cgroups"] == ["/p/a.slice, b.slice"]
