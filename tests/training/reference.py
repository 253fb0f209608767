"""The contract's objective and its minimum, in float64, sharing no code with the product."""

import numpy as np
from scipy import sparse, special


class Reference:
    """Points here are (outputs, features + 1), and apply to centred features."""

    def __init__(self, X, y, *, C, method="softmax", l1_ratio=0.0, sample_weight=None):
        X = X.toarray() if sparse.issparse(X) else np.asarray(X, np.float64)
        self.mean = X.mean(axis=0)
        self.rows = np.column_stack([X - self.mean, np.ones(len(X))])
        self.targets = (y[:, None] == np.unique(y)).astype(float)
        self.softmax = method == "softmax" and self.targets.shape[1] > 2
        if self.targets.shape[1] == 2:
            self.targets = self.targets[:, 1:]
        self.weights = np.ones(len(X)) if sample_weight is None else sample_weight
        penalised = np.append(np.ones(X.shape[1]), 0)
        self.l2, self.l1 = (1 - l1_ratio) / C * penalised, l1_ratio / C * penalised

    def point_of(self, model):
        intercept = model.centred_intercept + model.coef @ (self.mean - model.design.offsets)
        return np.column_stack([model.coef, intercept])[-self.targets.shape[1] :]

    def value(self, point, rounding=0.0):
        """With `rounding`, |w| becomes the smooth sqrt(w² + rounding²)."""
        scores = self.rows @ point.T
        if self.softmax:
            losses = -(special.log_softmax(scores, axis=1) * self.targets).sum(axis=1)
        else:
            losses = np.logaddexp(0, scores * (1 - 2 * self.targets)).sum(axis=1)
        penalty = self.l2 * point**2 / 2 + self.l1 * np.hypot(point, rounding)
        return self.weights @ losses + penalty.sum()

    def suboptimality(self, model):
        """How far the model's objective is above the lowest that Newton's method finds from it."""
        point = self.point_of(model)
        lowest = ours = self.value(point)
        roundings = [1.0]
        if self.l1.any():
            roundings = ours / (self.l1.sum() * len(point)) * np.geomspace(1e-2, 1e-9, 8)
        for rounding in roundings:
            point = self._newton(point, rounding)
            lowest = min(lowest, self.value(point))
        return ours / lowest - 1

    def _newton(self, point, rounding):
        for _ in range(60):
            value = self.value(point, rounding)
            gradient, hessian = self._derivatives(point, rounding)
            scale = 1 / np.sqrt(hessian.diagonal() + 1e-200)
            damped = hessian * scale * scale[:, None] + 1e-13 * np.eye(len(scale))
            step = -(scale * np.linalg.solve(damped, scale * gradient)).reshape(point.shape)
            for length in 0.5 ** np.arange(50):
                if (lower := self.value(point + length * step, rounding)) < value:
                    point = point + length * step
                    break
            if lower > value * (1 - 1e-13):
                break
        return point

    def _derivatives(self, point, rounding):
        scores = self.rows @ point.T
        p = special.softmax(scores, axis=1) if self.softmax else special.expit(scores)
        smooth = np.hypot(point, rounding)
        gradient = ((p - self.targets).T * self.weights) @ self.rows
        gradient += self.l2 * point + self.l1 * point / smooth
        outputs, size = point.shape
        hessian = np.zeros((outputs, size, outputs, size))
        if self.softmax:
            spread = (p[:, :, None] * self.rows[:, None, :]).reshape(len(p), -1)
            hessian = -((spread.T * self.weights) @ spread).reshape(hessian.shape)
        for k in range(outputs):
            hessian[k, :, k] = (self.rows.T * self.weights * p[:, k] * (1 - p[:, k])) @ self.rows
        curvature = self.l2 + self.l1 * rounding**2 / smooth**3
        return gradient.ravel(), hessian.reshape(point.size, -1) + np.diag(curvature.ravel())
