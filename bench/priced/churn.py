# SPDX-License-Identifier: GPL-2.0
"""Usage: churn.py numpy|json KIB STEPS. Python programs that free memory and take it again."""

import importlib
import json
import sys
from collections.abc import Callable

# About what one record takes as text.
RECORD_BYTES = 100


def arithmetic(size: int) -> Callable[[], bool]:
    """Each operator makes an array of `size` bytes, and most are temporary."""
    a = importlib.import_module("numpy").arange(size // 8, dtype=float)
    b, last = a + 1, size // 8 - 1
    return lambda: bool(((a + b) * (a - b) + a * b)[-1] == last * (last + 1) - 2 * last - 1)


def round_trip(size: int) -> Callable[[], bool]:
    """A document of about `size` bytes is parsed, and written again."""
    count = size // RECORD_BYTES
    records = [
        {"id": n, "name": f"user {n}", "tags": ["new", "paid"], "score": n / 8, "note": "n" * 20}
        for n in range(count)
    ]
    text = json.dumps(records)
    del records
    return lambda: json.dumps(json.loads(text)) == text


def main() -> None:
    name, kib, steps = sys.argv[1:]
    step = {"numpy": arithmetic, "json": round_trip}[name](int(kib) * 1024)
    if not all(step() for _ in range(int(steps))):
        sys.exit("a step gave a wrong result")


if __name__ == "__main__":
    main()
