# SPDX-License-Identifier: GPL-2.0
"""latrctl verify --vm, which boots a guest of its own and loads nothing here."""

import json
import os
import shutil
import subprocess

import pytest
from operate import latrctl, latrctl_after, on_terminal, one_kernel

from lab import build

CHECK = "stale_read_never_sees_a_reused_file_page"
RELEASE = os.uname().release
MODINFO = 'const char name[] __attribute__((section(".modinfo"))) = "name=latr";'

# It keeps its arguments and the guest's files, says that it has booted, prints $CONSOLE, and
# with $ENDS says that it has ended. An event is 32 bytes, and starts with its kind.
FAKE_QEMU = r"""#!/bin/bash
echo "$@" >"$0.arguments"
for word; do
    [[ $word != file:* ]] || ports+=("${word#file:}")
    [[ $last != -initrd ]] || cp "$word" "$0.initramfs"
    last=$word
done
event() { printf "\\x$1"; head -c 31 /dev/zero; }
echo "$CONSOLE" >"${ports[0]}"
{ event 0a; [[ -z $ENDS ]] || event 0b; } >"${ports[1]}"
"""


def verify_in(kernel, module, *arguments, **options):
    files = ("--kernel", kernel.image, "--module", module)
    return latrctl("verify", "--vm", *files, *arguments, **options)


@one_kernel
def test_checks_pass_in_a_guest(kernel, request, tmp_path):
    # The kernel itself cannot unpack a file with xz's default checksum.
    build.run("xz", shutil.copy(build.module(kernel), tmp_path / "latr.ko"))
    some = ("--only", "stale_*", "--only", "every_thread_*", "--only", "truncation_*")
    some = () if request.config.getoption("long") else some
    some += ("--features", "default,dontneed,recycle")
    result = verify_in(kernel, tmp_path / "latr.ko.xz", "--json", "--seconds", "1", *some)
    assert result.returncode == 0, result.stdout + result.stderr
    found = json.loads(result.stdout)
    assert (found["outcome"], found["kernel"]["release"]) == ("passed", kernel.release)
    assert found["emulated"] == (found["vm"]["accelerator"] == "TCG")
    assert "la57" in found["cpu"]["flags"].split() or not found["emulated"]
    states = {name: feature["state"] for name, feature in found["features"].items()}
    assert states["munmap"] == states["dontneed"] == states["recycle"] == "lazy"
    assert {"munmap", "dontneed", "recycle"} <= set(found["checked"])
    assert states["writeback"] == "unchecked"
    assert found["stale_tlb"]["kept"]
    assert found["costs"]["munmap"]["latr"]["ipis"] < found["costs"]["munmap"]["stock"]["ipis"] / 2


@one_kernel
def test_removed_guard_fails_in_a_guest_and_names_its_check(kernel):
    options = ("--parameter", "faults=FRAMES", "--only", CHECK)
    with on_terminal() as (terminal, screen):
        result = verify_in(kernel, build.module(kernel, test=True), *options, stderr=terminal)
    assert result.returncode == 1
    assert f"\nFAILED: {CHECK}: " in result.stdout
    assert f"pass 1  {CHECK}" in screen.getvalue()
    assert "\n" not in screen.getvalue()


@pytest.fixture
def machine(tmp_path):
    """Run verify --vm with a fake QEMU, and with tmp_path as /boot and the modules' directory."""
    qemu = tmp_path / "qemu-system-x86_64"
    qemu.write_text(FAKE_QEMU)
    qemu.chmod(0o755)
    (tmp_path / f"vmlinuz-{RELEASE}").touch()
    module = tmp_path / RELEASE / "updates/latr.ko"
    module.parent.mkdir(parents=True)
    subprocess.run(["cc", "-xc", "-c", "-o", module, "-"], input=MODINFO, text=True, check=True)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/modules").symlink_to(tmp_path)
    build.run("depmod", "-b", tmp_path, RELEASE)

    def run(*arguments, path=f"{tmp_path}:/usr/bin", **variables):
        mounts = f"mount --bind {tmp_path} /boot; mount --bind {tmp_path} /lib/modules; PATH={path}"
        return latrctl_after(mounts, "verify", "--vm", *arguments, env=os.environ | variables)

    return run


@pytest.mark.parametrize("program", ["cat", "gzip", "xz", "zstd"])
def test_guest_gets_the_installed_files_and_no_network(machine, tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"there is no {program}")
    module = tmp_path / RELEASE / "updates/latr.ko"
    if program != "cat":
        module.write_bytes(subprocess.check_output([program, "-c", module]))
    result = machine()
    if program == "gzip" and "-ZLIB" in build.run("kmod", "--version"):
        assert "libkmod cannot unpack it" in result.stderr
        return
    arguments = (tmp_path / "qemu-system-x86_64.arguments").read_text()
    assert f"-kernel /boot/vmlinuz-{RELEASE} " in arguments
    assert "-nodefaults" in arguments and "-nic none" in arguments and "-drive" not in arguments
    archive = tmp_path / "qemu-system-x86_64.initramfs"
    unpack = ["cpio", "--quiet", "-i", "--to-stdout", "-F", archive, "latr.ko"]
    assert subprocess.check_output(unpack) == module.read_bytes()


@pytest.mark.parametrize(
    ("console", "ends", "verdict"),
    [
        ("", "", "FAILED: the guest died"),
        ("[ 1.5] WARNING: CPU: 0 at x", "y", "FAILED: the kernel complained: WARNING: CPU: 0"),
        ("[ 0.1] RETBleed: WARNING: vulnerable", "y", "INCONCLUSIVE: "),
    ],
)
def test_guest_that_shows_nothing_or_warns_is_no_pass(machine, console, ends, verdict):
    result = machine(CONSOLE=console, ENDS=ends)
    assert result.returncode == 1
    assert f"\n{verdict}" in result.stdout


def test_each_missing_piece_is_named(machine, tmp_path):
    def check(result, status, complaint):
        assert (result.returncode, result.stdout) == (status, "")
        assert complaint in result.stderr

    image = tmp_path / f"vmlinuz-{RELEASE}"
    check(machine(path="/absent"), 1, "apt install qemu-system-x86")
    check(machine("--module", image), 1, "is not a kernel module")
    check(machine("--kernel", "/boot"), 1, "/boot is not a file")
    check(machine(path="/usr/bin"), 1, "did not boot")
    (tmp_path / RELEASE / "updates/latr.ko").write_bytes(b"\xfd7zXZ\0 cut short")
    check(machine(), 1, "libkmod cannot unpack it")
    (tmp_path / RELEASE / "modules.dep.bin").unlink()
    check(machine(), 3, f"no latr.ko for Linux {RELEASE}")
    image.unlink()
    check(machine(), 1, "name one with --kernel")
