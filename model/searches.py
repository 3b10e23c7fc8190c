# SPDX-License-Identifier: GPL-2.0
"""What to search, and which rule must break when each guard is removed."""

from typing import NamedTuple

# Every search has three CPUs that tick and sweep, and one munmap() unless it says NO_MUNMAP.
# The other words are the model's with() parts.
SEARCHES = {
    "switches": "DEADLINE TABLES_TOO MMAP SWITCHES",
    "slow-switches": "DEADLINE TABLES_TOO SWITCHES SLOW_SWITCH",
    "hotplug-unload": "DEADLINE TABLES_TOO HOTPLUG UNLOAD SWITCHES",
    "together": "DEADLINE TABLES_TOO MMAP HOTPLUG UNLOAD SWITCHES_ON_ONE",
    "two-states": "DEADLINE SECOND TABLES_TOO SWITCHES_ON_ONE",
    "two-hotplug": "DEADLINE SECOND HOTPLUG",
    "two-unload": "DEADLINE SECOND UNLOAD",
    "two-rings": "DEADLINE SECOND TWO_RINGS MMAP LATE_MMAP",
    "two-reuses": "DEADLINE SECOND MMAP",
    "full-ring": "DEADLINE DRAINS SECOND ONE_SLOT",
    "purge": "NO_MUNMAP PURGE KERNEL_PURGE PIN SWITCHES",
    "purge-munmap": "DEADLINE PURGE",
    "purge-unload": "DEADLINE PURGE SAME_PAGE UNLOAD",
    "park": "NO_MUNMAP DEADLINE PARK SWITCHES_ON_ONE",
    "park-settle": "NO_MUNMAP DEADLINE PARK SETTLE",
    "park-munmap": "PARK",
    "quiet": "DEADLINE SECOND QUIET",
    "quiet-hotplug": "DEADLINE HOTPLUG QUIET SWITCHES_ON_ONE",
    "ticks": "SECOND TWO_RINGS",
    "move": "SECOND TWO_RINGS MOVE",
    "kinds": "DEADLINE KINDS TABLES_TOO SWITCHES_ON_ONE",
    # Small ones, in which a counterexample is quick to find and can break only one rule.
    "frames": "DEADLINE TABLES_TOO SWITCHES_ON_ONE SLOW_SWITCH",
    "frames-twice": "DEADLINE SECOND",
    "addresses": "DEADLINE MMAP UNLOAD",
    "unload": "DEADLINE UNLOAD HOTPLUG",
    "release": "NO_MUNMAP PURGE KERNEL_PURGE PIN",
}


class Guard(NamedTuple):
    rule: str
    search: str
    without: str


