# SPDX-License-Identifier: GPL-2.0
"""latrctl's command line. None of this needs the module."""

import subprocess

import pytest

from lab import build


def latrctl(*arguments):
    command = [build.programs()["bin/latrctl"], *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_help_lists_every_command():
    result = latrctl("--help")
    assert result.returncode == 0
    for command in ("status", "enable", "disable", "stats", "rings"):
        assert f"\n  {command} " in result.stdout


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("enabel", "unknown command 'enabel'"),
        ("--frob", "unknown option '--frob'"),
        ("enable now", "unexpected argument 'now'"),
        ("rings --json", "rings has no --json"),
        ("stats 0", "the interval must be"),
        ("stats nan", "the interval must be"),
        ("stats 1 1.5", "the count must be"),
        ("stats --count 2", "a count needs an interval"),
        ("stats --interval", "--interval needs a value"),
    ],
)
def test_bad_usage_is_named(line, complaint):
    result = latrctl(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
