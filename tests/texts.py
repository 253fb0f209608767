"""Made-up requests to a help desk, and a sentence encoder small enough to write in a test."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pyarrow as pa

from tests.servers import PATIENCE

# Of each topic's words, the last is kept out of training.
TOPICS = {
    "refund": ["refund", "reimbursement", "overcharged", "invoice", "money"],
    "parcel": ["delivery", "shipping", "package", "courier", "lorry"],
    "login": ["password", "username", "locked", "authentication", "key"],
    "travel": ["flight", "luggage", "boarding", "airport", "jet"],
    "health": ["doctor", "appointment", "prescription", "surgery", "flu"],
    "garden": ["flowers", "watering", "compost", "seedlings", "hoe"],
}
FILLERS = "please help with my the about today again why is i need some quickly thanks".split()  # noqa: SIM905
LOOKUP = """
<ir_version: 8, opset_import: ["" : 17]>
encoder (int64[N, T] input_ids, int64[N, T] attention_mask) => (float[N, T, 40] hidden) {
    looked_up = Gather(table, input_ids)
    rounded, step, zero = DynamicQuantizeLinear(looked_up)
    hidden = DequantizeLinear(rounded, step, zero)
}"""


def requests(count, seed=0):
    """A table with the column `text`, and its labels. Some requests also touch a second topic."""
    random, names = np.random.default_rng(seed), list(TOPICS)
    labels = [names[row % len(names)] for row in range(count)]
    texts = []
    for label in labels:
        own = random.choice(TOPICS[label][:-1], 2)
        stray = random.choice(TOPICS[random.choice(names)][:-1], random.integers(3))
        texts.append(" ".join(random.permutation([*own, *stray, *random.choice(FILLERS, 4)])))
    return pa.table({"text": texts}), labels


def write_encoder(folder):
    """A topic's words get like vectors. As in 8-bit encoders, rounding follows the whole batch."""
    random = np.random.default_rng(0)
    words = ["[UNK]", *FILLERS, *(word for topic in TOPICS.values() for word in topic)]
    table = 0.2 * random.normal(size=(len(words), 40))
    table[1 + len(FILLERS) :] += np.repeat(random.normal(size=(len(TOPICS), 40)), 5, axis=0)
    model = onnx.parser.parse_model(LOOKUP)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table.astype(np.float32), "table"))
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx" / "model.onnx")
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def assert_health_during(client, text, monkeypatch, owner, method):
    """Asks for /health while the scoring of `text` is held in a method, and returns the reply."""
    busy, done, original = threading.Event(), threading.Event(), getattr(owner, method)

    def held(*given):
        busy.set()
        assert done.wait(PATIENCE)
        return original(*given)

    monkeypatch.setattr(owner, method, held)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(client.post, "/predict", json={"instances": [text]})
        assert busy.wait(PATIENCE)
        assert client.get("/health").status_code == 200
        done.set()
    return reply.result().raise_for_status().json()
