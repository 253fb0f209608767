"""scikit-learn, both ways. Needs the extra `sklearn`."""

import sklearn

if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 6):
    raise ImportError(f"logitserve needs scikit-learn 1.6 or newer, not {sklearn.__version__}")

from logitserve.sklearn.convert import from_sklearn
from logitserve.sklearn.estimator import LogisticClassifier

__all__ = ["LogisticClassifier", "from_sklearn"]
