# SPDX-License-Identifier: GPL-2.0
"""latrctl's configuration file, read by a build with AddressSanitizer and UBSan."""

import re
import subprocess
from base64 import b64encode
from functools import cache

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from machines import FEATURES, LATR, on
from operate import one_kernel
from properties import TUNABLES, damaged, examples, near

from lab import build

DEFAULTS = {"budget_kb": 4096, "deadline_ms": 40, "dontneed_max_kb": 2048, "policy": "auto"}


@cache
def sanitized():
    out = build.BUILD / "sanitized"
    out.mkdir(parents=True, exist_ok=True)
    flags = "CFLAGS=-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
    build.run("make", "-C", "tools/latrctl", f"O={out}", flags, "LDFLAGS=")
    return out / "latrctl"


def read(content):
    """How the file reads, or None; and the numbers of the lines that have a mistake."""
    # latrctl leaves its memory to exit().
    options = {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
    command = [sanitized(), "apply", "--check", "/dev/stdin"]
    done = subprocess.run(command, input=content, capture_output=True, env=options, timeout=60)
    assert done.returncode in (0, 1), done.stderr
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", (done.stdout + done.stderr).decode())
    mistakes = [
        int(n) for n in re.findall(rb"(?m)^latrctl: /dev/stdin:(\d+): (?!note)", done.stderr)
    ]
    assert bool(done.returncode) == bool(mistakes) == (not done.stdout)
    return (None if mistakes else done.stdout.partition(b"\n")[2]), mistakes


def settings_in(report):
    pairs = (line.strip(" ").split(" = ", 1) for line in report.decode().split("\n")[:-1])
    return sorted((key, value[1:-1] if value[0] in "'\"" else value) for key, value in pairs)


names = st.text("ab.-_@:\\#;='é😀 ", min_size=1, max_size=6).filter(lambda name: name.strip(". "))
paths = st.lists(names, min_size=1, max_size=3).map("/".join).filter(lambda path: " /" not in path)


@st.composite
def settings(draw):
    """Valid pairs of key and value, in any order."""
    single = {key: st.integers(*TUNABLES[key]).map(str) for key in TUNABLES}
    single["policy"] = st.sampled_from(["auto", "always"])
    single["enabled"] = st.sampled_from(["yes", "no"])
    single["features"] = st.lists(st.sampled_from(FEATURES), min_size=1, unique=True).map(", ".join)
    pairs = list(draw(st.fixed_dictionaries({}, optional=single)).items())
    for key, top in ("cgroup", "/in/"), ("exclude_cgroup", "/out/"):
        pairs += [(key, top + path) for path in draw(st.lists(paths, max_size=3, unique=True))]
    return draw(st.permutations(pairs))


@st.composite
def typed(draw, pair):
    """A setting as somebody might type it."""
    key, value = pair
    gap = st.sampled_from(["", " ", "\t", "  ", "\u00a0"])
    key = draw(st.sampled_from([key, key.upper(), key.title(), key.replace("_", "-")]))
    if re.search(" [#;]| $", value) or draw(st.booleans()):
        value = f'"{value}"'
    comment = draw(st.sampled_from(["", " # a = 'b", "\t; why"]))
    return f"{draw(gap)}{key}{draw(gap)}={draw(gap)}{value}{draw(gap)}{comment}"


@st.composite
def saved(draw, lines):
    """Lines as some editor might save them."""
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    mark, encoding = draw(
        st.sampled_from([("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in (8, "16-le", "16-be"))])
    )
    return (mark + end.join(lines) + draw(st.sampled_from(["", end]))).encode(encoding)


def with_defaults(pairs):
    defaults = {"enabled": "no", "features": "default", **DEFAULTS}
    return sorted(
        pairs + [(key, str(defaults[key])) for key in defaults.keys() - dict(pairs).keys()]
    )


typed_lines = settings().flatmap(lambda pairs: st.tuples(*map(typed, pairs)))
files = typed_lines.flatmap(saved)


@examples(400)
@given(pairs=settings(), data=st.data())
def test_valid_file_reads_as_it_was_meant_and_its_report_reads_the_same(pairs, data):
    report, _ = read(data.draw(saved([data.draw(typed(pair)) for pair in pairs])))
    assert settings_in(report) == with_defaults(pairs)
    assert read(report) == (report, [])


@examples(800)
@given(content=damaged(files) | damaged(damaged(files)) | st.binary())
def test_any_bytes_are_taken_or_refused_by_line(content):
    report, mistakes = read(content)
    assert all(1 <= line <= 1 + content.count(b"\n") + content.count(b"\r") for line in mistakes)
    assert report is None or read(report)[0] == report


MISTAKES = ["colour = red", "enabled", "= 1", "cgroup = /a/..", "cgroup = '/a", "cgroup ="]


@examples(200)
@given(lines=typed_lines, mistake=st.sampled_from([*MISTAKES, "# \0"]), data=st.data())
def test_mistake_is_found_on_its_own_line(lines, mistake, data):
    at = data.draw(st.integers(0, len(lines)))
    assert read(data.draw(saved([*lines[:at], mistake, *lines[at:]]))) == (None, [at + 1])


@examples(150)
@given(key=st.sampled_from(list(TUNABLES)), number=near(0, 4, 16, 10000, 2**20))
def test_number_is_taken_only_within_its_range(key, number):
    report, _ = read(f"{key} = {number}".encode())
    least, most = TUNABLES[key]
    assert bool(report) == (least <= number <= most)
    assert not report or (key, str(number)) in settings_in(report)


@examples(150)
@given(text=st.text(st.sampled_from("a😀\ud83d\ude00"), max_size=4), order=st.sampled_from("lb"))
@example(text="\ud83da", order="l")
def test_broken_utf_16_is_refused(text, order):
    content = f"\ufeffcgroup = /{text}".encode(f"utf-16-{order}e", "surrogatepass")
    try:
        expected = read(content.decode("utf-16").encode())
    except UnicodeDecodeError:
        expected = None, [1]
    assert read(content) == expected


@pytest.fixture
def hookless(guest):
    """A lease's exclusion keeps the hooks away, which take seconds to come and go."""
    guest.run("insmod /latr.ko; (echo exclude system; exec sleep 9999) >/proc/latr_lease &")
    return guest


@one_kernel
@on("unloaded")
@examples(60)
@given(content=files | damaged(files))
@example(content=b"enabled=1\n" + b"".join(b"cgroup = /%038d\n" % n for n in range(64)))
def test_module_gets_all_that_the_check_shows_or_nothing(hookless, content):
    show = f"cd {LATR}; cat {' '.join(TUNABLES)} scope"
    before = hookless.run(show)
    hookless.run(f"echo {b64encode(content).decode()} | base64 -d >/tmp/conf")
    applied = hookless.attempt("latrctl apply /tmp/conf")
    report, _ = read(content)
    assert applied.status == (report is None)
    if report is None:
        assert hookless.run(show) == before
        return
    pairs = settings_in(report)
    now = hookless.run(f"{show}; echo end").split("\n")
    assert now[:3] == [dict(pairs)[key] for key in TUNABLES]
    on_now = ("enabled", "yes") in pairs
    assert any(line.startswith("feature") for line in now) == on_now
    for key, verb, counts in ("cgroup", "include", on_now), ("exclude_cgroup", "exclude", True):
        wanted = [f"{verb} cgroup {value}" for name, value in pairs if name == key and counts]
        found = [line for line in now if re.match(f"{verb} (cgroup|pattern)", line)]
        found = sorted(line.replace(" pattern ", " cgroup ", 1) for line in found)
        # The report spells out a control character or a stray byte.
        assert len(found) == len(wanted) and (found == wanted or b"\\x" in report)
