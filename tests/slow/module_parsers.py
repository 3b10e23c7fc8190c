# SPDX-License-Identifier: GPL-2.0
"""Whatever is written to the module is taken whole, as a model says, or changes nothing."""

import re
from base64 import b64decode, b64encode

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from machines import FEATURES, LATR, OPT_IN, on
from properties import TUNABLES, damaged, examples, near

pytestmark = on("unloaded")

PAGE = 4096
SWITCHES = ("enabled", *(f"features/{name}/state" for name in FEATURES))
# An exclusion keeps the hooks away, which take seconds to come and go.
NO_HOOKS = "exec 8<>/proc/latr_lease; echo exclude system >&8"
BEFORE = b"feature munmap\ninclude pid 1\nexclude cgroup /before\n"
NORMAL = {"budget_kb": b"4096\n", "deadline_ms": b"40\n", "dontneed_max_kb": b"2048\n"}
NORMAL |= {"policy": b"auto\n", "scope": BEFORE}
NO_PID = 2**22


@pytest.fixture
def loaded(guest):
    guest.run("insmod /latr.ko")
    return guest


def send(data, redirection):
    """A command that offers all of `data` in one write."""
    decode = f"echo {b64encode(data).decode()} | base64 -d >/tmp/data"
    return f"{decode}; dd status=none bs=64k if=/tmp/data {redirection} && echo 1 || echo 0"


def write(guest, name, data):
    """Start from NORMAL. Return whether the write was taken, all settings, and the reason."""
    reset = "; ".join(
        f"printf '{NORMAL[key].decode()}' >{key}" for key in {"scope", name} & {*NORMAL}
    )
    taken, dump = guest.run(f"""
        cd {LATR}; {NO_HOOKS}; {reset}
        {send(data, f">{name}")}
        for file in {" ".join(NORMAL)} error; do
            while IFS= read -r line; do printf '%s\\n' "$line"; done <$file; printf '\\0'
        done >/tmp/dump
        base64 -w0 /tmp/dump; {reset}
    """).split()
    *values, reason, _ = b64decode(dump).split(b"\0")
    return taken == "1", dict(zip(NORMAL, values, strict=True)), reason.strip()


def check(guest, name, data, changes):
    """`changes` is None if the write must be refused. Return the reason."""
    taken, values, reason = write(guest, name, data)
    assert (taken, not reason) == (changes is not None,) * 2
    assert values == NORMAL | (changes or {})
    return reason


def text_of(data):
    """None for what no file takes. C programs often write the NUL that ends their string."""
    text = data.removesuffix(b"\0")
    return None if b"\0" in text or len(text) >= PAGE else text


def anything_like(texts):
    return (texts | damaged(texts) | st.binary(max_size=20)).filter(len)


def test_no_writable_file_is_left_out(loaded):
    found = loaded.run(f"cd {LATR}; find . /sys/module/latr/parameters -type f -perm +222")
    assert {path.removeprefix("./") for path in found.split()} == {*NORMAL, *SWITCHES}


numbers = st.builds(
    lambda zeroes, number, end: b"0" * zeroes + b"%d" % number + end,
    st.sampled_from([0, 0, 0, 1, PAGE - 4]),
    near(0, 1, 4, 16, 10000, 2**20) | st.integers(0, 10000),
    st.sampled_from([b"", b"\n"]),
)


@examples(120)
@given(name=st.sampled_from(list(TUNABLES)), data=anything_like(numbers))
@example(name="budget_kb", data=b"0" * (PAGE - 3) + b"128 or so")
def test_tunable(loaded, name, data):
    least, most = TUNABLES[name]
    digits = re.fullmatch(rb"\+?(\d+)\n?", text_of(data) or b"")
    valid = digits and least <= int(digits[1]) <= most
    check(loaded, name, data, {name: b"%d\n" % int(digits[1])} if valid else None)


@examples(40)
@given(data=anything_like(st.sampled_from([b"auto", b"always", b"always\n"])))
def test_policy(loaded, data):
    word = re.fullmatch(rb"(auto|always)\n?", text_of(data) or b"")
    check(loaded, "policy", data, {"policy": word[1] + b"\n"} if word else None)


def is_pattern(path):
    """No **, every set closed within its name, and no named class in a set."""
    a_set = rb"\[[!^]?+\]?+(?:(?!\[[:.=])[^]/])*\]"
    return b"**" not in path and re.fullmatch(rb"(?:[^[]|%s)*" % a_set, path)


