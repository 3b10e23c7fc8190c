# SPDX-License-Identifier: GPL-2.0
"""The performance page and `make bench`'s bookkeeping, with made-up parts and no guest."""

import io
import json
import os
import re
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from unittest.mock import MagicMock

import pytest

from bench import __main__ as command
from bench.harness import hardware, measuring
from bench.harness.plan import Plan
from bench.harness.record import Record
from bench.harness.sample import SIDES, in_turns
from bench.harness.table import Plot, Spread, Table, markdown
from bench.parts import dontneed, munmap, parking, recycle
from bench.parts.catalogue import PARTS, left_out_on_hardware
from bench.report import page, writing
from bench.workloads import allocators, apache, swapping
from lab.build import Kernel
from lab.guest import GuestError

TABLE = Table("t", "µs", ["N", "A"], [[1, Spread(2.0, 1.0, 3.0)], [2, ""]], [Plot("y", ["A"])])
RESULTS = page.results(page.DOCS)
# The parts that read a guest's clock for its time, and how a time or a rate would show.
TIMED = ["ipis", "tickless", "over-pages", "over-cpus", "memory", "purges", "allocators", "pages"]
TIMED += ["memcached", "recycle-mixes", "recycle-apache", "recycle-lmdb"]
TIME = re.compile(r"µs|, ms|/s\b|per second")


@pytest.fixture
def record():
    if not (RESULTS / page.DATA).exists():
        pytest.skip("no run has been published")
    return Record.load(RESULTS / page.DATA)


def test_the_committed_page_is_what_the_committed_data_renders_to(record):
    cure = "edit bench/report/templates/, and run `make bench-page`"
    assert (page.DOCS / page.PAGE).read_text() == page.render(record, page.DOCS), cure
    assert (RESULTS / page.TABLES).read_text() == page.render(record, page.DOCS, page.TABLES), cure
    assert not record.setup.quick


@pytest.fixture
def measure(monkeypatch):
    """Runs the real parts with no guest. Every figure is 1 on stock, and 2 under latr."""

    def in_turns(guest, workloads, runs, settings=SIDES):
        sides = {
            side: [defaultdict(lambda side=side: 1.0 if side == "stock" else 2.0)] * runs
            for side in settings
        }
        return dict.fromkeys(workloads, sides)

    monkeypatch.setattr(Plan, "start", MagicMock())
    monkeypatch.setattr(Plan, "most_cpus", 4)
    for module in (dontneed, munmap, parking, recycle):
        monkeypatch.setattr(module, "in_turns", in_turns)
    for module in (allocators, apache, swapping):
        monkeypatch.setattr(module, "files", dict)
    monkeypatch.setattr(recycle, "lmdb_files", dict)
    monkeypatch.setattr(swapping, "load", MagicMock())
    monkeypatch.setattr(apache, "load", MagicMock())

    def run(record):
        kernel = Kernel(record.setup.kernel, page.SOURCE)
        plan = Plan(record.setup.on, kernel, [kernel])
        for name in record.parts.keys() & TIMED:
            record.parts[name] = replace(record.parts[name], tables=PARTS[name](plan))

    return run


def shows_time(table):
    return table.plots or TIME.search(markdown(table))


def test_no_emulated_time_is_recorded_or_measured(record, measure):
    def timed():
        return [
            each.name for name in TIMED for each in record.parts[name].tables if shows_time(each)
        ]

    assert not timed()
    measure(record)
    assert not timed()


@pytest.fixture(params=["kvm", "hardware"])
def users_record(request, record, measure):
    record.setup = replace(record.setup, on=request.param)
    if request.param == "hardware":
        record.left_out = left_out_on_hardware({"recycle": "it is unsupported"})
        record.parts["programs"].tables.remove(record.tables["program-instructions"])
    for name in record.left_out:
        record.parts.pop(name, None)
    measure(record)
    return record


def test_a_users_report_renders_without_the_parts_that_were_left_out(users_record, tmp_path):
    text = page.render(users_record, tmp_path)
    assert "QEMU's emulation (TCG)" not in text
    assert ". Time " in page.render(users_record, tmp_path, page.TABLES)
    assert text.count("Left out:") == len(users_record.left_out)


def test_a_users_report_has_every_real_time_and_names_the_losses(users_record, tmp_path):
    text = page.render(users_record, tmp_path)
    for name in users_record.parts.keys() & TIMED:
        timed = [table for table in users_record.parts[name].tables if shows_time(table)]
        assert timed and all(markdown(table) in text for table in timed), name
    assert "under latr was slower than every stock run" in text
    assert "](performance/over-cpus.svg)" in text


