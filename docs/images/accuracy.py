"""Draws the README's chart from the docs' tables: `python -m docs.images.accuracy`."""

from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
OURS, PEER = "#1f5fbf", "#8a8a8a"
# Each row that is drawn, with its label and the side on which that stands.
TEXT_ROWS = {
    "logitserve": ("logitserve", "right"),
    "logitserve with the encoder": ("logitserve --encoder", "right"),
    "scikit-learn, words and characters": ("scikit-learn", "above"),
    "The same with `sag`, stopped early": ("scikit-learn, sag", "right"),
    "fastText": ("fastText", "right"),
    "sentence-transformers and scikit-learn": ("sentence-transformers", "left"),
}
SIDES = {"right": ((7, -3), "left"), "left": ((-7, -3), "right"), "above": ((0, 7), "center")}


def rows_of(page, heading):
    """Of the page's table that has a column with this heading."""
    for block in (HERE.parent / page).read_text().split("\n\n"):
        cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()]
        if heading in cells[0]:
            return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]
    raise LookupError(heading)


def mark(panel, x, y, label, side):
    colour, (offset, alignment) = OURS if "logitserve" in label else PEER, SIDES[side]
    panel.plot(x, y, "o", color=colour, markersize=7)
    panel.annotate(label, (x, y), offset, textcoords="offset points", ha=alignment, color=colour)


def tables(panel):
    *rows, mean = rows_of("tables.md", "Over LightGBM's")
    times, losses = ([float(row[f"Over LightGBM{s}"]) for row in rows] for s in ("'s", ""))
    panel.plot(times, losses, "o", color=OURS, alpha=0.3, markersize=4)
    point = float(mean["Over LightGBM's"]), float(mean["Over LightGBM"])
    mark(panel, *point, "logitserve, mean", "left")
    mark(panel, 1, 1, "LightGBM", "right")
    panel.invert_yaxis()
    panel.set(title="16 tables", xlabel="Time, over LightGBM's", ylabel="Log-loss, over LightGBM's")
    return [0.2, 0.5, 1, 2]


def texts(panel):
    for row in rows_of("text.md", "Mistyped"):
        if row[""] in TEXT_ROWS:
            mark(panel, float(row["Training, s"]), float(row["Accuracy"]), *TEXT_ROWS[row[""]])
    panel.set(title="Texts: Banking77", xlabel="Seconds to train", ylabel="Accuracy, %")
    return [3, 10, 30, 100]


def pictures(panel):
    for row in rows_of("images.md", "Model"):
        if row["Data"] == "Fashion-MNIST" and "linear" not in row["Model"]:
            side = "right" if "logitserve" in row["Model"] else "left"
            mark(panel, float(row["Seconds"]), 100 * float(row["Accuracy"]), row["Model"], side)
    panel.set(title="Images: Fashion-MNIST", xlabel="Seconds to train", ylabel="Accuracy, %")
    return [5, 10, 20, 40]


if __name__ == "__main__":
    figure, panels = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for panel, draw in zip(panels, (tables, texts, pictures), strict=True):
        panel.set_xscale("log")
        ticks = draw(panel)
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
        panel.margins(y=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Up and to the left is better", color=PEER, fontsize=10)
    figure.savefig(HERE / "accuracy.png", dpi=90)
