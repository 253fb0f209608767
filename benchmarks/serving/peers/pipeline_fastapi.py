"""A scikit-learn pipeline behind FastAPI, given no more than it needs of each row."""

import joblib
import orjson
import pandas as pd
from fastapi import FastAPI, Request, Response

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
pipeline = joblib.load("pipeline.joblib")
takes_table = hasattr(pipeline, "feature_names_in_")


@app.post("/predict")
async def answer(request: Request):
    rows = orjson.loads(await request.body())["instances"]
    X = pd.DataFrame(rows) if takes_table else [row["summary"] for row in rows]
    probabilities = pipeline.predict_proba(X)
    reply = {"argmax": probabilities.argmax(axis=1), "probabilities": probabilities}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
