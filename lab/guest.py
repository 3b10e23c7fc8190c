# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel under QEMU or Bochs, with no network, and run shell commands in it."""

import os
import re
import select
import subprocess
import tempfile
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from warnings import warn

from lab import bochs, cpu, initramfs
from lab.build import Kernel
from lab.cpu import LabCpu

QEMU = "qemu-system-x86_64"
CMDLINE = "console=ttyS0 loglevel=5 panic=-1 panic_on_warn=1 oops=panic no_timer_check"
NOHZ_DEBUG = "nohz_full=1 pti=on preempt=full page_poison=1 slub_debug=FZP"
BOOT_TRIES = 3
BOOT_SECONDS, BOOT_SECONDS_PER_CPU = 45, 5
BOCHS_SLOWDOWN = 5
KERNEL_TROUBLE = re.compile(
    r"WARNING:|BUG[: ]|Oops|Kernel panic|Bad page|Bad rss|blocked for more than|detected stall"
)


class GuestError(Exception):
    """A command failed, a TLB entry dangled, or the guest's kernel complained, died or hung."""


@dataclass(frozen=True)
class Machine:
    """The guest's hardware, command line and stock modules.

    It runs on `lab_cpu` if it has one, on Bochs if it needs `ibt`, and else on Debian's QEMU.
    """

    cpus: int = 2
    memory_mib: int = 1024
    cmdline: str = ""
    modules: tuple[str, ...] = ()
    nodes: int = 1
    count_instructions: bool = False
    disk: Path | None = None
    lab_cpu: LabCpu | None = None
    ibt: bool = False
    qemu_options: tuple[str, ...] = ()
    allow_kvm: bool = True


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


