"""The kinds of term, one to a file. A term in `AnyTerm` can be stored."""

from typing import TypeAlias

from logitserve.model.terms.binned import Curve, Pair
from logitserve.model.terms.calendar import Calendar
from logitserve.model.terms.elements import Elements
from logitserve.model.terms.embedding import Embedding
from logitserve.model.terms.image_encoder import ImageEmbedding
from logitserve.model.terms.image_features import ImageFeatures, Pixels
from logitserve.model.terms.levels import Levels
from logitserve.model.terms.linear import Linear
from logitserve.model.terms.phrases import Phrases
from logitserve.model.terms.subwords import Subwords
from logitserve.model.terms.words import Words

AnyTerm: TypeAlias = (
    Linear
    | Elements
    | Levels
    | Calendar
    | Curve
    | Pair
    | Words
    | Subwords
    | Phrases
    | Embedding
    | Pixels
    | ImageFeatures
    | ImageEmbedding
)
