"""LightGBM behind FastAPI, with no pandas and no validation in its way."""

import json
from datetime import date
from pathlib import Path

import lightgbm
import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
booster = lightgbm.Booster(model_file="booster.txt")
levels = json.loads(Path("levels.json").read_text())
codes = {name: {level: code for code, level in enumerate(its)} for name, its in levels.items()}
readers = [(name, codes.get(name)) for name in booster.feature_name()[:-3]]
EPOCH = date(1970, 1, 1).toordinal()


def numbers(row):
    day = date.fromisoformat(row["date"])
    values = [row[name] if known is None else known.get(row[name]) for name, known in readers]
    return [*values, day.toordinal() - EPOCH, day.month, day.weekday()]


@app.post("/predict")
async def answer(request: Request):
    X = np.array(list(map(numbers, orjson.loads(await request.body())["instances"])), float)
    probabilities = booster.predict(X, num_threads=1)
    reply = {"argmax": probabilities.argmax(axis=1), "probabilities": probabilities}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
