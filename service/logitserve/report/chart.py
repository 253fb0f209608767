"""A pair of axes in SVG, and the marks that go on them."""

import colorsys
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from logitserve.report.markup import tag
from logitserve.types import Floats

WIDTH, HEIGHT = 460, 320
LEFT, RIGHT, TOP, BOTTOM = 68, 450, 12, 274


def palette(count: int) -> Floats:
    """Steps of the golden ratio keep each hue far from those before it."""
    hues = (0.6 - np.arange(count) * 0.618) % 1
    return np.array([colorsys.hls_to_rgb(hue, 0.48, 0.62) for hue in hues], np.float64) * 255.0


def css(colour: Floats) -> str:
    return "rgb({:.0f} {:.0f} {:.0f})".format(*colour)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, title: str, values: Floats, *, log: bool = False) -> "Axis":
        low, high = float(values.min()), float(values.max())
        if log:
            return cls(title, low / 2, high * 2, log)
        margin = (high - low) / 20 or abs(high) / 20 or 1
        return cls(title, low - margin, high + margin)

    def place(self, value: float, start: int, stop: int) -> float:
        low, high, value = map(math.log if self.log else float, (self.low, self.high, value))
        return round(start + (stop - start) * (value - low) / (high - low), 1)

    def shown(self, tick: float) -> str:
        return f"{tick:.7g}"

    def ticks(self) -> list[float]:
        """A few round values."""
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**power for power in powers[:: len(powers) // 7 + 1]]
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [step * each for each in steps]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis

    def draw(self, caption: str, *marks: Markup) -> Markup:
        """The marks go over the grid, in order."""
        middle = -(TOP + BOTTOM) / 2
        titles = (
            tag("text", self.x.title, x=(LEFT + RIGHT) / 2, y=HEIGHT - 8, class_="title"),
            tag("text", self.y.title, x=middle, y=14, transform="rotate(-90)", class_="title"),
        )
        box = f"0 0 {WIDTH} {HEIGHT}"
        svg = tag(
            "svg", *self._grid(), *titles, *marks, viewBox=box, role="img", aria_label=caption
        )
        return tag("figure", svg, tag("figcaption", caption))

    def line(self, xs: Iterable[float], ys: Iterable[float], kind: str = "line") -> Markup:
        points = (self._at(x, y) for x, y in zip(xs, ys, strict=True))
        return tag("polyline", points=" ".join(f"{x},{y}" for x, y in points), class_=kind)

    def dots(self, xs: Floats, ys: Floats, radii: Floats | float = 3, kind: str = "dot") -> Markup:
        dots = []
        for x, y, radius in zip(*np.broadcast_arrays(xs, ys, radii), strict=True):
            across, down = self._at(x, y)
            dots.append(tag("circle", cx=across, cy=down, r=f"{radius:.1f}"))
        return tag("g", *dots, class_=kind)

    def label(self, x: float, y: float, text: object) -> Markup:
        across, down = self._at(x, y)
        return tag("text", text, x=across, y=down, class_="label")

    def backdrop(self, url: str) -> Markup:
        size = {"width": RIGHT - LEFT, "height": BOTTOM - TOP}
        return tag("image", href=url, x=LEFT, y=TOP, preserveAspectRatio="none", **size)

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return self.x.place(x, LEFT, RIGHT), self.y.place(y, BOTTOM, TOP)

    def _grid(self) -> Iterable[Markup]:
        for tick in self.x.ticks():
            x = self.x.place(tick, LEFT, RIGHT)
            yield tag("line", x1=x, x2=x, y1=TOP, y2=BOTTOM)
            yield tag("text", self.x.shown(tick), x=x, y=BOTTOM + 17, text_anchor="middle")
        for tick in self.y.ticks():
            y = self.y.place(tick, BOTTOM, TOP)
            yield tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y)
            yield tag("text", self.y.shown(tick), x=LEFT - 6, y=y + 4, text_anchor="end")
