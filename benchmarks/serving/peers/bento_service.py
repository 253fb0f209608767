import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Classifier:
    def __init__(self):
        self.model = joblib.load("model.joblib")

    @bentoml.api
    async def predict(self, instances: list[list[float]]) -> dict:
        return {"probabilities": self.model.predict_proba(np.array(instances)).tolist()}
