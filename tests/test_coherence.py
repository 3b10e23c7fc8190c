# SPDX-License-Identifier: GPL-2.0
"""Run tests/coherence: on the release build, and then with each test's guards removed."""

import pytest
from machines import DEFAULTS, ENABLE, EQUIPPED, MOUNT_DISK, NOHZ_DEBUG, booted_with

from lab import build

PASSED, BROKEN, NOT_SHOWN, SKIPPED = range(4)
KILLED = 128 + 9
FAULTS = "/sys/module/latr/parameters/faults"
MACHINES = {
    "plain": EQUIPPED,
    "pti": booted_with(EQUIPPED, "pti=on"),
    "nohz_debug": booted_with(EQUIPPED, NOHZ_DEBUG),
}


def listed(program):
    """Map each of a program's tests to its guards."""
    rows = build.run(build.programs()[f"bin/{program}"]).splitlines()
    return {name: guards for name, _, guards in (row.partition(" ") for row in sorted(rows))}


GUARDS = listed("coherence")


def verdict(guest, command):
    result = guest.attempt(command)
    if result.status == SKIPPED:
        pytest.skip(result.err)
    return result


def check_on_release_build(boot, machine, command):
    result = verdict(boot(machine, f"{MOUNT_DISK}; {ENABLE}", DEFAULTS), command)
    assert result.status == PASSED, result.err


@pytest.mark.parametrize("name", GUARDS)
@pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
def test_holds(boot, machine, name):
    check_on_release_build(boot, machine, f"coherence {name}")


@pytest.mark.parametrize("name", listed("coherence32"))
@pytest.mark.parametrize("machine", [EQUIPPED], ids=["plain"])
def test_holds_in_a_32_bit_process(boot, machine, name):
    check_on_release_build(boot, machine, f"coherence32 {name}")


@pytest.mark.parametrize("name", [name for name, guards in GUARDS.items() if guards])
def test_breaks_without_its_guard(boot, guests, name):
    setup = f"{MOUNT_DISK}; insmod /latr-test.ko && latrctl enable"
    guest = boot(EQUIPPED, setup, f"echo >{FAULTS}; {DEFAULTS}")

    others = GUARDS[name].rpartition(",")[0]
    if others:
        result = verdict(guest, f"echo {others} >{FAULTS}; coherence {name}")
        assert result.status == PASSED, f"the last guard alone does not hold: {result.err}"

    result = verdict(guest, f"echo {GUARDS[name]} >{FAULTS}; coherence {name}")
    assert result.status in (BROKEN, KILLED), result.err
    if "FRAMES" in GUARDS[name] and "store" in name:
        # The peer has written to pages that the kernel may have had.
        guests.discard()