def has_kvm() -> bool:
    """Some hosts offer /dev/kvm without the CPU support to run a stock kernel."""
    flags = Path("/proc/cpuinfo").read_text()
    return bool(re.search(r"\b(vmx|svm)\b", flags)) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def _hardware(machine: Machine) -> list[str]:
    nodes = machine.nodes if machine.nodes > 1 else 0
    options = ["-m", str(machine.memory_mib), "-smp", f"{machine.cpus},sockets={nodes or 1}"]
    for node in range(nodes):
        first, end = (machine.cpus * edge // nodes for edge in (node, node + 1))
        size = machine.memory_mib // nodes
        options += ["-object", f"memory-backend-ram,id=m{node},size={size}M"]
        options += ["-numa", f"node,cpus={first}-{end - 1},memdev=m{node}"]
    if machine.disk:
        options += ["-drive", f"file={machine.disk},format=raw,if=virtio,cache=unsafe"]
    return options


def _emulator(machine: Machine) -> list[str]:
    if machine.lab_cpu:
        return machine.lab_cpu.command()
    if machine.count_instructions:
        return [QEMU, "-accel", "tcg,thread=single", "-icount", "shift=0,sleep=off"]
    if machine.allow_kvm and has_kvm():
        return [QEMU, "-accel", "kvm", "-cpu", "host"]
    return [QEMU, "-accel", "tcg,thread=multi"]


class Guest:
    """A running guest that has `files`. Any kernel warning or dangling entry raises GuestError."""

    _patience = 1
    _dangling: list[str] | None = None

    def __init__(self, kernel: Kernel, machine: Machine, files: Mapping[str, Path]) -> None:
        scratch = self._make_scratch()
        modules = kernel.stock_modules(*machine.modules) if machine.modules else []
        if machine.lab_cpu and not machine.lab_cpu.entries:
            modules.insert(0, cpu.reporter(kernel))
        archive = initramfs.pack(scratch / "root", files, modules)
        cmdline = f"{CMDLINE} SLOWDOWN={kernel.slowdown} {machine.cmdline}"
        if machine.ibt:
            self._patience = BOCHS_SLOWDOWN
            bochs.make_cd(scratch, kernel.image, archive, cmdline)
            self._emulator, self._commands = bochs.start(scratch, machine.cpus, machine.memory_mib)
            self._answers = self._commands
            self._answer("booting", 200)
        else:
            self._patience = kernel.slowdown
            self._start_qemu(kernel, machine, archive, cmdline)
            self._answer("booting", 0)

    def _make_scratch(self, parent: str | None = None) -> Path:
        self._scratch = tempfile.TemporaryDirectory(dir=parent)
        self._console = Path(self._scratch.name, "console")
        self._console.touch()
        self._remarks = self._console.with_name("remarks")
        self._remarks.touch()
        return self._console.parent

    def _start_qemu(self, kernel: Kernel, machine: Machine, archive: Path, cmdline: str) -> None:
        command = [
            *("setpriv", "--pdeathsig", "KILL", *_emulator(machine), *_hardware(machine)),
            *("-nodefaults", "-display", "none", "-no-reboot", "-nic", "none"),
            *machine.qemu_options,
            *("-serial", f"file:{self._console}", "-serial", "stdio"),
            *("-kernel", str(kernel.image), "-initrd", str(archive), "-append", cmdline),
        ]
        # On a busy host a stock kernel can hang while it calibrates its clocks.
        seconds = max(BOOT_SECONDS, BOOT_SECONDS_PER_CPU * machine.cpus)
        for tries in range(1, BOOT_TRIES + 1):
            with self._remarks.open("a") as remarks:
                pipe = subprocess.PIPE
                qemu = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=remarks)
            assert qemu.stdin and qemu.stdout
            self._emulator, self._commands, self._answers = qemu, qemu.stdin, qemu.stdout
            if self._speaks_within(seconds * tries):
                break
            warn(f"try {tries} of {BOOT_TRIES}: the guest hung while it booted", stacklevel=1)
            qemu.kill()
            qemu.wait()

    def _speaks_within(self, seconds: float) -> bool:
        return bool(select.select([self._answers], [], [], seconds * self._patience)[0])

    def _answer(self, doing: str, timeout: float) -> bytes:
        answered = self._speaks_within(timeout)
        line = b""
        # Reading a terminal fails once its emulator has died.
        with suppress(OSError):
            line = self._answers.readline() if answered else b""
        console = self._console.read_text(errors="replace")
        remarks = self._remarks.read_text(errors="replace")
        dangling = re.findall("^DANGLING .*", remarks, re.M)
        if dangling and self._dangling is not None:
            self._dangling += dangling
            self._remarks.write_text("")
            dangling = []
        if line and not dangling and not KERNEL_TROUBLE.search(console):
            return line
        self.close()
        trouble = "complained or died" if answered else f"gave no answer in {timeout} s"
        trouble = "kept a TLB entry for a freed frame" if dangling else trouble
        raise GuestError(f"{doing}: the guest {trouble}\n{remarks[:1000]}\n{console[-8000:]}")

    @contextmanager
    def dangling_allowed(self) -> Iterator[list[str]]:
        """For a fault that is made on purpose. The list collects the reports of the lab's CPU."""
        self._dangling = []
        try:
            yield self._dangling
        finally:
            self._dangling = None

    def _send(self, script: str) -> None:
        self._commands.write(script.replace("\\", r"\\").replace("\n", r"\n").encode() + b"\n")
        self._commands.flush()

    def attempt(self, script: str, timeout: float = 300) -> Result:
        self._send(script)
        status, *streams = self._answer(script, timeout).split(b",")
        out, err = (b64decode(stream).decode(errors="replace") for stream in streams)
        return Result(int(status), out, err)

    def run(self, script: str, timeout: float = 300) -> str:
        """Return the output of a script in which every command must succeed."""
        result = self.attempt(f"set -e\n{script}", timeout)
        if result.status:
            raise GuestError(f"{script}: exit status {result.status}\n{result.out}{result.err}")
        return result.out.strip()

    def close(self) -> None:
        self._emulator.kill()
        self._emulator.wait()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
