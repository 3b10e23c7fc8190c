# SPDX-License-Identifier: GPL-2.0
"""libtlbmalloc.so on bookworm's and trixie's glibc. Only the last few tests need a guest.

A shootdown cannot be told from another process's, so the tests count what follows each: page
faults. `piles` is how many times a scenario faulted its whole pile of blocks in.
"""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from operate import CGROUPS, TO_VERSION_1

from lab import build
from lab.guest import Guest, Machine
from lab.initramfs import with_libraries

OUT = "/tmp/tlbmalloc"
LIBRARY = f"{OUT}/libtlbmalloc.so"
IN_GUEST = "/libtlbmalloc.so"
BLOCK = 130048
NOBODY = 65534
FAMILY = "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc pvalloc"
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -3, -4, -8


class Tree:
    def __init__(self, root):
        self.root = root
        self.out = Path(root + OUT)
        self.out.mkdir(exist_ok=True)
        for directory in ("/src/tools/tlbmalloc", "/src/tests/c/tlbmalloc"):
            make = ("make", "-s", build.JOBS, "-C", directory, f"O={OUT}", "WERROR=-Werror")
            build.run("chroot", root, *make)

    def execute(self, *command, preload=LIBRARY, env=(), **options):
        words = ["chroot", self.root, "env", "-C", OUT, f"LD_PRELOAD={preload}", *env, *command]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(list(map(str, words)), timeout=120, check=False, **options)

    def run(self, *arguments, program="scenario", says=None, **options):
        """Run a scenario, which must pass, and print `says` in one line or else nothing."""
        done = self.execute(f"./{program}", *arguments, **options)
        lines = done.stderr.decode().splitlines()
        assert done.returncode == 0, lines
        if says:
            assert len(lines) == 1, lines
            assert lines[0].startswith(f"libtlbmalloc: off in {program}: ") and says in lines[0]
        else:
            assert lines == []
        words = (word.split("=") for word in done.stdout.decode().split())
        return {key: float(value) for key, value in words}

    def is_off(self, says, **options):
        return self.run("count_threads", says=says, **options) == {"threads": 2}


@pytest.fixture(scope="session")
def trees():
    return {"bookworm": Tree("/bookworm"), "trixie": Tree("/")}


@pytest.fixture(params=["bookworm", "trixie"])
def tree(request, trees):
    return trees[request.param]


@pytest.mark.parametrize(
    "scenario",
    [
        ("thread_cycles", 4, BLOCK),
        ("thread_cycles", 4, 2000),
        ("main_cycles_beside_thread", 4, BLOCK),
        ("thread_cycles", 8, 1 << 20),
    ],
    ids=["listing", "small-blocks", "main-arena", "blocks-that-start-out-mapped"],
)
def test_arena_stops_shrinking_and_regrowing(tree, scenario):
    assert tree.run(*scenario, 20, preload="")["piles"] > 12
    assert tree.run(*scenario, 20)["piles"] < 5


def test_arena_of_several_heaps_keeps_them(tree):
    # glibc unmaps the second heap in each round whatever its trim threshold, which makes 10.
    assert tree.run("thread_cycles", 120, BLOCK, 20)["piles"] < 6


def test_release_while_an_arena_first_grows_does_not_cost_it_its_second_heap(tree):
    assert tree.run("thread_cycles", 120, BLOCK, 2)["piles"] < 1.2


@pytest.mark.parametrize(
    "options",
    [
        {"env": ["MALLOC_ARENA_MAX=1"]},
        {"env": ["GLIBC_TUNABLES=glibc.malloc.tcache_count=0"]},
        {"program": "scenario-fixed"},
        {"program": "scenario-linked", "preload": ""},
        {"preload": f"{LIBRARY}:{OUT}/early_threads.so"},
        {"preload": f"{LIBRARY}:{OUT}/ordinary_sizes.so"},
        {"preload": f"{LIBRARY}:{OUT}/later_glibc.so"},
    ],
    ids=[
        *("one-arena", "no-tcache", "no-pie", "linked", "thread-in-constructor"),
        *("sizes-of-glibc-2.43", "later-glibc"),
    ],
)
def test_works_with(tree, options):
    assert tree.run("thread_cycles", 4, BLOCK, 20, **options)["piles"] < 5
    tree.run("trim_after_burst", **options)


