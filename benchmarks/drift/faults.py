"""How often a fault in one field of 500 test rows is named, and how often clean rows alarm."""

from collections import defaultdict

import numpy as np

from logitserve.drift.detector import DriftDetector
from logitserve.evaluation.drift import observe

ROWS, CLEAN_SAMPLES = 500, 100
FOR_ANY_FIELD = {
    "Stuck": lambda values, seen, rng: rng.choice(seen),
    "Emptied": lambda values, seen, rng: None,
}
FOR_NUMBERS = {
    "× 100": lambda values, seen, rng: values * 100,
    "÷ 100": lambda values, seen, rng: values / 100,
    "± ½ sd": lambda values, seen, rng: values + rng.choice([-0.5, 0.5]) * seen.std(),
}


def rates(model, train, test):
    """A table with fewer than 500 test rows is sampled with replacement."""
    rng, detector = np.random.default_rng(0), DriftDetector(model)

    def sample():
        return test.sample(ROWS, replace=len(test) < ROWS, random_state=rng)

    def named(table):
        counts = observe(detector, model.schema.read(table)).counts
        return {each.field for each in detector.findings(counts)}

    outcomes = defaultdict(list)
    outcomes["Clean, any alarm"] = [bool(named(sample())) for _ in range(CLEAN_SAMPLES)]
    for field in model.schema.fields:
        seen = train[field.name].dropna().to_numpy()
        faults = FOR_ANY_FIELD | (FOR_NUMBERS if field.kind == "number" else {})
        for fault, change in faults.items() if len(set(seen)) > 1 else ():
            table = sample()
            table[field.name] = change(table[field.name], seen, rng)
            outcomes[fault].append(field.name in named(table))
    return {"Fields": len(model.schema.fields), **outcomes}


def with_means(results):
    """Shares for each table, and for all the trials together."""
    names = [name for name, value in results[0].items() if isinstance(value, list)]
    together = {name: [hit for row in results for hit in row[name]] for name in names}
    rows = [*results, {"Table": "All", **together}]
    return [row | {name: f"{np.mean(row[name]):.1%}" for name in names} for row in rows]
