"""The kinds of target, one to a file."""

from typing import TypeAlias

from logitserve.model.targets.multiclass import Multiclass

AnyTarget: TypeAlias = Multiclass
