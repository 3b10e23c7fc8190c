# SPDX-License-Identifier: GPL-2.0
"""Random memory calls give the same results under latr's defaults as on the stock kernel."""

from differential import LAZY_PATHS, Comparison, Verdict
from machines import on

# What each seed finds in version 0.2.0, on 6.12. A change to the plans calls for a new choice.
SEEDS = {
    "an OOM for pages unmapped from another cgroup": (76,),
    "an OOM kill after a move between cgroups": (4, 53, 105),
    "an OOM kill after MADV_FREE of a trimmed huge page": (123,),
    "lost advice for what remains of a huge page": (54, 164, 192),
    "too many mappings": (19, 31, 121),
    "too many page tables": (88, 127),
    "nothing": (1, 2, 3, 5, 6, 7),
    # These fail unless steering counts the gaps between unlike mappings too.
    "what fills a gap": (639, 922, 2035),
}


@on("differential")
def test_random_calls_fare_as_on_stock(guest, kernel):
    comparison, verdict = Comparison(guest, kernel), Verdict()
    comparison.judge([seed for seeds in SEEDS.values() for seed in seeds], verdict)
    assert not verdict.confirmed, "\n".join(comparison.report(*each) for each in verdict.confirmed)
    for counter in LAZY_PATHS:
        assert verdict.counters[counter], f"{counter} did not rise"


@on("differential")
def test_they_do_with_prefault_too(guest, kernel):
    """This CPU sets no accessed bit for a prefetch, so only reclaim could make it differ."""
    comparison, verdict = Comparison(guest, kernel, "default,prefault"), Verdict()
    comparison.judge(list(SEEDS["nothing"]), verdict)
    assert not verdict.confirmed, "\n".join(comparison.report(*each) for each in verdict.confirmed)
    assert verdict.counters["prefault_mapped"]
