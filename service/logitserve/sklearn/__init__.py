"""scikit-learn, both ways. Needs the extra `sklearn`."""

from logitserve.sklearn.convert import from_sklearn
from logitserve.sklearn.estimator import LogisticClassifier

__all__ = ["LogisticClassifier", "from_sklearn"]
