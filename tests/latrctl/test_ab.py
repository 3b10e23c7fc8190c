# SPDX-License-Identifier: GPL-2.0
"""latrctl ab. With --malloc it needs no module, so its arithmetic and reports need no guest."""

import itertools
import json
import math
import os
import signal
import statistics
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from machines import HOOKS, LATR, on
from operate import CGROUPS, EVERYONE, interrupts, latrctl, latrctl_after, one_kernel, shell

from lab import build

# Prints the next line of the file of its side, and logs the side.
SCRIPTED = """
    side=${LD_PRELOAD:+latr}; side=${side:-stock}; echo $side >>order
    echo "score: 0"; sed -n "$(grep -c $side order)p" $side >&2
"""
# Student's t, two-sided, by confidence and degrees of freedom.
T = {(99, 1): 63.657, (99, 4): 4.604, (99, 9): 3.250, (95, 5): 2.571}


@pytest.fixture
def scripted(tmp_path):
    def run(stock, latr, *options, name="sh"):
        (tmp_path / "order").write_text("")
        for side, lines in {"stock": stock, "latr": latr}.items():
            (tmp_path / side).write_text("".join(f"score: {line}\n" for line in lines))
        fixed = ("--malloc", "--warmup=0", f"--runs={len(stock)}", "--metric=score")
        return latrctl("ab", *fixed, *options, "sh", "-c", SCRIPTED, name, cwd=tmp_path)

    return run


