"""What the user can ask of a fit. Light enough to import for --help."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import Any, Literal

from logitserve.errors import InputError
from logitserve.options import OptionGroup, option, spell


@dataclass(frozen=True)
class Settings(OptionGroup):
    """`assess` measures held-out quality even when C is given."""

    title = "Model"

    C: float | None = option(
        None,
        "The inverse of the penalty's strength; inf for none. By default, it is chosen on "
        "held-out log-loss.",
        "NUMBER",
    )
    method: Literal["softmax", "ovr"] = option("softmax", "Softmax regression, or one-vs-rest.")
    l1_ratio: float = option(0.0, "The penalty's share of L1, from 0 to 1.", "R")
    scale: Literal["auto", "none"] = option("auto", "Whether the penalty sees scaled features.")
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = option(
        None, "Give each class the same total weight.", typed=Literal["balanced"] | None
    )
    solver: Literal["auto", "gd"] = option("auto", "gd is plain gradient descent, for reference.")
    terms: Literal["auto", "linear", "curves", "pairs"] = option(
        "auto", "How rich the model's columns are. By default, chosen on held-out log-loss."
    )
    encoder: str | PathLike[str] | None = option(
        None,
        "A pretrained ONNX model for texts or images: a Hugging Face repository, or a folder.",
        "MODEL",
        typed=str | None,
    )
    assess: bool = False

    @property
    def is_linear(self) -> bool:
        """Setting the penalty or the solver by hand asks for the plain model."""
        by_hand = (self.C, self.l1_ratio, self.scale, self.solver) != (None, 0, "auto", "auto")
        return self.terms == "linear" or (self.terms == "auto" and by_hand)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.C is not None and not (isinstance(self.C, Real) and 0 < self.C <= math.inf):
            raise InputError(f"C must be above 0 (inf for no penalty), not {self.C!r}")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be between 0 and 1, not {self.l1_ratio!r}")
        plain = (self.l1_ratio, self.scale, self.solver) == (0, "auto", "auto")
        if self.terms in ("curves", "pairs") and (not plain or math.inf == self.C):
            raise InputError(
                f"{spell('terms', self.terms)} has its own penalty and solver, so it takes only a "
                f"finite {spell('C')}, and no {spell('l1_ratio')}, {spell('scale')} or "
                f"{spell('solver')}"
            )
        if isinstance(self.class_weight, Mapping):
            for label in (label for label, weight in self.class_weight.items() if weight == 0):
                raise InputError(f"class_weight gives {label!r} the weight 0; leave its rows out")
        elif self.class_weight not in ("balanced", None):
            raise InputError(f"class_weight must be 'balanced' or None, not {self.class_weight!r}")
