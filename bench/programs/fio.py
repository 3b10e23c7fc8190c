# SPDX-License-Identifier: GPL-2.0
"""fio's threads write pages of a mapped file, and sync. The kernel write-protects each page."""

from pathlib import Path

from bench.programs.program import NOTING_PEAK, WORK_SECONDS, Program
from lab.guest import Guest
from lab.initramfs import with_libraries

THREADS = 2
WRITES_PER_SYNC = 32


class Fio(Program):
    """Each thread writes every page of its own file once, in random order."""

    name = "fio"
    unit = "writes"

    def files(self, scratch: Path) -> dict[str, Path]:
        return with_libraries("/usr/bin/fio")

    def command(self, options: str) -> str:
        return (
            f"fio --name=pages --directory=/mnt/fio --thread --numjobs={THREADS} --rw=randwrite "
            f"--size={4 * self.units // THREADS}k --verify=crc32c --verify_state_save=0 {options}"
        )

    def start(self, guest: Guest) -> None:
        guest.run("mkdir /mnt/fio")

    def work(self, guest: Guest) -> None:
        writing = self.command(f"--ioengine=mmap --fsync={WRITES_PER_SYNC} --do_verify=0")
        guest.run(f"{NOTING_PEAK} {writing} >/dev/null", WORK_SECONDS)

    def finish(self, guest: Guest) -> None:
        """Check each page's checksum and offset on the device, beneath the page cache."""
        guest.run(f"{self.command('--direct=1 --verify_only')} >/dev/null; rm -r /mnt/fio")
