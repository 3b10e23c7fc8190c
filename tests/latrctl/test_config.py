# SPDX-License-Identifier: GPL-2.0
"""The configuration file, `latrctl apply`, and the switch on the kernel's command line."""

import re
import resource
from pathlib import Path

import pytest
from conftest import close_guest
from machines import HOOKS, LATR, on
from operate import CGROUPS, EVERYONE, latrctl, lazy, one_kernel, scope_of

from lab import build
from lab.guest import Guest, Machine

SAMPLE = Path("tools/latrctl/latr.conf")
RELEASED = sorted(Path("tests/latrctl/released").iterdir())
MAX_BYTES = 4 << 20
CLEAN = """\
enabled = yes
features = munmap, dontneed
cgroup = /Café 😀/a#b
exclude_cgroup = /jail
budget_kb = 512
[/pod[0-9]]
features = default, dontneed
policy = always
"""
MEANING = CLEAN.replace("512\n", "512\ndeadline_ms = 40\ndontneed_max_kb = 2048\npolicy = auto\n")
SPELLINGS = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "case": re.sub(r"(?m)^[^/\n]+", lambda words: words[0].upper(), CLEAN).encode(),
    "spaces": CLEAN.replace(" = ", "\t=\u00a0 ").replace("\n", " \t\n\n  ").encode(),
    "tight": CLEAN.replace(" = ", "=").replace(", ", ",").encode(),
    "no_final_newline": CLEAN.strip().encode(),
    "comments": f"# a = b\n{CLEAN}".replace("\n", " # why\n").encode(),
    "semicolons": f"; a = b\n{CLEAN}".replace("\n", " ; why\n").encode(),
    "no_break_spaces": CLEAN.replace("\n", " # why\n").replace(" ", "\u00a0").encode(),
    "quotes": re.sub(r"= (.*)", r'= "\1" # why', CLEAN).encode(),
    "curly_quotes": re.sub(r"= (.*)", "= \u201c\\1\u201d # why", CLEAN).encode(),
    "named_section": CLEAN.replace("[/pod[0-9]]", '[ Cgroup "/pod[0-9]" ] # see [1]').encode(),
    "opt_in_alone": CLEAN.replace("default, ", "").encode(),
    "converted_twice": CLEAN.replace("\n", "\r\r\n").encode(),
    "mounted": CLEAN.replace("/jail", "/sys/fs/cgroup//jail/").encode(),
}


@pytest.fixture
def check(tmp_path):
    def run(content):
        (tmp_path / "my.conf").write_bytes(content)
        return latrctl("apply", "--check", "my.conf", cwd=tmp_path)

    return run


