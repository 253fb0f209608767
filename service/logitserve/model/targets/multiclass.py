"""One class for each row."""

import msgspec

from logitserve.model import links
from logitserve.types import Floats, Integers, Label, Method


class Multiclass(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    tag_field="kind",
    tag="multiclass",
    forbid_unknown_fields=True,
):
    """What a model predicts, and how scores become a decision. `name` is the column of labels."""

    name: str | None = None
    classes: tuple[Label, ...]
    link: Method

    def probabilities(self, scores: Floats) -> Floats:
        return links.probabilities(scores, self.link)

    def log_probabilities(self, scores: Floats) -> Floats:
        return links.log_probabilities(scores, self.link)

    def decide(self, probabilities: Floats) -> Integers:
        """Each row's most probable class; a tie goes to the first."""
        winners: Integers = probabilities.argmax(axis=1)
        return winners
