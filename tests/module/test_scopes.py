# SPDX-License-Identifier: GPL-2.0
"""Scopes in the module, through sysfs, `latrctl enable` and `latrctl disable`."""

import json

import pytest
from machines import LATR, RISES, on
from operate import CGROUPS, EVERYONE, HOSTILE, lazy, one_kernel, scope_of, shell

pytestmark = pytest.mark.usefixtures("whole_system_afterwards")


@pytest.fixture
def whole_system_afterwards(guest):
    yield
    guest.run(f"[ ! -d {LATR} ] || {EVERYONE}")


def test_cgroup_scope_covers_its_subtree_and_nothing_else(guest):
    verdicts = shell(
        guest,
        f"""
        mkdir -p {CGROUPS}/web/api {CGROUPS}/web/jail/cell {CGROUPS}/web2 {CGROUPS}/we
        latrctl enable --only --cgroup {CGROUPS}/web/ --exclude-cgroup web/jail >/dev/null
        for cgroup in web web/api web/jail/cell web2 we .; do within $cgroup probe; done
        rmdir {CGROUPS}/web/api {CGROUPS}/web/jail/cell {CGROUPS}/web/jail {CGROUPS}/web
        mkdir -p {CGROUPS}/web/jail
        for cgroup in web web/jail; do within $cgroup probe; done
        """,
    )
    assert verdicts == ["lazy", "lazy", "stock", "stock", "stock", "stock", "lazy", "stock"]


def test_process_scope_follows_fork_and_exec_and_ends_with_the_process(guest):
    verdicts = shell(
        guest,
        """
        sh -c 'latrctl enable --only --pid $$ >/dev/null; . /tmp/probe; (probe; true); probe'
        probe
        """,
    )
    assert verdicts == ["lazy", "lazy", "stock"]
    assert "the processes that were in it have ended" in guest.run("latrctl")


def test_no_wrong_byte_while_moving_between_cgroups_that_get_removed(guest):
    guest.run(f"""
        {RISES}
        mkdir {CGROUPS}/brief
        latrctl enable --only --features default,dontneed --cgroup brief
        model 1 0 &
        for round in 1 2 3; do
            mkdir -p {CGROUPS}/brief; echo $! >{CGROUPS}/brief/cgroup.procs
            rises munmap_deferred; rises dontneed_zeroed
            echo $! >{CGROUPS}/cgroup.procs
            # A child that the model forked in the cgroup stays there until it exits.
            until grep -qx 'populated 0' {CGROUPS}/brief/cgroup.events; do kill -0 $!; done
            rmdir {CGROUPS}/brief
        done
        kill $!; wait $!
    """)
    assert guest.run(f"cat {LATR}/stats/held_bytes") == "0"


@one_kernel
def test_exec_with_states_pending_leaves_none(guest):
    guest.run(f"echo 10000 >{LATR}/deadline_ms")
    assert guest.run(f"latrctl run -- scope_probe cat {LATR}/stats/pending_states") == "0"


@one_kernel
def test_disable_excludes_from_a_wider_scope_and_enable_undoes_that(guest):
    guest.run(f"mkdir -p {CGROUPS}/a/b; latrctl disable --cgroup a")
    assert (lazy(guest, "a/b"), lazy(guest)) == (False, True)
    assert scope_of(guest) == {"system": True, "excluded_cgroups": ["/a"]}

    result = guest.attempt("latrctl enable --cgroup a/b")
    assert result.status == 1
    assert "cgroup /a is excluded" in result.err
    guest.run("latrctl enable")
    assert not lazy(guest, "a")
    guest.run("latrctl enable --cgroup a")
    assert lazy(guest, "a/b")

    assert shell(guest, "sh -c 'latrctl disable --pid $$ >/dev/null; . /tmp/probe; probe'") == [
        "stock"
    ]


@one_kernel
def test_enable_adds_and_says_so_when_that_changes_nothing(guest):
    guest.run(f"mkdir -p {CGROUPS}/a {CGROUPS}/b")
    assert "add --only" in guest.attempt("latrctl enable --cgroup a").err
    guest.run(f"cd {CGROUPS}/a; latrctl enable --only --cgroup .; latrctl enable --cgroup ../b")
    assert scope_of(guest) == {"system": False, "cgroups": ["/a", "/b"]}
    guest.run("latrctl disable --cgroup /a")
    assert scope_of(guest) == {"system": False, "cgroups": ["/b"]}


