# SPDX-License-Identifier: GPL-2.0
"""Kernels that are not installed in the lab's trees, and that a run must ask for."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from lab.build import BUILD, CACHE, SOURCE, Kernel, alone, run

# Where lab/enter shows the host's files.
HOST = Path("/mnt")


class UnpackedKernel(Kernel):
    """One that lab/debian-kernel has unpacked in `tree`."""

    @property
    def make(self) -> list[str | Path]:
        return ["make", "-C", self.tree / f"usr/src/linux-headers-{self.release}"]


class DebugKernel(Kernel):
    """One that lab/debug-kernel has built in `tree`, with its drivers built in."""

    slowdown = 5
    five_levels = False

    @property
    def image(self) -> Path:
        return self.tree / "arch/x86/boot/bzImage"

    @property
    def make(self) -> list[str | Path]:
        return ["make", "-C", self.tree, "CFLAGS_MODULE=-DLATR_DESPITE_KASAN"]

    def stock_modules(self, *names: str) -> list[Path]:
        built_in = {Path(line).stem for line in (self.tree / "modules.builtin").read_text().split()}
        if missing := set(names) - built_in:
            sys.exit(f"lab: the debug kernel lacks {', '.join(missing)}; see lab/debug.config")
        return []


@dataclass(frozen=True)
class HostKernel(Kernel):
    """One that was built or installed on the host, whose compiler therefore builds the module.

    `tree` has its modules. The other two paths are as the host sees them.
    """

    host_image: Path
    build_directory: Path

    @property
    def image(self) -> Path:
        return on_host(self.host_image)

    @property
    def make(self) -> list[str | Path]:
        return ["chroot", HOST, "make", "-C", self.build_directory]

    def seen_by_make(self, path: Path) -> Path:
        return Path(os.environ["LATR_CHECKOUT"], path.relative_to(SOURCE))


def on_host(path: Path) -> Path:
    return HOST / path.relative_to("/")


def debian(name: str) -> Kernel:
    tree = CACHE / "debian" / name
    if not (tree / "lab-built").exists():
        sys.exit(f"lab: Debian's {name} is not unpacked yet; run `make test DEBIAN={name}`")
    return UnpackedKernel(next((tree / "lib/modules").iterdir()).name, tree)


def debug(series: str) -> Kernel:
    tree = CACHE / "debug" / series
    if not (tree / "lab-built").exists():
        sys.exit(f"lab: there is no debug kernel {series} yet; run `make test-debug`")
    return DebugKernel((tree / "include/config/kernel.release").read_text().strip(), tree)


def from_host(image: Path, directory: Path) -> Kernel:
    """Both paths are absolute, and free of symbolic links."""
    header = on_host(directory) / "include/generated/utsrelease.h"
    if not os.access(on_host(image), os.R_OK):
        sys.exit(f"lab: cannot read the kernel image {image}; check IMAGE, or run this as root")
    if not header.exists() or not (on_host(directory) / "Module.symvers").exists():
        sys.exit(f"lab: {directory} has no built kernel and is no headers package; check KDIR")
    release = re.findall(r'"(.+)"', header.read_text())[0]
    # A bzImage begins with its release in plain text.
    if f"{release} (".encode() not in on_host(image).read_bytes()[: 1 << 16]:
        sys.exit(f"lab: {image} is no image of {release}, which {directory} is for; check KDIR")

    if not (on_host(directory) / "modules.order").exists():
        return HostKernel(release, HOST, image, directory)
    kernel = HostKernel(release, BUILD / release / "stock", image, directory)
    destination = f"INSTALL_MOD_PATH={kernel.seen_by_make(kernel.tree)}"
    install = ["-s", destination, "INSTALL_MOD_STRIP=1", "DEPMOD=true", "modules_install"]
    with alone(f"{release}-stock"):
        run(*kernel.make, *install)
        run("depmod", "-b", kernel.tree, release)
    return kernel
