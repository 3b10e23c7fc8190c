# SPDX-License-Identifier: GPL-2.0
"""ecoTLB's experiment: memcached in a cgroup of half its working set, swapping far or near."""

from pathlib import Path

from bench.harness.sample import Sample, Workload, interrupts, interrupts_since, parse
from bench.workloads import pressure
from lab.guest import Guest, GuestError, Machine
from lab.initramfs import with_libraries

WORKING_SET_MIB = 64
TARGET = "/sys/kernel/config/nvmet"

MACHINE = Machine(
    cmdline="brd.rd_size=262144",
    modules=("brd", "zram", "dummy", "crc32_generic", "rdma_rxe", "nvmet-rdma", "nvme-rdma"),
)

# Each script leaves the device's name in $device. The RDMA link never leaves the guest.
DEVICES = {
    "RDMA": f"""
        if [ ! -e /dev/nvme0n1 ]; then
            ip link set dummy0 up; ip address add 192.0.2.1/24 dev dummy0
            rdma link add rxe0 type rxe netdev dummy0
            mount -t configfs config /sys/kernel/config
            mkdir {TARGET}/subsystems/swap {TARGET}/ports/1; cd {TARGET}/subsystems/swap
            echo 1 >attr_allow_any_host; mkdir namespaces/1
            printf /dev/ram0 >namespaces/1/device_path; echo 1 >namespaces/1/enable
            cd {TARGET}/ports/1
            echo rdma >addr_trtype; echo ipv4 >addr_adrfam
            echo 192.0.2.1 >addr_traddr; echo 4420 >addr_trsvcid
            ln -s {TARGET}/subsystems/swap subsystems/swap
            echo transport=rdma,traddr=192.0.2.1,trsvcid=4420,nqn=swap >/dev/nvme-fabrics
            until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
        fi
        device=/dev/nvme0n1""",
    "zram": """
        echo 1 >/sys/block/zram0/reset; echo 256M >/sys/block/zram0/disksize
        device=/dev/zram0""",
}


def files() -> dict[str, Path]:
    return with_libraries("/usr/bin/memcached", "/usr/bin/rdma")


def swap_to(guest: Guest, name: str) -> None:
    guest.run(f"""
        for old in $(grep -o '^/dev/[^ ]*' /proc/swaps); do swapoff $old; done
        {DEVICES[name]}
        mkswap $device; swapon $device""")


def start(guest: Guest, mib: int) -> None:
    """Fill a new server with `mib` of items."""
    server = f"memcached -u root -t 2 -l 127.0.0.1 -m {2 * WORKING_SET_MIB} -d -P /tmp/server.pid"
    guest.run(pressure.in_cgroup(mib // 2, server))
    guest.run(f"cache_load {mib} 0")


def stop(guest: Guest) -> None:
    guest.run("""
        server=$(cat /tmp/server.pid)
        kill -9 $server; while [ -d /proc/$server ]; do sleep 0.1; done""")


def load(mib: int, requests: int) -> Workload:
    """A mix of gets and sets. Figures are for one request."""

    def run(guest: Guest) -> Sample:
        first, before = pressure.counters(guest), interrupts(guest)
        sample = parse(guest.run(f"cache_load {mib} {requests}", timeout=900))
        sample |= interrupts_since(guest, before, requests)
        last = pressure.counters(guest)
        if requests > 100 and last["pswpout"] == first["pswpout"]:
            raise GuestError("memcached swapped nothing out, so this run measured no reclaim")
        return sample | {key: (last[key] - first[key]) / requests for key in ("pswpout", "rescued")}

    return run
