"""The column that says which rows belong together, or when each one happened."""

import numpy as np

from logitserve.errors import InputError
from logitserve.ingest.cells import CellReader, read_values
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.model.fields.spelling import as_text
from logitserve.model.fingerprints import fingerprint
from logitserve.options import spell


def read_keys(batch: Batch, role: str, name: str, reading: Reading) -> np.ndarray:
    """A group's fingerprint, which is 0 for a gap; or a time as a number, which is NaN for one."""
    with batch.naming_lines():
        if role == "group":
            groups = read_values(batch, name)
            texts = map(as_text, groups.texts.to_pylist())
            keys = np.array([fingerprint(text) if text else 0 for text in texts], int)
            return keys[groups.codes]
        times = CellReader(batch, name, reading).guess(in_utc=True)
    if not isinstance(times, np.ndarray) or times.ndim > 1:
        raise InputError(f"{spell('time')} needs dates or numbers, one for each row")
    return np.where(np.isnan(times), np.nan, times.astype(np.float64))