def scope_after(text):
    """What a scope reads back as, or None if it must be refused."""
    features, whole, rules, path_bytes = set(), set(), [], 0
    for line in filter(None, text.split(b"\n")):
        if line == b"feature default":
            features |= set(FEATURES) - OPT_IN
        elif match := re.fullmatch(rb"feature (%s)" % "|".join(FEATURES).encode(), line):
            features.add(match[1].decode())
        elif re.fullmatch(rb"(in|ex)clude system", line):
            whole.add(line)
        elif match := re.fullmatch(rb"((?:in|ex)clude pid) \+?0*([12])", line):
            rules.append(b"%s %s" % match.groups())
        elif match := re.fullmatch(rb"((?:in|ex)clude (?:cgroup|pattern)) (/[^\r]*)", line):
            if match[1].endswith(b"pattern") and not is_pattern(match[2]):
                return None
            names = [name for name in match[2].split(b"/") if name]
            if {b".", b".."} & set(names) or path_bytes + len(match[2]) >= 2560:
                return None
            path_bytes += sum(len(name) + 1 for name in names) + 1
            rules.append(b"%s /%s" % (match[1], b"/".join(names)))
        else:
            return None
    lines = [f"feature {name}".encode() for name in FEATURES if name in features]
    lines += sorted(whole, reverse=True) + rules
    return b"".join(line + b"\n" for line in lines) if len(rules) <= 64 else None


@examples(60)
@given(
    name=st.sampled_from(SWITCHES),
    data=anything_like(st.from_regex(rb"(0|1|on|off)\n?", fullmatch=True)),
)
def test_switch(loaded, name, data):
    word = (text_of(data) or b"").removesuffix(b"\n")
    feature = b"" if name == "enabled" else b"feature %s\n" % name.split("/")[1].encode()
    if word in (b"1", b"on"):
        changes = {"scope": scope_after(BEFORE + (feature or b"feature default\ninclude system"))}
    elif word in (b"0", b"off"):
        changes = {"scope": BEFORE.replace(feature or BEFORE, b"")}
    else:
        changes = None
    check(loaded, name, data, changes)


paths = st.lists(
    st.sampled_from([b"a", b"a b", b"", b"...", b"\xff\x1b%s", b"x" * 1278, b"x" * 1279]),
    max_size=3,
).map(lambda names: b"/" + b"/".join(names))
targets = (
    st.just(b"system")
    | st.sampled_from([1, 2, 1, 2, 0, -1, NO_PID, 2**32 + 1]).map(lambda pid: b"pid %d" % pid)
    | paths.map(lambda path: b"cgroup " + path)
    | st.text("a/*?[]!:-", max_size=6).map(lambda path: f"pattern /{path}".encode())
)
lines = (
    st.sampled_from([*FEATURES, "default"]).map(lambda name: f"feature {name}\n".encode())
    | st.builds(
        lambda *words: b"%s %s\n" % words, st.sampled_from([b"include", b"exclude"]), targets
    )
    | st.sampled_from([b"\n", b"include pid 1\n" * 63, b"include system\n" * 136])
)


def names_only_known_processes(data):
    """Damage may hit upon some other task of the guest, of which the model knows nothing."""
    return not any(2 < int(pid) < NO_PID for pid in re.findall(rb"pid \+?(\d+)", data))


scopes = anything_like(st.lists(lines, max_size=6).map(b"".join)).filter(names_only_known_processes)


def expected_scope(data):
    return None if text_of(data) is None else scope_after(text_of(data))


@examples(200)
@given(data=scopes)
@example(
    data=b"feature default\nfeature recycle\n" + (b"exclude cgroup /" + b"x" * 38 + b"\n") * 64
)
def test_scope(loaded, data):
    scope = expected_scope(data)
    reason = check(loaded, "scope", data, None if scope is None else {"scope": scope})
    if scope:
        check(loaded, "scope", scope, {"scope": scope})
    if named := re.search(rb"\(line (\d+)\)$", reason):
        good = text_of(data).split(b"\n")[: int(named[1])]
        assert scope_after(b"\n".join(good[:-1])) is not None
        assert scope_after(b"\n".join(good)) is None


@examples(100)
@given(data=scopes)
@example(data=b"include system\0\n")
def test_lease_takes_what_the_scope_file_takes(loaded, data):
    taken, leases, reason = loaded.run(f"""
        {NO_HOOKS}; exec 9<>/proc/latr_lease
        {send(data, ">&9")}
        cat {LATR}/leases; base64 -w0 <&9
    """).split()
    valid = expected_scope(data) is not None
    assert (taken == "1", leases == "2", b64decode(reason) == b"\n") == (valid,) * 3


values = near(0, 16, 512, 16384).map(str) | st.text("0124xyYnN+-", max_size=5)


@examples(40)
@given(name=st.sampled_from(["ring_states", "off", "allow_untested"]), value=values)
@example(name="ring_states", value="16384")
def test_parameter(guest, name, value):
    def load(value):
        result = guest.attempt(f"""
            insmod /latr.ko {name}={value} && cat /sys/module/latr/parameters/{name} && rmmod latr
            ls -d {LATR} /proc/latr_lease /sys/module/latr
        """)
        return result.out.strip()

    if name != "ring_states":
        expected = "Y" if re.match("[1yY]", value) else "N" if re.match("[0nN]", value) else ""
    else:
        # The kernel reads a number as C does.
        sizes = [2**bits for bits in range(4, 15)]
        spelt = (n for n in sizes if re.fullmatch(rf"\+?({n}|0+{n:o}|0x0*{n:x})", value))
        expected = str(next(spelt, ""))
    assert load(value) == expected
    assert not expected or load(expected) == expected