@pytest.mark.parametrize(
    "scenario",
    [
        "idle_after_burst",
        "ended_after_burst",
        "trim_after_burst",
        "busy_after_shrinking",
        "idle_with_hole",
        "calls_that_bypass_us",
    ],
)
def test_memory_goes_back(tree, scenario):
    tree.run(scenario)


def test_timer_sleeps_in_idle_program_and_wakes_for_a_free_by_another_thread(trees):
    trees["trixie"].run("freed_late_by_another")


def test_anchor_that_a_race_moved_up_keeps_nothing_below_it(tree):
    racing = f"{LIBRARY}:{OUT}/racing_realloc.so"
    tree.run("anchor_moved_to_the_top", preload=racing, env=["MALLOC_ARENA_MAX=1"])


def test_gaps_that_glibc_would_reuse_stay_resident(tree):
    assert tree.run("gaps_between_buffers")["faulted_mib"] < 10


def within_budget(ours, glibcs):
    return ours["peak_mib"] <= 1.25 * glibcs["peak_mib"] + 32


@pytest.mark.parametrize(
    "scenario",
    [
        "handover",
        f"turns 20 {BLOCK}",
        "turns 20 2000",
        f"turns 70 {1 << 20}",
        f"turns 60 {4 << 20}",
        f"turns_beside_untouched_block 20 {BLOCK}",
        "turns_that_write_late",
        "turns_that_leave_a_result",
        "sparse_tables_in_new_threads",
        "sparse_buffers_after_jobs malloc",
        "sparse_buffers_after_jobs calloc",
        "rounds_of_sparse_tables",
        f"job_then_own_mappings 60 {BLOCK} 60",
        f"job_then_own_mappings 60 {BLOCK} 1",
    ],
)
def test_peak_is_at_most_a_quarter_and_32_mib_over_glibcs(tree, scenario):
    ours, glibcs = (tree.run(*scenario.split(), preload=name) for name in (LIBRARY, ""))
    assert within_budget(ours, glibcs)


@pytest.mark.parametrize("member", FAMILY.split())
def test_growth_through_any_function_releases_other_arenas(tree, member):
    # It adds 40 MiB, beside a top of 40 MiB that must go.
    assert tree.run("grow_through", member)["rss_mib"] < 55


@pytest.mark.parametrize("env", [[], ["MALLOC_PERTURB_=85"]], ids=["plain", "perturbed"])
def test_calloc_clears_whatever_is_held(tree, env):
    tree.run("calloc_clears", env=env)


def test_errors_and_errno_are_glibcs(tree):
    tree.run("edges", preload="")
    tree.run("edges")


def test_contents_survive_releases(tree):
    tree.run("contents_survive")


@pytest.mark.parametrize("scenario", ["main_cycles", "main_cycles_after_thread"])
def test_without_threads_glibc_trims_and_adapts_as_ever(tree, scenario):
    assert tree.run(scenario, 4, BLOCK, 20)["piles"] > 18
    assert tree.run(scenario, 2, 2 << 20, 20)["piles"] < 3


def test_process_is_single_threaded_again_however_its_thread_ends(tree):
    tree.run("single_threaded_again")


def test_process_ends_with_last_thread_after_main_calls_pthread_exit(tree):
    assert tree.run("main_exits_first") == {"outlived": 1}


def test_takes_no_signal_and_changes_no_mask(tree):
    tree.run("signals")


def test_child_and_new_program_start_afresh(tree):
    assert tree.run("fork_and_exec") == {"threads": 3}


