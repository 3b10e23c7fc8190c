# SPDX-License-Identifier: GPL-2.0
"""Every hook beside the kernel's tracers, on a CPU that enforces IBT (Indirect Branch Tracking)."""

from collections import Counter
from dataclasses import replace

import pytest
from machines import FAULTS, HOOKS, LATR, on

from lab import build
from lab.guest import Guest, Machine

TRACING = "/sys/kernel/tracing"
CMDLINE = (
    # A missing ENDBR is then a warning. That still ends the guest, unless a test expects it.
    "ibt=warn",
    # Linux 6.12's thunks for this mitigation cause a warning whenever a module loads.
    "indirect_target_selection=off",
    # A guest with two CPUs has stalled when they idled in MWAIT.
    "idle=halt",
    "cryptomgr.notests",
)
MACHINE = Machine(memory_mib=256, cmdline=" ".join(CMDLINE), ibt=True)
ENABLE = "latrctl enable --features default,dontneed,recycle >/dev/null"
# `lazy` fails unless wrappers do their work. `busy` keeps calls in flight for a command.
FUNCTIONS = f"""
    set -e
    lazy() {{
        counters="dontneed_zeroed zeropage_given"
        [ $(nproc) = 1 ] || counters="$counters munmap_deferred"
        (cd {LATR}/stats; grep . $counters) >/tmp/before
        lazy_calls
        ! (cd {LATR}/stats; grep . $counters) | grep -xFf /tmp/before >&2 || exit 1
    }}
    busy() {{
        while :; do sleep 0.05; done & noise=$!
        eval "$1"
        kill $noise
    }}"""
# The tests make these calls. They cover observers, wrappers and preludes, both hot and shared.
CALLED = {"sched_tick", "do_brk_flags", "do_madvise", "do_prlimit", "do_wp_page", "exit_mmap"}

guests = {}


def close_guests():
    while guests:
        guests.popitem()[1].close()


@pytest.fixture(scope="module", autouse=True)
def last_guest_is_closed():
    yield
    close_guests()


@pytest.fixture
def ibt(request, kernel):
    """A guest with the test build loaded and off. Booting takes long, so the tests share it."""
    if kernel.series == "6.1":
        pytest.skip("Debian builds this kernel without IBT")
    guest = guests.pop(kernel, None)
    close_guests()
    if not guest:
        programs = ("bin/latrctl", "bin/bpf_probes", "bin/lazy_calls", "bin/stuck_purge")
        files = {name: build.programs()[name] for name in programs}
        # Bochs is several times slower with a second CPU, which only a shootdown needs.
        machine = replace(MACHINE, cpus=2 if request.config.getoption("long") else 1)
        guest = Guest(kernel, machine, files | {"latr.ko": build.module(kernel, test=True)})
        guest.run(f"cat >/tmp/functions <<'END'{FUNCTIONS}\nEND")
        guest.run("dmesg | grep 'Indirect Branch Tracking enabled'")
    guest.run(f"[ -d {LATR} ] || insmod /latr.ko; echo always >{LATR}/policy")
    failures = request.session.testsfailed
    yield guest
    if request.session.testsfailed == failures:
        guests[kernel] = guest
    else:
        guest.close()


def hooked(guest):
    return set(guest.run(f"cat {LATR}/hooks").split())


def under_bpf(guest, kinds, functions, script):
    """Run a script while BPF programs are attached, and return how often each ran."""
    guest.run(f"cat /tmp/functions - >/tmp/script <<'END'\n{script}\nEND")
    rows = guest.run(f"echo {' '.join(functions)} | bpf_probes {kinds} sh /tmp/script")
    return {(kind, name): int(calls) for kind, name, calls in map(str.split, rows.splitlines())}


def test_bpf_programs_on_every_hook(request, ibt, kernel):
    """They come after the hooks, then are there before them, and then outlast the module."""
    functions = hooked(ibt)
    # Each program takes Bochs half a second, so in an ordinary run only one kernel gets them all.
    if kernel.series != "6.12" and not request.config.getoption("long"):
        functions &= CALLED
    ibt.run(ENABLE)
    script = f"""
        lazy
        busy 'latrctl disable >/dev/null; {ENABLE}'
        lazy
        # latr declines this call, which then sleeps in a landing. Only rmmod waits for it.
        sh -c 'latrctl enable --exclude-pid $$ >/dev/null; exec stuck_purge' & stuck=$!
        until grep -q userfaultfd_event /proc/$stuck/stack; do kill -0 $stuck; sleep 0.1; done
        grep -q latr_land_ /proc/$stuck/stack
        rmmod latr & unloading=$!
        busy "until grep -q latr_hooks_exit /proc/$unloading/stack; do sleep 0.1; done; sleep 2"
        [ -d /sys/module/latr ]
        kill $stuck; wait $unloading
        lazy_calls"""
    calls = under_bpf(ibt, "fentry,fexit", functions, script)

    for kind in ("fentry", "fexit"):
        # On 6.12 this one returns a structure, which BPF cannot trace.
        assert functions - {name for each, name in calls if each == kind} <= {"folio_alloc_swap"}
        assert all(calls[kind, name] for name in CALLED & functions)
    assert ibt.run(f"cat {HOOKS}") == ""


