"""The steps from each field's plain term to the final design, one to a file.

A stage takes the best candidate so far and returns it, or a richer one that pays on held-out rows.
It keeps the terms that are not its own.
"""

from collections.abc import Callable

from logitserve.training.search import Candidate, Search
from logitserve.training.stages.dates import drop_idle_dates
from logitserve.training.stages.image_encoder import embed_pictures
from logitserve.training.stages.images import add_image_features
from logitserve.training.stages.tables import curves_and_pairs
from logitserve.training.stages.texts import weigh_texts

STAGES: tuple[Callable[[Search, Candidate], Candidate], ...] = (
    embed_pictures,
    add_image_features,
    weigh_texts,
    drop_idle_dates,
    curves_and_pairs,
)
# A linear model still takes an encoder, and its texts still get their warning.
LINEAR_STAGES = (embed_pictures, weigh_texts)
