# SPDX-License-Identifier: GPL-2.0
"""A guest of the running kernel: the same files and shell, in namespaces instead of an emulator."""

import errno
import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from lab import initramfs
from lab.build import SOURCE, run
from lab.guest import Guest

# In the lab's private /tmp, and outside any directory that is deleted with its contents.
TRACING = Path("/tmp/tracing")
DIE_WITH_US = ("setpriv", "--pdeathsig", "KILL")
NAMESPACES = ("unshare", "--mount", "--net", "--ipc", "--pid", "--kill-child")
ENTER = 'mkdir "$0/tracing" && mount --bind "$1" "$0/tracing" && exec chroot "$0" /init'


class Host(Guest):
    """It has the first `cpus` CPUs, its own loopback and trace buffer, and /mnt on a disk."""

    def __init__(self, cpus: int, files: Mapping[str, Path]) -> None:
        with ExitStack() as undo:
            root = self._make_scratch("/var/tmp") / "root"
            undo.callback(self._scratch.cleanup)
            # The servers run as nobody.
            undo.callback(os.umask, os.umask(0o022))
            initramfs.pack(root, {**files, "init": SOURCE / "lab/host-init"}, [])
            loop = (SOURCE / "lab/init").read_text()
            with (root / "init").open("a") as init:
                init.write(loop[loop.index("echo ready") :])

            TRACING.mkdir(exist_ok=True)
            run("mount", "-t", "tracefs", "tracefs", TRACING)
            undo.callback(run, "umount", TRACING)
            buffer = TRACING / "instances" / f"latr-bench-{os.getpid()}"
            buffer.mkdir()
            undo.callback(_remove_buffer, buffer)

            with self._console.open("w") as console:
                _spawn(undo, console.fileno(), "dmesg", "--follow-new")
            enter = (*NAMESPACES, "sh", "-c", ENTER, root, buffer)
            shell = _spawn(undo, subprocess.PIPE, "taskset", "-c", f"0-{cpus - 1}", *enter)
            assert shell.stdin and shell.stdout
            self._commands, self._answers = shell.stdin, shell.stdout
            self._undo = undo
            self._answer("starting", 60)
            self._undo = undo.pop_all()

    def close(self) -> None:
        self._undo.close()


def _spawn(undo: ExitStack, output: int, *command: str | Path) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C leaves the order of undoing to us."""
    process = subprocess.Popen(
        [*DIE_WITH_US, *command], stdin=subprocess.PIPE, stdout=output, start_new_session=True
    )
    undo.callback(process.wait)
    undo.callback(process.kill)
    return process


def _remove_buffer(buffer: Path) -> None:
    """It is busy until the last process that has it open has died with its namespace."""
    deadline = time.monotonic() + 30
    while buffer.exists():
        try:
            buffer.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
