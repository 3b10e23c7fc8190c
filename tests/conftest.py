# SPDX-License-Identifier: GPL-2.0
"""Every test that asks for `kernel` runs once on each of the lab's kernels."""

import pytest

from lab import build
from lab.guest import Guest, GuestError


def pytest_addoption(parser):
    parser.addoption("--kernels", default="", help="series to test, such as '6.1 6.12'")
    parser.addoption("--long", action="store_true", help="run the random test for much longer")


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        kernels = build.kernels(metafunc.config.getoption("kernels"))
        metafunc.parametrize("kernel", kernels, ids=lambda kernel: kernel.series, scope="session")


def pytest_collection_modifyitems(items):
    """Run together the tests that can share a guest."""
    files = list(dict.fromkeys(item.path for item in items))

    def guest_of(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        version = chosen["kernel"].version if "kernel" in chosen else ()
        return version, files.index(item.path), repr(chosen.get("machine"))

    items.sort(key=guest_of)


class Guests:
    """Keeps one guest running, for as long as the tests want the same one."""

    def __init__(self):
        self.guest = None
        self.wanted = None

    def get(self, kernel, machine, setup):
        if self.wanted != (kernel, machine, setup):
            self.discard()
            files = {
                **build.programs(),
                "latr.ko": build.module(kernel),
                "latr-test.ko": build.module(kernel, test=True),
                "livepatch.ko": livepatch(kernel),
            }
            self.guest = Guest(kernel, machine, files)
            self.guest.run(setup)
            self.wanted = (kernel, machine, setup)
        return self.guest

    def discard(self):
        if self.guest:
            self.guest.close()
        self.guest = self.wanted = None


def livepatch(kernel):
    directory = build.stage(
        kernel, "livepatch", "tests/livepatch/Kbuild", "tests/livepatch/patch.c"
    )
    if not (directory / "patch.ko").exists():
        kernel.kbuild(directory, "W=1", "KCFLAGS=-Werror")
    return directory / "patch.ko"


@pytest.fixture(scope="session")
def guests():
    pool = Guests()
    yield pool
    pool.discard()


@pytest.fixture
def boot(request, guests, kernel):
    """boot(machine, setup, reset) gives a guest that has run `setup` once.

    `reset` undoes what a test may change. A guest is never used after a failure.
    """
    failures = request.session.testsfailed
    resets = []

    def get(machine, setup="", reset=""):
        resets.append(reset)
        return guests.get(kernel, machine, setup)

    yield get
    if request.session.testsfailed > failures:
        guests.discard()
    elif guests.guest:
        try:
            guests.guest.run("\n".join(resets))
        except GuestError:
            guests.discard()
            raise
