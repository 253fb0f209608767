"""What the user can ask of a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from logitserve.errors import InputError
from logitserve.types import Method


@dataclass(frozen=True)
class Settings:
    """`C=None` chooses C. `assess` measures held-out quality even when C is given."""

    C: float | None = None
    method: Method = "softmax"
    l1_ratio: float = 0.0
    scale: Literal["auto", "none"] = "auto"
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    solver: Literal["auto", "gd"] = "auto"
    assess: bool = False

    def __post_init__(self) -> None:
        if self.C is not None and not (isinstance(self.C, Real) and 0 < self.C <= math.inf):
            raise InputError(f"C must be above 0 (inf for no penalty), not {self.C!r}")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be between 0 and 1, not {self.l1_ratio!r}")
        _choose("method", self.method, "softmax", "ovr")
        _choose("scale", self.scale, "auto", "none")
        _choose("solver", self.solver, "auto", "gd")
        if not isinstance(self.class_weight, Mapping):
            _choose("class_weight", self.class_weight, "balanced", None)


def _choose(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
