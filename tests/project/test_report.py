# SPDX-License-Identifier: GPL-2.0
"""The performance page and `make bench`'s bookkeeping, with made-up parts and no guest."""

import io
import json
import os
from argparse import Namespace
from dataclasses import replace

import pytest

from bench import __main__ as command
from bench.harness import hardware, measuring
from bench.harness.record import Record
from bench.harness.table import Plot, Spread, Table
from bench.parts.catalogue import left_out_on_hardware
from bench.report import page, writing
from lab.guest import GuestError

TABLE = Table("t", "µs", ["N", "A"], [[1, Spread(2.0, 1.0, 3.0)], [2, ""]], [Plot("y", ["A"])])


@pytest.fixture
def record():
    if not (page.DOCS / page.DATA).exists():
        pytest.skip("no run has been published")
    return Record.load(page.DOCS / page.DATA)


def test_the_committed_page_is_what_the_committed_data_renders_to(record):
    cure = "edit bench/report/templates/, and run `make bench-page`"
    assert (page.DOCS / page.PAGE).read_text() == page.render(record, page.DOCS), cure
    assert not record.setup.quick
    for table in record.tables.values():
        if table.plots:
            assert page.plot_stamp(table) in (page.DOCS / page.plot_path(table)).read_text(), cure


@pytest.mark.parametrize("on", ["kvm", "hardware"])
def test_a_users_report_renders_without_the_parts_that_were_left_out(record, on, tmp_path):
    record.setup = replace(record.setup, on=on)
    if on == "hardware":
        record.left_out = left_out_on_hardware({"recycle": "it is unsupported"})
    for name in record.left_out:
        record.parts.pop(name, None)
    text = page.render(record, tmp_path)
    assert "QEMU's emulation (TCG)" not in text and ". Time " in text
    assert text.count("Left out:") == len(record.left_out)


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