def meaning(result):
    assert result.returncode == 0, result.stderr
    return "".join(f"{line.strip()}\n" for line in result.stdout.splitlines()[1:])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_reads_like_a_clean_file(check, spelling):
    assert meaning(check(SPELLINGS[spelling])) == MEANING


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("enable = yes", "unknown key 'enable'"),
        ("enabled yes", "expected `key = value`"),
        ("[latr]", "names a cgroup by its path"),
        ("[/a", "does not end with ]"),
        ("[/a] policy = always", "does not end with ]"),
        ("[/jail/cell]", "would have no effect"),
        ("[/a, /b]", "several cgroups"),
        ("enabled = maybe", "takes yes or no"),
        ("enabled =", "takes yes or no"),
        ("enabled = 'yes", "closing quote"),
        ("Deadline_MS = 5", "set on line 1 already"),
        ("budget_kb = 4,096", "from 16 to 1048576"),
        ("budget_kb = 4M", "from 16 to 1048576"),
        ("budget_kb = -16", "from 16 to 1048576"),
        ("budget_kb = 18446744073709555712", "from 16 to 1048576"),
        ("policy = never", "takes auto or always"),
        ("policy = 1", "takes auto or always"),
        ("features = munmap, warp", "unknown feature 'warp'"),
        ("features = ,", "no feature is named"),
        ("cgroup =", "not a cgroup's path"),
        ("cgroup = /a/../b", "not a cgroup's path"),
        ("cgroup = /a, /b", "a line of its own"),
        ("cgroup = /jail/cell", "would have no effect"),
        ("cgroup = /" + "a" * 3000, "name a common parent"),
        ("enabled = y\0es", "not text"),
        ("\x1b[2J = 1", r"unknown key '\x1b[2J'"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_mistake_names_its_file_and_line(check, line, advice):
    result = check(f"deadline_ms = 9\r\nexclude_cgroup = /jail\r\n\r\n{line}\r\n".encode())
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(f"^latrctl: my.conf:4: .*{re.escape(advice)}", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0::/machine.slice", "/machine.slice"),
        ("\u201c/machine.slice\u201d", "/machine.slice"),
        ("\u2018/machine.slice\u2019", "/machine.slice"),
        ("\u201e0::/machine.slice\u201c", "/machine.slice"),
        ("`/machine.slice`", "/machine.slice"),
        ("/sys/fs/cgroup/system.slice/docker-*.scope/", "/system.slice/docker-*.scope"),
        (r"/machine.slice/machine-qemu\x2d*.scope", r"/machine.slice/machine-qemu\x2d*.scope"),
        ("/a,b/c d/e[f", "/a,b/c d/e[f"),
    ],
    ids=ascii,
)
def test_exclusion_reads_as_it_was_meant(check, typed, meant):
    assert f"exclude_cgroup = {meant}\n" in meaning(check(f"exclude_cgroup = {typed}".encode()))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("a.slice, b.slice", "several cgroups"),
        ("a.slice,b.slice", "several cgroups"),
        ("a.slice b.slice", "several cgroups"),
        ("a.slice;b.slice", "several cgroups"),
        ("docker, lxc", "several cgroups"),
        ("/docker,", "several cgroups"),
        ("/{a,b}.slice", "several cgroups"),
        ('["/a.slice"]', "several cgroups"),
        ('"/a.slice", "/b.slice"', "a line takes one value"),
        ("4:memory:/docker", "cgroup version 1"),
        ("1:name=systemd:/docker", "cgroup version 1"),
        ("/a.slice\u201d", "stray quotation mark"),
        ("/a.slice'", "stray quotation mark"),
        ('\u201c/a.slice"', "closing quote"),
        ("/a.slice#why", "a space before a comment"),
        ("/system.slice/docker-.*", "regular expression"),
        (r"/system.slice/docker-[0-9a-f]+\.scope", "regular expression"),
        ("^/machine.slice", "regular expression"),
        (r"/system.slice/docker-\*.scope", "escapes nothing"),
        ("/kubepods.slice/**/crio-*", "a rule for each depth"),
        ("/pod[[:digit:]]", "such as [0-9]"),
        ("/pod[0-9*", "has no ]"),
    ],
    ids=ascii,
)
def test_exclusion_that_would_exclude_nothing_is_refused(check, typed, cause):
    result = check(f"exclude_cgroup = {typed}".encode())
    assert result.returncode == 1
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("included", "excluded", "covered"),
    [
        ("/a/pod1/b", "/*/pod?", True),
        ("/a/pod-x*", "/a/pod*", True),
        ("/a/pod*", "/a", True),
        ("/a/pod*", "/a/pod?", False),
        ("/a/pod[12]", "/a/*1*", False),
        ("/a", "/a/*", False),
    ],
)
def test_inclusion_is_a_mistake_only_if_all_of_it_is_excluded(check, included, excluded, covered):
    result = check(f"cgroup = {included}\nexclude_cgroup = {excluded}".encode())
    assert (result.returncode, "would have no effect" in result.stderr) == (covered, covered)


