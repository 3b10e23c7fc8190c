# SPDX-License-Identifier: GPL-2.0
"""`make test-tune`: choosing the best of several candidates must not invent a gain."""

import json

from machines import on
from operate import one_kernel

TRIALS = 20
# It gives latr work, so that there is a race. But its time is fixed, and its score is noise.
PROGRAM = """
    patterns purge_small 60 64 & sleep 0.2; wait
    echo score $((1000 + $(od -An -N1 -tu1 /dev/urandom) / 8))"""


@one_kernel
@on("unloaded")
def test_no_gain_is_found_where_there_is_none(guest):
    guest.run("insmod /latr.ko")
    command = f"latrctl tune --json --runs 5 --metric score --better higher sh -c '{PROGRAM}'"
    reports = [json.loads(guest.run(command, 900)) for _ in range(TRIALS)]
    print([(report["outcome"], len(report["candidates"])) for report in reports])
    assert all(len(report["candidates"]) > 1 for report in reports)
    assert sum(report["outcome"] == "better" for report in reports) <= 1
