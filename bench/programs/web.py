# SPDX-License-Identifier: GPL-2.0
"""Apache and Caddy serve a 10 KiB page to wrk, which compares every body with the file."""

from pathlib import Path

from bench.programs.program import INPUTS, WORK_SECONDS, Program, note_peaks, stop_server
from bench.workloads import apache, wrk
from lab.guest import Guest
from lab.initramfs import with_libraries

CONNECTIONS = 16


class WebServer(Program):
    unit = "requests"

    def files(self, scratch: Path) -> dict[str, Path]:
        return wrk.files() | {"requests.lua": INPUTS / "requests.lua"}

    def work(self, guest: Guest) -> None:
        options = f"-t 1 -c {CONNECTIONS} -d {WORK_SECONDS}"
        command = f"wrk {options} -s /requests.lua {wrk.URL} {self.units}"
        guest.run(f"{command} >/tmp/report", WORK_SECONDS)

    def finish(self, guest: Guest) -> None:
        self.expect_lines(guest, "tail -n 1 /tmp/report", [f"{self.units} right"])


class Apache(WebServer):
    """It maps and unmaps the file for each request."""

    name = "Apache"

    def files(self, scratch: Path) -> dict[str, Path]:
        return super().files(scratch) | apache.files()

    def start(self, guest: Guest) -> None:
        apache.start(guest)

    def finish(self, guest: Guest) -> None:
        note_peaks(guest, "apache2")
        apache.stop(guest)
        super().finish(guest)


class Caddy(WebServer):
    """Go's heap reads fresh pages before it writes them, and its scavenger purges idle ones."""

    name = "Caddy"

    def files(self, scratch: Path) -> dict[str, Path]:
        return super().files(scratch) | with_libraries("/usr/bin/caddy")

    def start(self, guest: Guest) -> None:
        server = "HOME=/tmp caddy file-server --listen 127.0.0.1:8080 --root /tmp/www"
        wrk.start_server(guest, f"{server} 2>/dev/null & echo $! >/tmp/server.pid")

    def finish(self, guest: Guest) -> None:
        note_peaks(guest, "caddy")
        stop_server(guest)
        super().finish(guest)
