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
    export CFLAGS=-O0
"""


def run(script, tree="/"):
    command = ["chroot", tree, "unshare", "--mount", "sh", "-c", THROWAWAY + script]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def succeed(script, tree="/"):
    """All that a script prints."""
    result = run(f"exec 2>&1\n{script}", tree)
    assert result.returncode == 0, result.stdout
    return result.stdout


def only_kernels(kernel, *releases):
    """A script that leaves these kernels, all with the headers of `kernel`, and `add_kernel`."""
    return f"""
        headers=$(readlink -f /lib/modules/{kernel.release}/build)
        # DKMS takes a kernel with no module of its own for one that has been removed.
        cp $(modinfo -k {kernel.release} -n dummy) /tmp
        rm -r /lib/modules/*
        add_kernel() {{
            mkdir /lib/modules/$1; ln -s $headers /lib/modules/$1/build
            cp /tmp/dummy.ko* /lib/modules/$1; depmod $1 2>/dev/null
        }}
        for release in {" ".join(releases)}; do add_kernel $release; done
    """


# Debian 12 and 13 have different versions of DKMS.
on_both_releases = pytest.mark.parametrize("position", [0, -1], ids=["bookworm", "trixie"])
LEFT = "echo left: $(dkms status; find /usr/src /lib/modules/ /usr/local /etc -name 'latr*')"
# For the tests of DKMS's steps, which need not compile all of latr.
SMALL_MODULE = """
    echo 'obj-m := latr.o
    latr-y := src/small.o' >Kbuild
    printf '#include <linux/module.h>\\nMODULE_LICENSE("GPL");\\n' >src/small.c
"""


@on_both_releases
def test_dkms_follows_supported_kernels_and_uninstall_leaves_nothing(position):
    kernel = build.kernels()[position]
    script = f"""
        {only_kernels(kernel, "5.10.0-old", kernel.release)}
        make install
        /usr/local/bin/latrctl apply --check
        grep -x 'ExecStart=/usr/local/bin/latrctl apply' /usr/local/lib/systemd/system/latr.service

        # What a kernel upgrade runs: for an unsupported kernel, then for a supported one.
        dkms autoinstall -k 5.10.0-old
        dkms uninstall $(dkms status | cut -d, -f1) -k {kernel.release}
        dkms autoinstall -k {kernel.release}
        echo found: $(modinfo -k {kernel.release} -n latr)

        make uninstall
        {LEFT}
    """
    output = succeed(script, kernel.tree)
    assert "skipped 5.10.0-old" in output
    assert f"found: /lib/modules/{kernel.release}/updates/dkms/latr.ko" in output
    assert output.endswith("left:\n")


def test_tools_are_installed_where_no_kernel_can_have_the_module():
    output = succeed(f"""
        {only_kernels(build.kernels()[-1], "5.10.0-old")}
        mkdir -p /lib/modules/6.12.1-bare /lib/modules/6.12.2-small/build
        echo CONFIG_SMP=y | tee /lib/modules/6.12.2-small/build/Makefile \
            /lib/modules/6.12.2-small/build/.config
        make install
        /usr/local/bin/latrctl doctor --help
        dkms status
    """)
    assert "skipped 5.10.0-old, because it is not of a supported series (6.1, " in output
    assert "skipped 6.12.1-bare, because it has no headers; run 'apt install" in output
    assert "skipped 6.12.2-small, because it was built without CONFIG_DYNAMIC_FTRACE" in output
    assert "has no module. 'latrctl top' and 'latrctl doctor' work without one" in output
    assert "Usage: latrctl doctor" in output
    assert output.endswith(": added\n")


@on_both_releases
def test_failed_build_does_not_fail_the_upgrade_of_a_kernel(position):
    kernel = build.kernels()[position]
    old, good, bad = (f"{kernel.series}.{name}" for name in ("0-old", "998-good", "999-bad"))
    script = f"""
        {only_kernels(kernel, old, kernel.release)}
        {SMALL_MODULE}
        make install
        add_kernel {good}; /etc/kernel/postinst.d/dkms {good}
        echo '#error this kernel has changed' | tee -a /usr/src/latr-*/src/small.c >/dev/null
        add_kernel {bad}; /etc/kernel/postinst.d/dkms {bad}
        grep -c 'this kernel has changed' /var/lib/dkms/latr/*/build/make.log
        echo modules: $(find /lib/modules/ -name 'latr.ko*' | cut -d/ -f4)
    """
    output = succeed(script, kernel.tree)
    assert f"latr: no module for {bad}" in output
    assert set(output.partition("\nmodules:")[2].split()) == {old, kernel.release, good}


def test_failed_install_leaves_nothing():
    output = succeed(f"""
        {SMALL_MODULE}
        echo '#error broken' >>src/small.c
        make install && exit 1
        {LEFT}
    """)
    assert "#error broken" in output
    assert "latr is not installed" in output
    assert output.endswith("left:\n")


@on_both_releases
def test_working_module_stays_until_its_successor_is_built(position):
    kernel = build.kernels()[position]
    script = f"""
        {only_kernels(kernel, kernel.release)}
        {SMALL_MODULE}
        installed() {{
            dkms status
            find /usr/src/latr-* /usr/local /lib/modules/*/updates -type f -exec cksum {{}} +
        }}
        make install
        installed >/tmp/before

        echo 'MODULE_AUTHOR("successor");' >>src/small.c
        echo '#error broken' >>src/small.c
        make install && exit 1
        installed | diff /tmp/before -

        sed -i /broken/d src/small.c
        mv /lib/modules/{kernel.release}/build /tmp/headers
        make install && exit 1
        installed | diff /tmp/before -

        mv /tmp/headers /lib/modules/{kernel.release}/build
        make install
        modinfo -k {kernel.release} -F author latr
    """
    output = succeed(script, kernel.tree)
    assert f"{kernel.release} would lose its module: it has no headers" in output
    assert output.endswith("\nsuccessor\n")


@pytest.mark.parametrize("root", ["", "/tmp/image"], ids=["chroot", "DESTDIR"])
def test_uninstall_removes_the_link_to_the_unit_without_systemd(root):
    output = succeed(f"""
        wants={root}/etc/systemd/system/multi-user.target.wants
        mkdir -p $wants
        make -C packaging install DESTDIR={root}
        ln -s /usr/local/lib/systemd/system/latr.service /usr/lib/other.service $wants
        make uninstall DESTDIR={root}
        echo left: $(ls $wants | grep -e latr -e other)
    """)
    assert output.endswith("left: other.service\n")


def test_indirect_call_fails_the_build():
    result = run(f"""
        find src -name '*.c' ! -name numa_lazy.c -delete
        echo 'void (*latr_p)(void); void latr_f(void); void latr_f(void) {{ latr_p(); }}' \
            >>src/numa_lazy.c
        make -j2 modules KDIR=/lib/modules/{build.kernels()[-1].release}/build
    """)
    assert result.returncode
    assert "indirect branch in <latr_f>" in result.stderr
