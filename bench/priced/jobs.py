# SPDX-License-Identifier: GPL-2.0
"""The workloads that get a price. Each is one command, which runs in a guest and on the host."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from lab.initramfs import libraries, with_libraries

CHURN = Path(__file__).with_name("churn.py")
PYTHON = Path(sys.executable).resolve()
LIBRARY = Path("/usr/lib", PYTHON.name)
NUMPY = Path("/usr/lib/python3/dist-packages/numpy")
ZSTD = "/usr/bin/zstd"
TEXT_KIB = (256, 8192)


@dataclass(frozen=True)
class Job:
    """`command` has a place for a number of steps, of which a run in a guest takes `steps`.

    A pattern has a sibling thread on the other CPU. The real programs have one busy thread.
    """

    name: str
    command: str
    steps: int
    is_pattern: bool = False

    def alone(self) -> "Job":
        """With its sibling asleep, so that it causes no shootdown."""
        asleep = self.command.replace("patterns ", "patterns -s ")
        return replace(self, name=f"{self.name}, alone", command=asleep)


def size_of(kib: int) -> str:
    return f"{kib} KiB" if kib < 1024 else f"{kib // 1024} MiB"


def pattern(name: str, kib: int, steps: int) -> Job:
    return Job(f"`{name}`, {size_of(kib)}", f"patterns {name} {{}} {kib}", steps, is_pattern=True)


def python(name: str, kib: int, steps: int) -> Job:
    command = f"OPENBLAS_NUM_THREADS=1 {PYTHON} {CHURN} {name} {kib} {{}}"
    return Job(f"{name}, {size_of(kib)}", command, steps)


def zstd(kib: int, steps: int) -> Job:
    """Each step is one file. What comes out is unpacked again, and so passes its checksum."""
    command = f"{ZSTD} -qc $(yes text{kib} | head -n {{}}) | {ZSTD} -qt"
    return Job(f"zstd, {size_of(kib)}", command, steps)


# The prices are fitted to these, with and without a sibling, and checked against the others.
CALIBRATION = [
    pattern("frame_chunk", 4, 4000),
    pattern("purge_small", 16, 4000),
    pattern("purge_large", 8192, 12),
    pattern("jit_protect", 4, 4000),
    pattern("large_table", 32768, 300),
]
JOBS = [
    pattern("frame_chunk", 64, 1500),
    pattern("unmap_medium", 1024, 120),
    pattern("brk_trim", 1024, 120),
    pattern("decommit", 1024, 120),
    pattern("arena_trim", 1024, 120),
    pattern("unmap_large", 65536, 3),
    python("numpy", 1024, 30),
    python("numpy", 16384, 3),
    python("json", 256, 10),
    python("json", 4096, 2),
    zstd(TEXT_KIB[0], 20),
    zstd(TEXT_KIB[1], 1),
]


def write_inputs(directory: Path) -> dict[str, Path]:
    """What the commands expect in their current directory, by name."""
    random = Random(0)
    words = [random.randbytes(random.randint(1, 5)).hex() for _ in range(5000)]
    inputs = {f"text{kib}": directory / f"text{kib}" for kib in TEXT_KIB}
    for kib, path in zip(TEXT_KIB, inputs.values(), strict=True):
        path.write_text(" ".join(random.choices(words, k=kib * 256))[: kib * 1024])
    return inputs


def programs() -> dict[str, Path]:
    """What a guest needs to run them."""
    modules = [
        path
        for top in (LIBRARY, NUMPY)
        for path in top.rglob("*")
        if path.suffix in (".py", ".pyc", ".so") and not {"test", "tests"} & set(path.parts)
    ]
    return {
        **with_libraries(str(PYTHON), ZSTD),
        **libraries(*(path for path in modules if path.suffix == ".so")),
        **{str(path.relative_to("/")): path for path in (*modules, CHURN) if path.exists()},
    }
