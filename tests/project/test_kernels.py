# SPDX-License-Identifier: GPL-2.0
"""DKMS, the module, the lab and the manual all follow the list of kernels in dkms.conf."""

import re
import subprocess

import pytest
from listed_kernels import ROWS, SERIES

from lab import build

FORMS = {
    "binary": "The distribution's binary",
    "source": "A build from source",
    "earlier": "Only an earlier version of latr",
}


def dkms_builds_for(release):
    script = ". ./dkms.conf; [[ $0 =~ $BUILD_EXCLUSIVE_KERNEL ]]"
    return not subprocess.run(["bash", "-c", script, release], check=False).returncode


@pytest.mark.parametrize(
    "release",
    [
        *(row.release for row in ROWS),
        *("6.11.0-29-generic", "6.17.0-5-generic", "6.19.1", "7.1.3+deb13-amd64"),
        "5.14.0-611.5.1.el9_7.x86_64",
    ],
)
def test_dkms_builds_for(release):
    assert dkms_builds_for(release)


@pytest.mark.parametrize(
    "release",
    [
        *("5.15.0-91-generic", "6.0.12", "7.4.0", "7.30.0", "8.0.0"),
        *("5.14.0-503.11.1.el9_5.x86_64", "4.18.0-553.el8_10.x86_64"),
    ],
)
def test_dkms_skips(release):
    assert not dkms_builds_for(release)


def test_each_release_is_of_its_series():
    assert [build.Kernel(row.release, build.SOURCE).series for row in ROWS] == [
        row.series for row in ROWS
    ]


@pytest.mark.needs_lab
def test_module_has_the_list():
    module = build.module(build.kernels()[0], test=True)
    assert ", ".join(SERIES).encode() in module.read_bytes()


def test_limits_page_has_the_list():
    table = "".join(
        f"| {row.series} | {row.maker} | `{row.release}` | {FORMS[row.form]} |\n" for row in ROWS
    )
    assert f"|\n{table}\n" in (build.SOURCE / "docs/limits.md").read_text(), f"paste:\n{table}"


def test_readme_calls_tested_only_what_this_code_has_run_on():
    readme = (build.SOURCE / "README.md").read_text()
    lists = re.search(r"Tested on (.*?)\(.*?An earlier version (.*?) too", readme, re.S).groups()
    tested = list(dict.fromkeys(row.series for row in ROWS if row.form != "earlier"))
    for text, names in zip(lists, (tested, [n for n in SERIES if n not in tested]), strict=True):
        assert re.findall(r"\d+\.\d+", text) == [name.split("-")[-1] for name in names]
