# SPDX-License-Identifier: GPL-2.0
"""latrctl run."""

import shutil
from pathlib import Path

import pytest
from machines import HOOKS, LATR, on
from operate import CGROUPS, EVERYONE, latrctl, one_kernel, shell

from lab import build

# `hold NAME` starts a run whose command waits for a line in /tmp/NAME, and then probes.
HOLD = """
hold() {
    rm -f /tmp/$1 /tmp/$1.up; mkfifo /tmp/$1 /tmp/$1.up
    latrctl run -- sh -c ". /tmp/probe; echo \\$\\$ >/tmp/$1.up; read _ </tmp/$1; probe" &
    read command </tmp/$1.up
}
"""
LEFT = f"cat {LATR}/enabled {LATR}/leases {LATR}/scope {HOOKS}"


@on("unloaded")
def test_runs_side_by_side_leave_nothing_even_after_sigkill(guest):
    words = shell(
        guest,
        f"""{HOLD}
        insmod /latr.ko
        hold first; first=$!
        hold second; second=$!
        probe; cat {LATR}/leases
        echo >/tmp/first; wait $first
        cat {LATR}/enabled
        kill -9 $second; wait $second || echo $?
        while [ -d /proc/$command ] && ! grep -q ') Z' /proc/$command/stat; do sleep 0.05; done
        {LEFT}
        """,
    )
    assert words == ["stock", "2", "lazy", "1", "137", "0", "0"]


@one_kernel
@on("unloaded")
def test_operator_keeps_control_during_a_run(guest):
    words = shell(
        guest,
        f"""{HOLD}
        insmod /latr.ko
        hold first
        latrctl enable --features munmap >/dev/null
        cat {LATR}/features/dontneed/state
        latrctl disable >/dev/null
        echo >/tmp/first; wait $!
        {LEFT}
        hold second
        rmmod latr
        kill $!; wait $! || echo $?
        """,
    )
    assert words == ["off", "stock", "0", "0", "143"]


@one_kernel
def test_run_covers_orphans_stays_in_its_cgroup_and_keeps_the_operators_scope(guest):
    words = shell(
        guest,
        f"""
        mkdir -p {CGROUPS}/a {CGROUPS}/b {CGROUPS}/jail
        latrctl enable --only --cgroup a --exclude-cgroup jail >/dev/null
        before=$(cat {LATR}/scope)
        rm -f /tmp/go; mkfifo /tmp/go
        within b latrctl run -- sh -c '
            . /tmp/probe; cat /proc/self/cgroup
            {{ ( (read _ </tmp/go; probe) & ); echo >/tmp/go; }} | cat'
        within jail latrctl run -- sh -c '. /tmp/probe; probe' 2>/tmp/err
        grep -c 'cgroup /jail is excluded' /tmp/err
        [ "$before" = "$(cat {LATR}/scope)" ]; within a probe
        {EVERYONE}
        """,
    )
    assert words == ["0::/b", "lazy", "stock", "1", "lazy"]


@one_kernel
def test_run_stands_in_for_its_command(guest):
    words = shell(
        guest,
        """
        echo in | latrctl run cat -
        latrctl run -- sh -c 'exit 42' || echo $?
        latrctl run -- sh -c 'kill -SEGV $$' || echo $?
        latrctl run -- no_such_command || echo $?
        latrctl run -- /tmp || echo $?
        latrctl run -- ls /proc/self/fd >/tmp/fds; ls /proc/self/fd | cmp - /tmp/fds
        latrctl run -- grep 'Sig[BI]' /proc/self/status >/tmp/signals
        grep 'Sig[BI]' /proc/self/status | cmp - /tmp/signals

        rm -f /tmp/said; mkfifo /tmp/said; exec 3<>/tmp/said
        latrctl run -- sh -c '
            for name in HUP USR1; do trap "echo $name" $name; done; trap "exit 7" TERM
            echo ready; while :; do sleep 0.05; done' >/tmp/said &
        read _ <&3
        for name in HUP USR1; do kill -$name $!; read said <&3; echo $said; done
        kill $!; wait $! || echo $?
        """,
    )
    assert words == ["in", "42", "139", "127", "126", "HUP", "USR1", "7"]


@one_kernel
def test_recycle_is_on_for_the_run_alone(guest):
    words = shell(
        guest,
        f"""
        cd /mnt; head -c 4096 /dev/zero >file; rm -f /tmp/up /tmp/go; mkfifo /tmp/up /tmp/go
        recycled() {{ cat {LATR}/stats/recycle_deferred; }}
        before=$(recycled)
        LATR_RECYCLE_PATHS=/srv latrctl run --recycle . --recycle /tmp/ --malloc -- sh -c '
            echo $LD_PRELOAD $LATR_RECYCLE_PATHS; echo >/tmp/up; read _ </tmp/go
            scope_probe <file' &
        read _ </tmp/up
        scope_probe <file; echo outside=$(($(recycled) > before))
        echo >/tmp/go; wait $!; echo inside=$(($(recycled) > before))
        cat {LATR}/features/recycle/state; rm file
        """,
    )
    libraries = "/bin/libfpr.so:/bin/libtlbmalloc.so"
    assert words == [libraries, "/srv:/mnt:/tmp", "outside=0", "inside=1", "off"]


@pytest.fixture
def installed(tmp_path):
    """A latrctl in bin/, and an empty library to put near it."""
    (tmp_path / "bin").mkdir()
    build.run("cc", "-shared", "-o", tmp_path / "empty.so", "-xc", "/dev/null")
    return Path(shutil.copy(build.programs()["bin/latrctl"], tmp_path / "bin"))


@pytest.mark.parametrize("place", ["bin", "tlbmalloc", "lib/latr"])
def test_malloc_needs_no_module_and_keeps_the_users_preload(installed, tmp_path, place):
    library = tmp_path / place / "libtlbmalloc.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(tmp_path / "empty.so", library)
    script = "echo $LD_PRELOAD; grep -q libtlbmalloc /proc/$$/maps && exit 9"
    own = {"LD_PRELOAD": str(tmp_path / "empty.so")}
    result = latrctl("run", "--malloc", "--", "/bin/sh", "-c", script, program=installed, env=own)
    assert (result.returncode, result.stdout) == (9, f"{tmp_path}/empty.so:{library}\n")
    assert "using libtlbmalloc.so alone" in result.stderr


def test_missing_library_or_path_is_named(installed, tmp_path):
    (tmp_path / "a:b").mkdir()
    for option, advice in {
        "--malloc": "make -C tools/tlbmalloc",
        "--recycle=/": "make -C tools/fpr",
        "--recycle=/nowhere": "/nowhere: No such file",
        f"--recycle={tmp_path}/a:b": "a colon divides paths",
    }.items():
        result = latrctl("run", option, "--", "echo", "ran", program=installed)
        assert (result.returncode, result.stdout) == (1, "")
        assert advice in result.stderr
