"""The report's section on what the weights have learned."""

import re

import numpy as np
from markupsafe import Markup

from logitserve.model.model import Model
from logitserve.model.terms.binned import Binned
from logitserve.model.terms.image_features import PictureTerm, Pixels
from logitserve.report.markup import note, section, table, tag
from logitserve.types import Floats

MOST_FOR, MOST_AGAINST = 8, 4
CANDIDATES = 10
# Chinese and Japanese are split into characters, one of which is seldom a word.
UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
LONE_CHARACTER = re.compile(f": {UNSPACED}$")
SPACE_IN_A_WORD = re.compile(f"(?<={UNSPACED}) (?={UNSPACED})")


def strongest_section(model: Model) -> Markup:
    schema = model.schema
    # A feature of a picture has no name that a reader could use, and curves are drawn.
    named = [
        type(term) is Pixels or not isinstance(term, PictureTerm | Binned)
        for term in model.design.terms
    ]
    spreads = model.design.spreads * np.repeat(named, np.diff(model.design.edges))
    spreads *= np.concatenate([np.arange(term.width) < term.listed for term in model.design.terms])
    if not spreads.any():
        return Markup()
    obvious = f"{schema.fields[0].name}: " if len(schema.fields) == 1 else ""

    def chips(effects: Floats, most: int, sign: str) -> Markup:
        looked_at = min(CANDIDATES * most, len(effects))
        top, listed = np.argpartition(-effects, looked_at - 1)[:looked_at], list[Markup]()
        for column in sorted(top[effects[top] > 0].tolist(), key=lambda each: -effects[each]):
            name = model.design.column_name(column)
            if len(listed) < most and not LONE_CHARACTER.search(name):
                name = SPACE_IN_A_WORD.sub("", name.removeprefix(obvious))
                listed.append(tag("li", name, " ", tag("small", f"{sign}{effects[column]:.2f}")))
        return tag("ul", *listed, class_="chips")

    rows: list[list[object]] = [["Class", "For", "Against"]]
    relative = model.target.relative_weights(model.weights)
    for label, weights in zip(model.classes, relative, strict=True):
        effects = weights * spreads
        rows.append([label, chips(effects, MOST_FOR, "+"), chips(-effects, MOST_AGAINST, "−")])
    step = "one standard deviation, a category is present, or a word's TF-IDF rises by one"
    if model.record is None:
        step = "one of its own units, as the training data's spread is unknown"
    text = f"What is added to {model.target.relative_score} when a number rises by {step}."
    return section("Strongest evidence for each class", note(text), table(rows, "words"))
