# SPDX-License-Identifier: GPL-2.0
"""`make test-scope-cost`: the instructions that a scope's rules add to a call, under -icount."""

from conftest import close_guest
from machines import LATR
from operate import CGROUPS, one_kernel

from bench.harness.sample import parse
from bench.parts.instructions import COUNTING, RANDOM_LAYOUT
from lab import build
from lab.guest import Guest

CONTAINER = f"/system.slice/docker-{'0123456789abcdef' * 4}.scope"
NEAR_MISSES = "".join(f"exclude pattern /system.slice/*-*x{n}.scope\n" for n in range(64))
SCOPES = {
    "the whole system": "include system\n",
    "one cgroup": f"include cgroup {CONTAINER}\n",
    "one pattern": "include pattern /system.slice/docker-*.scope\n",
    "64 patterns": f"include system\n{NEAR_MISSES}",
}


def cheapest_purge(guest, rules):
    """A purge is the shortest call that asks about the scope."""
    guest.run(f"printf 'feature dontneed\n{rules}' >/tmp/scope; cat /tmp/scope >{LATR}/scope")
    loop = f"(echo 0 >{CGROUPS}{CONTAINER}/cgroup.procs; loop -i purge threads 2000)"
    sample = parse(guest.run(loop))
    assert sample["shootdowns"] < 0.1
    return sample["least"]


@one_kernel
def test_patterns_cost_no_more_than_one_plain_rule(kernel):
    close_guest()
    with Guest(kernel, COUNTING, {**build.programs(), "latr.ko": build.module(kernel)}) as guest:
        guest.run(f"insmod /latr.ko; echo 0 >{RANDOM_LAYOUT}; mkdir -p {CGROUPS}{CONTAINER}")
        cost = {name: cheapest_purge(guest, rules) for name, rules in SCOPES.items()}
    for name, instructions in cost.items():
        print(f"{name}: {instructions:.0f} instructions")
    assert max(cost["one pattern"], cost["64 patterns"]) <= cost["one cgroup"] + 10
