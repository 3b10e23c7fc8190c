# SPDX-License-Identifier: GPL-2.0
"""The kernel's mm selftests and stress-ng: how they get into a guest, run there and are read."""

import os
import re
import signal
from collections import Counter
from functools import cache
from pathlib import Path

from lab import build
from lab.guest import Guest
from lab.initramfs import with_libraries

CACHE = build.CACHE / "selftests"
SIBLING = "LD_PRELOAD=/sibling.so"
# A busy host starves a guest. These limits leave room for that, and still catch a hang.
STARVED = (
    "watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=240 sysctl.kernel.hung_task_timeout_secs=300"
)
# With count_instructions: the vCPUs take turns on one thread, and the clock follows their work.
# No vCPU spins for one that the host has put aside, and a busy host changes no time-out.
IN_TURNS = ("-icount", "shift=3,sleep=on")

LEFT_OUT = {
    "gup_test": "needs CONFIG_GUP_TEST, which Debian does not set",
    "hmm-tests": "needs CONFIG_TEST_HMM, which Debian does not set",
    "compaction_test": "locks most of memory, and judges only how much the kernel can compact",
    "virtual_address_range": "makes 130,000 mappings, which takes too long under emulation",
    "thuge-gen": "needs four pages of 1 GiB",
    "write_to_hugetlbfs": "is no test, but a helper of the shell scripts",
}

# One run for each string; any other program runs once, with none. The arguments are those of
# run_vmtests.sh, with sizes and times that suit emulation.
ARGUMENTS = {
    "hugepage-mremap": ["10 /huge/file"],
    "ksm_tests": [
        *("-M -p 10", "-U", "-Z -p 10 -z 0", "-Z -p 10 -z 1", "-N -m 1", "-N -m 0"),
        *("-H -s 4", "-P -s 4"),
    ],
    "mremap_test": ["-t 1 -p 1"],
    "transhuge-stress": ["-d 1 64"],
    "uffd-stress": [
        *("anon 2 4", "shmem 2 4", "shmem-private 2 4", "hugetlb 16 2", "hugetlb-private 16 2")
    ],
    "userfaultfd": ["anon 2 4", "anon:dev 2 4", "shmem 2 4", "hugetlb 16 2"],
}
ARGUMENTS_OF_SERIES = {
    "6.1": {
        "hugetlb-madvise": ["/huge/file"],
        "transhuge-stress": [],  # Left out: it never ends.
    },
    "6.12": {"split_huge_page_test": []},  # Left out: it writes 36 MiB, one byte to a call.
}

# stress-ng's classes vm and memory, less what only computes or needs devices, with options. Also
# left out are numa, shm-sysv and tmpfs, which finish no operation in an emulated stock kernel.
STRESSORS = {
    "bigheap": "--bigheap-bytes 16M",
    "brk": "--brk-bytes 16M",
    "fault": "",
    "madvise": "",
    "malloc": "--malloc-pthreads 2 --malloc-max 256 --malloc-thresh 56K --malloc-touch "
    "--malloc-trim",
    "memfd": "--memfd-bytes 4M --memfd-fds 8 --memfd-madvise",
    "mincore": "",
    "mlock": "",
    "mmap": "--mmap-bytes 2M --mmap-madvise --mmap-mprotect --mmap-write-check",
    "mmapaddr": "",
    "mmapcow": "",
    "mmapfiles": "",
    "mmapfixed": "",
    "mmapfork": "--mmapfork-bytes 8M",
    "mmaphuge": "--mmaphuge-mmaps 8",
    "mmapmany": "",
    "mmaptorture": "--mmaptorture-bytes 32M",
    "mprotect": "",
    "mremap": "--mremap-bytes 2M",
    "mseal": "",
    "msync": "--msync-bytes 2M",
    "msyncmany": "",
    "munmap": "",
    "pagemove": "--pagemove-bytes 1M",
    "pageswap": "",
    "remap": "",
    "rmap": "",
    "shm": "--shm-bytes 2M --shm-objs 4",
    "stack": "",
    "stackmmap": "",
    "tlb-shootdown": "",
    "userfaultfd": "--userfaultfd-bytes 2M",
    "vm": "--vm-bytes 2M",
    "vm-addr": "",
    "vm-rw": "--vm-rw-bytes 2M",
    "vm-segv": "",
    "vm-splice": "",
    "vma": "",
}