@one_kernel
@on("unloaded")
def test_features_come_and_go_and_the_last_scope_takes_latr_with_it(guest):
    def running():
        features = json.loads(guest.run("latrctl --json"))["features"]
        return {name for name, feature in features.items() if feature["state"] == "on"}

    guest.run(f"insmod /latr.ko; mkdir -p {CGROUPS}/a; latrctl enable --cgroup a --features munmap")
    assert running() == {"munmap"}
    guest.run("latrctl enable --features dontneed; latrctl disable --features munmap")
    assert running() == {"dontneed"}
    assert scope_of(guest) == {"system": False, "cgroups": ["/a"]}
    # Nor can a process keep latr on by never finishing a purge.
    words = shell(
        guest,
        f"""
        (echo 0 >{CGROUPS}/a/cgroup.procs; exec stuck_purge) &
        until grep -q userfaultfd_event /proc/$!/stack; do kill -0 $!; sleep 0.05; done
        latrctl disable --cgroup a; kill $!; wait
        """,
    )
    assert words[:3] == ["latr", "is", "disabled"]
    assert guest.run(f"cat {LATR}/scope") == ""
    guest.run("rmmod latr")


@one_kernel
@on("unloaded")
def test_failed_start_restores_the_scope(guest):
    guest.run("insmod /latr-test.ko faults=BTF rename=do_brk_flags,kernel_restart")
    guest.run(f"echo 'exclude cgroup /a' >{LATR}/scope; echo 'budget_kb = 64' >/tmp/conf")
    assert "self-test" in guest.attempt("latrctl enable --features munmap --cgroup /").err
    guest.run("echo enabled = yes >>/tmp/conf; echo features = munmap >>/tmp/conf")
    assert guest.attempt("latrctl apply /tmp/conf").status == 1
    assert guest.run(f"cd {LATR}; cat scope budget_kb enabled") == "exclude cgroup /a\n4096\n0"
    guest.run("rmmod latr")


@one_kernel
@pytest.mark.parametrize(
    ("command", "status", "advice"),
    [
        ("latrctl enable --only --cgroup / --cgroup nowhere", 1, "there is no cgroup /nowhere"),
        ("latrctl enable --exclude-pid 999999", 1, "there is no process 999999"),
        ("latrctl disable --cgroup nowhere", 1, "there is no cgroup /nowhere"),
        ("latrctl disable --pid 1 --features munmap", 2, "give --features alone"),
        ("su nobody -c 'latrctl disable --pid 1'", 4, "only root can"),
        ("su nobody -c 'latrctl run -- true'", 4, "only root can"),
        (f"su nobody -c 'echo exclude system >{LATR}/scope'", 1, "Permission denied"),
        ("unshare -r latrctl run -- true", 4, "CAP_SYS_ADMIN"),
        ("su nobody -c 'cat /proc/latr_lease'", 1, "Permission denied"),
    ],
)
def test_refused_request_changes_nothing(guest, command, status, advice):
    before = guest.run(f"cat {LATR}/scope")
    result = guest.attempt(command)
    assert (result.status, result.out) == (status, "")
    assert advice in result.err
    assert guest.run(f"cat {LATR}/scope") == before


@one_kernel
def test_bad_scope_text_is_refused_whole(guest):
    before = guest.run(f"cat {LATR}/scope")
    for text, advice in {
        "include": "each line",
        "include everyone": "take system, pid",
        "include pid one": "not a process ID",
        "include pid 0": "no process 0",
        "exclude cgroup a": "starts with /",
        "exclude cgroup /a/../b": "cannot have . or ..",
        "exclude pattern a*": "starts with /",
        "exclude pattern /**/a": "a rule for each depth",
        "exclude pattern /[a/b]": "has no ]",
        "exclude pattern /[[:digit:]]": "such as [0-9]",
        "exclude cgroup /a\\r": "carriage return",
        "\\0exclude pid 1": "NUL byte",
        "feature warp": "no feature 'warp'",
        "include pid 1\n" * 65: "at most 64 rules",
        "exclude cgroup /" + "a" * 2600: "exceed 2560 bytes",
        "include system\n" * 300: "shorter than 4096",
    }.items():
        write = f"printf 'exclude pid 1\n{text}' >/tmp/text; dd bs=8k if=/tmp/text of={LATR}/scope"
        assert advice in guest.run(f"! {{ {write}; }}; cat {LATR}/error")
    assert guest.run(f"cat {LATR}/scope") == before


@one_kernel
def test_hostile_names_stay_text(guest):
    out = guest.run(f"""
        mkdir -p {CGROUPS}/{HOSTILE}; latrctl disable --cgroup {HOSTILE} >/dev/null
        sh -c 'printf "\\033[2J) \\377" >/proc/$$/comm; latrctl disable --pid $$; true'
    """)
    assert r'cgroup /<b a="\x1b[2J">\ é\xff' in out
    assert r"(\x1b[2J) \xff)" in out
    assert scope_of(guest)["excluded_cgroups"] == ['/<b a="\x1b[2J">\\ é\ufffd']
    assert shell(guest, f"within {HOSTILE} probe") == ["stock"]
