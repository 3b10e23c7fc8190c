# SPDX-License-Identifier: GPL-2.0
"""libfpr.so and its header. The flags that it passes on show without a guest."""

import mmap
import os
import subprocess
import sys

import pytest

from lab import build

MAP_FPR = 0x1000000
MAP_SHARED_VALIDATE = 3

# Preloaded after libfpr.so, this sees each mapping of a file as the kernel would.
WITNESS = r"""
#include <stdio.h>
#include <unistd.h>
#include <sys/syscall.h>

void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
	if (file >= 0)
		dprintf(1, "%d\n", flags);
	return (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);
}
"""

# Debian's Python calls mmap64().
PROGRAM = f"""
import mmap, os
def view(path, flags={mmap.MAP_SHARED}, prot={mmap.PROT_READ}):
    with mmap.mmap(os.open(path, os.O_RDWR), 0, flags, prot) as data:
        assert data[:] == b"data"
"""


@pytest.fixture(scope="module")
def preload(tmp_path_factory):
    source = tmp_path_factory.mktemp("witness") / "witness.c"
    source.write_text(WITNESS)
    build.run("cc", "-shared", "-fPIC", "-o", source.with_suffix(".so"), source)
    return f"{build.programs()['bin/libfpr.so']}:{source.with_suffix('.so')}"


@pytest.fixture
def opted_in(preload, tmp_path):
    """Run Python statements among a few files. Return each mapping's verdict, and any message."""
    for name in ("db/a", "db/deep/b", "db2/c", "single"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("data")

    def run(paths, statements):
        setting = {} if paths is None else {"LATR_RECYCLE_PATHS": paths.format(top=tmp_path)}
        done = subprocess.run(
            [sys.executable, "-IS", "-c", PROGRAM + statements],
            env={"LD_PRELOAD": preload, **setting},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return [bool(int(flags) & MAP_FPR) for flags in done.stdout.split()], done.stderr

    return run


def test_only_files_under_the_paths_opt_in(opted_in):
    views = "for name in 2 * ['db/a', 'db/deep/b', 'single', 'db2/c']: view(name)"
    assert opted_in("{top}/db/::{top}/single", views) == (2 * [True, True, True, False], "")
    assert opted_in("/", "view('db2/c')") == ([True], "")


def test_paths_may_be_links_and_need_not_exist_yet(opted_in, tmp_path):
    (tmp_path / "link").symlink_to("db")
    views = "os.rename('db2', 'db/later'); view('db/later/c'); view('link/deep/b'); view('db/a')"
    assert opted_in("{top}/link/later/:{top}/link/./deep", views) == ([True, True, False], "")


def test_file_with_two_names_goes_by_the_one_that_was_opened(opted_in, tmp_path):
    os.link(tmp_path / "db/a", tmp_path / "twin")
    assert opted_in("{top}/db", "view('db/a'); view('twin')") == ([True, False], "")


def test_only_a_validated_mapping_is_left_alone(opted_in):
    views = f"""
view('db/a', prot=mmap.PROT_READ | mmap.PROT_WRITE)
view('db/a', {MAP_SHARED_VALIDATE})
view('db/a', mmap.MAP_PRIVATE)"""
    assert opted_in("{top}/db", views) == ([True, False, True], "")


@pytest.mark.parametrize(
    ("paths", "advice"),
    [(None, "names no path"), ("::", "names no path"), ("{top}/db:db", "start each one with /")],
)
def test_bad_setting_gets_one_message_and_changes_nothing(opted_in, paths, advice):
    verdicts, message = opted_in(paths, "view('db/a')")
    assert verdicts == [False]
    assert advice in message and message.startswith("libfpr: ") and message.count("\n") == 1


def test_installed_header_gives_the_flag_and_uninstall_removes_all(tmp_path):
    root = tmp_path / "root"
    make = ("make", "-sC", "tools/fpr", f"O={tmp_path}", f"DESTDIR={root}", "PREFIX=/usr")
    build.run(*make, "install")
    assert (root / "usr/lib/latr/libfpr.so").is_file()
    source = tmp_path / "user.c"
    source.write_text(f'#include <fpr.h>\n_Static_assert(MAP_FPR == {MAP_FPR}, "");\n')
    build.run("cc", "-fsyntax-only", f"-I{root}/usr/include", source)
    build.run(*make, "uninstall")
    assert not [path for path in root.rglob("*") if path.is_file()]
