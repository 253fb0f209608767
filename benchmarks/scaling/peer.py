"""Spark MLlib's multinomial regression at C = 1, run in its own environment.

peer.py FOLDER ITERATIONS prints the seconds to read and fit, the weights, and the objective after
each iteration. The JVM's start, and a small fit that warms it, are not timed.
"""

import json
import os
import sys
import time

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession


def fit(frame, iterations):
    columns = [name for name in frame.columns if name != "label"]
    rows = VectorAssembler(inputCols=columns, outputCol="features").transform(frame)
    return LogisticRegression(
        family="multinomial",
        regParam=1 / frame.count(),
        standardization=False,
        maxIter=iterations,
        tol=1e-10,
    ).fit(rows.select("features", "label"))


folder, iterations = sys.argv[1], int(sys.argv[2])
spark = (
    SparkSession.builder.master(f"local[{len(os.sched_getaffinity(0))}]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.memory", "8g")
    .config("spark.driver.extraJavaOptions", "-Ddev.ludovic.netlib.blas.nativeLib=libopenblas.so.0")
    .getOrCreate()
)
blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()
assert blas == "JNIBLAS", "Spark needs a native BLAS: install libopenblas0"
fit(spark.read.parquet(folder).limit(50_000), 10)
start = time.perf_counter()
model = fit(spark.read.parquet(folder), iterations)
answer = {
    "seconds": time.perf_counter() - start,
    "coef": model.coefficientMatrix.toArray().tolist(),
    "intercept": model.interceptVector.toArray().tolist(),
    "history": list(model.summary.objectiveHistory),
}
print(json.dumps(answer))
