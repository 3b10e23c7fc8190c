# SPDX-License-Identifier: GPL-2.0
"""latrctl doctor, on made-up machines (a chroot with a few files) and in a real guest."""

import json
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest
from listed_kernels import ROWS
from machines import on
from operate import latrctl_after, on_terminal

from lab import build
from lab.initramfs import libraries, with_libraries

RELEASE = next(row.release for row in ROWS if row.form == "binary")
DKMS_CONF = (build.SOURCE / "dkms.conf").read_text()
VERSION = re.search(r'PACKAGE_VERSION="(.*)"', DKMS_CONF)[1]

OSRELEASE = "proc/sys/kernel/osrelease"
CONFIG = f"boot/config-{RELEASE}"
HEADERS = f"lib/modules/{RELEASE}/build/Makefile"
INDEX = f"lib/modules/{RELEASE}/modules.dep.bin"
LOCKDOWN = "sys/kernel/security/lockdown"
BTF = "sys/kernel/btf/vmlinux"
THP = "sys/kernel/mm/transparent_hugepage/enabled"
EFI = "sys/firmware/efi"
OPTIONS = "#\n" + "".join(
    f"CONFIG_{name}=y\n" for name in ("SMP", "DYNAMIC_FTRACE_WITH_ARGS", "KPROBES", "KALLSYMS_ALL")
)

HEALTHY = {
    OSRELEASE: f"{RELEASE}\n",
    CONFIG: OPTIONS,
    HEADERS: "",
    BTF: "",
    "dev/null": "",
    INDEX: "latr",
    # Keeps the CPUID of a Hyper-V host out of it: with the module loaded, that decides.
    "sys/kernel/latr/enabled": "0\n",
    "sys/kernel/latr/version": f"{VERSION}\n",
    "sys/kernel/latr/hooks": "unmap_vmas\ndo_madvise\n",
    "sys/kernel/latr/features/munmap/state": "off\n",
    "sys/kernel/latr/features/dontneed/state": "off\n",
}
UNLOADED = {name: None for name in HEALTHY if name.startswith("sys/kernel/latr")}
SECURE_BOOT = UNLOADED | {
    f"{EFI}/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": "\6\0\0\0\1",
    LOCKDOWN: "none [integrity] confidentiality\n",
    "var/lib/dkms/mok.pub": "our\0key",
}
PENDING = f"{EFI}/efivars/MokNew-605dab50-e046-4300-abb6-3dd810dd8b23"
ENROLLED = f"{EFI}/mok-variables/MokListRT"
FRAMEWORK = "etc/dkms/framework.conf"
BUILD_LOG = f"var/lib/dkms/latr/{VERSION}/build/make.log"


def failed_build(release):
    """The first line of a log, which DKMS leaves in its build directory only after a failure."""
    first = f"DKMS (dkms-3.2.2) make.log for latr/{VERSION} for kernel {release} (x86_64)\n"
    return UNLOADED | {INDEX: None, BUILD_LOG: first}


def unsupported(feature, reason):
    directory = f"sys/kernel/latr/features/{feature}"
    return {f"{directory}/state": "unsupported\n", f"{directory}/reason": f"{reason}\n"}


def refused_for(word):
    """The module's own reason, which no guest's CPU would bring. It must fit its buffer."""
    source = (build.SOURCE / "src/compat/platform.c").read_text()
    (reason,) = re.findall(rf'return "(.*{word}.*)";', source)
    assert len(reason) < 256
    return unsupported("munmap", reason)


def patched(function):
    return {f"sys/kernel/livepatch/fix/vmlinux/{function},1/x": ""}


@cache
def index_of(module):
    """What depmod writes for a kernel that has this one module."""
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, INDEX).with_name("updates") / f"{module}.ko"
        path.parent.mkdir(parents=True)
        build.run("cc", "-c", "-o", path, "-xc", "/dev/null")
        build.run("depmod", "-b", root, RELEASE)
        return Path(root, INDEX).read_bytes()


