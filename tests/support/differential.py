# SPDX-License-Identifier: GPL-2.0
"""Run the seeds of tests/c/differ on stock and under latr, and judge what differs.

Stock does not always agree with itself. So a seed that differs is run many more times on both
sides, and a difference stands only if it keeps coming back under latr and never shows on stock.

The sides must agree in errnos, contents, mincore(), pagemap, LazyFree, OOM events and kills, but
latr may add 63 mappings and 1 MiB of page tables. About half of the seeds have memory limits, most
of them 320 KiB above what stock cannot reclaim. Under a limit, the presence of the pages that
reclaim may take is left out. So is, with dontneed, that of the pages which that feature may drop.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from machines import stats

# The counters that must rise for a run to have tested anything.
LAZY_PATHS = ("munmap_deferred", "steered", "zeropage_given", "refilled")
# The runs on stock and under latr in each round. A seed that latr gets right in one is done.
ROUNDS = ((1, 1), (3, 3), (16, 6))
# In how many of those runs a difference must show, to be more than chance.
REPEATS = 4


@dataclass(frozen=True)
class Difference:
    """The first step of a run at which the thing with this name was not as recorded."""

    seed: int
    name: str
    step: int
    call: str
    stock: str
    value: str

    @classmethod
    def parse(cls, line):
        seed, name, step, call, *values = line.split("\t")
        return cls(int(seed), name, int(step), call or "between two calls", *values)


@dataclass
class Verdict:
    """The lists have each difference with the number of runs that showed it."""

    confirmed: list = field(default_factory=list)
    unconfirmed: list = field(default_factory=list)
    # The seeds and names in which stock disagreed with itself.
    unsteady: set = field(default_factory=set)
    counters: Counter = field(default_factory=Counter)


@dataclass
class Comparison:
    """With `features` None, both sides are stock: that checks the test itself."""

    guest: object
    kernel: object
    features: str | None = "default"
    rounds: tuple = ROUNDS

    def __post_init__(self):
        self.guest.run("insmod /latr.ko")

    def differ(self, job, seeds):
        mode = "dontneed" if "dontneed" in (self.features or "") else "exact"
        command = f"differ {job} {mode} {' '.join(map(str, seeds))}"
        return self.guest.run(command, timeout=300 + 20 * len(seeds))

    def under_latr(self, job, seeds, counters):
        if self.features:
            self.guest.run(f"latrctl enable --features {self.features}")
        counters.subtract(self.counters())
        output = self.differ(job, seeds)
        counters.update(self.counters())
        self.guest.run("latrctl disable")
        return output

    def counters(self):
        return {name: count for name, count in stats(self.guest).items() if isinstance(count, int)}

    def judge(self, seeds, verdict):
        """Add what these seeds show to the verdict."""
        seen = defaultdict(list)
        for stock_runs, latr_runs in self.rounds:
            if not seeds:
                break
            varied = parse(self.differ("stock", seeds * stock_runs))
            verdict.unsteady |= {(each.seed, each.name) for each in varied}
            found = parse(self.under_latr("compare", seeds * latr_runs, verdict.counters))
            found = [each for each in found if (each.seed, each.name) not in verdict.unsteady]
            for each in found:
                seen[each.seed, each.name].append(each)
            seeds = sorted({each.seed for each in found})
        self.guest.run("rm /tmp/differ-*")
        for key, runs in sorted(seen.items()):
            if key not in verdict.unsteady:
                stands = key[0] in seeds and len(runs) >= REPEATS
                (verdict.confirmed if stands else verdict.unconfirmed).append((runs[0], len(runs)))

    def report(self, difference, runs):
        features = "" if self.features == "default" else f" --features {self.features}"
        return (
            f"seed {difference.seed}, step {difference.step}, {difference.call}\n"
            f"    {difference.name}: {difference.stock} on stock, {difference.value} under latr;"
            f" runs that differed: {runs}\n"
            f"    make test-differential KERNELS={self.kernel.series} SEEDS={difference.seed}"
            f" ARGS='--show{features}'"
        )


def parse(output):
    return [Difference.parse(line) for line in output.splitlines()]