def report(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(("confidence", "freedom"), T)
def test_intervals_are_students_on_the_pairs(scripted, confidence, freedom):
    stock = [100 + 7 * run % 5 for run in range(freedom + 1)]
    latr = [80 + run * run % 7 for run in range(freedom + 1)]
    result = scripted(stock, latr, "--json", f"--confidence={confidence}")
    metric = report(result)["metrics"]["metric"]
    differences = [b - a for a, b in zip(stock, latr, strict=True)]
    logs = [math.log(b / a) for a, b in zip(stock, latr, strict=True)]
    metric["logs"] = {end: math.log1p(value / 100) for end, value in metric["percent"].items()}
    expected = {"stock": stock, "latr": latr, "difference": differences, "logs": logs}
    for key, samples in expected.items():
        margin = T[confidence, freedom] * statistics.stdev(samples) / len(samples) ** 0.5
        assert metric[key]["mean"] == pytest.approx(statistics.mean(samples))
        assert metric[key]["high"] - metric[key]["mean"] == pytest.approx(margin, rel=1e-3)
    assert (metric["stock"]["samples"], metric["latr"]["samples"]) == (stock, latr)


@pytest.mark.parametrize(
    ("stock", "latr", "verdict"),
    [
        ([100, 102, 98, 100], [50, 51, 49, 52], "lower"),
        ([100, 200, 300, 400], [110, 221, 329, 440], "higher"),
        ([500, 510, 490, 1500, 505, 500], [100, 101, 99, 110, 100, 98], "lower"),
        ([100, 102, 98, 100], [0, 1, 0, 0], "lower"),
        ([100, 120, 90, 100], [115, 95, 105, 110], "noise"),
        ([1000] * 4, [1001] * 4, "negligible"),
        ([0] * 4, [0] * 4, "noise"),
        ([0] * 4, [5] * 4, "higher"),
    ],
)
def test_verdict(scripted, stock, latr, verdict):
    assert report(scripted(stock, latr, "-j"))["metrics"]["metric"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("latr", "options", "outcome"),
    [
        ([50, 51, 49, 52], ["--better=lower"], "better"),
        ([50, 51, 49, 52], ["--better=HIGHER"], "worse"),
        ([50, 51, 49, 52], [], "changed"),
        ([101, 99, 100, 100], [], "same"),
        ([101, 99, 100, 100], ["--margin=1"], "inconclusive"),
        ([130, 70, 120, 80], [], "inconclusive"),
    ],
)
def test_outcome(scripted, latr, options, outcome):
    result = report(scripted([100] * 4, latr, "-j", *options))
    assert result["metrics"]["metric"]["outcome"] == outcome


# Under these the time of so short a command, which is a goal too, never counts as a change.
IGNORE_TIME = ("--threshold=100", "--confidence=99.9")


def test_wide_interval_is_inconclusive_and_the_runs_that_it_asks_for_decide(scripted):
    stock, latr = [100] * 4, [150, 600, 200, 450]
    result = scripted(stock, latr, *IGNORE_TIME)
    assert "\nInconclusive: " in result.stdout
    assert "Unchanged" not in result.stdout
    assert "runs a side would decide it" in " ".join(result.stdout.split())

    result = report(scripted(stock, latr, "-j", *IGNORE_TIME))
    assert (result["outcome"], result["decided"]) == ("inconclusive", False)
    times = math.ceil(result["runs_needed"] / 4)
    again = report(scripted(stock * times, latr * times, "-j", *IGNORE_TIME))
    assert again["metrics"]["metric"]["outcome"] == "changed"


def test_until_decided_adds_runs_and_pays_for_each_look(scripted):
    latr = [150, 600, 200, 450] * 500
    options = ("-j", "--runs=4", "--until-decided=3600", *IGNORE_TIME)
    result = report(scripted([100] * len(latr), latr, *options))
    assert (result["outcome"], result["decided"], result["runs_needed"]) == ("changed", True, None)
    runs = result["runs"]
    assert 4 < runs < len(latr)
    once = report(scripted([100] * runs, latr, "-j", *IGNORE_TIME))
    wide, plain = (each["metrics"]["metric"]["percent"] for each in (result, once))
    assert wide["low"] < plain["low"] < plain["mean"] == wide["mean"]


def test_until_decided_ends_at_its_limit(scripted):
    latr = [1, 10000] * 500
    result = report(scripted([100] * len(latr), latr, "-j", "--until-decided=0.01"))
    assert 2 <= result["runs"] < len(latr)
    assert not result["decided"]


def test_each_metric_has_its_own_name_unit_and_direction(scripted):
    options = (
        *("--name=throughput", "--better=higher"),
        *("--metric=p99", "--name=p99", "--better=lower", "--unit=ms"),
        *("--fail-on-regression", "-j", *IGNORE_TIME),
    )
    result = scripted(["10 ops, p99 990us"] * 3, ["30 ops, p99 0.004 s"] * 3, *options)
    assert result.returncode == 5
    result = json.loads(result.stdout)
    keys = ("name", "unit", "better", "outcome")
    first, second = result["metrics"]["metric"], result["metrics"]["metric2"]
    assert [first[key] for key in keys] == ["throughput", "ops", "higher", "better"]
    assert [second[key] for key in keys] == ["p99", "ms", "lower", "worse"]
    assert (second["stock"]["mean"], second["latr"]["mean"]) == (0.99, 4)
    assert result["outcome"] == "mixed"
    assert "200.0% higher throughput, but 304.0% higher p99" in result["summary"][0]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--better=lower", "--fail-on-regression"], 5),
        (["--better=higher", "--fail-on-regression"], 0),
        (["--better=lower"], 0),
    ],
)
def test_regression_is_an_exit_status_only_on_request(scripted, options, status):
    assert scripted([10] * 3, [30] * 3, *options, *IGNORE_TIME).returncode == status


def with_interrupts(tmp_path, tables):
    """ab's report on runs that each leave the next of `tables` in /proc/interrupts."""
    for number, table in enumerate(tables):
        (tmp_path / str(number)).write_text(table)
    step = "echo >>runs; cat $(wc -l <runs) >0"
    options = ("--malloc", "--warmup=0", f"--runs={len(tables) // 2}", "-j", "--confidence=99.99")
    mount = "mount --bind 0 /proc/interrupts"
    return report(latrctl_after(mount, "ab", *options, "sh", "-c", step, cwd=tmp_path))


def test_wrapped_interrupt_count_still_shows_the_saving_which_is_no_headline(tmp_path):
    rises = [50000, 500, 500, 50000, 50000, 500]
    totals = itertools.accumulate(rises, initial=2**32 - 60000)
    result = with_interrupts(tmp_path, [interrupts({0: 7, 1: total % 2**32}) for total in totals])
    for key in ("ipis", "shootdowns"):
        assert result["metrics"][key]["stock"]["samples"] == [50000] * 3
        assert result["metrics"][key]["percent"]["mean"] == pytest.approx(-99)
    assert result["outcome"] in ("same", "inconclusive")
    assert "IPIs" not in result["summary"][0]
    assert any("Fewer IPIs alone are no gain" in sentence for sentence in result["summary"])


