"""Whether a LibSVM file numbers its features from 0 or from 1. The file itself does not say."""

import logging
from collections.abc import Sequence
from pathlib import Path

from scipy import sparse

from logitserve.errors import InputError

log = logging.getLogger("logitserve")


def for_training(matrices: Sequence[sparse.csr_array], stated: int | None) -> int:
    """From 1, as the format intends, unless a file uses the index 0."""
    return stated if stated is not None else int(not any(map(_uses_zero, matrices)))


def for_scoring(path: Path, matrix: sparse.csr_array, width: int, trained: int | None) -> int:
    """As in the model's training file. A file that looks otherwise is refused."""
    looks = 0 if _uses_zero(matrix) else 1 if matrix.shape[1] - 1 == width else None
    if trained is not None and looks in (trained, None):
        return trained
    if trained is None and looks is not None:
        return looks
    if trained is None:
        raise InputError(
            f"cannot tell whether {path} numbers its features from 0 or from 1; "
            "say which with --first-index"
        )
    retrain = ", or train again with --first-index 0 if both count from 0" if trained else ""
    raise InputError(
        f"{path} seems to number its features from {looks}, and the model's training file from "
        f"{trained}; say how this file counts with --first-index{retrain}"
    )


def renumbered(
    path: Path, matrix: sparse.csr_array, first_index: int, width: int, *, drop_unseen: bool
) -> sparse.csr_array:
    """`width` columns, of which the first is the file's `first_index`."""
    if first_index == 1 and _uses_zero(matrix):
        raise InputError(f"{path} uses the index 0, so --first-index cannot be 1")
    highest, last = matrix.shape[1] - 1, first_index + width - 1
    if highest > last:
        if not drop_unseen:
            raise InputError(f"{path} uses the index {highest}, and the model's last is {last}")
        log.info(
            "%s has indices above %d, which training never saw: they get no weight", path, last
        )
        matrix = matrix[:, : last + 1]
    parts = (matrix.data, matrix.indices - first_index, matrix.indptr)
    return sparse.csr_array(parts, shape=(matrix.shape[0], width))


def _uses_zero(matrix: sparse.csr_array) -> bool:
    return bool(matrix.indices.min(initial=1) == 0)
