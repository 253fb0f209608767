"""HTML and SVG elements. Any text that is not already Markup is escaped on the way in."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup, escape


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An underscore in an attribute's name stands for a hyphen, or ends a Python keyword."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escape, children))}</{name}>")


def section(title: str, *children: object) -> Markup:
    return tag("section", tag("h2", title), *children)


def note(text: str) -> Markup:
    return tag("p", text, class_="note")


def side_by_side(*children: object) -> Markup:
    return tag("div", *children, class_="pair")


def legend(entries: Iterable[tuple[object, str]]) -> Markup:
    """Names, each beside a patch of its colour."""
    items = (tag("li", tag("i", style=f"background:{colour}"), name) for name, colour in entries)
    return tag("ul", *items, class_="legend")


def table(rows: Sequence[Sequence[object]], kind: str = "figures") -> Markup:
    """The first row holds the headings, and the first column each row's name."""
    headings, *body = rows
    return framed(headings, ((name, [tag("td", c) for c in cells]) for name, *cells in body), kind)


def framed(
    headings: Sequence[object], body: Iterable[tuple[object, Sequence[Markup]]], kind: str
) -> Markup:
    """A table of ready-made cells, in a frame that scrolls when it is long or wide."""
    head = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    lines = (tag("tr", tag("th", name, scope="row"), *cells) for name, cells in body)
    whole = tag("table", head, tag("tbody", *lines), class_=kind)
    return tag("div", whole, class_="frame", tabindex=0)