@pytest.mark.parametrize("other", ["", f"{OUT}/early_threads.so"], ids=["plain", "fork-handler"])
def test_fork_at_any_moment_leaves_no_lock_held(tree, other):
    tree.run("fork_at_any_moment", preload=f"{LIBRARY}:{other}")


def test_dlopen_and_dlclose_change_nothing(tree):
    tree.run("load_and_unload", LIBRARY, preload="", says="name the library first in LD_PRELOAD")


@pytest.mark.parametrize(
    ("parameter", "value", "trims"),
    [
        (M_TRIM_THRESHOLD, 1 << 17, True),
        (M_TRIM_THRESHOLD, 1 << 30, False),
        (M_TOP_PAD, 0, True),
        (M_MMAP_THRESHOLD, 1 << 20, True),
        (M_MMAP_MAX, 0, True),
    ],
)
def test_programs_own_threshold_wins(tree, parameter, value, trims):
    result = tree.run("own_mallopt", parameter, value, says="mallopt()")
    assert result["rss_mib"] < 4
    assert result["piles"] > 18 if trims else result["piles"] < 2


def test_other_mallopt_leaves_it_on(tree):
    assert tree.run("own_mallopt", M_ARENA_MAX, 4)["piles"] < 5


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("MALLOC_TRIM_THRESHOLD_=4096", "MALLOC_TRIM_THRESHOLD_"),
        ("GLIBC_TUNABLES=glibc.malloc.perturb=0:glibc.malloc.top_pad=0", "glibc.malloc.top_pad"),
    ],
)
def test_users_own_threshold_wins(tree, setting, name):
    assert tree.is_off(f"sets {name}; unset it", env=[setting])


def test_steps_aside_for_another_allocator(tree):
    assert tree.is_off("another malloc comes first", program="scenario-own")
    assert tree.is_off("another malloc comes first", preload=f"{OUT}/own_malloc.so:{LIBRARY}")
    assert tree.is_off("allocator of its own", preload=f"{LIBRARY}:{OUT}/own_malloc.so")
    debugging = {"preload": f"{LIBRARY}:libc_malloc_debug.so.0", "env": ["MALLOC_CHECK_=3"]}
    assert tree.is_off("allocator of its own", **debugging)


def test_steps_aside_on_a_glibc_that_trims_otherwise(tree):
    assert tree.is_off("does not trim as expected", preload=f"{LIBRARY}:{OUT}/deaf_mallopt.so")


def test_glibc_still_adapts_its_mmap_threshold_after_a_failed_trial(tree):
    options = {"preload": f"{LIBRARY}:{OUT}/deaf_mallopt.so", "says": "does not trim as expected"}
    assert tree.run("thread_cycles", 2, 2 << 20, 20, **options)["piles"] < 3


def test_steps_aside_without_proc(tree):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    command = [*hidden, "env", f"LD_PRELOAD={LIBRARY}", "./scenario", "edges"]
    done = tree.execute(*command, preload="")
    assert done.returncode == 0 and b"mount /proc" in done.stderr


def test_steps_aside_under_an_address_space_limit(tree):
    limited = ["prlimit", f"--as={8 << 30}", "env", f"LD_PRELOAD={LIBRARY}"]
    assert tree.is_off("ulimit -v", preload="", env=limited)


def test_needs_no_root_and_steps_aside_in_a_privileged_program(tree):
    program = shutil.copy(tree.out / "scenario-linked", tree.out / "scenario-setgid")
    try:
        os.chown(program, -1, NOBODY)
    except OSError:
        pytest.skip("the lab runs in a user namespace with one user")
    os.chmod(program, 0o2755)
    assert tree.is_off("gained privileges", program="scenario-setgid", preload="")
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    assert tree.run("thread_cycles", 4, BLOCK, 20, env=as_nobody)["piles"] < 5


