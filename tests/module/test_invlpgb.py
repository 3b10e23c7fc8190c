# SPDX-License-Identifier: GPL-2.0
"""On a CPU with AMD's broadcast flush: what latr refuses, and that what it keeps is coherent."""

import json

import pytest
from checks import listed, require_pass
from machines import SWITCH_ON, on, stats

REFUSED = {"munmap", "recycle", "numa", "reclaim", "migrate"}
KEPT = {"dontneed", "writeback", "zeropage", "protnone", "refill", "prefault"}
# It works in a child, which does not inherit the global ASID. That child's core would also hold
# the pages that the parent locked to get one.
IN_A_CHILD = "pages_that_were_only_read_take_no_room_in_a_core_file"

pytestmark = pytest.mark.since(6, 15)


def is_of_kept_features(name):
    needed = listed()[name].features
    return name != IN_A_CHILD and needed and needed <= KEPT


def features(guest):
    return json.loads(guest.run("latrctl status --json"))["features"]


@on("invlpgb")
def test_features_that_defer_a_flush_are_refused_with_the_cure(guest):
    found = features(guest)
    assert {name for name in found if found[name]["state"] == "on"} == KEPT - {"prefault"}
    assert found["prefault"]["state"] == "off"
    for name in REFUSED:
        assert found[name]["state"] == "unsupported"
        assert "INVLPGB" in found[name]["reason"] and "tlbi=ipi" in found[name]["reason"]
    result = guest.attempt("latrctl enable --features munmap")
    assert (result.status, "INVLPGB" in result.err) == (1, True)
    assert "tlbi=ipi" in guest.attempt("latrctl doctor").out


@on("invlpgb")
@pytest.mark.parametrize("name", filter(is_of_kept_features, listed()))
def test_holds_in_a_process_that_is_flushed_by_broadcast(guest, name):
    require_pass(guest, f"coherence {name} broadcast", runs=1)


@on("invlpgb")
def test_random_calls_match_the_model_while_a_process_changes_to_broadcasts(guest):
    before = stats(guest)
    guest.run("model 1 300; model 2 300")
    after = stats(guest)
    assert after["dontneed_released"] > before["dontneed_released"]
    assert not after["munmap_deferred"]


@pytest.mark.since(7, 2)
@on("invlpgb_unused")
def test_every_feature_works_once_the_kernel_keeps_to_ipis(guest):
    guest.run(f"{SWITCH_ON},recycle,prefault; model 1 300")
    assert {feature["state"] for feature in features(guest).values()} == {"on"}
    assert stats(guest)["munmap_deferred"]