GUARDS = {
    "FRAMES": Guard("FRAMES", "frames", "pages are freed at once"),
    "FLUSH_HERE": Guard("FRAMES", "frames", "the publishing CPU does not flush"),
    "LAZY_TABLES": Guard("FRAMES", "frames", "idle CPUs are no targets for a freed table"),
    "SWITCHING": Guard("FRAMES", "frames", "a CPU in mid-switch is no target"),
    "PRECISE": Guard("FRAMES", "frames-twice", "a sweep invalidates only the newest range"),
    "WHOLE_LOG": Guard("FRAMES", "frames-twice", "a sweep skips what the log lacks"),
    "RELEASE_FLUSH": Guard("FRAMES", "release", "a release does not flush"),
    "EPOCH": Guard("FRAMES", "park", "parking leaves tlb_flush_pending alone"),
    "GENERATION_FIRST": Guard("FRAMES", "park", "targets are chosen before the generation rises"),
    "EPOCH_FLUSH": Guard("FRAMES", "park-settle", "an epoch ends early with no flush"),
    "EPOCH_PARKERS": Guard("FRAMES", "park-settle", "an epoch ends while a task still parks"),
    "MMAP": Guard("ADDRESSES", "addresses", "mmap has no backstop"),
    "EXPIRY": Guard("ADDRESSES", "addresses", "the quarantine expires with no proof"),
    "LOCKED_QUARANTINE": Guard("ADDRESSES", "addresses", "the mmap lock drops before quarantine"),
    "BACKSTOPS_LAST": Guard("ADDRESSES", "addresses", "the backstops go before the last drain"),
    "SHARED_WRITE": Guard("STORES", "kinds", "a writable shared mapping is deferred"),
    "ZERO": Guard("STORES", "release", "a purge does not clear the page"),
    "OVERLAP": Guard("STORES", "release", "a purge ignores another thread's pending flush"),
    "RECHECK": Guard("STORES", "release", "a release does not look again after its flush"),
    "RELEASE_PINNED": Guard("STORES", "release", "a pinned page is released"),
    "HOLD_PTE_LOCK": Guard("STORES", "release", "a fault does not wait for the verdict"),
    "PROOF": Guard("PROOF", "frames", "a sweep acknowledges and never flushes"),
    "ACKNOWLEDGE_LAST": Guard("PROOF", "frames", "a sweep acknowledges before it flushes"),
    "AWAIT_IPI": Guard("PROOF", "frames", "the deadline retires without waiting for its IPIs"),
    "SNAPSHOT_FIRST": Guard("PROOF", "frames-twice", "a sweep reads the head after it flushes"),
    "EARLIER_HEAD": Guard("PROOF", "frames-twice", "an IPI proves states published after it"),
    "OLDEST_DEBT": Guard("PROOF", "frames-twice", "a new state replaces a target's older debt"),
    "ROOM": Guard("PROOF", "full-ring", "a full ring is overwritten"),
    "RECOGNISE": Guard("STOCK", "kinds", "a driver's mapping is deferred"),
    "NOTIFIER": Guard("STOCK", "kinds", "an mm with an MMU notifier is deferred"),
    "ONLY_MUNMAP": Guard("STOCK", "kinds", "the unmap of another system call is deferred"),
    "PINNED": Guard("STOCK", "release", "a pinned page is zeroed in place"),
    "MARK_GRACE": Guard("UNLOAD", "unload", "no grace period follows the last mark"),
    "AWAIT_MARKS": Guard("UNLOAD", "unload", "the last drain does not wait for marked calls"),
    "FINAL_DRAIN": Guard("UNLOAD", "unload", "there is no last drain"),
    "AWAIT_SWEEPS": Guard("UNLOAD", "unload", "a sweep may still be running"),
    "AWAIT_WRAPPERS": Guard("UNLOAD", "unload", "a task may still be in a wrapper"),
    "CANCEL_DEADLINE": Guard("UNLOAD", "unload", "the deadline is not cancelled"),
    "FINAL_RELEASE": Guard("UNLOAD", "purge-unload", "retained pages stay"),
    "CLAIM": Guard("UNLOAD", "purge-unload", "a purge retains pages after the last release"),
    "DEADLINE": Guard("RETIRES", "quiet", "late targets are never interrupted"),
    "ARM": Guard("RETIRES", "quiet", "a publisher does not set the timer"),
    "REARM": Guard("RETIRES", "quiet", "the worker does not set the timer again"),
    "EXCUSE_OFFLINE": Guard("RETIRES", "quiet-hotplug", "an offline target still owes its flush"),
    "TICK": Guard("SWEEPS", "ticks", "a tick does not sweep"),
    "HEAD_FIRST": Guard("SWEEPS", "ticks", "the inbox is written before the head"),
    "INBOX_FIRST": Guard("SWEEPS", "ticks", "the flag is set before the inbox"),
    "CLEAR_FLAG_FIRST": Guard("SWEEPS", "ticks", "a sweep clears its flag after its inbox"),
    "SWITCH": Guard("OWN_UNMAP", "move", "a switch between threads does not sweep"),
}
