"""Mosec, which gathers requests into batches."""

from itertools import accumulate, pairwise

import orjson
from mosec import Server, Worker
from onnx_model import predict


class Classifier(Worker):
    def deserialize(self, data):
        return orjson.loads(data)["instances"]

    def forward(self, requests):
        labels, probabilities = predict([row for rows in requests for row in rows])
        edges = pairwise(accumulate(map(len, requests), initial=0))
        return [{"argmax": labels[a:b], "probabilities": probabilities[a:b]} for a, b in edges]

    def serialize(self, data):
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


if __name__ == "__main__":
    server = Server()
    server.append_worker(Classifier, max_batch_size=32, max_wait_time=1, route="/predict")
    server.run()
