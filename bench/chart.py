"""Draws docs/images/performance.png from the tables in docs/performance.md, so that figures stand once."""

import re
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
NETWORKS = ["small", "base", "large"]
COLOURS = {"Midframe": "#1565c0", "Open Image Denoise": "#8d8d8d", "PyTorch": "#c9c9c9"}
PANELS = ["One H100", "Two Ice Lake cores", "A 16-thread Xeon"]


def times_under(heading: str) -> dict[str, list[float]]:
    """The rows of the heading's first table that give three times in milliseconds."""
    section = (DOCS / "performance.md").read_text().split(f"## {heading}\n")[1]
    table = section[section.index("\n|") :].split("\n\n")[0]
    rows = {}
    for label, *cells in (line.strip("| ").split(" | ") for line in table.strip().splitlines()):
        times = [re.match(r"\**([\d,.]+) ms", cell) for cell in cells]
        if len(times) == len(NETWORKS) and all(times):
            rows[label.strip("*")] = [float(time[1].replace(",", "")) for time in times if time]
    return rows


def draw(axes: Axes, heading: str) -> None:
    rows = times_under(heading)
    height = 0.85 / len(rows)
    for place, (label, times) in enumerate(rows.items()):
        colour = next(colour for program, colour in COLOURS.items() if label.startswith(program))
        positions = [network + (place - (len(rows) - 1) / 2) * height for network in range(len(NETWORKS))]
        axes.bar_label(axes.barh(positions, times, height, label=label, color=colour), padding=2, fontsize=8)
    axes.set_yticks(range(len(NETWORKS)), NETWORKS)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_title(heading)
    axes.set_xlabel("milliseconds a 1080p frame")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=7, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.22))


def main() -> None:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for place, heading in enumerate(PANELS):
        draw(figure.add_subplot(1, len(PANELS), place + 1), heading)
    figure.savefig(DOCS / "images/performance.png", dpi=90)


if __name__ == "__main__":
    main()
