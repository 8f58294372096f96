"""The report on real tasks: how near tpool comes to its best fixed size, and how the rivals do."""

import statistics
from dataclasses import dataclass

from race import Row, duration, markdown, times
from workloads import BLOCKING, HELD_OUT, SMALL

WAYS_IN = ("map", "submit", "run")
OTHER_POOLS = ("ThreadPool", "betapool")
MEAN_SHARE = {"floor": 0.85, "goal": 0.95}
WORST_SHARE = {"floor": 0.7, "goal": 0.9}


@dataclass
class RealRow:
    workload: str
    way: str
    workers: int
    row: Row

    def best_fixed(self):
        return next(name for name in self.row.peers() if name.startswith("fixed"))

    def against(self, *names):
        """How many times as fast tpool is as the fastest of these; None if none of them ran."""
        seconds = self.row.seconds
        fastest = min((seconds[name] for name in names if name in seconds), default=None)
        return fastest and fastest / seconds["tpool"]

    def share(self):
        return self.against(self.best_fixed())

    def cells(self):
        seconds, best = self.row.seconds, self.best_fixed()
        missed = " MISSED" if self.share() < WORST_SHARE["floor"] else ""
        return [
            self.row.title,
            duration(seconds["tpool"]),
            f"{duration(seconds[best])} on {best.split()[1]}",
            f"{self.share():.2f}{missed}",
            *(times(self.against(name)) for name in ("standard", *OTHER_POOLS)),
        ]


def table(rows):
    heads = ["real tasks", "tpool", "best fixed size", "share", "vs standard"]
    heads += [f"vs {name}" for name in OTHER_POOLS]
    return markdown([heads, *(row.cells() for row in rows)])


def figure(title, combine, values, floor, goal=None):
    """The summary's line for these values, in a list that is empty if there are none."""
    if not values:
        return []
    value = combine(values)
    missed = " MISSED" if value < floor else ""
    return [[title, str(len(values)), f"{value:.2f}{missed}", str(floor), str(goal or "")]]


def share_figures(title, rows):
    shares = [row.share() for row in rows]
    return [
        *figure(f"{title}: mean share", statistics.mean, shares, **MEAN_SHARE),
        *figure(f"{title}: worst share", min, shares, **WORST_SHARE),
    ]


def rival_figures(rows):
    small = [row for row in rows if row.workload in SMALL and row.workers == 32]
    standard = [row.against("standard") for row in small]
    others = [row.against(*OTHER_POOLS) for row in small]
    blocking = [row.against("standard") for row in rows if row.workload in BLOCKING]
    title, mean = "small tasks on 32 workers: geometric mean vs", statistics.geometric_mean
    return [
        *figure(f"{title} standard", mean, standard, 2, 4),
        *figure(f"{title} the best other pool", mean, others, 1.5, 3),
        *figure("blocking or changing tasks: worst vs standard", min, blocking, 1),
    ]


def summary(rows):
    alone = [row for row in rows if row.way in WAYS_IN]
    tuning = [row for row in alone if row.workload not in HELD_OUT]
    return markdown(
        [
            ["summary", "rows", "measured", "floor", "goal"],
            *share_figures("tuning jobs", tuning),
            *rival_figures(tuning),
            *share_figures("held-out jobs", [row for row in alone if row.workload in HELD_OUT]),
            *share_figures("with competition", [row for row in rows if row.way not in WAYS_IN]),
        ]
    )
