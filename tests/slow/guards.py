# SPDX-License-Identifier: GPL-2.0
"""How often each coherence check notices that its guards are gone."""

from warnings import warn

import pytest
from checks import LEAST_RATE, guarded, miss
from machines import on

RUNS = 10


@on("test_build")
@pytest.mark.parametrize("name", guarded())
def test_notices_nine_times_in_ten(guest, name):
    misses = [result for _ in range(RUNS) if (result := miss(guest, name))]
    if misses:
        warn(f"missed in {len(misses)} of {RUNS} runs: {set(misses)}", stacklevel=1)
    assert RUNS - len(misses) >= LEAST_RATE * RUNS
