# SPDX-License-Identifier: GPL-2.0
"""ripgrep and git grep. Their threads map a file, search it and unmap it.

Both search the kernel's user-space headers, which come with the lab's C library.
"""

from itertools import cycle, islice
from pathlib import Path

from bench.programs.program import NOTING_PEAK, WORK_SECONDS, Program
from lab.build import run
from lab.guest import Guest
from lab.initramfs import with_libraries

HEADERS = Path("/usr/include/linux")
WORD = "timeout"


class Search(Program):
    """Searches /mnt/`folder`, which it unpacks from an archive of the same name."""

    unit = "files"
    folder: str
    command: str
    prefix = ""

    def texts(self) -> dict[str, str]:
        """The headers, as often as it takes. Each differs, or git would store it only once."""
        headers = islice(cycle(sorted(HEADERS.rglob("*.h"))), self.units)
        return {
            f"{i // 100}/{i}-{header.name}": f"/* {i} */\n{header.read_text(errors='replace')}"
            for i, header in enumerate(headers)
        }

    def write_texts(self, tree: Path) -> None:
        for name, text in self.texts().items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text)

    def archive(self, tree: Path) -> dict[str, Path]:
        archive = tree.with_name(f"{self.folder}.tar")
        run("tar", "-cf", archive, "-C", tree, ".")
        return {archive.name: archive}

    def start(self, guest: Guest) -> None:
        tree = f"/mnt/{self.folder}"
        guest.run(f"[ -d {tree} ] || {{ mkdir {tree}; tar -xof /{self.folder}.tar -C {tree}; }}")

    def work(self, guest: Guest) -> None:
        guest.run(f"cd /mnt/{self.folder}; {NOTING_PEAK} {self.command} >/tmp/found", WORK_SECONDS)

    def finish(self, guest: Guest) -> None:
        found = (
            f"{self.prefix}{name}:{line}"
            for name, text in self.texts().items()
            for line in text.split("\n")
            if WORD in line
        )
        self.expect_lines(guest, "sort /tmp/found", sorted(found))


class Ripgrep(Search):
    name = "ripgrep"
    folder = "tree"
    command = f"rg --mmap {WORD}"

    def files(self, scratch: Path) -> dict[str, Path]:
        self.write_texts(scratch / "tree")
        return with_libraries("/usr/bin/rg") | self.archive(scratch / "tree")


class GitGrep(Search):
    """One commit that has not been packed, so each file is an object that git maps by itself."""

    name = "git grep"
    folder = "repository"
    command = f"git grep {WORD} HEAD"
    prefix = "HEAD:"

    def files(self, scratch: Path) -> dict[str, Path]:
        tree = scratch / "tree"
        self.write_texts(tree)
        git = ("git", "-C", tree, "-c", "user.name=bench", "-c", "user.email=", "-c", "gc.auto=0")
        run(*git, "init")
        run(*git, "add", ".")
        run(*git, "-c", "maintenance.auto=false", "commit", "-m", "Add the headers")
        run(*git, "config", "core.bare", "true")
        return with_libraries("/usr/bin/git") | self.archive(tree / ".git")
