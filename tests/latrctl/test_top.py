# SPDX-License-Identifier: GPL-2.0
"""latrctl top, fed by a stand-in for bpftrace. slow/top.py runs it on real kernels."""

import json
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from lab import build

# A name that tries to end its entry, and to clear the screen.
HOSTILE = ']: 9\n\033[2J"'
# The hints of top/top.h, and the flags of a mapping.
UNMAP, PURGE, FREE, LARGE, NOTIFIER, ZERO_PAGE, REFUSED, KTHREAD, WATCHED, REPROTECTS, HUGE = (
    1 << bit for bit in range(11)
)
WASTEFUL, BYSTANDER = 0x800, 0x1000
READ, WRITE, SHARED, OTHER_FLAGS, DRIVER, FILE = 0x1, 0x2, 0x8, 0x70, 0x400, 1 << 62
GONE = 4194305  # No process has this ID.


def message(kind, data):
    return json.dumps({"type": kind, "data": data}) + "\n"


READY, END = message("printf", "ready\n"), message("printf", "end\n")


def entries(pid, hints, name, functions, count, flags=WRITE, newline="\n    "):
    """`count` shootdowns that each reached 3 CPUs and took 2 microseconds."""
    stack = newline + "".join(f"{function}+12{newline}" for function in functions.split())
    head, tail = struct.unpack("2q", name.encode(errors="surrogateescape").ljust(16, b"\0"))
    key = f"{pid << 16 | hints},{flags | OTHER_FLAGS},0,{head},{tail},{stack}"
    values = {f"{measure},{key}": count * each for measure, each in enumerate((1, 3, 2000))}
    return message("map", {"@odd": values})


def fallbacks(pid, reason, count):
    return message("map", {"@why_odd": {f"{pid},fallback_{reason}": count}})


SAMPLE = "".join(
    (
        entries(7, UNMAP, "web", "tlb_finish_mmu __vm_munmap", 60),
        entries(7, UNMAP, "web", "zap_pte_range.isra.0 __vm_munmap", 20),
        entries(7, FREE, "web", "do_madvise.part.0", 10),
        entries(9, 0, HOSTILE, "shrink_folio_list do_wp_page", 6),
        entries(9, 0, HOSTILE, "do_wp_page", 3),
        entries(9, 0, HOSTILE, "do_mmap_like", 1),
    )
)


