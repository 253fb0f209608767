"""sentence-transformers and scikit-learn: a script, and an app for uvicorn.

python transformers_text.py train|predict FILE.csv
"""

import sys
from functools import cache

import joblib
import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from sentence_transformers import SentenceTransformer
from sklearn_text import tuned

encoder, app = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), FastAPI()


@cache
def head():
    return joblib.load("head.joblib")


@app.post("/predict")
async def answer(request: Request):
    texts = [row["summary"] for row in (await request.json())["instances"]]
    return JSONResponse({"probabilities": head().predict_proba(encoder.encode(texts)).tolist()})


def main(command, path):
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    vectors = encoder.encode(rows["text"].tolist(), batch_size=64)
    if command == "predict":
        print(*head().predict(vectors), sep="\n")
    else:
        joblib.dump(tuned(vectors, rows["label"]), "head.joblib")


if __name__ == "__main__":
    main(*sys.argv[1:])
