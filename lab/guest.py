# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel under QEMU, run one shell script in it, and return the console."""

import lzma
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lab.build import SOURCE, Kernel, run

FINISHED = "lab: script finished"
KERNEL_TROUBLE = re.compile(
    r"WARNING:|BUG:|Oops|Kernel panic|Bad page|Bad rss|blocked for more than|detected stall"
)


@dataclass(frozen=True)
class Machine:
    """The guest's hardware and command line."""

    cpus: int = 2
    cmdline: str = ""
    count_instructions: bool = False
    timeout: int = 600


@dataclass(frozen=True)
class Console:
    """What a guest printed. `trouble` is empty if it ended well."""

    text: str
    trouble: str


def has_kvm() -> bool:
    """Some hosts offer /dev/kvm without the CPU support to run a stock kernel."""
    flags = Path("/proc/cpuinfo").read_text()
    return bool(re.search(r"\b(vmx|svm)\b", flags)) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def with_libraries(*paths: str) -> dict[str, Path]:
    """These files of the lab's tree and the libraries they load, at the same paths."""
    needed = set(paths)
    for path in paths:
        needed.update(re.findall(r"(/\S+) \(0x", run("ldd", path)))
    return {path.lstrip("/"): Path(path) for path in needed}


def _pack(root: Path, files: Mapping[str, Path], modules: list[Path], script: str) -> Path:
    base = {"init": SOURCE / "lab/init", "bin/busybox": Path("/usr/bin/busybox")}
    for name, source in {**base, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    (root / "modules").mkdir()
    for order, module in enumerate(modules):
        data = module.read_bytes()
        data = lzma.decompress(data) if module.suffix == ".xz" else data
        (root / "modules" / f"{order:02}.ko").write_bytes(data)
    (root / "script").write_text(script)

    archive = root.with_suffix(".cpio")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    cpio = ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", str(archive)]
    subprocess.run(cpio, input=names, text=True, cwd=root, check=True)
    return archive


def _accelerator(machine: Machine) -> list[str]:
    if machine.count_instructions:
        return ["-accel", "tcg,thread=single", "-icount", "shift=0,sleep=off"]
    if has_kvm():
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg,thread=multi"]


def boot(
    kernel: Kernel,
    machine: Machine,
    files: Mapping[str, Path],
    script: str,
    modules: tuple[str, ...] = (),
) -> Console:
    """Run `script` in a guest that has `files`, these stock modules, and no network."""
    cmdline = "console=ttyS0 loglevel=5 panic=-1 panic_on_warn=1 oops=panic no_timer_check"
    with tempfile.TemporaryDirectory() as scratch:
        stock = kernel.stock_modules(*modules) if modules else []
        initramfs = _pack(Path(scratch) / "root", files, stock, script)
        qemu = [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"),
            *("-nic", "none", "-serial", "stdio", "-m", "1024", "-smp", str(machine.cpus)),
            *("-kernel", str(kernel.image), "-initrd", str(initramfs)),
            *("-append", f"{cmdline} {machine.cmdline}", *_accelerator(machine)),
        ]
        done = subprocess.run(
            ["timeout", "--foreground", "-s", "KILL", str(machine.timeout), *qemu],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
    text = done.stdout.decode(errors="replace").replace("\r", "")
    for line in text.splitlines():
        if KERNEL_TROUBLE.search(line):
            return Console(text, f"the kernel complained: {line}")
    return Console(text, "" if FINISHED in text else "the script failed or ran out of time")
