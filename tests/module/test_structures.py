# SPDX-License-Identifier: GPL-2.0
"""The module's pure structures, built for user space and compared with simple models."""

import subprocess

import pytest

from lab.build import SOURCE, run

UNITS = SOURCE / "tests/c/unit"
# kernel.h stands in for these.
HEADERS = (
    "../asm/cacheflush atomic compat hash mm pagemap sched/clock sched/isolation slab string types"
)


def outcome(name, directory, without=""):
    (directory / "linux/sched").mkdir(parents=True)
    (directory / "asm").mkdir()
    for header in HEADERS.split():
        (directory / f"linux/{header}.h").touch()
    options = ("-O1", "-Wall", "-Werror", "-fsanitize=address,undefined", "-I", SOURCE / "src")
    run("cc", *options, "-I", directory, "-o", directory / name, UNITS / f"{name}.c")
    environment = {"WITHOUT": without, "UBSAN_OPTIONS": "halt_on_error=1"}
    return subprocess.run(directory / name, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", sorted(path.stem for path in UNITS.glob("*.c")))
def test_agrees_with_its_model(name, tmp_path):
    result = outcome(name, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_poisoned_page_is_read_without_its_guard(tmp_path):
    assert "SEGV" in outcome("is_zero", tmp_path, "POISON").stderr


@pytest.mark.parametrize("guard", ["CLEAR", "CLEAR_TOP"])
def test_quarantine_without_a_guard_calls_a_stale_address_clear(guard, tmp_path):
    assert "latr_quarantine_is_clear" in outcome("quarantine", tmp_path, guard).stderr
