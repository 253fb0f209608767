"""What training trims, leaves out or refuses for want of memory. No test measures the process."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from logitserve.errors import InputError
from logitserve.execution import memory
from logitserve.execution.memory import MIB, MemoryBudget
from logitserve.execution.resources import UNBOUNDED, Resources
from logitserve.ingest.arrays import array_dataset
from logitserve.ingest.frames import frame_dataset
from logitserve.ingest.words import commonest, learn_words, rows_with_each
from logitserve.io.options import Reading, Roles
from logitserve.training.footprint import FEWEST_WORDS, Footprint, within_budget
from logitserve.training.image_features import EDGE_COLUMNS
from logitserve.training.settings import Settings
from logitserve.training.train import train
from tests.training.test_curves import mixed


@dataclass
class Room(MemoryBudget):
    """Only the design is short of memory."""

    design: int = 0


@pytest.fixture(autouse=True)
def _same_on_any_machine(monkeypatch):
    monkeypatch.setattr("logitserve.training.footprint.usable_cpus", lambda: 2)
    monkeypatch.setattr(memory, "set_malloc_thresholds", lambda **_: None)


def dataset_of(X, y):
    return frame_dataset(X, y, None, Reading(), Roles(group="none"), UNBOUNDED)


def trained(dataset, room, settings=Settings()):  # noqa: B008
    """The model, and its notes."""
    dataset = replace(dataset, resources=Resources(Room(2**33, design=room)))
    dataset = within_budget(dataset, settings)
    notes = list(dataset.notes)
    return train(dataset, settings, notes=notes), " ".join(notes)


@pytest.fixture(scope="module")
def texts():
    """Zipf's law over 3,000 words. The first word of a text tells its class."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklm"), (3000, 6))])
    ranks, labels = (3000 ** rng.random((4000, 10))).astype(int), np.arange(4000) % 3
    ranks[:, 0] = 20 + labels
    return pd.DataFrame({"text": [" ".join(row) for row in words[ranks]]}), labels


def test_a_shorter_vocabulary_keeps_the_commonest_words_and_pairs(texts):
    whole = learn_words("text", pa.array(texts[0].text.tolist()), np.ones(4000, int), False)
    short = commonest(whole, 500)
    rows, kept = (
        dict(zip(map(term.column_name, range(term.width)), rows_with_each(term), strict=True))
        for term in (whole, short)
    )
    assert len(kept) == 500 > len(short.words)
    assert kept.items() <= rows.items()
    assert min(kept.values()) >= max(rows[name] for name in rows.keys() - kept.keys())


@pytest.mark.parametrize("terms", ["auto", "linear"])
def test_a_text_is_trimmed_to_its_room_and_the_notes_say_so(texts, terms):
    dataset, settings = dataset_of(*texts), Settings(terms=terms)
    model, notes = trained(dataset, 3 * MIB, settings)
    (term,) = model.design.terms
    assert Footprint(dataset, settings, 1).of([term]) <= 3 * MIB
    assert f"'text' keeps {term.listed:,} of its {dataset.design.width:,} words and pairs" in notes
    assert model.quality.accuracy > 0.9


def test_with_room_nothing_is_trimmed(texts):
    dataset = dataset_of(*texts)
    model, notes = trained(dataset, 2**30)
    assert (model.design.terms[0].listed, notes) == (dataset.design.width, "")


def test_with_no_room_a_text_keeps_its_commonest_words_and_no_ngrams(texts):
    model, notes = trained(dataset_of(*texts), 0)
    assert model.design.width == FEWEST_WORDS
    assert "'text' has no character n-grams" in notes
    assert model.quality.accuracy > 0.9


@pytest.mark.parametrize("terms", ["auto", "pairs"])
def test_curves_that_cannot_fit_are_left_out(terms):
    X, y, _ = mixed(1000)
    model, notes = trained(dataset_of(X, y), 0, Settings(terms=terms))
    assert model.record.terms == "linear"
    assert "curves and pairs were not tried" in notes


def test_curves_are_coarser_with_little_room():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 40))).add_prefix("x")
    model, notes = trained(dataset_of(X, X.x0.abs() > 0.7), MIB, Settings(terms="curves"))
    most = int(re.search(r"a curve has at most (\d+) bins", notes)[1])
    assert max(term.width for term in model.design.terms) <= most + 1 < 100
    assert model.quality.accuracy > 0.9


def test_pictures_keep_their_edges_when_costlier_features_cannot_fit():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    pictures = rng.integers(100, size=(200, 16, 16)) + 100 * labels[:, None, None]
    model, notes = trained(array_dataset(pictures.astype(np.uint8), labels), 0)
    assert model.design.width == EDGE_COLUMNS
    assert "the costlier image features were not tried" in notes


def test_pictures_are_refused_only_for_the_columns_that_would_be_fitted():
    pictures = np.random.default_rng(0).integers(256, size=(4000, 32, 32), dtype=np.uint8)
    dataset = array_dataset(pictures, np.arange(4000) % 2000)
    dataset = replace(dataset, resources=Resources(MemoryBudget(256 * MIB)))
    assert within_budget(dataset, Settings()) is dataset
    with pytest.raises(InputError, match="1,024 columns × 2,000 weights for each needs 347 MiB"):
        within_budget(dataset, Settings(terms="linear"))


def test_the_figure_in_a_refusal_is_enough():
    X = np.random.default_rng(0).normal(size=(4000, 1000))
    dataset = array_dataset(X, np.arange(4000) % 2000)

    def within(size):
        bounded = replace(dataset, resources=Resources(MemoryBudget(size * MIB)))
        return within_budget(bounded, Settings())

    with pytest.raises(InputError, match="needs 342 MiB, and there are 341"):
        within(341)
    budget = within(342).resources.budget
    assert budget.reserved > 200 * MIB
    assert budget.passing < budget.working


@pytest.mark.parametrize(("fields", "warned"), [(10_000, False), (30_000, True)])
def test_too_many_columns_for_the_bound_get_a_warning(caplog, fields, warned):
    MemoryBudget(256 * MIB).warn_of_fields(fields)
    assert ("needs about 343 MiB, so it will exceed 256" in caplog.text) == warned
