"""Convert a model for the peers: `python -m benches.to_onnx NAME BATCH FOLDER FILE`.

The input shapes are fixed, which lets the peers do their best. Tensors are named by signature key.
"""

import math
import sys

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from benches import samples

OPSET = 18


def convert(inputs: samples.Tensors, folder: str) -> onnx.ModelProto:
    model = tf.saved_model.load(folder)
    signature = model.signatures["serving_default"]
    specs = [tf.TensorSpec(value.shape, value.dtype, key) for key, value in inputs.items()]
    serve = tf.function(lambda *tensors: signature(**dict(zip(inputs, tensors, strict=True))))
    converted, _ = tf2onnx.convert.from_function(serve, specs, opset=OPSET)
    respell_gelu(converted.graph)
    return converted


def respell_gelu(graph: onnx.GraphProto) -> None:
    """Turn erfc(-x * c), which ONNX lacks, into erf(x / (1 / c)) + 1, which the peers fuse."""
    producers = {output: node for node in graph.node for output in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def constant(name: str, value: float) -> str:
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))
        return name

    for erfc in [node for node in graph.node if node.op_type == "Erfc"]:
        scaling = producers[erfc.input[0]]
        negation = producers[scaling.input[0]]
        scale = onnx.numpy_helper.to_array(constants[scaling.input[1]]).item()
        is_gelu = (negation.op_type, scaling.op_type) == ("Neg", "Mul")
        assert is_gelu and math.isclose(scale, 0.5**0.5, rel_tol=1e-6), f"{erfc.name} is no GELU"

        root_two, one = constant(f"{erfc.name}/root_two", 2**0.5), constant(f"{erfc.name}/one", 1)
        for node, op, operands in (
            (negation, "Div", [negation.input[0], root_two]),
            (scaling, "Erf", [negation.output[0]]),
            (erfc, "Add", [scaling.output[0], one]),
        ):
            node.CopyFrom(onnx.helper.make_node(op, operands, node.output, node.name))


if __name__ == "__main__":
    name, batch, folder, file = sys.argv[1:]
    onnx.save(convert(samples.sample(name, int(batch)), folder), file)