def test_cpu_that_comes_or_goes_is_left_out_of_its_run(tmp_path):
    counts = [{0: 0, 1: 900, 2: 50}, {0: 1, 2: 52}, {0: 2, 1: 990, 2: 54}] + [{0: 3, 2: 56}] * 2
    ipis = with_interrupts(tmp_path, list(map(interrupts, counts)))["metrics"]["ipis"]
    assert (ipis["stock"]["samples"], ipis["latr"]["samples"]) == ([3, 0], [3, 3])


def test_order_is_interleaved_after_a_warm_up_that_does_not_count(scripted, tmp_path):
    result = scripted([999, 1, 2, 3], [999, 1, 2, 3], "--warmup=1", "--runs=3")
    order = (tmp_path / "order").read_text().split()
    assert order == ["latr", "stock", "stock", "latr", "latr", "stock", "stock", "latr"]
    assert "warm-up 1/1, latr" in result.stderr
    assert "run 3/3, stock" in result.stderr
    (row,) = (line for line in result.stdout.splitlines() if line.startswith("metric "))
    assert " ".join(row.split()) == "metric 1.817 1.817 0.0% [0.0, 0.0] noise"


def test_columns_agree_with_the_change_although_one_run_is_slow(scripted):
    lines = scripted([100] * 4, [50, 50, 50, 400]).stdout.splitlines()
    _, stock, latr, change, *_ = next(line for line in lines if line.startswith("metric ")).split()
    assert float(change[:-1]) == pytest.approx(100 * (float(latr) / float(stock) - 1), abs=0.1)
    assert float(change[:-1]) < 0


@pytest.mark.parametrize(
    ("lines", "option", "advice"),
    [
        (["1", "2"], "--metric=absent", "no line of the command's output matches"),
        (["none", "none"], "-j", "finds no number"),
        (["nan", "nan"], "-j", "finds no number"),
        (["1,234", "1,234"], "-j", "not a plain number"),
        (["990.0us", "1.01ms"], "--metric=score: ([0-9.]+)", "changed from 'us' to 'ms'"),
        (["1", "2"], "--unit=ms", "no ns, us, ms or s follows"),
        (["1", "2"], "--html=/nowhere/report.html", "cannot write /nowhere/report.html"),
    ],
)
def test_doubtful_measurement_is_refused(scripted, lines, option, advice):
    result = scripted(lines, lines, option)
    assert (result.returncode, result.stdout) == (1, "")
    assert advice in result.stderr


def test_failing_command_ends_the_comparison_and_shows_why():
    result = latrctl("ab", "--malloc", "sh", "-c", "echo disk full >&2; exit 3")
    assert (result.returncode, result.stdout) == (1, "")
    assert "| disk full" in result.stderr
    assert "sh exited with status 3 under latr" in result.stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_names_stay_text(scripted, tmp_path):
    name = os.fsdecode(b'</title><script src="x">&amp;\x1b[2J\xff')
    second = ("--metric=score", "--name=<script>'\033")
    result = scripted([100, 101, 99], [50, 51, 49], "--html=report.html", *second, name=name)
    assert "\033" not in result.stdout
    shown = r'</title><script src="x">&amp;\x1b[2J\xff'
    assert shown in result.stdout
    page = Page(tmp_path / "report.html")
    assert shown in page.text
    assert "50.0% lower metric" in page.text
    assert page.tags.count("svg") == 8
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_interruption_ends_the_command_and_reports_the_whole_pairs(tmp_path):
    os.mkfifo(tmp_path / "stuck")
    script = """
        echo >>runs
        [ $(wc -l <runs) -lt 6 ] || { sleep 99 & echo $! >stuck; wait; }
    """
    command = [build.programs()["bin/latrctl"], "ab", "--malloc", "--warmup=0", "-j"]
    with subprocess.Popen(
        [*command, "sh", "-c", script], cwd=tmp_path, stdout=subprocess.PIPE
    ) as ab:
        sleeper = int((tmp_path / "stuck").read_text())
        ab.send_signal(signal.SIGINT)
        result = json.loads(ab.communicate()[0])
    assert (ab.returncode, result["runs"], result["interrupted"]) == (-signal.SIGINT, 2, True)
    assert not Path(f"/proc/{sleeper}").exists()


def ab_in(guest, arguments, timeout=300):
    return json.loads(guest.run(f"latrctl ab --json {arguments}", timeout))


