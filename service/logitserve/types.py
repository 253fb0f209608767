"""Names for the array and label types."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Label: TypeAlias = int | str
Method: TypeAlias = Literal["softmax", "ovr"]