def test_message_goes_neither_into_a_reused_descriptor_nor_into_a_broken_pipe(tree):
    tree.run("stderr_reused")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as broken:
        done = tree.execute("./scenario", "own_mallopt", M_TOP_PAD, 0, stderr=broken)
    assert done.returncode == 0


@pytest.mark.parametrize(
    "command",
    ["sort --parallel=4 text", "xz -0 -T4 --block-size=256K -c text"],
    ids=["sort", "xz"],
)
def test_real_program_gives_the_same_output(tree, command):
    # sort starts a thread only from 128K lines.
    (tree.out / "text").write_text(random.Random(1).randbytes(300000).hex("\n", 2))
    stock, ours = (tree.execute(*command.split(), preload=name) for name in ("", LIBRARY))
    assert (stock.returncode, ours.returncode, ours.stderr) == (0, 0, b"")
    assert ours.stdout == stock.stdout != b""


def test_needs_only_libc_and_installs_under_prefix(tree):
    headers = tree.execute("objdump", "-p", LIBRARY, preload="").stdout.decode().splitlines()
    assert [line.split()[1] for line in headers if "NEEDED" in line] == ["libc.so.6"]

    make = ["make", "-C", "/src/tools/tlbmalloc", f"O={OUT}", f"DESTDIR={OUT}/root", "PREFIX=/opt"]
    assert tree.execute(*make, "install", preload="").returncode == 0
    assert (tree.out / "root/opt/lib/latr/libtlbmalloc.so").is_file()
    assert tree.execute(*make, "uninstall", preload="").returncode == 0
    assert list((tree.out / "root/opt/lib").iterdir()) == []


class Limited:
    """trixie's build in a guest, whose cgroups and huge pages the tests may set."""

    def __init__(self, guest):
        self.guest = guest

    def run(self, scenario, preload=IN_GUEST, first=""):
        script = f"{first}\nLD_PRELOAD={preload} exec /scenario {scenario} 2>&1"
        words = (word.split("=") for word in self.guest.run(f"sh -ec '{script}'").split())
        return {key: float(value) for key, value in words}

    def run_below(self, limit, mib, scenario):
        """The limit is on the cgroup above the program's own."""
        outer = str(Path(limit).with_name(f"outer{mib}"))
        self.guest.run(f"mkdir -p {outer}/inner; echo {mib}M >{outer}/{Path(limit).name}")
        return self.run(scenario, first=f"echo $$ >{outer}/inner/cgroup.procs")


@pytest.fixture(scope="module")
def limited(trees):
    """Not the suite's guest, as it needs no module. Only 6.1 has version 1 of the controller."""
    files = with_libraries(f"{OUT}/scenario")
    files |= {"scenario": Path(OUT, "scenario"), IN_GUEST.lstrip("/"): Path(LIBRARY)}
    machine = Machine(cmdline="transparent_hugepage=always")
    with Guest(build.kernels("6.1")[0], machine, files) as guest:
        yield Limited(guest)


def test_idle_arenas_get_no_huge_pages(limited):
    first = "export MALLOC_ARENA_MAX=64"
    runs = (limited.run("idle_arenas_with_huge_pages", name, first) for name in (IN_GUEST, ""))
    assert within_budget(*runs)


@pytest.mark.parametrize("version", [2, 1])
def test_program_that_fits_its_cgroup_on_glibc_still_does(limited, version):
    limit = "/sys/fs/cgroup/memory.max"
    if version == 1:
        limit = "/sys/fs/cgroup/memory/memory.limit_in_bytes"
        limited.guest.run(f"(cd {CGROUPS}; rmdir outer*/inner outer* || true){TO_VERSION_1}")
    assert limited.run_below(limit, 28, f"turns 20 {BLOCK}")["peak_mib"] > 20
    assert limited.run_below(limit, 64, f"job_then_reserved_memory 40 {BLOCK}")["peak_mib"] > 40
    assert limited.run_below(limit, 256, f"thread_cycles 4 {BLOCK} 20")["piles"] < 5
