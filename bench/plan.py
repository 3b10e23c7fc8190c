# SPDX-License-Identifier: GPL-2.0
"""What the user asked for, as each part of the benchmark sees it."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.table import Table
from lab.build import Kernel


@dataclass(frozen=True)
class Plan:
    """Counts are taken on each of `kernels`, and times only on `kernel`, which is one of them."""

    on: str
    kernel: Kernel
    kernels: list[Kernel]
    quick: bool = False

    def size[T](self, full: T, quick: T) -> T:
        """A quick run only shows that every part works."""
        return quick if self.quick else full


type Part = Callable[[Plan], list[Table]]
