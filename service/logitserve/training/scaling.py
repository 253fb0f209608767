"""The scale of each column, on which the penalty is measured.

Scaling a column is the same as changing its penalty, so the data is never touched, and each fit
can learn its scales from its own rows alone.
"""

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.model.design import Design
from logitserve.training.products import squared
from logitserve.types import Floats

# Pixels, embeddings and word counts: many columns, most of whose values are of one size.
FEWEST_ALIKE = 48
ALIKE_SHARE = 0.8
ALIKE_RATIO = 4.0
UNLIKE_RATIO = 10.0


def learn_scales(design: Design, shards: Shards) -> Floats:
    """A column that is no measurement, such as a category's, keeps the scale 1."""
    scales = np.ones(design.width)
    if not design.measurements:
        return scales
    weight, sums = shards.sum(_moments)
    mean, mean_square, mean_size = sums / weight
    variance = mean_square - mean**2
    varies = variance > 1e-5 * mean_square
    for group in design.measurements:
        columns = group[varies[group]]
        spreads = np.sqrt(variance[columns])
        scales[columns] = spreads
        is_image = len(getattr(design.terms[design.term_of(group[0])].fields[0], "shape", ())) > 1
        if len(columns) >= (1 if is_image else FEWEST_ALIKE):
            # A column's size is that of its values where they are not zero.
            sizes = mean_square[columns] / mean_size[columns]
            scales[columns] = _shared(spreads, sizes, is_image=is_image)
    return scales


def _shared(spreads: Floats, sizes: Floats, *, is_image: bool) -> Floats:
    """One scale for columns that are alike. A stray measurement among them keeps its own."""
    typical = np.median(sizes)
    ratios = np.ones(len(sizes)) if is_image else sizes / typical
    alike = (ratios < ALIKE_RATIO) & (ratios > 1 / ALIKE_RATIO)
    if alike.mean() < ALIKE_SHARE:
        return spreads
    shared = max(np.sqrt(np.mean(spreads[alike] ** 2)), typical / 2)
    # A faint column that is nearly always zero is a rare pixel or word, not a small unit.
    small_unit = (ratios < 1 / UNLIKE_RATIO) & (spreads > sizes / 10)
    own = (ratios > UNLIKE_RATIO) & (spreads > shared) | small_unit
    return np.where(own, spreads, shared)


def _moments(shard: Shard) -> tuple[float, Floats]:
    def of(block: Block) -> tuple[float, Floats]:
        values = block.features
        weights = np.ones(len(block), values.dtype) if block.weights is None else block.weights
        sums = [weights @ values, weights @ squared(values), weights @ abs(values)]
        return float(weights.sum(dtype=np.float64)), np.array(sums, np.float64)

    return total(map(of, shard))
