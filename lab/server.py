# SPDX-License-Identifier: GPL-2.0
"""Throwaway copies of Debian trees, and guests that boot systemd from one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.build import SOURCE, Kernel, progress, run
from lab.guest import Guest, Machine

# lab/deb-trees builds these.
BUILDER = Path("/var/cache/latr/builder")
SERVER = Path("/var/cache/latr/server")

CCACHE = "var/cache/ccache"
ENVIRONMENT = (
    "PATH=/usr/lib/ccache:/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "
    f"INITRD=No CCACHE_DIR=/{CCACHE} CCACHE_COMPILERCHECK=none "
    "CCACHE_SLOPPINESS=locale,include_file_ctime,include_file_mtime"
)
# Started last, so that a test sees the machine as it is once it has booted.
SHELL_UNIT = f"""[Unit]
After=multi-user.target
[Service]
Environment={ENVIRONMENT}
ExecStart=/bin/sh /lab-shell
"""
CMDLINE = "systemd.unit=multi-user.target systemd.wants=lab-shell.service systemd.show_status=0"


@contextmanager
def scratch() -> Iterator[Path]:
    """A directory on disk, as the lab's /tmp is memory."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        yield Path(name)


@contextmanager
def throwaway(tree: Path) -> Iterator[Path]:
    """A view of a tree whose changes are discarded."""
    with scratch() as base:
        for name in ("upper", "work", "root"):
            (base / name).mkdir()
        layers = f"lowerdir={tree},upperdir={base}/upper,workdir={base}/work"
        run("mount", "-t", "overlay", "-o", layers, "overlay", base / "root")
        try:
            yield base / "root"
        finally:
            run("umount", base / "root")


def run_inside(root: Path, script: str) -> str:
    mounts = 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev"'
    enter = f'{mounts} && exec chroot "$0" sh -ec "$1"'
    return run("unshare", "--mount", "sh", "-c", enter, root, script)


def warm_compiler_cache(root: Path, script: str) -> None:
    """Rehearse installing a server's /debs, as compiling under emulation takes ten minutes."""
    with throwaway(SERVER) as rehearsal:
        shutil.copytree(root / "debs", rehearsal / "debs")
        run_inside(rehearsal, f"export {ENVIRONMENT}; {script}")
        shutil.copytree(rehearsal / CCACHE, root / CCACHE, dirs_exist_ok=True)


def make_disk(root: Path, disk: Path) -> None:
    """Write a throwaway tree to a disk image, with the command loop of lab/init as a service."""
    init = (SOURCE / "lab/init").read_text()
    (root / "lab-shell").write_text(init[init.index("exec <>/dev/ttyS1") :])
    (root / "etc/systemd/system/lab-shell.service").write_text(SHELL_UNIT)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "4G")


def kernel_of(tree: Path) -> Kernel:
    """The one kernel of a tree."""
    return Kernel(next((tree / "usr/lib/modules").iterdir()).name, tree)


def unpack_second_kernel(tree: Path) -> Kernel:
    """Unpack the kernel that waits in the server's /srv/kernel, for QEMU to boot."""
    tree.mkdir()
    (tree / "lib").symlink_to("usr/lib")
    for package in (SERVER / "srv/kernel").glob("linux-*-cloud-amd64_*.deb"):
        run("dpkg-deb", "--extract", package, tree)
    kernel = kernel_of(tree)
    run("depmod", "-b", tree, kernel.release)
    if not kernel.image.exists():
        kernel.image.parent.mkdir(exist_ok=True)
        shutil.copy(tree / "lib/modules" / kernel.release / "vmlinuz", kernel.image)
    return kernel


@contextmanager
def boot(kernel: Kernel, disk: Path, cmdline: str = "") -> Iterator[Guest]:
    """The disk keeps what the guest wrote, so the next boot is a reboot."""
    progress(f"booting {kernel.release} with systemd {cmdline}")
    machine = Machine(cmdline=f"{CMDLINE} {cmdline}", modules=("virtio_blk",), disk=disk)
    with Guest(kernel, machine, {"init": SOURCE / "lab/server-init"}) as guest:
        yield guest
        guest.run("sync")