@one_kernel
def test_each_side_is_what_it_says_beside_an_operator(guest):
    before = guest.run(f"cat {LATR}/scope")
    shell(guest, "true")
    result = ab_in(guest, "--runs 2 --warmup 0 sh -c '. /tmp/probe; probe >>/tmp/sides'")
    assert guest.run("cat /tmp/sides; rm /tmp/sides").split() == ["stock", "lazy", "lazy", "stock"]
    assert result["counters"]["dontneed_zeroed"] > 0
    assert "munmap" in result["features_on_for_others"]
    assert guest.run(f"cat {LATR}/scope {LATR}/leases") == f"{before}\n0"


@one_kernel
def test_service_is_toggled_and_measured(guest):
    service = f"""
        mkdir -p {CGROUPS}/service; rm -f /tmp/ask /tmp/said; mkfifo /tmp/ask /tmp/said
        (echo 0 >{CGROUPS}/service/cgroup.procs; echo >/tmp/said
         while read _ </tmp/ask; do probe | sed 's/lazy/is 1/; s/stock/is 0/' >/tmp/said; done) &
        read _ </tmp/said; ab='latrctl ab --json --runs 2 --warmup 0'
        $ab --pid $! --metric is sh -c 'echo >/tmp/ask; cat /tmp/said' >/tmp/loaded
        $ab --cgroup service --period 0.05 >/tmp/idle
        latrctl disable --cgroup service >/dev/null
        ! $ab --pid $! 2>/tmp/refusal
        kill $!; {EVERYONE}
    """
    shell(guest, service)
    loaded, idle = map(json.loads, guest.run("cat /tmp/loaded /tmp/idle").splitlines())
    metric = loaded["metrics"]["metric"]
    assert (metric["stock"]["samples"], metric["latr"]["samples"]) == ([0, 0], [1, 1])
    assert (idle["subject"], idle["period"]) == ("cgroup /service", 0.05)
    assert sorted(idle["metrics"]) == ["cpu", "ipis", "peak_rss", "shootdowns"]
    assert "the service was idle" in idle["summary"][0]
    assert "runs" not in " ".join(idle["summary"])
    assert min(idle["metrics"]["peak_rss"]["latr"]["samples"]) > 0
    assert "cgroup /service is excluded" in guest.run("cat /tmp/refusal")


@one_kernel
@on("unloaded")
def test_purge_loop_is_sent_to_dontneed_and_the_report_explains_its_counters(guest):
    guest.run("insmod /latr.ko")
    result = ab_in(guest, "--runs 2 --warmup 0 --html /tmp/report loop purge threads 300")
    summary = " ".join(result["summary"])
    assert "--features default,dontneed" in summary
    assert "--runs" not in summary
    report = guest.run("cat /tmp/report")
    assert "IPIs of the shootdowns that latr left to the kernel" in report
    assert "The value of /sys" not in report
    assert "band" not in report


@one_kernel
@on("unloaded")
def test_whole_system_is_stock_for_a_period_and_is_restored_after_sigkill(guest):
    words = shell(
        guest,
        f"""
        insmod /latr.ko; latrctl enable --features munmap --pid 1 >/dev/null
        latrctl ab --system --warmup 0 --period 100 &
        until [ $(cat {LATR}/leases) = 1 ]; do sleep 0.05; done
        cat {LATR}/enabled {HOOKS}
        kill -9 $!; wait $! || cat {LATR}/enabled {LATR}/leases {LATR}/scope
        """,
    )
    assert " ".join(words) == "0 1 0 feature munmap include pid 1"


@one_kernel
@on("unloaded")
def test_finds_the_munmap_saving_and_calls_computing_unchanged(request, guest):
    if not request.config.getoption("long"):
        pytest.skip("slow, and statistical: needs --long")
    guest.run("insmod /latr.ko")
    saving = ab_in(guest, "loop anonymous threads 2000", timeout=900)["metrics"]["ipis"]
    assert saving["verdict"] == "lower"
    assert saving["percent"]["mean"] < -90
    computing = ab_in(guest, "awk 'BEGIN { for (i = 0; i < 50000; i++) x += i }'", timeout=900)
    assert computing["verdict"] == "unchanged", computing["summary"]
    assert guest.run(f"cat {LATR}/enabled {HOOKS}") == "0"
