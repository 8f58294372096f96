"""Draws performance.svg from the table in performance.md. It needs the `plot` extra."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PAGE = Path(__file__).with_name("performance.md")
TIMES = "\N{MULTIPLICATION SIGN}"
ROW = re.compile(rf"^\| (.+?) \|(?: ([\d.]+){TIMES})? \|$", re.M)


def main() -> None:
    rows = ROW.findall(PAGE.read_text(encoding="utf-8"))  # a heading's row has no ratio
    figure = Figure(figsize=(8, 0.7 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(rows)), [re.sub("[*`]", "", work) for work, _ in rows])
    for y, (_, ratio) in enumerate(rows):
        if ratio:
            bar = axes.barh(y, float(ratio) - 1, left=1, height=0.65, color="#1f6fb2")
            axes.bar_label(bar, [ratio + TIMES], padding=3)
        else:
            axes.get_yticklabels()[y].set_fontweight("bold")
    axes.set(xscale="log", xlabel="times as fast (logarithmic)", ylim=(len(rows) - 0.4, -0.6))
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}{TIMES}" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    # Text stays text, and the same table always gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tpool"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
