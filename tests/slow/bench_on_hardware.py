# SPDX-License-Identifier: GPL-2.0
"""`make bench ON=hardware`, on a guest whose root is a throwaway view of the lab."""

import shlex

import pytest

from bench.parts.catalogue import PARTS
from lab import build, server
from lab.guest import Guest, Machine

SHARE = "local,path=/,mount_tag=lab,security_model=none,readonly=on,multidevs=remap"
# The guest's lab is its own root again, with no bookworm.
# It is given the module, as compiling would take minutes.
SETUP = """
    mkdir /lab /disk /machine; mke2fs -q /dev/vda; mount -t ext4 /dev/vda /disk
    mount -t 9p -o ro,trans=virtio,cache=loose,msize=524288 lab /lab
    mkdir /disk/upper /disk/work
    mount -t overlay -o lowerdir=/lab,upperdir=/disk/upper,workdir=/disk/work overlay /machine
    cd /machine; mount -t proc proc proc; mount -t devtmpfs dev dev; ln -s /proc/self/fd dev/fd
    mkdir -p cache/trixie cache/bookworm; mount --bind . cache/trixie
    (cd cache/bookworm; mkdir src proc dev tmp; cp /machine/.recipe .)
    cp /latr.ko src/latr.ko; rm -rf src/build/bench src/build/report"""
# All that a run may not leave changed.
STATE = """
    cut -d' ' -f1 /proc/modules; cat /proc/swaps /proc/mounts /sys/kernel/tracing/tracing_on
    ls /sys/kernel/tracing/instances /sys/fs/cgroup /machine/var/tmp
    cat /sys/kernel/tracing/set_event /sys/kernel/mm/lru_gen/enabled
    grep -s . /proc/sys/vm/[a-r]* /proc/sys/kernel/numa_balancing || true
    pidof apache2 redis-server caddy loop mixes dmesg unshare init | wc -w"""


def make(arguments):
    command = f"LATR_CACHE=/cache make -s -C /src -o modules bench ON=hardware QUICK=1 {arguments}"
    return f"chroot /machine /bin/sh -c {shlex.quote(command)}"


@pytest.fixture(scope="module")
def guest():
    [kernel] = build.kernels("6.12")
    build.programs()
    with server.scratch() as scratch:
        with (scratch / "disk").open("w") as disk:
            disk.truncate(2 << 30)
        machine = Machine(
            memory_mib=2048,
            modules=("virtio_blk", "ext4", "overlay", "9p", "9pnet_virtio"),
            disk=scratch / "disk",
            qemu_options=("-virtfs", SHARE),
        )
        with Guest(kernel, machine, {"latr.ko": build.module(kernel)}) as guest:
            guest.run(SETUP)
            yield guest


def test_a_run_that_is_ended_midway_restores_the_machine(guest):
    before = guest.run(STATE)
    log = guest.run(
        f"""
        {make("YES=1 PARTS=recycle-mixes")} >/tmp/log 2>&1 &
        until pidof mixes && grep -qx 1 /sys/kernel/latr/enabled; do
            kill -0 $! || {{ cat /tmp/log; exit 1; }}; sleep 0.5
        done
        cat /sys/kernel/latr/scope; kill $(pidof python3); wait $! || cat /tmp/log""",
        timeout=900,
    )
    assert "include pid" in log and "include system" not in log
    assert "bench: interrupted" in log
    assert guest.run(STATE) == before


def test_the_parts_show_the_saving_and_restore_the_machine(guest):
    # Those that use no module would take long here.
    parts = " ".join(name for name in PARTS if name != "host" and "malloc" not in name)
    before = guest.run(STATE)
    text = guest.run(make(f"YES=1 PARTS='{parts}' 2>&1"), timeout=3600)
    print(text)
    assert guest.run(STATE) == before
    assert "leaving out memcached" in text and "part recycle-apache took" in text

    row = next(line for line in text.splitlines() if line.startswith("| 1 anonymous page"))
    stock, lazy = map(float, row.split("|")[3:5])
    assert lazy < stock / 2