@pytest.fixture
def top(tmp_path):
    """One write, under the size of a pipe's buffer, answers latrctl's first two requests."""

    def start(*arguments, sample=SAMPLE, script=None, module=None, **streams):
        """`module` has the files of /sys/kernel/latr. The file vmstat hides the host's faults."""
        (tmp_path / "vmstat").write_text("pgfault 0\n")
        (tmp_path / "output").write_text(READY + END + sample + END)
        script = f"/bin/cat {tmp_path}/output; exec /bin/sleep 60" if script is None else script
        if script:
            (tmp_path / "bpftrace").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bpftrace").chmod(0o755)
        for name, text in (module or {}).items():
            (tmp_path / "sys/kernel/latr" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sys/kernel/latr" / name).write_text(f"{text}\n")
        streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = ["env", "-i", f"PATH={tmp_path}", build.programs()["bin/latrctl"], "top"]
        mounts = f"mount --bind {tmp_path}/vmstat /proc/vmstat"
        mounts += f"; mount --bind {tmp_path}/sys /sys" if module else ""
        apart = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        command = [*apart, "sh", "-ec", f'{mounts}; exec "$@"', "sh", *command]
        return subprocess.Popen([*command, *arguments], text=True, **streams)

    return start


def report_of(top, sample, *options, **more):
    out, err = top("--json", *options, "0.01", sample=sample, **more).communicate()
    assert out, err
    return json.loads(out)


def test_json_adds_up_by_process_and_cause(top):
    report = json.loads(top("--json", "0.01").communicate()[0])
    assert (report["shootdowns"], report["ipis"], report["wait_seconds"]) == (100, 300, 0.0002)
    assert (report["removable_share"], report["opt_in_share"]) == (0.76, 0.1)
    assert {cause: tally["shootdowns"] for cause, tally in report["causes"].items()} == {
        "munmap": 80,
        "madv-free": 10,
        "reclaim": 6,
        "copy-on-write": 3,
        "other": 1,
    }
    web, hostile = report["processes"]
    assert (web["pid"], web["name"], web["shootdowns"]) == (7, "web", 90)
    assert web["causes"]["munmap"]["removable_share"] == 0.75
    assert (hostile["name"], hostile["shootdowns"]) == (']: 9\n\033[2J"', 10)


def test_table_shows_names_as_text(top):
    table = top("0.01").communicate()[0]
    assert "munmap 89%, madv-free 11%" in table
    assert r"9 ]: 9\x0a\x1b[2J" in table
    assert "\033" not in table


@pytest.mark.parametrize("name", [r"app\x2dfoo", r"caf\xc3\xa9", "café", r"a\x00b", " a, b", ""])
def test_name_is_shown_as_it_is(top, name):
    sample = entries(7, UNMAP, name, "__vm_munmap", 1)
    assert report_of(top, sample)["processes"][0]["name"] == name


def test_json_is_valid_and_harmless_whatever_the_name(top):
    sample = entries(7, UNMAP, "a\udcff\x9b\u202e/\udcc3", "__vm_munmap", 1)
    out = top("--json", "0.01", sample=sample).communicate()[0]
    assert out.isascii()
    assert json.loads(out)["processes"][0]["name"] == "a\ufffd\x9b\u202e/\ufffd"


@pytest.mark.parametrize("newline", ["\n    ", r"\n        ", "\n"], ids=["0.17", "0.23", "0.24"])
def test_stack_is_read_as_each_bpftrace_prints_it(top, newline):
    sample = entries(7, UNMAP, "web", "tlb_finish_mmu __vm_munmap", 1, newline=newline)
    assert list(report_of(top, sample)["causes"]) == ["munmap"]


@pytest.mark.parametrize(("more", "cause"), [(0, "copy-on-write"), (BYSTANDER, "munmap")])
def test_write_to_the_zero_page_is_known_without_its_stack(top, more, cause):
    sample = entries(7, ZERO_PAGE | more, "ld", "tlb_finish_mmu __vm_munmap", 1)
    assert list(report_of(top, sample)["causes"]) == [cause]


def test_other_messages_are_passed_over(top):
    noise = message("lost_events", {"events": 1}) + "\n" + message("map", {"@turn": 1})
    assert report_of(top, noise + SAMPLE)["shootdowns"] == 100


@pytest.mark.parametrize("sample", ['{"type": "map", \n', message("map", {"@odd": {"0,x": 1}})])
def test_output_that_cannot_be_read_is_an_error(top, sample):
    out, err = top("--json", "0.01", sample=sample).communicate()
    assert not out
    assert "cannot read this bpftrace's output" in err


@pytest.mark.parametrize(
    ("hints", "functions", "flags", "expected"),
    [
        (UNMAP, "__vm_munmap", WRITE | FILE, "default"),
        (UNMAP, "__vm_munmap", SHARED | FILE, "shared_write"),
        (UNMAP, "__vm_munmap", SHARED | WRITE | FILE, "shared_write"),
        (UNMAP, "__vm_munmap", DRIVER, "mapping"),
        (UNMAP | LARGE, "__vm_munmap", WRITE, "too_large"),
        (UNMAP | NOTIFIER, "__vm_munmap", WRITE, "default"),
        (PURGE | NOTIFIER, "do_madvise", WRITE, "notifier"),
        (UNMAP | REFUSED, "__vm_munmap", WRITE, None),
        (PURGE, "do_madvise", WRITE, "opt-in"),
        (FREE, "do_madvise", WRITE, "opt-in"),
        (PURGE, "do_madvise", 0, "default"),
        (PURGE, "do_madvise", READ, "page"),
        (PURGE | HUGE, "do_madvise", WRITE, "page"),
        (PURGE, "do_madvise", WRITE | FILE, "mapping"),
        (PURGE | LARGE, "do_madvise", WRITE, "too_large"),
        (PURGE | REPROTECTS, "do_madvise", WRITE, None),
        (PURGE | REFUSED, "do_madvise", WRITE, None),
        (PURGE, "latr_tlb_flush_mm do_madvise", WRITE, None),
        (ZERO_PAGE, "do_wp_page", 0, "default"),
        (ZERO_PAGE | WASTEFUL, "do_wp_page", 0, "policy"),
        (PURGE | WASTEFUL, "do_madvise", WRITE, "policy"),
        (WASTEFUL, "shrink_folio_list shrink_node", 0, "policy"),
        (0, "do_wp_page", 0, None),
        (0, "folio_mkclean ext4_writepages", 0, "default"),
        (0, "folio_mkclean nfs_writepages", 0, None),
        (0, "shrink_folio_list shrink_node", 0, "default"),
        (0, "shrink_folio_list reclaim_pages do_madvise", 0, None),
    ],
)
def test_prediction(top, hints, functions, flags, expected):
    (process,) = report_of(top, entries(7, hints, "web", functions, 5, flags))["processes"]
    shares = {"default": (1, 0), "opt-in": (1, 1)}
    assert (process["removable_share"], process["opt_in_share"]) == shares.get(expected, (0, 0))
    reasons = [(each["reason"], each["observed"]) for each in process["fallbacks"]]
    assert reasons == ([] if expected in (*shares, None) else [(expected, False)])


@pytest.mark.parametrize(
    ("scope", "dontneed", "removable"),
    [
        ("feature default\ninclude system", "off", {"madvise"}),
        ("feature default\nfeature dontneed\ninclude system", "on", set()),
        ("feature default\ninclude system", "on", {"madvise"}),
        ("feature default\ninclude system", "unsupported", set()),
        ("feature default\ninclude cgroup /\nwith feature dontneed\ninclude system", "on", set()),
        ("feature default\ninclude pid 1", "off", {"madvise", "munmap"}),
        (f"feature default\ninclude system\nexclude pid {GONE}", "off", set()),
    ],
)
def test_what_remains_under_a_feature_is_not_removable(top, scope, dontneed, removable):
    module = {"enabled": 1, "scope": scope}
    module |= {"features/munmap/state": "on", "features/dontneed/state": dontneed}
    sample = entries(GONE, UNMAP, "web", "__vm_munmap", 5)
    sample += entries(GONE, PURGE, "web", "do_madvise", 5)
    causes = report_of(top, sample, module=module)["causes"]
    assert {cause for cause, tally in causes.items() if tally["removable_share"]} == removable


def test_every_reason_of_the_module_has_words(top):
    sources = "".join(path.read_text() for path in (build.SOURCE / "src").rglob("*.[ch]"))
    names = set(re.findall(r"\bfallback_([a-z_]+)\)", sources))
    assert {"too_large", "shared_write"} < names
    sample = SAMPLE + "".join(fallbacks(9, name, 1) for name in (*names, "from_the_future"))
    found = report_of(top, sample)["processes"][1]["fallbacks"]
    assert {each["reason"] for each in found if each["why"]} == names
    assert len(found) == len(names) + 1


def test_table_gives_each_reason_in_words_once_with_its_cure(top):
    sample = entries(8, 0, "sh", "do_wp_page", 1)
    for pid in (7, 8):
        sample += entries(pid, PURGE | LARGE | REFUSED, "web", "do_madvise", 50)
    sample += fallbacks(7, "too_large", 50) + fallbacks(8, "too_large", 50)
    table = " ".join(top("0.01", sample=sample).communicate()[0].split())
    assert len(re.findall(r"web [\d.%+ ]+ madvise - Falls back \d+/s \(too_large\)", table)) == 2
    assert table.count("dontneed_max_kb too for madvise") == table.count("as above") == 1
    assert re.search("unless you change what is named above.*latrctl tune", table)


def test_table_has_the_counters_words_and_the_share_of_the_defaults(top):
    sample = entries(1, 0, "web", "do_wp_page", 300) + entries(1, 0, "web", "mmap_region", 200)
    table = " ".join(top("0.01", sample=sample).communicate()[0].split())
    assert "fault 60%, map_fixed 40%" in table
    assert "DEFAULT OPT-IN" in table
    assert table.endswith("Nothing to gain: latr cannot remove these shootdowns.")

    sample += entries(1, UNMAP, "web", "__vm_munmap", 100)
    sample += entries(1, PURGE, "web", "do_madvise", 400)
    finding = report_of(top, sample)["advice"]["finding"]
    assert "about 50%" in finding and "its defaults remove 10%" in finding


def stack(functions, frames, count, caller="0", file=""):
    """Of process 7, as bpftrace 0.23 prints it."""
    name = ",".join(map(str, struct.unpack("4q", file.encode().ljust(32, b"\0"))))
    kernel = "".join(f"\n    {function}+12" for function in functions.split())
    user = "".join(f"\n\t7f00 {frame}" for frame in frames)
    key = f"{7 << 16},{int(bool(file))},{name},{kernel}\n,{caller},{user}\n"
    return message("map", {"@at_odd": {key: count}})


def test_stacks_name_the_programs_functions_and_the_mapping(top, tmp_path):
    libc, main = "munmap+11 (/lib/libc.so.6)", "main+4 (/bin/web)"
    sample = entries(7, 0, "web", "__vm_munmap", 70) + entries(7, 0, "web", "do_wp_page", 30)
    sample += stack("__vm_munmap", [libc, main], 40, "Cache<a, b>::drop()", "a;b.db")
    sample += stack(
        "__vm_munmap", [libc, main.replace("4", "9")], 30, "Cache<a, b>::drop()", "a;b.db"
    )
    sample += stack(
        "do_wp_page", ["0x7f00 (/lib/libz.so.1)", "0x8 ([unknown])", "0 ([unknown])"], 30
    )

    unmap, fault = report_of(top, sample, "--stacks")["processes"][0]["stacks"]
    frames = ["munmap", "Cache<a, b>::drop()", "main"]
    assert unmap == {"shootdowns": 70, "cause": "munmap", "mapping": "a;b.db", "frames": frames}
    assert (fault["mapping"], fault["frames"]) == ("anonymous memory", ["[libz.so.1]"])

    table = top(f"--folded={tmp_path}/folded", "0.01", sample=sample).communicate()[0]
    assert "70% munmap in a;b.db: munmap < Cache<a, b>::drop() < main" in table
    assert (tmp_path / "folded").read_text().splitlines() == [
        "web;main;Cache<a, b>::drop();munmap;munmap_[k];a:b.db 70",
        "web;[libz.so.1];fault_[k];anonymous memory 30",
    ]


def test_part_of_a_huge_page_has_a_cure(top):
    report = report_of(top, entries(1, PURGE | HUGE, "web", "do_madvise", 500))
    assert "try `madvise`" in report["processes"][0]["fallbacks"][0]["cure"]


@pytest.mark.parametrize(
    ("sample", "command"),
    [
        (entries(1, UNMAP, "web", "__vm_munmap", 999), "--pid 1"),
        (entries(1, PURGE, "web", "do_madvise", 999), "--pid 1"),
        (entries(1, KTHREAD, "kswapd0", "shrink_node", 999), "--system"),
        (entries(GONE, UNMAP, "a b", "__vm_munmap", 999), "-- 'a b' ARGUMENTS"),
        (
            entries(GONE, 0, "busier", "mprotect_fixup", 9999)
            + entries(1, UNMAP, "web", "__vm_munmap", 999)
            + entries(1, PURGE, "web", "do_madvise", 9),
            "--pid 1",
        ),
    ],
    ids=["process", "purges", "kernel", "ended", "most_removable"],
)
def test_advice_is_the_command_to_try(top, sample, command):
    assert report_of(top, sample)["advice"]["command"] == f"modprobe latr && latrctl tune {command}"


def test_a_few_removable_shootdowns_are_nothing_to_gain(top):
    report = json.loads(top("-j", "0.2", sample=entries(1, 0, "a", "__vm_munmap", 1)).stdout.read())
    assert report["advice"]["command"] is None
    assert report["advice"]["finding"].startswith("Nothing to gain")


def test_many_page_faults_are_worth_a_try_without_shootdowns(top, tmp_path):
    rise = f"while :; do echo pgfault $((faults += 100000)) 1<>{tmp_path}/vmstat; done"
    script = f"/bin/cat {tmp_path}/output; {rise}"
    advice = json.loads(top("-j", "0.2", sample="", script=script).communicate()[0])["advice"]
    assert "page faults a second, and refill and prefault" in advice["finding"]


def test_pid_filter_leaves_out_the_others_everywhere(top):
    sample = SAMPLE + entries(GONE, UNMAP | WATCHED, "child", "__vm_munmap", 500)
    report = report_of(top, sample, "--pid=1")
    assert [process["name"] for process in report["processes"]] == ["child"]
    assert report["shootdowns"] == 500
    assert report["advice"]["command"].endswith("tune --pid 1")
    assert "there is no process" in top(f"--pid={GONE}").communicate()[1]


def read_through(terminal, marker):
    seen = b""
    while marker not in seen:
        seen += os.read(terminal, 1)
    return seen


def test_small_screen_keeps_the_advice(top):
    sample = "".join(entries(pid, UNMAP, "web", "__vm_munmap", 999) for pid in range(1, 15))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (14, 60))
    with top("0.01", sample=sample, stdin=theirs, stdout=theirs) as process:
        frame = read_through(ours, b"latrctl tune --pid 1").decode()
        process.kill()
    lines = re.sub(r"\033\[[?\d]*\w", "", frame).splitlines()
    assert len(lines) == 14
    assert max(map(len, lines)) <= 60


def test_error_in_live_view_restores_the_terminal_first(top, tmp_path):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    script = f"/bin/cat {tmp_path}/output; read -r _ <{tmp_path}/go; echo broken >&2; exit 1"
    os.mkfifo(tmp_path / "go")
    process = top("0.01", script=script, stdin=theirs, stdout=theirs, stderr=theirs)
    assert b"\033[?1049h" in read_through(ours, b" web ")
    (tmp_path / "go").write_text("\n")
    assert b"\033[?1049l" in read_through(ours, b"bpftrace: broken")
    assert process.wait() == 1
    assert termios.tcgetattr(theirs) == before


def test_missing_bpftrace_names_the_cure(top):
    process = top("--json", script="")
    out, err = process.communicate()
    assert (process.returncode, out) == (1, "")
    assert "apt install bpftrace" in err