@pytest.mark.parametrize("filler", [b"\r", b" ", b"\r "])
def test_largest_file_is_read_in_linear_time(tmp_path, filler):
    """It takes a fraction of a second, and many minutes if each line looks at all the rest."""
    last = b"budget_kb = 64"
    (tmp_path / "big").write_bytes(filler * ((MAX_BYTES - len(last)) // len(filler)) + last)

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    result = latrctl("apply", "--check", tmp_path / "big", preexec_fn=limit)
    assert "budget_kb = 64" in meaning(result)


def test_larger_file_is_refused_without_being_read_to_its_end(check):
    for result in check(b"\n" * (MAX_BYTES + 1)), latrctl("apply", "--check", "/dev/zero"):
        assert result.returncode == 1
        assert "is over 4 MiB" in result.stderr


def test_half_a_surrogate_pair_is_not_dropped(check):
    result = check("\ufeff\nbudget_kb = 1\ud83d28".encode("utf-16-le", "surrogatepass"))
    assert "my.conf:2: this is not text" in result.stderr


@pytest.mark.parametrize("value", ['"/a #b"', '"/a "', "'/a\" ;b'"])
def test_report_quotes_what_would_read_otherwise(check, value):
    assert f"cgroup = {value}\n" in meaning(check(f"cgroup = {value}".encode()))


@pytest.mark.parametrize("heading", ["cgroups/a", "cgroup /cgroups/a", 'Cgroup"/cgroups/a"'])
def test_only_the_whole_word_cgroup_may_lead_a_heading(check, heading):
    assert "[/cgroups/a]" in meaning(check(f"[{heading}]".encode()))


def test_sample_is_off_and_shows_the_defaults(check):
    defaults = meaning(check(b""))
    assert "enabled = no" in defaults
    assert meaning(check(SAMPLE.read_bytes())) == defaults
    uncommented = re.sub(r"(?m)^#(?=[\w[])", "", SAMPLE.read_text())
    settings, section = meaning(check(uncommented.encode())).split("[")
    assert re.sub(r".*cgroup.*\n", "", settings) == defaults
    assert section.endswith("]\nfeatures = default, dontneed\npolicy = always\n")


@pytest.mark.parametrize("sample", RELEASED, ids=lambda path: path.name)
def test_released_sample_means_what_it_meant(check, sample):
    assert meaning(check(sample.read_bytes())) == meaning(check(b""))
    uncommented = re.sub(r"(?m)^#(?=\w)", "", sample.read_text())
    settings = re.findall(r"(?m)^\w+ = .*", uncommented)
    assert len(settings) >= 8
    read = meaning(check(uncommented.encode())).splitlines()
    assert set(settings) <= set(read) <= {*settings, "policy = auto"}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("budget_kb = 64", "move it above line 1"),
        ("cgroup = /b", "move it above line 1"),
        ("features = munmap", "munmap is on or off for the whole machine"),
        ("features = warp", "unknown feature 'warp'"),
        ("Policy = auto", "set on line 2 already"),
        ("[/sys/fs/cgroup/a/]", "/a has a section on line 1 already"),
    ],
)
def test_mistake_in_a_section_names_its_line(check, line, advice):
    result = check(f"[/a]\npolicy = always\n{line}\n".encode())
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(f"^latrctl: my.conf:3: .*{re.escape(advice)}", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(("sections", "settings"), [(70, ""), (60, "features = dontneed,prefault")])
def test_more_sections_than_the_module_takes_are_refused(check, sections, settings):
    result = check("".join(f"[/{name}]\n{settings}\n" for name in range(sections)).encode())
    assert result.returncode == 1
    assert "name a common parent" in result.stderr


@one_kernel
def test_apply_replaces_every_setting_or_none(guest):
    settings = f"cd {LATR}; cat budget_kb deadline_ms policy scope"
    guest.run(f"""
        echo 77 >{LATR}/deadline_ms
        printf 'Enabled = Yes\\r\\ncgroup = /later\\r\\nbudget_kb = 512' >/etc/latr.conf
        latrctl apply; mkdir {CGROUPS}/later
    """)
    before = guest.run(settings)
    assert before.split()[:3] == ["512", "40", "auto"]
    assert scope_of(guest) == {"system": False, "cgroups": ["/later"]}
    assert (lazy(guest, "later"), lazy(guest)) == (True, False)

    result = guest.attempt("printf 'budget_kb = 64\\nenabled = ye' >/etc/latr.conf; latrctl apply")
    assert result.status == 1
    assert "/etc/latr.conf:2: " in result.err
    assert guest.attempt(": >/etc/latr.conf; su nobody -c 'latrctl apply'").status == 4
    assert guest.run(settings) == before
    guest.run(f"rm /etc/latr.conf; rmdir {CGROUPS}/later; {EVERYONE}")


@one_kernel
@on("unloaded")
def test_latrctl_and_the_module_agree_on_defaults_and_ranges(guest, check):
    guest.run("insmod /latr.ko")
    for key, default in re.findall(r"(\w+) = (\d+)", meaning(check(b""))):
        assert guest.run(f"cat {LATR}/{key}") == default
        assert guest.run(f"! echo 0 >{LATR}/{key}; cat {LATR}/error") in (
            check(f"{key} = 0".encode()).stderr
        )


@one_kernel
def test_write_is_never_taken_in_part_and_its_refusal_has_a_reason(guest):
    long_write = f"printf %04096d9 128 >/tmp/text; dd bs=8k if=/tmp/text of={LATR}/budget_kb"
    assert "shorter than 4096" in guest.run(f"! {{ {long_write}; }}; cat {LATR}/error")
    assert guest.run(f"cat {LATR}/budget_kb") == "4096"
    lease = "exec 9<>/proc/latr_lease; ! printf '{}' >&9; cat <&9"
    assert "NUL byte" in guest.run(lease.format(r"\0\n"))
    assert "(line 3)" in guest.run(lease.format(r"include system\n\nwarp"))


def check_kept_off(guest):
    for command in (
        "latrctl enable",
        "latrctl enable --pid 1 --features dontneed",
        "latrctl run -- true",
        f"echo 1 >{LATR}/enabled || ! cat {LATR}/error >&2",
        f"echo on >{LATR}/features/munmap/state || ! cat {LATR}/error >&2",
    ):
        result = guest.attempt(command)
        assert result.status == 1
        assert "latr.off=1 keeps latr off" in result.err
    assert "latr.off=1" in guest.run("echo enabled = yes >/tmp/on; latrctl apply /tmp/on")
    assert guest.run(f"cat {LATR}/enabled {HOOKS}") == "0"


@one_kernel
@on("unloaded")
def test_off_parameter(guest):
    guest.run("insmod /latr.ko off=1")
    check_kept_off(guest)


@one_kernel
@on("unloaded")
@pytest.mark.spoils_guest
def test_off_on_the_command_line_holds_for_insmod_too(kernel, kind):
    """It boots a guest of its own, so its marks place it where another is due anyway."""
    close_guest()
    files = {"bin/latrctl": build.programs()["bin/latrctl"], "latr.ko": build.module(kernel)}
    with Guest(kernel, Machine(cmdline="latr.off=0 latr.off=1 -- latr.off=0"), files) as guest:
        assert "latr.off=1" in guest.run("latrctl apply")
        guest.run("insmod /latr.ko")
        check_kept_off(guest)


def test_file_of_the_first_format_opens_whole(check):
    """That release's sample, with every key set."""
    text = re.sub(r"(?m)^#(?=\w)", "", Path("tests/latrctl/first_format.conf").read_text())
    settings = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert len(settings) == 8
    assert all(line in meaning(check(text.encode())) for line in settings)
