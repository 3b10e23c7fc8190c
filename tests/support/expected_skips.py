# SPDX-License-Identifier: GPL-2.0
"""The skips that each of the lab's kernels may have. Any other skip fails its test."""

from fnmatch import fnmatch

ALL = ("6.1", "6.12", "7.3")
# A pattern for the test's name and parameters, words of the reason, and the kernels.
EXPECTED = [
    ("test_holds_in_a_32_bit_process*", "a 32-bit process is not steered", ALL),
    ("*own_flush_reaches_the_whole_mask*", "this kernel's flush misses no CPU", ALL),
    *(
        (f"*reaches_the_user_pcid-{kind}]", "this needs PTI", ("6.12", "7.3"))
        for kind in ("checks", "parallel", "test_build")
    ),
    ("*reaches_the_user_pcid-defaults*", "this needs PTI", ("6.1",)),
    ("*deferred_flush_still_trims*", "this needs Linux 6.14", ("6.1", "6.12")),
    ("*process_madvise_clears*", "has no MADV_DONTNEED", ("6.1", "6.12")),
    ("*can_be_moved_by_userfaultfd*", "this needs Linux", ("6.1",)),
    ("*gets_a_middle_sized_folio*", "this needs Linux", ("6.1",)),
    ("*tick_sweeps_a_thread*nohz_debug*", "the peer has no tick", ALL),
    ("*", "Debian builds this kernel without IBT", ("6.1",)),
    ("*of_version_1*", "no memory controller of version 1", ("6.12", "7.3")),
    ("test_ftrace_switched_off*", "has no off switch", ("7.3",)),
    ("test_finds_the_munmap_saving*", "needs --long", ALL),
]
# Whoever runs the tests without root gets this one.
WITHOUT_ROOT = "the lab runs in a user namespace"


def is_expected(test, series, reason):
    return WITHOUT_ROOT in reason or any(
        fnmatch(test, pattern) and words in reason and series in kernels
        for pattern, words, kernels in EXPECTED
    )
