"""Gap to the optimum against time, a panel for each case."""

import math

import matplotlib.pyplot as plt
import numpy as np

FLOOR = 1e-8


def draw(curves, path):
    """`curves` maps a case to its optimum, our (seconds, objective) points, and the peer's."""
    columns = min(len(curves), 4)
    rows = math.ceil(len(curves) / columns)
    figure, panels = plt.subplots(rows, columns, figsize=(3 * columns, 2.3 * rows), squeeze=False)
    for panel, (name, (optimum, ours, peer, label)) in zip(
        panels.flat, curves.items(), strict=False
    ):
        for points, style, who in ((ours, ".-", "logitserve"), (peer, "o--", label)):
            seconds, values = np.array(points).T
            gaps = np.minimum.accumulate(np.maximum(values / optimum - 1, FLOOR))
            panel.loglog(seconds, gaps, style, label=who, markersize=4)
        panel.axhline(1e-6, color="grey", linewidth=0.5)
        panel.xaxis.set_minor_formatter(plt.NullFormatter())
        panel.set(title=name, ylim=(FLOOR / 2, 10))
        panel.legend(fontsize=7)
    for panel in panels.flat[len(curves) :]:
        panel.remove()
    figure.supxlabel("seconds")
    figure.supylabel("relative gap to the optimum")
    figure.tight_layout()
    figure.savefig(path, dpi=80)
