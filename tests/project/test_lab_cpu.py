# SPDX-License-Identifier: GPL-2.0
"""The lab's CPU is the one that the tests take it for."""

import pytest
from machines import FAULTS, KINDS, THP, TRAITS, on

from lab.guest import GuestError


@on("plain", "defaults")
def test_guest_has_pcids_and_the_traits_of_its_kind(guest, kernel, kind):
    flags = guest.run("grep -m1 ^flags /proc/cpuinfo").split()
    traits = KINDS[kind].traits(kernel)
    assert {"pcid", "invpcid", "smap", "pku"} <= set(flags)
    assert ("pti" in flags, "la57" in flags) == (traits.pti, traits.five_levels)
    if setting := guest.attempt(f"cat {THP}/enabled").out:
        assert ("[always]" if traits.always_huge else "[madvise]") in setting


def test_each_trait_varies_among_the_kernels():
    for trait in ("pti", "five_levels", "always_huge"):
        assert {getattr(traits, trait) for traits in TRAITS.values()} == {True, False}


@pytest.mark.one_kernel
@pytest.mark.spoils_guest
@on("test_build")
def test_entry_for_a_freed_frame_fails_a_command_that_never_uses_it(guest):
    with pytest.raises(GuestError, match="(?s)entry for a freed frame.*DANGLING page: CPU 1"):
        guest.run(
            f"echo FRAMES >{FAULTS}; coherence tick_sweeps_a_thread_that_never_leaves_its_cpu"
        )
