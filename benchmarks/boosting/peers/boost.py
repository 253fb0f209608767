"""boost.py lightgbm|ebm TRAIN [--test TEST] [--group COLUMN] [--save FOLDER]

Prints the seconds of the fit and the test log-loss, as JSON.
"""

import argparse
import json
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd


def prepared(table, levels):
    """A column called `date` gives its day, month and weekday, as a user would arrange."""
    if "date" in table:
        dates = pd.to_datetime(table.pop("date"))
        table["day"] = (dates - pd.Timestamp(0)).dt.days
        table["month"], table["weekday"] = dates.dt.month, dates.dt.day_of_week
    for name in table.select_dtypes(exclude=["number", "bool"]):
        known = levels.setdefault(name, sorted(table[name].dropna().unique()))
        table[name] = pd.Categorical(table[name].where(table[name].isin(known)), known)
    return table


def stopped_lightgbm(X, y, units):
    """Stopped early on a fifth of the rows, then fitted again on all."""
    classes = int(y.max()) + 1
    task = {"objective": "multiclass", "num_class": classes}
    settings = {"learning_rate": 0.05, "verbose": -1}
    settings |= task if classes > 2 else {"objective": "binary"}
    held = np.random.default_rng(0).permutation(units.max() + 1)[units] % 5 == 0
    whole = lightgbm.Dataset(X, y, params=settings)
    fitted, judged = (whole.subset(np.flatnonzero(part)) for part in (~held, held))
    stop = lightgbm.early_stopping(50, verbose=False)
    rounds = lightgbm.train(settings, fitted, 10_000, [judged], callbacks=[stop]).best_iteration
    return lightgbm.train(settings, whole, rounds)


def main():
    parser = argparse.ArgumentParser()
    for name in ("peer", "train", "--test", "--group", "--save"):
        parser.add_argument(name)
    arguments, levels = parser.parse_args(), {}
    table = pd.read_csv(arguments.train, engine="pyarrow")
    if arguments.peer == "ebm":
        from interpret.glassbox import ExplainableBoostingClassifier

    start = time.perf_counter()
    y, classes = pd.factorize(table.pop("label"), sort=True)
    units = pd.factorize(table.pop(arguments.group))[0] if arguments.group else np.arange(len(y))
    X = prepared(table, levels)
    if arguments.peer == "ebm":
        predict = ExplainableBoostingClassifier(n_jobs=-1).fit(X, y).predict_proba
    else:
        booster = stopped_lightgbm(X, y, units)
        predict = booster.predict
    result = {"seconds": time.perf_counter() - start}

    if arguments.save:
        booster.save_model(Path(arguments.save, "booster.txt"))
        Path(arguments.save, "levels.json").write_text(json.dumps(levels))
    if arguments.test:
        test = pd.read_csv(arguments.test, engine="pyarrow")
        own = classes.get_indexer(test.pop("label"))
        found = predict(prepared(test, levels)[X.columns])
        found = found if found.ndim > 1 else np.column_stack([1 - found, found])
        result["log_loss"] = -np.log(found[np.arange(len(own)), own]).mean()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