@pytest.fixture
def doctor(tmp_path):
    def examine(changes, *options):
        program = build.programs()["bin/latrctl"]
        programs = libraries(program) | {"latrctl": program}
        if any(name.startswith(FRAMEWORK) for name in changes):
            programs |= with_libraries("/bin/sh", "/usr/bin/bash")
        for name, source in programs.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tmp_path / name)
        (tmp_path / "sys/kernel").mkdir(parents=True, exist_ok=True)
        for name, text in (HEALTHY | changes).items():
            if text is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(index_of(text) if name == INDEX else text.encode())
        command = ["chroot", tmp_path, "/latrctl", "doctor", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return examine


def finding(output, check):
    return next(found for found in json.loads(output)["findings"] if found["check"] == check)


def test_healthy_machine_has_no_complaint(doctor):
    result = doctor({})
    assert result.returncode == 0
    assert "->" not in result.stdout
    assert result.stdout.endswith("\nlatr can be enabled here.\n")


@pytest.mark.parametrize("terminal", ["xterm", "dumb"])
def test_colour_only_where_the_terminal_has_it(terminal):
    env = {"TERM": terminal, "PATH": "/usr/bin"}
    with on_terminal(rows=80) as (device, screen):
        latrctl_after(
            "mount -t tmpfs none /sys; mkdir /sys/kernel", "doctor", stdout=device, env=env
        )
    assert "tlb-flush" in screen.getvalue()
    assert ("\033[" in screen.getvalue()) == (terminal != "dumb")


CASES = {
    **{
        row.release: ({OSRELEASE: f"{row.release}\n"}, "kernel", "ok", f"series, {row.series}")
        for row in ROWS
    },
    **{
        f"earlier_{row.series}": (
            {OSRELEASE: f"{row.release}\n"},
            "build",
            "note",
            "earlier version",
        )
        for row in ROWS
        if all(other.form == "earlier" for other in ROWS if other.series == row.series)
    },
    "other_build": ({OSRELEASE: "6.12.9-amd64\n"}, "build", "note", "latrctl verify --vm"),
    "built_from_source": ({OSRELEASE: f"{ROWS[-1].release}\n"}, "build", "note", "latrctl verify"),
    "later_rhel": ({OSRELEASE: "6.12.0-124.8.1.el10_1.x86_64\n"}, "kernel", "warning", "verify"),
    "stream": ({OSRELEASE: "6.12.0-150.el10.x86_64\n"}, "kernel", "warning", "verify"),
    "elrepo": ({OSRELEASE: "6.12.5-1.el9.elrepo.x86_64\n"}, "kernel", "ok", "series, 6.12"),
    "no_btf": ({BTF: None}, "btf", "warning", "CONFIG_DEBUG_INFO_BTF"),
    "6.10": (UNLOADED | {OSRELEASE: "6.10.1\n"}, "kernel", "failure", "allow_untested=1"),
    "allowed": ({OSRELEASE: "6.11.0\n"}, "kernel", "warning", "latrctl verify"),
    "no_headers": (UNLOADED | {HEADERS: None, INDEX: None}, "headers", "failure", RELEASE),
    "other_module": (UNLOADED | {INDEX: "latr_other"}, "module", "warning", "not installed"),
    "no_headers_loaded": ({HEADERS: None, INDEX: None}, "headers", "warning", "apt install"),
    "own_kernel": ({OSRELEASE: "6.12.9-mine+\n"}, "headers", "warning", "kernel was built"),
    "thp": ({THP: "[always] madvise never\n"}, "thp", "note", "part of a huge page"),
    "no_kprobes": (
        UNLOADED | {CONFIG: OPTIONS.replace("KPROBES", "X")},
        *("ftrace", "failure", "CONFIG_KPROBES"),
    ),
    "ftrace_off": ({"proc/sys/kernel/ftrace_enabled": "0\n"}, "ftrace", "failure", "sysctl"),
    "cfi": (UNLOADED | {CONFIG: f"{OPTIONS}CONFIG_CFI_CLANG=y\n"}, "cfi", "failure", "kCFI"),
    "lto": (UNLOADED | {CONFIG: f"{OPTIONS}CONFIG_LTO=y\n"}, "lto", "failure", "inline"),
    "lto_allowed": ({CONFIG: f"{OPTIONS}CONFIG_LTO=y\n"}, "lto", "warning", "inline"),
    "ibt": ({"proc/cpuinfo": "processor: 0\nflags\t: fpu ibt\n"}, "ibt", "note", "spare machine"),
    "off": ({"proc/cmdline": "ro latr.off=1\n"}, "boot-switch", "failure", "boot loader"),
    "off_in_quotes": ({"proc/cmdline": '"latr.off=1"\n'}, "boot-switch", "failure", "boot loader"),
    "off_in_a_value": ({"proc/cmdline": 'note="no latr.off here"\n'}, "boot-switch", "ok", ""),
    "off_undone": ({"proc/cmdline": "latr.off latr.off=0 -- latr.off\n"}, "boot-switch", "ok", ""),
    "no_key": (SECURE_BOOT | {"var/lib/dkms/mok.pub": None}, "signing", "failure", "no key yet"),
    "other_key": (SECURE_BOOT | {ENROLLED: "our\0kin"}, "signing", "failure", "mokutil --import"),
    "key_waits": (SECURE_BOOT | {PENDING: "..our\0key"}, "signing", "failure", "Enroll MOK"),
    "key_enrolled": (SECURE_BOOT | {ENROLLED: "..our\0key.."}, "signing", "ok", "is enrolled"),
    "lockdown": ({LOCKDOWN: "none integrity [confidentiality]\n"}, "lockdown", "warning", "top"),
    "clash": (patched("do_madvise"), "livepatch", "failure", "fix replaces do_madvise"),
    "no_clash": (patched("madvise"), "livepatch", "ok", "none replaces"),
    "maybe_clash": (UNLOADED | patched("madvise"), "livepatch", "warning", "modprobe latr"),
    "xen": (UNLOADED | {"sys/hypervisor/guest_type": "PV\n"}, "tlb-flush", "warning", "Xen"),
    "hypervisor": (refused_for("hypervisor"), "tlb-flush", "warning", "no IPI to save"),
    "invlpgb": (refused_for("INVLPGB"), "tlb-flush", "warning", "four or more CPUs"),
    "invlpgb_cure": (refused_for("INVLPGB"), "tlb-flush", "warning", "a boot with `tlbi=ipi`"),
    "nohz_full": ({"sys/devices/system/cpu/nohz_full": "2-7\n"}, "nohz_full", "warning", "2-7"),
    "version": ({"sys/kernel/latr/version": "0.0.1\n"}, "version", "warning", "rmmod"),
    "no_feature": (
        unsupported("munmap", "x is missing") | unsupported("dontneed", "x is missing"),
        *("features", "failure", "x is missing"),
    ),
    "build_failed": (failed_build(RELEASE), "module", "failure", BUILD_LOG),
    "other_build_failed": (failed_build(f"{RELEASE}-rt"), "module", "warning", "not installed"),
    "taint": (UNLOADED, "module", "note", "taints the kernel"),
    "sealed": (
        UNLOADED | {"proc/sys/kernel/modules_disabled": "1\n"},
        *("module", "failure", "modules-load.d"),
    ),
}


@pytest.mark.parametrize(("changes", "check", "status", "words"), CASES.values(), ids=CASES)
def test_finding_and_exit_status(doctor, changes, check, status, words):
    result = doctor(changes, "--json")
    found = finding(result.stdout, check)
    assert found["status"] == status
    assert words in f"{found['finding']} {found['advice']}"
    assert bool(found["advice"]) == (status != "ok")
    assert result.returncode == (status == "failure")
    assert json.loads(result.stdout)["can_enable"] == (status != "failure")


KEY = f"/keys/{RELEASE}.der"
DKMS_SETTINGS = {
    "main_file": {"": f"mok_certificate={KEY}"},
    "drop_in": {"": "mok_certificate=/old", ".d/site.conf": f'mok_certificate="{KEY}"\n'},
    "last_drop_in": {
        ".d/10.conf": "mok_certificate=/old\n",
        ".d/20.conf": f"mok_certificate=/old\nmok_certificate='{KEY}'\n# mok_certificate=/old\n",
        ".d/30.conf.bak": "mok_certificate=/old\n",
    },
    "as_typed": {".d/a.conf": f"  export mok_certificate={KEY} # ours\n"},
    "crlf": {".d/a.conf": f'mok_certificate="{KEY}"\r\n'},
    "kernelver": {".d/a.conf": "mok_certificate=/keys/$kernelver.der\n"},
    "variables": {".d/a.conf": 'top=/keys\nmok_certificate="$top/${kernelver}".der;\n'},
    "computed": {".d/a.conf": f"echo reading; mok_certificate=$(echo {KEY})\n"},
    "known_at_last": {"": "mok_certificate=$(find-key)", ".d/a.conf": f"mok_certificate={KEY}"},
}


@pytest.mark.parametrize("files", DKMS_SETTINGS.values(), ids=DKMS_SETTINGS)
def test_key_is_the_one_that_dkms_is_set_to_use(doctor, files):
    settings = {FRAMEWORK + suffix: text for suffix, text in files.items()}
    result = doctor(SECURE_BOOT | settings | {KEY[1:]: "site key", ENROLLED: "site key"}, "--json")
    assert finding(result.stdout, "signing")["finding"] == f"DKMS's key {KEY} is enrolled"


@pytest.mark.parametrize("value", ["$(find-key)", "`find-key`", "$UNSET/key", '"/key'])
def test_key_that_bash_cannot_work_out_is_not_guessed(doctor, value):
    settings = {f"{FRAMEWORK}.d/a.conf": f"mok_certificate={value}\n", ENROLLED: "our\0key"}
    found = finding(doctor(SECURE_BOOT | settings, "--json").stdout, "signing")
    assert found["status"] == "warning"
    assert "framework.conf.d/a.conf" in found["finding"]


@pytest.mark.one_kernel
@on("unloaded")
def test_loading_taints_the_kernel_as_the_manual_says(guest):
    flags = guest.run("insmod /latr.ko; cat /sys/module/latr/taint; rmmod latr")
    manual = (build.SOURCE / "docs/deploy.md").read_text().partition("## Taint")[2]
    listed = dict(re.findall(r"(?m)^\| `([A-Z])` \| (\d+) ", manual))
    # A kernel that cannot check signatures takes no offence at a missing one.
    if guest.attempt("[ -e /sys/module/module/parameters/sig_enforce ]").status:
        del listed["E"]
    assert set(flags) == set(listed)
    assert int(guest.run("cat /proc/sys/kernel/tainted")) == sum(map(int, listed.values()))


@on("unloaded")
def test_missing_headers_fail_only_until_the_module_is_loaded(guest):
    before = guest.attempt("latrctl doctor --json")
    assert (before.status, finding(before.out, "headers")["status"]) == (1, "failure")
    after = guest.run("insmod /latr.ko; su nobody -c 'latrctl doctor --json'")
    assert finding(after, "headers")["status"] == "warning"
    assert "munmap" in finding(after, "features")["finding"]
