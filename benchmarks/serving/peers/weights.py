"""Turns the weights in the current folder into the files that the peers load."""

from pathlib import Path

import joblib
import numpy as np
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

weights = np.load("weights.npz")
model = LogisticRegression()
model.coef_, model.intercept_ = weights["coef"], weights["intercept"]
model.classes_, model.n_features_in_ = np.arange(len(model.coef_)), model.coef_.shape[1]
joblib.dump(model, "model.joblib")
sample = np.zeros((1, model.n_features_in_), np.float32)
Path("model.onnx").write_bytes(
    to_onnx(model, sample, options={"zipmap": False}).SerializeToString()
)
