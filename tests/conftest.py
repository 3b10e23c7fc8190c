# SPDX-License-Identifier: GPL-2.0
"""Every test that asks for `guest` runs once on each of the lab's kernels."""

from functools import cache
from pathlib import Path

import pytest
from expected_skips import ALL, is_expected
from flavours import FLAVOURS, just
from machines import KINDS, LATR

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
    parser.addoption("--no-lab", action="store_true", help="only what needs no lab or guest")
    parser.addoption("--long", action="store_true", help="more seeds, and every kernel for all")


def pytest_configure(config):
    # A kernel that cannot be used, or a program that does not compile, ends the run here.
    flavour(config)
    build.programs()


@cache
def flavour(config):
    if config.getoption("debian"):
        return just(other_kernels.debian(config.getoption("debian")))
    if config.getoption("image"):
        return just(other_kernels.from_host(config.getoption("image"), config.getoption("kdir")))
    return FLAVOURS[config.getoption("flavour")]


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames and not metafunc.config.getoption("no_lab"):
        kernels = flavour(metafunc.config).kernels(metafunc.config.getoption("kernels"))
        few = metafunc.definition.get_closest_marker("one_kernel")
        if few and not metafunc.config.getoption("long"):
            kernels = [kernels[len(kernels) // 2]]
        if since := metafunc.definition.get_closest_marker("since"):
            kernels = [kernel for kernel in kernels if kernel.version >= since.args]
        metafunc.parametrize("kernel", kernels, ids=[kernel.series for kernel in kernels])


def chosen(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def needs_lab(item):
    return "kernel" in item.fixturenames or item.get_closest_marker("needs_lab")


def has_its_kernel(item):
    """pytest keeps a test, to skip it, even if it applies to none of the kernels."""
    return "kernel" not in chosen(item) or isinstance(chosen(item)["kernel"], build.Kernel)


def guest_of(item):
    version = chosen(item)["kernel"].version if "kernel" in chosen(item) else ()
    return version, list(KINDS).index(chosen(item).get("kind", "plain"))


def job_of(item):
    """One process runs all the tests of a job: those that share a guest, or else a file."""
    version, kind = guest_of(item)
    what = list(KINDS)[kind] if "guest" in item.fixturenames else item.path.stem
    return ".".join(map(str, (what, *version)))


def spoils_guest(item):
    return bool(item.get_closest_marker("spoils_guest"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Run together the tests that share a guest, and last those that spoil it."""
    if config.getoption("no_lab"):
        items[:] = [item for item in items if not needs_lab(item)]
        return
    items[:] = [item for item in items if has_its_kernel(item)]
    if flavour(config) is not FLAVOURS["stock"]:
        items[:] = [item for item in items if "guest" in item.fixturenames]
    # With its guards off, latr does on purpose what the debug kernel is there to catch.
    if flavour(config).last:
        items[:] = [item for item in items if chosen(item).get("kind") != "test_build"]
    if left_out := flavour(config).left_out:
        items[:] = [item for item in items if chosen(item).get("name") not in left_out]
    items.sort(key=lambda item: (guest_of(item), job_of(item), spoils_guest(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(job_of(item)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item, nextitem):
    item.stash[NEXT_TEST] = nextitem


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """What another kernel skips depends on its configuration, so that is only printed."""
    report = yield
    if report.skipped and flavour(item.config) is FLAVOURS["stock"]:
        kernel, reason = chosen(item).get("kernel"), report.longrepr[2]
        if not any(is_expected(item.name, series, reason) for series in series_of(kernel)):
            report.outcome = "failed"
            report.longrepr = f"{reason}, and tests/support/expected_skips.py has no such skip"
    return report


def series_of(kernel):
    return [kernel.series] if kernel else ALL


def pytest_sessionfinish():
    close_guest()


def close_guest():
    while running:
        running.popitem()[1].close()


@cache
def files(kernel):
    patch = ("tests/c/livepatch/Kbuild", "tests/c/livepatch/patch.c")
    walker = ("tests/c/walker/Kbuild", "tests/c/walker/walker.c")
    return {
        **build.programs(),
        "latr.ko": build.module(kernel),
        "latr-test.ko": build.module(kernel, test=True),
        "livepatch.ko": build.small_module(kernel, "patch", *patch),
        "walker.ko": build.small_module(kernel, "walker", *walker),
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
    machine = KINDS[kind].machine_for(kernel)
    current = used or Guest(kernel, machine, files(kernel) | KINDS[kind].files())
    request.addfinalizer(lambda: running or current.close())
    if not used:
        current.run(f"{KINDS[kind].setup}\n{flavour(request.config).first}")

    yield current
    if request.session.testsfailed != failures:
        return
    following = request.node.stash[NEXT_TEST]
    if spoils_guest(request.node) or not following or job_of(following) != job_of(request.node):
        if last := flavour(request.config).last:
            current.run(last)
    else:
        current.run(KINDS[kind].reset)
        running[kernel, kind] = current