class Bench:
    """`make bench` with the parts a, b and c. Those in `broken` fail."""

    def __init__(self, monkeypatch, data):
        self.data, self.ran, self.written, self.broken = data, [], [], set()
        monkeypatch.setattr(command, "PARTS", {name: self.part(name) for name in "abc"})
        monkeypatch.setattr(command, "SOURCE", data.root)
        monkeypatch.setattr(measuring, "unfinished", lambda setup: data)
        monkeypatch.setattr(measuring.build, "run", lambda *words: "QEMU emulator version 1")
        monkeypatch.setattr(writing, "write", lambda *arguments: self.written.append(arguments))

    def part(self, name):
        def run(plan):
            self.ran.append(name)
            if name in self.broken:
                raise GuestError("it broke")
            return [TABLE]

        return run

    def __call__(self, **options):
        usual = dict(on="emulator", kernels="", quick=False, fresh=False, parts=[], commit="c0")
        command.bench(Namespace(**usual | options))


@pytest.fixture
def bench(monkeypatch, tmp_path):
    return Bench(monkeypatch, tmp_path / "data.json")


def test_a_broken_run_writes_no_page_and_resumes(bench):
    bench.broken = {"b"}
    with pytest.raises(SystemExit, match="b failed"):
        bench()
    assert not bench.written

    bench.broken = set()
    bench()
    [(record, directory)] = bench.written
    assert bench.ran == list("abcb") and directory == page.DOCS
    assert [record.parts[name].tables for name in "abc"] == [[TABLE]] * 3
    bench()
    assert bench.ran == list("abcbabc")


def test_some_parts_print_their_tables_and_leave_the_page_alone(bench, capsys):
    bench(parts=["c"])
    assert "2.00 (1.00 to 3.00)" in capsys.readouterr().out and not bench.written
    bench(fresh=True)
    assert bench.ran == list("cabc")


def test_only_a_plain_run_replaces_the_projects_page():
    others = [("kvm", False, ""), ("hardware", False, ""), ("emulator", True, "")]
    for options in (*others, ("emulator", False, "6.1")):
        assert not writing.directory(*options).is_relative_to(page.DOCS)


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"format": 0}), json.dumps({"format": 1})])
def test_bad_data_is_refused_with_its_cure(bench, text):
    bench.data.write_text(text)
    with pytest.raises(SystemExit, match="cannot use .*FRESH=1"):
        bench()
    assert not bench.ran and bench.data.read_text() == text


def test_kvm_is_refused_without_the_cpus_support(bench, monkeypatch):
    monkeypatch.setattr(command, "has_kvm", lambda: False)
    with pytest.raises(SystemExit, match="vmx or svm"):
        bench(on="kvm")
    assert not bench.ran


@pytest.fixture
def proc(monkeypatch, tmp_path):
    """A made-up machine that is fit to be measured. Its tests call nothing that loads a module."""
    (tmp_path / "self").mkdir()
    (tmp_path / "self/uid_map").write_text("         0          0 4294967295\n")
    (tmp_path / "modules").write_text("latrine 4096 0 - Live\n")
    (tmp_path / "latr.ko").touch()
    monkeypatch.setattr(hardware, "PROC", tmp_path)
    monkeypatch.setattr(hardware, "MODULE", tmp_path / "latr.ko")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 5})
    assert not hardware.refusal()
    return tmp_path


def test_hardware_is_refused_where_it_is_unfit(proc, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 2})
    assert "CPUs 0 and 1" in hardware.refusal()
    (proc / "latr.ko").unlink()
    assert "make modules" in hardware.refusal()
    (proc / "modules").write_text("brd 4096 0 - Live\nlatr 4096 0 - Live\n")
    assert "loaded already" in hardware.refusal()
    (proc / "self/uid_map").write_text("0 1000 1\n")
    with pytest.raises(SystemExit, match="needs root"):
        hardware.ask(agreed=True)


def test_hardware_says_what_it_will_do_and_needs_a_yes(proc, monkeypatch, capsys):
    def ask(typed, terminal=True):
        keyboard = io.StringIO(typed)
        keyboard.isatty = lambda: terminal
        monkeypatch.setattr("sys.stdin", keyboard)
        hardware.ask(agreed=False)

    ask("yes\n")
    assert "up to 3 CPUs busy" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="nothing was loaded"):
        ask("\n")
    with pytest.raises(SystemExit, match="YES=1"):
        ask("yes\n", terminal=False)


def test_each_line_of_progress_names_its_side(capsys):
    in_turns(MagicMock(), {"Apache": lambda guest: {}}, 1)
    assert capsys.readouterr().err.splitlines() == ["lab: stock: Apache", "lab: latr: Apache"]
