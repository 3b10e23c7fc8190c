# SPDX-License-Identifier: GPL-2.0
"""What the benchmark needs to know of a program.

A run is `start`, `work` and `finish`, in a new process each time. Only `work` is measured.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

from lab.guest import Guest, GuestError

INPUTS = Path(__file__).parent
# A run leaves the peak RSS of each of its processes here, in KiB.
PEAKS = "/tmp/peaks"
# Stands before a command that ends by itself. The part gives each guest this file.
TIME = "/usr/bin/time"
NOTING_PEAK = f"{TIME} -f %M -a -o {PEAKS}"
WORK_SECONDS = 1800


@dataclass
class Program(ABC):
    """One program, and how many `units` of work a run gives it."""

    units: int
    name: ClassVar[str]
    unit: ClassVar[str]

    @property
    def amount(self) -> str:
        return f"{self.units:,} {self.unit}"

    @abstractmethod
    def files(self, scratch: Path) -> dict[str, Path]:
        """What the guest needs. Inputs that have to be made go into the empty `scratch`."""

    def start(self, guest: Guest) -> None:
        """Put the inputs in place, or start the server. /mnt is on a block device."""
        return

    @abstractmethod
    def work(self, guest: Guest) -> None:
        """Do all the units."""

    @abstractmethod
    def finish(self, guest: Guest) -> None:
        """Raise GuestError unless the results are right. Fill PEAKS, and leave nothing running."""

    def expect_lines(self, guest: Guest, command: str, lines: Iterable[str]) -> None:
        """`command` must print these lines. Only a digest crosses the guest's slow serial port."""
        wanted = sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()
        got, _, start = guest.run(f"""
            {command} >/tmp/lines
            sha256sum </tmp/lines; head -c 500 /tmp/lines""").partition("\n")
        if got.split()[0] != wanted:
            raise GuestError(f"{self.name} gave a wrong result. `{command}` began:\n{start}")


def note_peaks(guest: Guest, process: str) -> None:
    """For a server, which is still running."""
    guest.run(f"""
        for pid in $(pidof {process}); do
            awk '/^VmHWM/ {{ print $2 }}' /proc/$pid/status
        done >>{PEAKS}""")


def stop_server(guest: Guest) -> None:
    """End the process whose number is in /tmp/server.pid."""
    guest.run("""
        server=$(cat /tmp/server.pid)
        kill -9 $server; while [ -d /proc/$server ]; do sleep 0.1; done""")
