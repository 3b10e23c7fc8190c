# SPDX-License-Identifier: GPL-2.0
"""Bochs emulates a CPU with IBT, which QEMU does not."""

import os
import re
import shutil
import subprocess
import tty
from pathlib import Path
from typing import IO

from lab.build import run

LOADER = ("/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32")

# The guest's clock counts instructions: this many to a second. Bochs sleeps for a millisecond in
# each of the guest's, so a high rate is quicker for a guest that mostly computes.
IPS = 200_000_000

SETTINGS = """
cpu: model=tigerlake, count={cpus}, ips={ips}, reset_on_triple_fault=0
memory: guest={mib}, host={mib}
clock: sync=none
display_library: term
ata0-master: type=cdrom, path={scratch}/boot.iso, status=inserted
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
boot: cdrom
com1: enabled=1, mode=file, dev={scratch}/console
com2: enabled=1, mode=term, dev={commands}
speaker: enabled=0
sound: driver=dummy
log: {scratch}/bochs.log
panic: action=fatal
info: action=ignore
error: action=ignore
"""


def make_cd(scratch: Path, image: Path, archive: Path, cmdline: str) -> None:
    # This model claims another rate in CPUID. A triple fault ends Bochs, so a panic does too.
    cmdline += f" tsc_early_khz={IPS // 1000} reboot=triple"
    disc = scratch / "disc"
    disc.mkdir()
    for file in LOADER:
        shutil.copy(file, disc)
    shutil.copy(image, disc / "linux")
    shutil.copy(archive, disc / "initrd")
    (disc / "isolinux.cfg").write_text(f"default linux initrd=initrd {cmdline}\n")
    boot = ("-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table")
    run("xorriso", "-as", "mkisofs", *boot, "-o", scratch / "boot.iso", disc)


def start(scratch: Path, cpus: int, mib: int) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    """Boot the CD in `scratch`. Return the emulator, and the guest's second serial port."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    port = os.ttyname(theirs)
    settings = SETTINGS.format(cpus=cpus, ips=IPS, mib=mib, scratch=scratch, commands=port)
    (scratch / "bochsrc").write_text(settings)
    # Bochs wants a terminal, which `script` provides.
    bochs = f"exec setpriv --pdeathsig KILL bochs -q -f {scratch}/bochsrc"
    emulator = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", "script", "-qec", bochs, "/dev/null"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "TERM": "vt100"},
        # The port then stays open until the emulator ends.
        stderr=theirs,
    )
    os.close(theirs)
    # It draws on a second one, and stops when that is full.
    for line in emulator.stdout or ():
        if screen := re.search(rb'connected to screen "(.*)"', line):
            quiet = subprocess.DEVNULL
            subprocess.Popen(["cat", screen[1]], stdout=quiet, stderr=quiet)
            break
    return emulator, open(ours, "r+b", buffering=0)
