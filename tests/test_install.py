# SPDX-License-Identifier: GPL-2.0
"""Build and install as users do, in a throwaway view of the lab's tree."""

import subprocess

from lab import build

# Whatever DKMS and make change lands in /tmp, which ends with the namespace.
THROWAWAY = """
    set -eu
    mount -t tmpfs tmpfs /tmp
    for path in /usr/src /usr/lib/modules /usr/local /var/lib/dkms; do
        mkdir -p /tmp/upper$path /tmp/work$path
        mount -t overlay -o lowerdir=$path,upperdir=/tmp/upper$path,workdir=/tmp/work$path x $path
    done
    mkdir /tmp/latr
    cp -r /src/Makefile /src/Kbuild /src/dkms.conf /src/src /src/tools /tmp/latr
    cd /tmp/latr
"""


def run(script):
    command = ["unshare", "--mount", "sh", "-c", THROWAWAY + script]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_install_skips_an_unsupported_kernel_and_uninstall_leaves_nothing():
    older, release = (kernel.release for kernel in build.kernels()[-2:])
    result = run(f"""
        rm /lib/modules/{older}/build
        mkdir /lib/modules/5.10.0-old
        ln -s /lib/modules/{release}/build /lib/modules/5.10.0-old/build
        make install
        /usr/local/bin/latrctl --version
        modinfo -k {release} -n latr
        dkms autoinstall -k 5.10.0-old
        make uninstall
        echo left: $(dkms status; find /usr/src /lib/modules/ /usr/local -name 'latr*')
    """)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped 5.10.0-old" in result.stdout
    assert f"{release}/updates/dkms/latr.ko" in result.stdout
    assert result.stdout.endswith("left:\n")


def test_failed_install_leaves_nothing():
    result = run("""
        echo '#error broken' >>src/latr.h
        ! make install
        echo left: $(dkms status; find /usr/src /usr/local -name 'latr*')
    """)
    assert "latr is not installed" in result.stderr
    assert result.stdout.endswith("left:\n")


def test_indirect_call_fails_the_build():
    result = run(f"""
        echo 'void (*latr_p)(void); void latr_f(void); void latr_f(void) {{ latr_p(); }}' \
            >>src/drain.c
        make -j2 modules KDIR=/lib/modules/{build.kernels()[-1].release}/build
    """)
    assert result.returncode
    assert "indirect branch in <latr_f>" in result.stderr
