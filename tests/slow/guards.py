# SPDX-License-Identifier: GPL-2.0
"""How often each coherence check notices that its guards are gone."""

import pytest
from checks import LEAST_RATE, guarded, miss
from machines import on

RUNS = 10


@on("test_build")
@pytest.mark.parametrize("name", guarded())
def test_notices_nine_times_in_ten(guest, name):
    noticed = sum(not miss(guest, name) for _ in range(RUNS))
    if noticed < RUNS:
        print(f"{name} noticed in {noticed} of {RUNS} runs")
    assert noticed >= LEAST_RATE * RUNS
