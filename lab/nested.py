# SPDX-License-Identifier: GPL-2.0
"""A guest under KVM, on a host that needs none: KVM itself runs in an emulated guest."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from lab import initramfs
from lab.build import Kernel
from lab.guest import CMDLINE, Guest, Machine

QEMU = "/usr/bin/qemu-system-x86_64"
FIRMWARE = ("seabios/bios-256k.bin", "qemu/linuxboot_dma.bin", "qemu/kvmvapic.bin")
OUTER = Machine(
    memory_mib=2048, modules=("kvm-amd",), qemu_options=("-cpu", "max"), allow_kvm=False
)
# KVM's imitation of Hyper-V, which offers to flush by hypercall.
HYPERV = "host,kvm=off,hv-vpindex,hv-tlbflush,hv-relaxed,hv-time,hv-frequencies"
SLOWDOWN = 5
BOOT_SECONDS = 120

# vCPU 0 gets a CPU to itself. The others share one, so if both have work, one is preempted.
PIN = """
    for pair in 0:0 1:1 2:1; do
        until thread=$(grep -lx "CPU ${pair%:*}/KVM" /proc/$!/task/*/comm); do sleep 0.2; done
        taskset -cp ${pair#*:} $(echo $thread | cut -d/ -f5)
    done"""


class NestedGuest(Guest):
    """It has three vCPUs, and takes over the serial ports of the guest around it."""

    def __init__(
        self, outer: Kernel, kernel: Kernel, files: Mapping[str, Path], cpu: str = "host"
    ) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            equipment = {
                **initramfs.with_libraries(QEMU),
                **{f"firmware/{Path(name).name}": Path("/usr/share", name) for name in FIRMWARE},
                "inner/kernel": kernel.image,
                "inner/initramfs": initramfs.pack(Path(scratch, "root"), files, []),
            }
            super().__init__(outer, OUTER, equipment)
        self._patience = SLOWDOWN
        self._send(f"""
            {QEMU} -accel kvm -cpu {cpu} -smp 3 -m 768 -L /firmware -name debug-threads=on \\
                -nodefaults -display none -no-reboot -nic none \\
                -serial file:/dev/console -serial stdio -kernel /inner/kernel \\
                -initrd /inner/initramfs -append '{CMDLINE} SLOWDOWN={SLOWDOWN}' \\
                </dev/ttyS1 >/dev/ttyS1 2>/dev/console &
            {PIN}
            wait; poweroff -f""")
        self._answer("booting under KVM", BOOT_SECONDS)
