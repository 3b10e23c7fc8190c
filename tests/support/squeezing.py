# SPDX-License-Identifier: GPL-2.0
"""Shell functions that run tests/c/writers.c in too little memory, and wait for its effects."""

from machines import LATR

CGROUP = "/sys/fs/cgroup/writers"
WAIT = f"""
    count() {{
        if [ -e {LATR}/stats/$1 ]; then read -r n <{LATR}/stats/$1
        else n=$(sed -n "s/^$1 //p" /proc/vmstat); fi
    }}
    # Repeat a command until a counter of latr's or the kernel's has risen by so much.
    rises() {{
        count $1; goal=$((n + $2))
        while count $1; [ $n -lt $goal ]; do kill -0 $!; ${{3:-sleep 0.1}}; done
    }}
    squeeze() {{
        mkdir -p {CGROUP}; echo 6M >{CGROUP}/memory.high
        echo $1 >{CGROUP}/memory.swap.max
        sh -c "echo 0 >{CGROUP}/cgroup.procs; cd /mnt; exec writers $2" &
    }}
"""
STOP = "kill $!; wait $!"
