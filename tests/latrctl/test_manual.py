# SPDX-License-Identifier: GPL-2.0
"""The manual, the man page and the completion keep up with latrctl's own help."""

import re
from hashlib import sha256

from lab import build
from lab.build import run

PACKAGING = build.SOURCE / "packaging"
MANUAL = build.SOURCE / "docs/latrctl.md"


def options_by_command():
    latrctl = build.programs()["bin/latrctl"]
    commands = re.findall(r"^  ([a-z]+)", run(latrctl, "--help"), re.MULTILINE)
    assert {"top", "doctor", "enable"} <= set(commands)
    return {
        name: set(re.findall(r"--[a-z][a-z-]*", run(latrctl, "help", name))) for name in commands
    }


def complete(*words):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _latrctl "$1"; echo "${COMPREPLY[@]}" """
    latrctl = build.programs()["bin/latrctl"]
    return set(run("bash", "-c", script, PACKAGING / "latrctl.bash", latrctl, *words).split())


def test_man_page_was_made_from_the_present_manual():
    checksum = sha256(MANUAL.read_bytes()).hexdigest()
    assert checksum in (PACKAGING / "latrctl.8").read_text(), "run `make man`"


def test_man_page_has_every_command_and_option():
    page = (PACKAGING / "latrctl.8").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS\n(\w+)$(.*?)(?=^\.S[SH])", page, re.MULTILINE | re.DOTALL))
    for command, options in options_by_command().items():
        assert options <= set(re.findall(r"--[a-z][a-z-]*", sections[command])), command


def test_completion_offers_every_command_and_option():
    expected = options_by_command()
    assert complete("") == {*expected, "help"}
    for command, options in expected.items():
        assert complete(command, "--") == options | {"--help"}
    assert complete("enable", "--features", "munmap,defa") == {"munmap,default"}
    assert complete("verify", "--features", "defa") == {"default"}
    assert complete("verify", "--only", "truncation_") == {"truncation_frees_recycled_pages"}
    assert complete("ab", "--metric", "x", "--better", "") == {"higher", "lower"}
    assert complete("ab", "--metric", "x", "--unit", "=", "m") == {"ms"}
