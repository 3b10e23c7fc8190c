# SPDX-License-Identifier: GPL-2.0
"""Build and install as users do, in a throwaway view of the lab's tree."""

import subprocess

import pytest

from lab import build

# Whatever DKMS and make change lands in /tmp, which ends with the namespace.
THROWAWAY = """
    set -eu
    mount -t tmpfs tmpfs /tmp
    for path in /usr/src /usr/lib/modules /usr/local /var/lib/dkms /etc; do
        mkdir -p /tmp/upper$path /tmp/work$path
        mount -t overlay -o lowerdir=$path,upperdir=/tmp/upper$path,workdir=/tmp/work$path x $path
    done
    mkdir /tmp/latr
    cp -r /src/Makefile /src/Kbuild /src/dkms.conf /src/src /src/tools /src/packaging /tmp/latr
    cd /tmp/latr
"""


def run(script, tree="/"):
    command = ["chroot", tree, "unshare", "--mount", "sh", "-c", THROWAWAY + script]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("position", [0, -1], ids=["bookworm", "trixie"])
def test_dkms_follows_supported_kernels_and_uninstall_leaves_nothing(position):
    kernel = build.kernels()[position]
    script = f"""
        headers=$(readlink -f /lib/modules/{kernel.release}/build)
        rm /lib/modules/*/build
        mkdir /lib/modules/5.10.0-old
        ln -s $headers /lib/modules/5.10.0-old/build
        ln -s $headers /lib/modules/{kernel.release}/build
        make install
        /usr/local/bin/latrctl apply --check
        grep -x 'ExecStart=/usr/local/bin/latrctl apply' /usr/local/lib/systemd/system/latr.service

        # What a kernel upgrade runs: for an unsupported kernel, then for a supported one.
        dkms autoinstall -k 5.10.0-old
        dkms uninstall $(dkms status | cut -d, -f1) -k {kernel.release}
        dkms autoinstall -k {kernel.release}
        echo found: $(modinfo -k {kernel.release} -n latr)

        make uninstall
        echo left: $(dkms status; find /usr/src /lib/modules/ /usr/local /etc -name 'latr*')
    """
    result = run(script, kernel.tree)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped 5.10.0-old" in result.stdout
    assert f"found: /lib/modules/{kernel.release}/updates/dkms/latr.ko" in result.stdout
    assert result.stdout.endswith("left:\n")


def test_failed_install_leaves_nothing():
    result = run("""
        echo '#error broken' >>src/latr_main.c
        ! make install
        echo left: $(dkms status; find /usr/src /usr/local -name 'latr*')
    """)
    assert "latr is not installed" in result.stderr
    assert result.stdout.endswith("left:\n")


def test_indirect_call_fails_the_build():
    result = run(f"""
        echo 'void (*latr_p)(void); void latr_f(void); void latr_f(void) {{ latr_p(); }}' \
            >>src/numa_lazy.c
        make -j2 modules KDIR=/lib/modules/{build.kernels()[-1].release}/build
    """)
    assert result.returncode
    assert "indirect branch in <latr_f>" in result.stderr
