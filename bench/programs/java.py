# SPDX-License-Identifier: GPL-2.0
"""Tasks.java starts a thread for each task. glibc purges the stack of each thread that ends."""

from pathlib import Path

from bench.programs.program import INPUTS, NOTING_PEAK, WORK_SECONDS, Program
from lab.build import run
from lab.guest import Guest
from lab.initramfs import with_libraries

# What a program that uses only java.base needs of the runtime: code, and then data.
LINKED = ("bin/java", "lib/server/libjvm.so", "lib/libjava.so", "lib/libjimage.so")
DATA = ("lib/jvm.cfg", "lib/modules", "lib/server/classes.jsa", "lib/libjsvml.so")
# As in Tasks.java.
TERMS = 20_000


def runtime() -> Path:
    return Path("/usr/lib/jvm/default-java").resolve()


class JavaTasks(Program):
    name = "Java"
    unit = "tasks"

    def files(self, scratch: Path) -> dict[str, Path]:
        home = runtime()
        run(home / "bin/javac", "-d", scratch, INPUTS / "Tasks.java")
        return {
            **with_libraries(*(str(home / name) for name in LINKED)),
            **{str(home.relative_to("/") / name): home / name for name in DATA},
            "java/Tasks.class": scratch / "Tasks.class",
        }

    def work(self, guest: Guest) -> None:
        command = f"{runtime()}/bin/java -cp /java Tasks {self.units}"
        guest.run(f"{NOTING_PEAK} {command} >/tmp/total", WORK_SECONDS)

    def finish(self, guest: Guest) -> None:
        total = TERMS * sum(range(self.units)) + self.units * sum(range(TERMS))
        self.expect_lines(guest, "cat /tmp/total", [str(total)])
