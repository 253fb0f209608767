"""From scores, of shape (rows, classes), to probabilities."""

import numpy as np

from logitserve.types import Floats, Method


def log_sigmoid(scores: Floats) -> Floats:
    result: Floats = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
    return result


def _log_odds_to_winner(scores: Floats, link: Method) -> Floats:
    unnormalised = log_sigmoid(scores) if link == "ovr" else scores
    # NumPy reduces short rows slowly, so many of them are laid out by column.
    if len(scores) > 16 and scores.shape[1] < 32:
        unnormalised = np.asfortranarray(unnormalised)
    result: Floats = unnormalised - unnormalised.max(axis=1, keepdims=True)
    return result


def log_probabilities(scores: Floats, link: Method) -> Floats:
    result = _log_odds_to_winner(scores, link)
    result -= np.log(np.exp(result).sum(axis=1, keepdims=True))
    return np.ascontiguousarray(result)


def probabilities(scores: Floats, link: Method) -> Floats:
    result = _log_odds_to_winner(scores, link)
    np.exp(result, out=result)
    result /= result.sum(axis=1, keepdims=True)
    return np.ascontiguousarray(result)
