# SPDX-License-Identifier: GPL-2.0
"""Every test that asks for `guest` runs once on each of the lab's kernels."""

from functools import cache
from pathlib import Path

import pytest
from flavours import FLAVOURS, just
from machines import KINDS, LATR, move_to_bochs

from lab import build, other_kernels
from lab.guest import Guest

running = {}
NEXT_TEST = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--kernels", default="", help="series to test, such as '6.1 6.12'")
    parser.addoption("--flavour", default="stock", choices=FLAVOURS, help="the kind of kernel")
    parser.addoption("--debian", help="test only this other kernel of Debian's")
    parser.addoption("--image", type=Path, help="test only the kernel with this image on the host")
    parser.addoption("--kdir", type=Path, help="the build directory of --image")
    parser.addoption("--bochs", action="store_true", help="run on a CPU with PCID, with PTI on")
    parser.addoption("--long", action="store_true", help="more seeds, and every kernel for all")


def pytest_configure(config):
    if config.getoption("bochs"):
        move_to_bochs()
    # A kernel that cannot be used ends the run here, with one message.
    flavour(config)


@cache
def flavour(config):
    if config.getoption("debian"):
        return just(other_kernels.debian(config.getoption("debian")))
    if config.getoption("image"):
        return just(other_kernels.from_host(config.getoption("image"), config.getoption("kdir")))
    return FLAVOURS[config.getoption("flavour")]


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        kernels = flavour(metafunc.config).kernels(metafunc.config.getoption("kernels"))
        few = metafunc.definition.get_closest_marker("one_kernel")
        if few and not metafunc.config.getoption("long"):
            kernels = [kernels[len(kernels) // 2]]
        metafunc.parametrize("kernel", kernels, ids=lambda kernel: kernel.series)


def guest_of(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    version = chosen["kernel"].version if "kernel" in chosen else ()
    return version, list(KINDS).index(chosen.get("kind", "plain"))


def spoils_guest(item):
    return bool(item.get_closest_marker("spoils_guest"))


def pytest_collection_modifyitems(config, items):
    """Run together the tests that share a guest, and last those that spoil it."""
    if config.getoption("bochs"):
        items[:] = [item for item in items if item.callspec.params.get("kind") == "plain"]
    if flavour(config) is not FLAVOURS["stock"]:
        items[:] = [item for item in items if "guest" in item.fixturenames]
    # With its guards off, latr does on purpose what the debug kernel is there to catch.
    if flavour(config).last:
        items[:] = [item for item in items if item.callspec.params.get("kind") != "test_build"]
    if left_out := flavour(config).left_out:
        items[:] = [item for item in items if item.callspec.params.get("name") not in left_out]
    items.sort(key=lambda item: (guest_of(item), spoils_guest(item)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item, nextitem):
    item.stash[NEXT_TEST] = nextitem


def pytest_sessionfinish():
    close_guest()


def close_guest():
    while running:
        running.popitem()[1].close()


@cache
def files(kernel):
    directory = build.stage(
        kernel, "patch", "tests/c/livepatch/Kbuild", "tests/c/livepatch/patch.c"
    )
    kernel.kbuild(directory, "W=1", "KCFLAGS=-Werror")
    return {
        **build.programs(),
        "latr.ko": build.module(kernel),
        "latr-test.ko": build.module(kernel, test=True),
        "livepatch.ko": directory / "patch.ko",
    }


@pytest.fixture(autouse=True, scope="module")
def recycle_is_off_between_files():
    """Tests that switch it on leave it so, as switching off takes longer than they do."""
    yield
    state = f"{LATR}/features/recycle/state"
    for guest in running.values():
        guest.run(f"! grep -qsx on {state} || echo off >{state}")


@pytest.fixture
def kind():
    return "plain"


@pytest.fixture
def guest(request, kernel, kind):
    """One guest runs at a time. It goes on to the next test only if this one ends well."""
    failures = request.session.testsfailed
    used = running.pop((kernel, kind), None)
    close_guest()
    current = used or Guest(kernel, KINDS[kind].machine, files(kernel) | KINDS[kind].files())
    request.addfinalizer(lambda: running or current.close())
    if not used:
        current.run(f"{KINDS[kind].setup}\n{flavour(request.config).first}")

    yield current
    if request.session.testsfailed != failures:
        return
    following = request.node.stash[NEXT_TEST]
    if spoils_guest(request.node) or not following or guest_of(following) != guest_of(request.node):
        if last := flavour(request.config).last:
            current.run(last)
    else:
        current.run(KINDS[kind].reset)
        running[kernel, kind] = current
