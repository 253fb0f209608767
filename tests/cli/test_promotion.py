"""The gate, as a script that retrains sees it."""

import json

import numpy as np


def test_a_script_can_tell_a_version_that_was_held_back_or_is_worse(cli, tmp_path, iris):
    X, y = iris
    for name, labels in (("good", y), ("swapped", y[::-1])):
        lines = [",".join(row) for row in np.column_stack([X, labels])]
        (tmp_path / f"{name}.csv").write_text("\n".join(["a,b,c,d,kind", *lines]))
    train = ("train", "--target", "kind", "--name", "m", "--terms", "linear")
    summary = cli(*train, "good.csv", "--require-promotion").stdout
    assert "the class frequencies have log-loss 1.0986" in summary

    held = json.loads(cli(*train, "swapped.csv", "--json").stdout)
    assert (held["promoted"], held["comparison"]["version"]) == (False, 1)
    assert "contradict" in held["objections"][0]
    assert "not promoted" in cli(*train, "swapped.csv", "--require-promotion", status=3).stdout
    listing = cli("models").stdout
    assert "on version 1" in listing
    assert "m version 2 was held back: its labels contradict" in listing

    evaluate = ("evaluate", "m", "good.csv", "--fail-on", "worse", "--json")
    worse = json.loads(cli(*evaluate, "--version", 2, "--against", 1, status=3).stdout)["against"]
    better = json.loads(cli(*evaluate, "--against", 2).stdout)["against"]
    assert (worse["worse"], better["worse"]) == (True, False)
    assert worse["log_loss_change"] == -better["log_loss_change"] > 1
    assert "needs --against" in cli(*evaluate, status=2).stderr
