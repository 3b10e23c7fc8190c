# SPDX-License-Identifier: GPL-2.0
"""
One process in a hash bucket finds its record at once, and the others search for theirs.
The test build has two buckets, so three processes must share.
"""

import pytest
from machines import RISES, on, stats


@pytest.mark.one_kernel
@on("unloaded")
def test_processes_in_one_bucket_each_keep_their_own_record(guest):
    guest.run(f"""
        {RISES}
        defers() {{ rises munmap_deferred 50 $1; }}
        start() {{ model $1 0 & defers $!; }}
        insmod /latr-test.ko; latrctl enable

        start 1; first=$!; kill -STOP $first
        start 2; second=$!
        kill -CONT $first; defers $first
        kill $first; wait $first; defers $second

        # The third gets the place that the first has left.
        kill -STOP $second; start 3; third=$!
        kill -CONT $second; defers $second
        kill $third; wait $third; defers $second
        kill $second; wait $second
    """)
    assert stats(guest)["held_bytes"] == 0
