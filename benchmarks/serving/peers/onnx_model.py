import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options)


def predict(rows):
    return session.run(None, {"X": np.array(rows, np.float32)})
