"""Timing tpool beside its rivals, and the table and chart of the results."""

import gc
import statistics
import time
from dataclasses import dataclass, field

# Contenders that are there for reference.
NOT_POOLS = ("tpool", "built-in", "serial", "bare", "fixed")


@dataclass
class Row:
    """Median seconds per task for each contender. `floor` and `goal` are ratios to `baseline`."""

    title: str
    baseline: str
    floor: float | None
    goal: float | None
    seconds: dict = field(default_factory=dict)
    cpu_seconds: dict = field(default_factory=dict)

    def ratio(self, name="tpool"):
        return self.seconds[self.baseline] / self.seconds[name]

    def cpu_ratio(self):
        return self.cpu_seconds[self.baseline] / self.cpu_seconds["tpool"]

    def peers(self):
        names = [name for name in self.seconds if name not in ("tpool", self.baseline)]
        return sorted(names, key=self.seconds.get)

    def best_other_pool(self):
        return next((name for name in self.peers() if not name.startswith(NOT_POOLS)), None)


class Stopwatch:
    """One contender. If its function returns a float, that is the time that counts."""

    def __init__(self, function):
        self.function = function
        self.wall, self.cpu = [], []

    def __call__(self):
        cpu, wall = time.process_time(), time.perf_counter()
        own_time = self.function()
        elapsed = time.perf_counter() - wall
        self.wall.append(own_time if isinstance(own_time, float) else elapsed)
        self.cpu.append(time.process_time() - cpu)


def run_interleaved(benchmark, row, tasks, contenders, rounds):
    """Every round runs each contender once, so that noise hits them alike. The first warms up."""
    watches = {name: Stopwatch(function) for name, function in contenders.items()}

    def run_rivals():
        for name, watch in watches.items():
            if name != "tpool":
                gc.collect()
                watch()
        gc.collect()

    benchmark.pedantic(watches["tpool"], setup=run_rivals, rounds=rounds, warmup_rounds=1)
    for name, watch in watches.items():
        row.seconds[name] = statistics.median(watch.wall[1:] or watch.wall) / tasks
        row.cpu_seconds[name] = statistics.median(watch.cpu[1:] or watch.cpu) / tasks
    benchmark.extra_info.update(title=row.title, seconds_per_task=row.seconds)


def duration(seconds):
    for unit, name in ((1e-3, "ms"), (1e-6, "µs")):
        if seconds >= unit:
            return f"{seconds / unit:.3g} {name}"
    return f"{seconds * 1e9:.0f} ns"


def times(ratio):
    return "" if ratio is None else f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.3g}x"


def table(rows):
    lines = [["work", "against", "tpool", "ratio", "CPU", "floor", "goal", "others"]]
    for row in rows:
        missed = " MISSED" if row.floor and row.ratio() < row.floor else ""
        lines.append(
            [
                row.title,
                f"{row.baseline} {duration(row.seconds[row.baseline])}",
                duration(row.seconds["tpool"]),
                times(row.ratio()) + missed,
                times(row.cpu_ratio()),
                times(row.floor),
                times(row.goal),
                ", ".join(f"{name} {times(row.ratio(name))}" for name in row.peers()),
            ]
        )
    return markdown(lines)


def markdown(lines):
    """A table that can go into the docs as it is. The first line has the headings."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    widths[-1] = len(lines[0][-1])
    lines.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]


def draw_chart(rows, path):
    """Draw tpool and its best peer, as ratios to the baseline."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.38 * len(rows)), layout="constrained")
    axes = figure.subplots()
    series = {
        "tpool": (-0.2, "#1f6fb2", [(y, row.ratio(), "") for y, row in enumerate(rows)]),
        "best other pool": (
            0.2,
            "#b0b0b0",
            [(y, r.ratio(n), n) for y, r in enumerate(rows) if (n := r.best_other_pool())],
        ),
    }
    for label, (shift, colour, bars) in series.items():
        drawn = axes.barh(
            [y + shift for y, _, _ in bars],
            [ratio - 1 for _, ratio, _ in bars],
            height=0.4,
            left=1,
            color=colour,
            label=label,
        )
        axes.bar_label(drawn, [f" {times(ratio)} {name} " for _, ratio, name in bars], fontsize=7)
    axes.set_xscale("log")
    axes.set_xlim(0.2, 1500)
    axes.set_xticks([1, 10, 100, 1000], ["1x", "10x", "100x", "1000x"])
    axes.set_yticks(range(len(rows)), [f"{r.title} (vs {r.baseline})" for r in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel("times as fast")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})
