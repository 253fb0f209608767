"""What counts as smooth along one variable: a Gaussian prior on the weights of its bins.

An ordered variable's weights are a random walk, with steps that grow with the distance between
bins in rank and in value. Levels are independent. Either prior is held as its principal
components over the training rows, which are uncorrelated and so suit a diagonal preconditioner.
"""

from dataclasses import dataclass, replace

import numpy as np

from logitserve.model.terms.bins import Bins
from logitserve.training.additive.binning import Quantised, even_cuts
from logitserve.types import Floats, Integers

MOST_KNOTS = 48
# The distance between two bins mixes their rank, their number, and their value without outliers.
BY_RANK, BY_NUMBER, BY_VALUE = 0.42, 0.18, 0.4
OUTLYING = 3.0
# Beside the walk, the standard deviation of a straight line in a pair.
LINE_IN_PAIRS = 0.5
NEGLIGIBLE = 1e-7


@dataclass(frozen=True, eq=False)
class Margin:
    """
    source: the number of its variable. codes: its own bin for each of the variable's fine bins.
    basis: (bins, components), or None where each bin is its own component.
    variances: each component's, under the prior.
    informed: the bins that count as evidence.
    """

    source: int
    bins: Bins
    codes: Integers
    basis: Floats | None
    variances: Floats
    informed: np.ndarray


def curve_margin(source: int, variable: Quantised, masses: Floats) -> Margin:
    """`masses` holds the weight of the rows in each fine bin."""
    shares, informed = _shares(variable, masses)
    codes = np.arange(len(masses), dtype=np.uint16)
    if variable.centres is None:
        variances = np.where(informed, 1, NEGLIGIBLE**2).astype(np.float32)
        return Margin(source, variable.bins, codes, None, variances, informed)
    columns = _walk(variable.centres, shares, in_pair=False)
    return Margin(source, variable.bins, codes, *_principal(columns, shares, informed), informed)


def pair_margin(source: int, variable: Quantised, masses: Floats, most_bins: int) -> Margin:
    """In fewer bins. Levels come commonest first, so the rarest share the last."""
    fine, centres = variable.bins, variable.centres
    cuts = even_cuts(masses[:-1], most_bins) if variable.fills_in else np.arange(len(fine.edges))
    bins = Bins(fine.variable, tuple(fine.edge_array[cuts[: max(most_bins, 24)]].tolist()))
    codes = fine.within(bins).astype(np.uint16)
    shares, informed = _shares(variable, np.bincount(codes, masses))
    if centres is None:
        columns: Floats = np.eye(bins.size)
    else:
        counted = masses[:-1] + NEGLIGIBLE
        centres = np.bincount(codes[:-1], counted * centres) / np.bincount(codes[:-1], counted)
        columns = _walk(centres, shares, in_pair=True)
    return Margin(source, bins, codes, *_principal(columns, shares, informed), informed)


def narrowed(margin: Margin, variable: Quantised, masses: Floats) -> Margin:
    """For a fit to some of the rows, whose `masses` may leave bins empty. It treats those as a
    model treats new values: a number stays level past its ends, and the rest is no evidence."""
    held = np.bincount(margin.codes, masses) > 0
    if variable.fills_in and held[:-1].any():
        first, last = held[:-1].nonzero()[0][[0, -1]]
        held[:-1] = True
        if margin.basis is not None and (first > 0 or last < len(held) - 2):
            nearest = np.append(np.arange(len(held) - 1).clip(first, last), len(held) - 1)
            margin = replace(margin, basis=margin.basis[nearest])
    return replace(margin, informed=margin.informed & held)


def _shares(variable: Quantised, masses: np.ndarray) -> tuple[Floats, np.ndarray]:
    informed = masses > 0
    informed[:-1] |= variable.fills_in and informed[:-1].any()
    informed[-1] &= variable.learns_gaps
    shares = masses * informed
    return shares / (shares.sum() or 1), informed


def _walk(centres: Floats, shares: Floats, *, in_pair: bool) -> Floats:
    """Ramps between knots, a straight line, and a mark for gaps, each with a variance of about 1.

    They stay level past the bins that hold rows.
    """
    held = shares[:-1].nonzero()[0]
    gaps = np.zeros((len(shares), 1))
    gaps[-1] = 1
    if len(held) < 2:
        return gaps
    present = shares[:-1] / shares[:-1].sum()
    line = centres.clip(centres[held[0]], centres[held[-1]]) - present @ centres
    line /= np.abs(line).max() or 1
    line /= np.sqrt(present @ line**2) or 1
    values = line.clip(-OUTLYING, OUTLYING)
    places = BY_VALUE * values / ((values[-1] - values[0]) or 1)
    places += BY_RANK * (present.cumsum() - present / 2)
    places += BY_NUMBER * np.arange(len(present)) / len(present)
    places = places.clip(places[held[0]], places[held[-1]])
    if len(held) > MOST_KNOTS + 1 and not in_pair:
        held = held[np.linspace(0, len(held) - 1, MOST_KNOTS + 1).round().astype(np.intp)]
    steps = np.diff(places[held])
    ramps = np.clip((places[:, None] - places[held[:-1]]) / steps, 0, 1) * np.sqrt(6 * steps)
    columns = np.column_stack([ramps, LINE_IN_PAIRS * 12**0.5 * places if in_pair else line])
    return np.hstack([np.vstack([columns, present @ columns]), gaps])


def _principal(columns: Floats, shares: Floats, informed: np.ndarray) -> tuple[Floats, Floats]:
    centred = (columns - shares @ columns) * informed[:, None]
    variances, turn = np.linalg.eigh(centred.T @ (centred * shares[:, None]))
    kept = np.flatnonzero(variances > NEGLIGIBLE)[::-1]
    basis = centred @ (turn[:, kept] / np.sqrt(variances[kept]))
    if not len(kept):  # A constant keeps one idle component, so that no term is empty.
        return np.zeros((len(shares), 1), np.float32), np.full(1, NEGLIGIBLE, np.float32)
    return basis.astype(np.float32), variances[kept].astype(np.float32)
