"""Drawing a load test's report. It needs the `plot` extra."""

import math
import os

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .report import TuneReport, format_rate, format_seconds, plot_format

_MOST_TICKS = 18
_WIDEST_LINEAR_RANGE = 20  # the largest value over the smallest, beyond which that looks like 0


def draw(report: TuneReport, path: str | os.PathLike[str]) -> None:
    # The task's name is text, whatever dollar signs it holds, and stays searchable in an SVG.
    with matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    ):
        figure = Figure(figsize=(10, 7), dpi=120, layout="constrained")
        figure.suptitle(report.heading, weight="bold")
        figure.supxlabel(report.advice, fontsize="medium", wrap=True)
        _draw_panels(figure, report)
        figure.savefig(path, format=plot_format(path))


def _draw_panels(figure: Figure, report: TuneReport) -> None:
    rate, latency, cpu, memory = figure.subplots(2, 2).flat
    _draw_panel(rate, report, "Throughput (calls/s)", {"throughput": 1})
    _draw_panel(latency, report, "Latency", {"median": 1, "p99": 1})
    _draw_panel(cpu, report, "CPU (% of one)", {"cpu": 100})
    _draw_panel(memory, report, "Memory (MiB)", {"memory": 2**-20})
    _fit_latencies(latency, report)
    rate.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_rate(value)))
    latency.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_seconds(value)))
    latency.legend()


def _draw_panel(axes: Axes, report: TuneReport, title: str, scales: dict[str, float]) -> None:
    counts = [trial.workers for trial in report.trials]
    for field, scale in scales.items():
        values = [getattr(trial, field) * scale for trial in report.trials]
        axes.plot(counts, values, marker="o", label=field)
    axes.axvline(report.recommended.workers, color="tab:green", linestyle="--", label="recommended")
    axes.set(title=title, xlabel="workers", xscale="log", ylim=(0, 1.1 * axes.dataLim.ymax or 1))
    ticks = _spread(counts)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def _fit_latencies(axes: Axes, report: TuneReport) -> None:
    """One starved call can take a thousand times the median, which a linear axis would flatten."""
    times = [time for trial in report.trials for time in (trial.median, trial.p99) if time > 0]
    if times and max(times) > _WIDEST_LINEAR_RANGE * min(times):
        low, high = (
            math.floor(math.log10(min(times) / 1.1)),
            math.ceil(math.log10(max(times) * 1.1)),
        )
        axes.set_ylim(10.0**low, 10.0**high)  # first, since the logarithmic scale cannot start at 0
        axes.set(title="Latency (logarithmic)", yscale="log")


def _spread(counts: list[int]) -> list[int]:
    """Return those of the counts whose labels fit side by side on a logarithmic axis."""
    least_ratio = (counts[-1] / counts[0]) ** (1 / _MOST_TICKS)
    ticks = counts[:1]
    for count in counts[1:]:
        if count >= least_ratio * ticks[-1]:
            ticks.append(count)
    return ticks