# /mnt, the working directory, is the caller's.
SETUP = """
    mkdir -p /dev/shm /huge; mount -t tmpfs -o size=64M shm /dev/shm
    mount -t hugetlbfs huge /huge; mount -o remount,size=64M /tmp
    chmod 755 /; chmod 777 /mnt
    # A random heap now and then lies where mremap_test wants its preamble. mmap stays random.
    echo 1 >/proc/sys/kernel/randomize_va_space"""

TAP = re.compile(r"(not ok|ok) \d+ *(.*)")
# What the selftests that predate TAP print instead.
WORDS = "PASS|PASSED|FAIL|FAILED|SKIP|SKIPPED|OK|Fail|Skip|Success|done|failed|skipped"
MARK = re.compile(rf"(.*?)\W*\b({WORDS})\b(?:\W*|: .*| \[reason.*)$")


class LargeGuest(Guest):
    """A guest that has these programs. It is slow to boot, and more so beside others."""

    def __init__(self, kernel, machine):
        super().__init__(kernel, machine, files(kernel))

    def _start_qemu(self, *arguments):
        self._patience = 3
        super()._start_qemu(*arguments)
        self._patience = 1

    def _speaks_within(self, seconds):
        """IN_TURNS, QEMU can sleep for good while the guest idles. A SIGALRM only wakes it."""
        for waited in range(int(seconds)):
            if super()._speaks_within(1):
                return True
            # Until it has set itself up, the signal would end it.
            if waited > 10:
                self._emulator.send_signal(signal.SIGALRM)
        return super()._speaks_within(0)

    def take_console(self):
        """From now on the caller looks for warnings. The file outlives the guest."""
        console = self._console.open(errors="replace")
        self._console = Path(os.devnull)
        return console


@cache
def selftests(kernel):
    """Build the programs if need be, and map their names to files."""
    directory = CACHE / kernel.release
    build.run("lab/selftests", kernel.tree, kernel.release, directory)
    programs = sorted((directory / "bin").iterdir())
    return {
        path.name: path
        for path in programs
        if os.access(path, os.X_OK) and path.name not in LEFT_OUT
    }


def selftest_runs(kernel):
    """Each run as the name of a program and its arguments."""
    arguments = ARGUMENTS | ARGUMENTS_OF_SERIES.get(kernel.series, {})
    # Those that poison pages come last, as the pages stay poisoned.
    names = sorted(
        selftests(kernel), key=lambda name: bool(re.search("poison|offline|failure", name))
    )
    return [f"{name} {words}".strip() for name in names for words in arguments.get(name, [""])]


@cache
def files(kernel):
    build.BUILD.mkdir(exist_ok=True)
    sibling = build.BUILD / "sibling.so"
    flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-shared", "-fPIC")
    build.run("cc", *flags, "-o", sibling, build.SOURCE / "tests/c/preload/sibling.c")
    tests = selftests(kernel)
    libraries = with_libraries("/usr/bin/stress-ng", "/usr/sbin/mke2fs", *map(str, tests.values()))
    return {
        **{name: path for name, path in libraries.items() if not path.is_relative_to(CACHE)},
        **{f"selftests/{name}": path for name, path in tests.items()},
        **build.programs(),
        "sibling.so": sibling,
        "latr.ko": build.module(kernel),
    }


def selftest_command(run):
    # The sibling is a 64-bit library.
    command = f"{'' if run.endswith('_32') else SIBLING} /selftests/{run}"
    return f"su nobody -c '{command}'" if run == "on-fault-limit" else f"env {command}"


def stressor_command(name, seconds, seed):
    options = f"--{name} 1 {STRESSORS[name]} --verify --timeout {seconds} --seed {seed}"
    return f"env {SIBLING} stress-ng {options} --metrics-brief --stdout"


def operations(output):
    """How often a stressor did its work. In a slow guest its time may end before the first."""
    return sum(map(int, re.findall(r"metrc: \[\d+\] [\w-]+ +(\d+) ", output)))


def verdicts(output):
    """Map each case that a selftest reports to its verdict. Numbers in names vary, and go."""
    found, seen = {}, Counter()
    lines = re.sub(r"\x1b\[\d*m", "", output).splitlines()
    speaks_tap = any(TAP.match(line) for line in lines)
    for line in lines:
        if speaks_tap and (match := TAP.match(line)):
            verdict, name = match.groups()
            verdict = "skip" if "# SKIP" in name else verdict
        elif not speaks_tap and (match := MARK.match(line)):
            name, verdict = match.groups()
        else:
            continue
        name = re.sub(r"0x[0-9a-f]+|\d+", "N", name).strip()
        seen[name] += 1
        found[f"{name} ({seen[name]})"] = verdict
    return found
