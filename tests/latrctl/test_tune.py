# SPDX-License-Identifier: GPL-2.0
"""latrctl tune. These guests' clocks count instructions, so the host's load changes no time."""

import json

import pytest
from machines import HOOKS, LATR, THP, on
from operate import CGROUPS, latrctl, one_kernel

QUICK = "latrctl tune --runs 4 --warmup 0"
PURGES = "patterns purge_small 150 64"
UNMAPS = "patterns file_scan 150"
SERVICE = "/system.slice/a.service"


def in_guest(test):
    return one_kernel(on("unloaded")(test))


@pytest.fixture
def usual_costs(kernel):
    if kernel.slowdown > 1:
        pytest.skip("on so slow a kernel, another configuration really is the fastest")


def tune(guest, arguments, before=""):
    """It must leave the machine as it found it."""
    state = f"""cat {LATR}/enabled {LATR}/scope {LATR}/policy {LATR}/leases {HOOKS}
        [ ! -d {THP} ] || cat {THP}/enabled"""
    found = guest.run(f"insmod /latr.ko; {before or ':'} >/dev/null; {state}")
    report = json.loads(guest.run(f"{QUICK} --json {arguments}", 600))
    assert guest.run(state) == found
    return report


def fates(report):
    return {candidate["name"]: candidate["fate"] for candidate in report["candidates"]}


@in_guest
def test_picks_dontneed_for_a_purge_loop_and_says_what_that_brings(guest):
    report = tune(guest, f"--html /tmp/report {PURGES}")
    assert (report["outcome"], report["best"]) == ("better", "default, dontneed")
    assert fates(report)["default"] == "dropped"
    assert all(candidate["runs"] < 12 for candidate in report["candidates"])
    assert report["confirmation"]["counters"]["dontneed_zeroed"] >= 4 * 150
    summary = " ".join(report["summary"])
    assert "dontneed is opt-in because" in summary
    assert "`default` alone changed time by" in summary
    page = guest.run("cat /tmp/report")
    assert all(text in page for text in (report["configuration"], "The race", "Every run"))


@in_guest
def test_picks_dontneed_for_purges_that_interrupt_nobody(guest):
    assert tune(guest, PURGES.replace(" ", " -s ", 1))["best"] == "default, dontneed"


@in_guest
@pytest.mark.usefixtures("usual_costs")
def test_picks_the_defaults_for_a_munmap_loop_and_tries_nothing_else(guest):
    """A shootdown takes few instructions, so the gain is smaller than the usual margin."""
    report = tune(guest, f"--margin 1 {UNMAPS}")
    assert fates(report) == {"default": "chosen"}
    assert report["configuration"] == "enabled = yes\nfeatures = default\npolicy = auto\n"
    assert "for every process" in report["summary"][1]


@in_guest
def test_gain_that_comes_with_a_loss_is_named_and_not_chosen(guest):
    script = f"{UNMAPS}; echo rate 1$(cat {LATR}/enabled) delay 1$(cat {LATR}/enabled)"
    metrics = "--metric rate --name rate --better higher --metric delay --name delay --better lower"
    report = tune(guest, f"{metrics} sh -c '{script}'")
    assert (report["outcome"], report["configuration"]) == ("none", None)
    assert "10.0% higher rate" in report["summary"][0].partition(", but 10.0% higher delay")[0]


@in_guest
def test_lines_for_a_service_give_it_what_won(guest):
    join = f"echo 0 >{CGROUPS}{SERVICE}/cgroup.procs"
    guest.run(f"mkdir -p {CGROUPS}{SERVICE}; ({join}; exec sleep 999) >/dev/null 2>&1 &")
    guest.run(f"insmod /latr.ko; latrctl enable --cgroup {SERVICE}")
    text = guest.run(f"{QUICK} --cgroup {SERVICE} -- sh -c '{join}; {PURGES}'", 600)
    lines = text.partition("`latrctl apply`:\n")[2]
    applied = guest.run(f"""
        echo 1 >{CGROUPS}{SERVICE}/cgroup.kill
        echo '{lines}' >/tmp/conf; latrctl apply /tmp/conf >/dev/null; tail -n 3 {LATR}/scope""")
    assert applied == f"include cgroup {SERVICE}\nwith feature dontneed\nwith policy auto"
    assert "include system" not in guest.run(f"cat {LATR}/scope")


@in_guest
@pytest.mark.usefixtures("usual_costs")
def test_says_when_glibcs_thresholds_are_the_better_cure(guest):
    report = tune(guest, "shoot malloc 40")
    assert (report["best"], report["configuration"]) == ("stock, glibc thresholds", None)
    assert "needs no latr" in report["summary"][0]
    assert "GLIBC_TUNABLES=glibc.malloc.mmap_threshold" in report["summary"][1]


@pytest.mark.since(6, 7)
@in_guest
def test_says_when_huge_pages_are_the_trouble(guest):
    """Earlier kernels do not align the mapping, so its ends get no huge pages."""
    if guest.attempt(f"[ -d {THP} ]").status:
        pytest.skip("this kernel has no transparent huge pages")
    report = tune(guest, "patterns sparse_map 40", f"echo always >{THP}/enabled; :")
    assert "no THP" in report["best"]
    assert "transparent_hugepage/enabled to `madvise`" in " ".join(report["summary"])


@in_guest
@pytest.mark.usefixtures("usual_costs")
def test_lucky_winner_of_the_race_is_no_gain(guest):
    """The score is better with dontneed until stock has had its look and its three rounds."""
    script = f"""
        {PURGES} & sleep 0.4; wait
        grep -qx 1 {LATR}/enabled || echo >>/tmp/stock
        if grep -qx on {LATR}/features/dontneed/state && [ $(wc -l </tmp/stock) -lt 4 ]
        then echo score 200; else echo score 100; fi"""
    guest.run("rm -f /tmp/stock")
    report = tune(guest, f"--threshold 5 --metric score --better higher sh -c '{script}'")
    assert fates(report)["default, dontneed"] == "chosen"
    assert (report["outcome"], report["best"], report["configuration"]) == ("none", None, None)
    assert report["summary"][0].startswith("Nothing helps: on fresh runs")


@in_guest
def test_program_with_nothing_to_gain_is_told_so_after_the_look(guest):
    report = tune(guest, "sleep 0.01", "latrctl enable --features munmap --pid 2")
    assert (report["outcome"], report["candidates"], report["confirmation"]) == ("none", [], None)
    assert "only some of its default features" in report["summary"][1]


@in_guest
def test_idle_service_is_called_idle(guest):
    pid = guest.run("sleep 99 >/dev/null 2>&1 & echo $!")
    report = tune(guest, f"--pid {pid} --period 0.2")
    guest.run(f"kill {pid}")
    assert report["outcome"] == "inconclusive"
    assert "the service was idle" in report["summary"][0]


@in_guest
def test_time_limit_ends_even_a_run_that_would_not(guest):
    report = tune(guest, "--time-limit 1 sleep 9999")
    assert report["outcome"] == "inconclusive"
    assert "--time-limit" in report["summary"][0]
    assert "9999" not in guest.run("ps")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ((), "tune needs a command"),
        (("--metric", "x", "true"), "tune needs `--better higher`"),
        (("--features", "default", "true"), "unknown option '--features'"),
        (("--time-limit", "1m", "true"), "the time limit must be"),
    ],
)
def test_bad_usage_names_its_cure(arguments, advice):
    result = latrctl("tune", *arguments)
    assert result.returncode == 2
    assert advice in result.stderr
