# SPDX-License-Identifier: GPL-2.0
"""`make test-deb`: build the packages, and live with them on a server that runs systemd."""

import json
import re
import shutil
from pathlib import Path

import pytest

from lab import build, server
from lab.build import run

DKMS_SECONDS = 3600
LINTIAN = "lintian --allow-root --fail-on error,warning"
INSTALL = "dpkg --install /debs/*.deb"
# The image pre-depends on linux-base.
ADD_KERNEL = "cd /srv/kernel; dpkg -i linux-base_*.deb; dpkg --force-unsafe-io -E -i *.deb"
LEFTOVERS = "find /etc /usr /var/lib/dkms /var/lib/systemd -xdev -name '*latr*' -o -name fpr.h"


def copy_source(target):
    shutil.copytree(build.SOURCE, target, ignore=shutil.ignore_patterns("build", ".git"))
    shutil.copy(build.SOURCE / "packaging/build", target / "packaging")


@pytest.fixture
def work():
    with server.scratch() as directory:
        yield directory


@pytest.fixture(scope="module")
def debs():
    """Built on bookworm, so that they suit both releases."""
    with server.throwaway(server.BUILDER) as root:
        copy_source(root / "latr")
        server.run_inside(root, f"cd /latr; make deb; {LINTIAN} build/deb/*.changes")
        yield root / "latr/build/deb"


def test_debs_and_rpms_build_on_trixie_too(work):
    copy_source(work / "latr")
    # rpm cannot see that Debian's packages meet the build's requirements.
    run("make", "-C", work / "latr", "deb", "rpm", "RPMFLAGS=--nodeps")
    run(*LINTIAN.split(), *work.glob("latr/build/deb/*.changes"))
    files = run("rpm", "-qlp", *work.glob("latr/build/rpm/*.rpm")).split()
    assert {"/usr/bin/latrctl", "/etc/latr.conf", "/usr/lib/latr/libfpr.so"} <= set(files)
    assert any(name.endswith("/dkms.conf") for name in files)


def test_rpm_keeps_its_libraries_private(work):
    copy_source(work / "latr")
    run("make", "-C", work / "latr", "rpm", "RPMFLAGS=--nodeps")
    (tools,) = work.glob("latr/build/rpm/latr-tools-[0-9]*.rpm")
    assert ".so" not in run("rpm", "-qp", "--provides", tools)
    assert "libc.so.6" in run("rpm", "-qp", "--requires", tools)


def test_debs_install_and_purge_on_bookworm(debs):
    release = build.kernels("6.1")[0].release
    with server.throwaway(Path("/bookworm")) as root:
        shutil.copytree(debs, root / "debs")
        output = server.run_inside(
            root,
            f"""dpkg --install /debs/*.deb
            echo found: $(modinfo -k {release} -n latr)
            latrctl apply --check
            dpkg --purge latr-dkms latr-tools
            echo left: $({LEFTOVERS})""",
        )
    assert f"found: /lib/modules/{release}/updates/dkms/latr.ko" in output
    assert output.endswith("left:\n")


def check_active(guest):
    assert guest.run("systemctl is-active latr") == "active"
    assert json.loads(guest.run("latrctl status --json"))["enabled"]
    guest.run("/loop anonymous threads 2000")
    assert json.loads(guest.run("latrctl stats --json"))["munmap_deferred"] > 0
    assert "latr can be enabled here." in guest.run("latrctl doctor")


def test_debs_from_install_to_purge(debs, work):
    disk = work / "disk"
    first = server.kernel_of(server.SERVER)
    second = server.unpack_second_kernel(work / "second")
    with server.throwaway(server.SERVER) as root:
        shutil.copytree(debs, root / "debs")
        shutil.copy(build.programs()["bin/loop"], root)
        server.warm_compiler_cache(root, f"{INSTALL}; {ADD_KERNEL}")
        server.make_disk(root, disk)

    with server.boot(first, disk) as guest:
        guest.run(INSTALL, DKMS_SECONDS)
        assert guest.run("systemctl is-active latr") == "active"
        assert not json.loads(guest.run("latrctl status --json"))["enabled"]
        guest.run("sed -i 's/^enabled = no/enabled = yes/' /etc/latr.conf")

    with server.boot(first, disk) as guest:
        check_active(guest)
        guest.run("echo 'budget_kb = plenty' >>/etc/latr.conf")
        assert guest.attempt("systemctl reload latr").status
        assert re.search(r"/etc/latr.conf:\d+", guest.run("journalctl --sync; journalctl -u latr"))
        guest.run("sed -i s/plenty/8192/ /etc/latr.conf; systemctl reload latr")
        assert guest.run("cd /sys/kernel/latr; cat enabled budget_kb") == "1\n8192"

        guest.run(ADD_KERNEL, DKMS_SECONDS)
        assert "installed" in guest.run(f"dkms status -k {second.release}")

    with server.boot(second, disk, "latr.off=1") as guest:
        assert guest.attempt("systemctl is-active latr").out == "inactive\n"
        assert guest.attempt("modprobe latr; latrctl enable").status == 1

    with server.boot(second, disk) as guest:
        assert guest.run("uname -r") == second.release != first.release
        check_active(guest)
        guest.run("dpkg --purge latr-dkms latr-tools", DKMS_SECONDS)
        assert guest.run(f"{LEFTOVERS}; dkms status; lsmod | grep latr || true") == ""
        assert "latr" not in guest.run("systemctl list-units --all")


def test_clone_installs_and_runs(work):
    """DKMS builds outside the guest, which is much quicker under emulation."""
    with server.throwaway(server.SERVER) as root:
        copy_source(root / "origin")
        shutil.copy(build.programs()["bin/loop"], root)
        server.run_inside(
            root,
            """cd /origin
            git init -q; git add .; git -c user.name=lab -c user.email=lab@localhost commit -qm all
            git clone -q file:///origin /clone
            make -C /clone install
            sed -i 's/^enabled = no/enabled = yes/' /etc/latr.conf
            systemctl enable latr""",
        )
        server.make_disk(root, work / "disk")

    with server.boot(server.kernel_of(server.SERVER), work / "disk") as guest:
        check_active(guest)
        guest.run("make -C /clone uninstall", DKMS_SECONDS)
        assert guest.run(f"{LEFTOVERS}; lsmod | grep latr || true") == "/etc/latr.conf"
