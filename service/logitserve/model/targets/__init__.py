"""The kinds of target, one to a file."""

from typing import TypeAlias

from logitserve.model.targets.multiclass import Multiclass
from logitserve.model.targets.multilabel import Multilabel

AnyTarget: TypeAlias = Multiclass | Multilabel
