"""python evidently_report.py REFERENCE CURRENT: prints the drifted columns, and seconds taken."""

import json
import sys
import time

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

started = time.perf_counter()
reference, current = map(pd.read_csv, sys.argv[1:])
metrics = Report([DataDriftPreset()]).run(current, reference).dict()["metrics"]
drifted = [
    config["column"]
    for each in metrics
    if "column" in (config := each["config"])
    and (each["value"] < config["threshold"]) == ("p_value" in config["method"])
]
print(json.dumps({"drifted": drifted, "seconds": time.perf_counter() - started}))