@pytest.mark.one_kernel
def test_kprobes_and_the_graph_tracer_on_every_hook(ibt):
    """The same order of events. With a kprobe, ftrace saves the registers as it does for BPF."""
    functions = hooked(ibt)
    ibt.run(f"""
        . /tmp/functions; cd {TRACING}
        {ENABLE}
        # ftrace would search all its functions for each name, but takes line numbers too.
        awk 'NR == FNR {{ hook[$1]; next }} $1 in hook {{ print FNR }}' \\
            {LATR}/hooks available_filter_functions >set_ftrace_filter
        echo function_graph >current_tracer
        lazy
        sed 's/.*/p &\\nr &/' {LATR}/hooks >kprobe_events; echo 1 >events/kprobes/enable
        lazy
        busy 'latrctl disable; {ENABLE}'
        lazy
        busy 'rmmod latr'""")
    assert set(ibt.run(f"cat {TRACING}/set_ftrace_filter").split()) == functions
    profile = ibt.run(f"cat {TRACING}/kprobe_profile").splitlines()
    hits = Counter({name: int(count) for name, count, _ in map(str.split, profile)})
    ibt.run(f"""
        cd {TRACING}; echo 0 >events/kprobes/enable; echo >kprobe_events
        echo >trace; lazy_calls; grep -m 1 'unmap_vmas()' trace
        echo nop >current_tracer""")

    assert len(hits) == 2 * len(functions)
    assert all(hits[f"{kind}_{name}_0"] for kind in "pr" for name in CALLED & functions)


def faults_in(guest, script):
    """The functions that a script enters through a pointer although they have no ENDBR there."""
    guest.run("dmesg -c >/dev/null; dmesg -n 1; echo 0 >/proc/sys/kernel/panic_on_warn")
    under_bpf(guest, "fexit", ["exit_mmap"], script)
    log = guest.run("dmesg -c; dmesg -n 5; echo 1 >/proc/sys/kernel/panic_on_warn")
    return {line.split()[-1].partition("+")[0] for line in log.splitlines() if "ENDBR:" in line}


@pytest.mark.one_kernel
def test_declined_call_faults_without_its_landing(ibt):
    script = f"""
        latrctl enable --features protnone >/dev/null
        echo LANDING >{FAULTS}; /bin/true; echo >{FAULTS}
        latrctl disable >/dev/null"""
    assert faults_in(ibt, script) == {"exit_mmap"}


@pytest.mark.one_kernel
def test_switching_off_faults_without_the_escort(ibt):
    script = f"""
        latrctl enable --features protnone >/dev/null
        echo ESCORT >{FAULTS}; busy 'latrctl disable >/dev/null'; echo >{FAULTS}"""
    assert faults_in(ibt, script) == {"exit_mmap"}


def end_a_picked_call(guest, faults):
    """Have BPF end a call on its way to the wrapper.

    Debian allows that only for security hooks. So one of those takes the place of a function
    whose filter picks every call, and nothing else calls it meanwhile.
    """
    function = "security_settime64"
    if guest.attempt(f"grep -q {function} /sys/kernel/btf/vmlinux").status:
        pytest.skip(f"BPF cannot attach to {function} on this kernel")
    guest.run(f"insmod /latr-test.ko faults={faults} rename=cgroup_attach_task,{function}")
    guest.run(f"latrctl enable; grep {function} {HOOKS}")
    result = guest.attempt(f"echo {function} | bpf_probes fmod_ret date -s 2030-01-01")
    assert f"fmod_ret {function} 1" in result.out
    assert "not permitted" in result.err


@pytest.mark.one_kernel
@on("unloaded")
def test_disabling_does_not_wait_for_a_call_that_bpf_ended(guest):
    end_a_picked_call(guest, "BTF")
    assert guest.run("latrctl disable") == "latr is disabled"


@pytest.mark.one_kernel
@pytest.mark.spoils_guest
@on("unloaded")
def test_disabling_hangs_if_the_filter_counts_that_call(guest):
    end_a_picked_call(guest, "BTF,LATE_COUNT")
    guest.run("""
        latrctl disable &
        polling() { grep -A 1 msleep /proc/$!/stack | grep -q latr_hooks_wait; }
        until polling; do kill -0 $!; sleep 0.1; done
        sleep 3; until polling; do kill -0 $!; done""")
