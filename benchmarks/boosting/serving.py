"""Requests a second for 20 named fields: curves and pairs, the linear model, and LightGBM."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import logitserve
from benchmarks.boosting.data import PEERS, bent, log_loss, programs
from benchmarks.serving.load import measure
from benchmarks.serving.requests import probabilities, request
from benchmarks.serving.servers import UVICORN, running
from benchmarks.table import markdown

SECONDS = 3
# Rows in a request, and connections.
LOADS = ((1, 32), (1000, 4))


def main():
    train, test = bent(50_000), bent(1000, seed=1)
    rows = test.drop(columns="label").astype(object).where(test.notna(), None)
    results = []
    for name in ("auto", "linear", "LightGBM"):
        with TemporaryDirectory() as scratch:
            server, about = prepare(name, train, Path(scratch))
            with running(server, Path(scratch), request("named", rows[:1])) as live:
                answers = probabilities(*live.post(request("named", rows))).reshape(len(rows), -1)
                loss = log_loss(answers, sorted(set(train.label)), test.label)
                result = {"Model": about, "Log-loss of the answers": loss}
                for count, connections in LOADS:
                    sent = request("named", rows[:count])
                    result[f"{count:,} a request"] = measure(live, sent, connections, SECONDS).rate
                    live.post(sent)  # Answered after all that wrk left in the queue.
        results.append(result)
    markdown(results)


def prepare(name, train, folder):
    if name != "LightGBM":
        model = logitserve.fit(train, target="label", terms=name)
        logitserve.publish(model, "bent", folder / "model_store")
        return "logitserve", f"{model.record.terms}, {len(model.design.terms)} terms"
    train.to_csv(folder / "train.csv", index=False)
    command = [programs() / "python", PEERS / "boost.py", "lightgbm", folder / "train.csv"]
    subprocess.check_output([*command, "--save", folder])
    app = [programs() / "uvicorn", "lightgbm_fastapi:app", "--app-dir", PEERS]
    return lambda address: [*app, *address, *UVICORN], "LightGBM behind FastAPI"
