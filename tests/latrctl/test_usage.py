# SPDX-License-Identifier: GPL-2.0
"""latrctl's command line. None of this needs the module."""

import pytest
from operate import latrctl


def test_help_lists_every_command():
    result = latrctl("--help")
    assert result.returncode == 0
    for command in ("status", "run", "ab", "enable", "disable", "apply", "stats", "rings"):
        assert f"\n  {command} " in result.stdout
        own = latrctl(command, "--help").stdout
        assert own.startswith(f"Usage: latrctl {command}")
        assert own == latrctl("help", command).stdout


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
        ("-i 1 stats 0", "the count must be"),
        ("--json rings", "rings has no --json"),
        ("stats --prometheus 1", "prints totals once"),
        ("stats --output x", "--output is for --prometheus"),
        ("enable --features munmap,warp", "unknown feature 'warp'"),
        ("enable --pid 0", "a process ID must be"),
        ("enable --pid 4294967297", "too large"),
        ("enable --cgroup a/../b", "not a cgroup's path"),
        ("disable --only", "unknown option '--only'"),
        ("apply a b", "unexpected argument 'b'"),
        ("top --pid 1 --cgroup a", "only one --cgroup or --pid"),
        ("top --pid x", "a process ID must be"),
        ("verify --list --only nonesuch", "no check matches 'nonesuch'"),
        ("verify --list --only *taken_offline", "no check matches '*taken_offline'"),
        ("verify --features munmap,warp", "unknown feature 'warp'"),
        ("verify --vm --features ,", "no feature is named"),
        ("verify --features default --only truncation_*", "needs the feature recycle"),
        ("verify --list --seconds 0", "--seconds must be"),
        ("verify --list --module x", "are for --vm"),
        ("verify --vm --parameter allow_untested", "takes NAME=VALUE"),
        ("verify --vm --directory /tmp", "has no disk"),
        ("run", "run needs a command"),
        ("run --malloc --", "run needs a command"),
        ("ab", "ab needs a command"),
        ("ab --runs 1 true", "--runs must be"),
        ("ab --confidence 0.95 true", "a percentage from 50"),
        ("ab --metric ( true", "no extended regular expression"),
        ("ab --name a --metric x true", "must follow it"),
        ("ab --metric x --better lower --better higher true", "has its --better already"),
        ("ab --metric x --better faster true", "higher or lower"),
        ("ab --metric x --unit MB true", "ns, us, ms or s"),
        ("ab --metric x --name time true", "two metrics are named 'time'"),
        ("ab --metric x --name= true", "1 to 20 characters"),
        ("ab --metric x --fail-on-regression true", "needs `--better higher`"),
        (f"ab {'--metric x ' * 9} true", "at most 8"),
        ("ab --until-decided -- true", "seconds, not '--'"),
        ("ab --margin 0.5 true", "cannot be under --threshold"),
        ("ab --period 1 true", "not both"),
        ("ab --system --pid 1", "only one"),
        ("ab --system --metric x", "--metric needs a command"),
        ("ab --system --malloc", "running service"),
    ],
)
def test_bad_usage_is_named(line, complaint):
    result = latrctl(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_build_without_the_headers_names_their_packages(tmp_path):
    options = ("-sC", "tools/latrctl", f"O={tmp_path}", "CPPFLAGS=-nostdinc")
    result = latrctl(*options, program="make")
    assert result.returncode
    assert "install libjson-c-dev and libkmod-dev" in result.stderr
