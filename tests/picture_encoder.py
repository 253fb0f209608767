"""An image encoder small enough to write in a test."""

import json

import numpy as np
import onnx

WEIGHTS = np.random.default_rng(0).normal(size=(3 * 16 * 16, 40)).astype(np.float32)
PREPROCESSING = {
    "size": {"shortest_edge": 20},
    "crop_size": {"height": 16, "width": 16},
    "image_mean": [0.4, 0.5, 0.6],
    "image_std": [0.2, 0.3, 0.4],
    "resample": 3,
}
NETWORK = """
<ir_version: 8, opset_import: ["" : 17]>
encoder (float[N, 3, 16, 16] pixel_values) => (float[N, 768] flat, float[N, 40] pooler_output) {
    flat = Flatten(pixel_values)
    pooler_output = MatMul(flat, weights)
}"""


def write_picture_encoder(folder):
    graph = onnx.parser.parse_model(NETWORK)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "weights"))
    folder.mkdir()
    onnx.save(graph, folder / "model.onnx")
    (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSING))
    return folder
