# SPDX-License-Identifier: GPL-2.0
"""latrctl verify finds its checker, or says how to get it."""

import os
import shutil

import pytest
from operate import latrctl

from lab import build


def copy(program, directory):
    directory.mkdir(parents=True, exist_ok=True)
    return shutil.copy(build.programs()[f"bin/{program}"], directory)


def list_checks(home):
    return latrctl("verify", "--list", program=copy("latrctl", home))


@pytest.mark.parametrize("place", ["bin", "checker", "lib/latr"])
def test_checker_is_found_from_where_latrctl_lies(tmp_path, place):
    copy("latr-check", tmp_path / place)
    result = list_checks(tmp_path / "bin")
    assert (result.returncode, result.stderr) == (0, "")
    assert "mprotect_faults_at_once" in result.stdout.split()


def test_missing_checker_is_named_with_the_cure(tmp_path):
    result = list_checks(tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"latr-check is not in {tmp_path}" in result.stderr
    assert "`make tools`" in result.stderr


def test_checker_that_cannot_run_is_named_with_the_cure(tmp_path):
    (tmp_path / "latr-check").touch()
    result = list_checks(tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"cannot run {tmp_path}/latr-check: Permission denied; install" in result.stderr


def test_checker_serves_only_a_latrctl_of_its_own_version():
    checker = build.programs()["bin/latr-check"]
    older = latrctl("verify", program=checker, env=os.environ | {"LATRCTL_VERSION": "0.0.1"})
    assert (older.returncode, older.stdout) == (1, "")
    assert "is version 0.0.1, but its checker" in older.stderr and "`make tools`" in older.stderr
    alone = latrctl("--list", program=checker)
    assert alone.returncode == 2 and "only `latrctl verify` starts" in alone.stderr


def test_help_is_the_same_from_latrctl_and_from_its_checker():
    assert "--vm" in latrctl("help", "verify").stdout
    assert latrctl("verify", "--vm", "--help").stdout == latrctl("help", "verify").stdout
