# SPDX-License-Identifier: GPL-2.0
"""Pack a guest's files around busybox and the lab's init."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from lab.build import BUILD, SOURCE

UNPACKERS = {".xz": "xzcat", ".gz": "zcat", ".zst": "zstdcat"}


@cache
def _loaded_by(program: Path) -> list[str]:
    """ldd fails for a static program, which loads nothing."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False)
    return re.findall(r"(/\S+) \(0x", listing.stdout)


def libraries(*programs: Path) -> dict[str, Path]:
    """The libraries that these programs load, at the same paths."""
    return {path.lstrip("/"): Path(path) for program in programs for path in _loaded_by(program)}


def with_libraries(*paths: str) -> dict[str, Path]:
    """These files of the lab's tree and the libraries they load, at the same paths."""
    return libraries(*map(Path, paths)) | {path.lstrip("/"): Path(path) for path in paths}


def pack(root: Path, files: Mapping[str, Path], modules: Sequence[Path]) -> Path:
    """Build the tree in the new directory `root`, and return its archive.

    A program of our own, such as latrctl, brings its libraries.
    """
    base = {"init": SOURCE / "lab/init", "bin/busybox": Path("/usr/bin/busybox")}
    base |= libraries(*(source for source in files.values() if source.parent == BUILD / "bin"))
    for name, source in {**base, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    (root / "etc").mkdir(exist_ok=True)
    (root / "etc/passwd").write_text("root::0:0::/:/bin/sh\nnobody::65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root::0:\nnogroup::65534:\n")
    (root / "modules").mkdir()
    for order, module in enumerate(modules):
        data = module.read_bytes()
        if module.suffix != ".ko":
            data = subprocess.check_output([UNPACKERS[module.suffix]], input=data)
        name = module.name.partition(".")[0].replace("-", "_")
        (root / "modules" / f"{order:02}-{name}.ko").write_bytes(data)

    archive = root.with_suffix(".cpio")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    cpio = ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", str(archive)]
    subprocess.run(cpio, input=names, text=True, cwd=root, check=True)
    return archive
