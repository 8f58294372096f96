"""What a load test measured, and what follows from it."""

import os
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

TOLERANCE = 0.05  # throughput this close to the best is as good
_NOISY = 2 * TOLERANCE  # a spread that could have changed the recommendation
_SATURATED = 0.85  # of a CPU, or of all of them
_MOST_UNDER_GIL = 1.3  # CPUs that a GIL-bound task can use: one, plus its system calls
_LEAST_UNDER_GIL = 0.2  # CPUs that a GIL-bound task still gets on a busy machine

_EXPLANATIONS = {
    "gil": (
        "The GIL appears to be the limit: more workers only take turns on about one CPU. A larger "
        "maximum does little harm, since the pool runs only as many quick tasks as pays. To go "
        "faster, use processes, a free-threaded Python, or code that releases the GIL."
    ),
    "cpu": "The CPUs are the limit: more workers only add latency.",
    "other": (
        "More workers do not help although the process leaves CPU time unused, so they wait for "
        "something that they share: a lock, a disk, a service or a busy machine."
    ),
    "not_reached": "That is the largest count that was tried, so more workers may do better.",
}


class TuneError(RuntimeError):
    """A load test could not go on. If the task failed, its exception is the `__cause__`."""

    __module__ = "tpool"


@dataclass(frozen=True, slots=True)
class Trial:
    """What one worker count achieved, with every worker kept busy: the median of its repeats.

    Attributes:
        workers: The count that was tried.
        calls: How many calls were measured.
        throughput: Calls a second.
        spread: The range of the repeats' throughputs, as a share of `throughput`.
        median: The seconds that a call took, without any wait in a queue.
        p99: The seconds within which 99% of the calls ended, likewise.
        cpu: How many CPUs the process kept busy, on average.
        memory: The most bytes that the process had resident.
        gil_wait: The median seconds that another thread, on waking, had to wait to run.
    """

    workers: int
    calls: int
    throughput: float
    spread: float
    median: float
    p99: float
    cpu: float
    memory: int
    gil_wait: float


@dataclass(frozen=True, slots=True)
class TuneReport:
    """The outcome of tune(). Print it for a table and the advice.

    Attributes:
        task: The name of the function.
        trials: One for each worker count, in rising order.
        cpus: How many CPUs the process could use, counted as in cpu_bound().
        switch_interval: The seconds for which a thread may keep the GIL; None without a GIL.
    """

    task: str
    trials: tuple[Trial, ...]
    cpus: int
    switch_interval: float | None

    @property
    def best(self) -> Trial:
        """The trial with the highest throughput."""
        return max(self.trials, key=lambda trial: trial.throughput)

    @property
    def recommended(self) -> Trial:
        """The trial with the fewest workers that came within 5% of the best throughput."""
        enough = (1 - TOLERANCE) * self.best.throughput
        return next(trial for trial in self.trials if trial.throughput >= enough)

    @property
    def limit(self) -> Literal["gil", "cpu", "other", "not_reached"]:
        """Why more workers do not help, or "not_reached" if they may."""
        workers = self.recommended.workers
        surplus = next((trial for trial in self.trials if trial.workers > workers), None)
        trial = surplus or self.recommended
        if self._has_queued_for_gil(trial):
            return "gil"
        if trial.cpu >= _SATURATED * self.cpus:
            return "cpu"
        if surplus is None:
            return "not_reached"
        # A task that often releases the GIL causes no long waits, yet can still saturate it.
        if self.switch_interval is not None and _SATURATED <= trial.cpu <= _MOST_UNDER_GIL:
            return "gil"
        return "other"

    def _has_queued_for_gil(self, trial: Trial) -> bool:
        return (
            self.switch_interval is not None
            and trial.gil_wait >= self.switch_interval
            and _LEAST_UNDER_GIL <= trial.cpu <= _MOST_UNDER_GIL
        )

    @property
    def advice(self) -> str:
        """The recommendation, the limit and any doubt about them, in words."""
        advice = (
            f"Use max_workers={self.recommended.workers}, the fewest within {TOLERANCE:.0%} of the "
            f"best throughput. {_EXPLANATIONS[self.limit]}"
        )
        spread = max(trial.spread for trial in self.trials[: self.trials.index(self.best) + 1])
        if spread > _NOISY:
            advice += (
                f" Repeats differed by up to {spread:.0%}, so this is rough: measure for longer, "
                "or on a quieter machine."
            )
        return advice

    @property
    def heading(self) -> str:
        """What was measured, and where."""
        return f"{self.task} on {counted(self.cpus, 'CPU')}"

    def as_dict(self) -> dict[str, Any]:
        """Return the measurements and the conclusions, ready for json.dumps().

        Times are in seconds, and memory is in bytes.
        """
        return asdict(self) | {
            "trials": [asdict(trial) for trial in self.trials],
            "best_workers": self.best.workers,
            "recommended_workers": self.recommended.workers,
            "limit": self.limit,
            "advice": self.advice,
        }

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw it into a .png, .svg or .pdf file. It needs the `plot` extra."""
        from .plot import draw

        draw(self, path)

    def __str__(self) -> str:
        rows = [("workers", "calls/s", "median", "p99", "CPU", "memory"), *map(_row, self.trials)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.rjust, row, widths)) for row in rows]
        lines[1 + self.trials.index(self.recommended)] += "   <- recommended"
        return "\n".join([self.heading, "", *lines, "", *textwrap.wrap(self.advice, 79)])


def _row(trial: Trial) -> tuple[str, ...]:
    return (
        str(trial.workers),
        format_rate(trial.throughput),
        format_seconds(trial.median),
        format_seconds(trial.p99),
        f"{trial.cpu:.0%}",
        f"{trial.memory / 2**20:,.0f} MiB",
    )


def format_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def format_seconds(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")  # first, because rounding may reach the next unit
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if rounded >= size:
            return f"{rounded / size:g} {unit}"
    return f"{rounded * 1e9:g} ns" if rounded else "0"


def plot_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.removeprefix(".").lower() or "png"
    if suffix not in ("png", "svg", "pdf"):
        raise ValueError(f"cannot draw a .{suffix} file: use .png, .svg or .pdf")
    return suffix


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def describe_error(error: BaseException) -> str:
    """Return its type and message, on one line."""
    message = textwrap.shorten(str(error), 500, placeholder=" ...")
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
