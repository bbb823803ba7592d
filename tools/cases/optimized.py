"""The ops that TensorFlow's optimizer and partitioner put in the graphs that a worker is sent."""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from cases.harness import Case, Cases, Run, array, floats, graph, ints, op
from cases.harness.gradient import Forward, GradientCase

raw = tf.raw_ops
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
ROUNDINGS = 2e-5


def apply(op_name: str, *inputs: Any, **attrs: Any) -> Any:
    """Adds an internal op. One for oneDNN has a kernel only under a label."""
    signature = op_def_registry.get(op_name)
    names = [arg.name for arg in signature.input_arg]
    implied = {name for arg in signature.input_arg for name in (arg.type_attr, arg.number_attr)}
    for attr in signature.attr:
        if attr.HasField("default_value") and attr.name not in implied:
            attrs.setdefault(attr.name, None)
    is_labelled = op_name.startswith("_Mkl") and op_name not in UNLABELLED
    labels = {op_name: "QuantizedMklOp" if "Dequantize" in op_name else "MklNameChangeOp"}
    with tf.compat.v1.get_default_graph()._kernel_label_map(labels if is_labelled else {}):
        arguments = dict(zip(names, inputs, strict=True))
        return op_def_library.apply_op(op_name, name="node", **arguments, **attrs)


UNLABELLED = {"_MklFusedBatchMatMulV2", "_MklFusedInstanceNorm", "_MklFusedMish"}
UNLABELLED |= {"_MklLayerNorm", "_MklSwish"}


def internal(op_name: str, *arguments: Any, outputs: Any = 1, **attrs: Any) -> Case:
    """Like `op`. Later outputs, which a kernel keeps for its gradient, are left out."""

    def node(*inputs: Any) -> Any:
        given = tf.nest.pack_sequence_as(arguments, inputs)
        return tf.nest.flatten(apply(op_name, *given, **attrs))[:outputs]

    name = " ".join([op_name, *attrs.get("fused_ops", [])])
    return graph(name, node, *tf.nest.flatten(arguments)).within(ROUNDINGS)


def window(rank: int, stride: int = 1) -> dict[str, Any]:
    return {"strides": [1, *[stride] * rank, 1], "padding": "SAME"}


def moments(size: int = 3) -> list[Any]:
    return [floats(size), floats(size), floats(size), floats(size, low=0.5)]


def fused_layers() -> Cases:
    image, volume = floats(2, 5, 5, 2), floats(1, 3, 4, 4, 2)
    activations = ["Relu", "Relu6", "Elu", "LeakyRelu"]
    smooth = ["Tanh", "Sigmoid", "GeluExact", "GeluApproximate"]
    for prefix in ("_", "_MklNative"):
        for name in activations + smooth[: 4 if prefix == "_MklNative" else 2]:
            fused = {"fused_ops": ["BiasAdd", name], "leakyrelu_alpha": 0.3}
            yield internal(
                f"{prefix}FusedMatMul",
                floats(2, 4),
                floats(3, 4),
                [floats(3)],
                transpose_b=True,
                **fused,
            )
        chains = [(["BiasAdd", name], [floats(3)]) for name in activations]
        for chain, args in [*chains, (["FusedBatchNorm", "Relu"], moments())]:
            attrs = {"fused_ops": chain, "num_args": len(args), **window(2, 2)}
            yield internal(f"{prefix}FusedConv2D", image, floats(3, 3, 2, 3), args, [], **attrs)
    biased = {"fused_ops": ["BiasAdd", "Relu"]}
    residual = {"fused_ops": ["BiasAdd", "Add", "Relu"], "num_args": 2, **window(2)}
    yield internal(
        "_MklNativeFusedConv2D",
        image,
        floats(3, 3, 2, 3),
        [floats(3), floats(2, 5, 5, 3)],
        [],
        **residual,
    )
    yield internal(
        "_MklNativeFusedMatMul",
        floats(2, 4),
        floats(4, 3),
        [floats(3), floats(2, 3)],
        fused_ops=["BiasAdd", "Add"],
    )
    scaled = [floats(), floats(2, 1, 3, 3)]
    yield internal(
        "_MklFusedBatchMatMulV2",
        floats(2, 2, 3, 4),
        floats(2, 2, 3, 4),
        scaled,
        adj_y=True,
        fused_ops=["Mul", "Add"],
    )
    for op_name, x, weights, rank in [
        ("Conv3D", volume, floats(2, 2, 2, 2, 4), 3),
        ("DepthwiseConv2dNative", image, floats(3, 3, 2, 2), 2),
    ]:
        arguments, attrs = (x, weights, [floats(4)]), {**biased, **window(rank)}
        case = internal(f"_MklNativeFused{op_name}", *arguments, **attrs)
        yield case
        yield renamed(case, f"_Fused{op_name}")
    pads, valid = (
        array([[0, 0], [1, 2], [2, 1], [0, 0]], "int32"),
        {"strides": [1] * 4, "padding": "VALID"},
    )
    yield internal("_MklNativePadWithConv2D", image, floats(3, 3, 2, 3), pads, **valid)
    yield internal(
        "_MklNativePadWithFusedConv2D",
        image,
        floats(3, 3, 2, 3),
        [floats(3)],
        pads,
        **biased,
        **valid,
    )
    yield internal("_MklNativeConv2DWithBias", image, floats(3, 3, 2, 3), floats(3), **window(2))


def renamed(case: Case, op_name: str) -> Case:
    """For an op that TensorFlow always turns into that of `case` before it runs it."""
    stored = Forward(case.build()[0], [], [])
    node = next(node for node in stored.graph_def.node if node.op.startswith("_Mkl"))
    node.op = op_name
    for key in set(node.attr) - {attr.name for attr in op_def_registry.get(op_name).attr}:
        del node.attr[key]
    return GradientCase(op_name, case.inputs, case.build, forward=lambda: stored).within(ROUNDINGS)


def convolutions() -> Cases:
    kinds = [
        ("Conv2D", "", (2, 5, 5, 2), (3, 3, 2, 4)),
        ("DepthwiseConv2dNative", "", (2, 5, 5, 2), (3, 3, 2, 2)),
        ("Conv3D", "V2", (1, 3, 4, 4, 2), (2, 2, 2, 2, 4)),
    ]
    for name, version, sizes, kernel in kinds:
        x, weights, slope = floats(*sizes), floats(*kernel), floats(*sizes[:-1], 4)
        op_name, attrs = f"_MklNative{name}", window(len(sizes) - 2)
        yield internal(op_name, x, weights, **attrs)
        yield internal(
            f"{op_name}BackpropInput{version}", array(sizes, "int32"), weights, slope, **attrs
        )
        yield internal(
            f"{op_name}BackpropFilter{version}", x, array(kernel, "int32"), slope, **attrs
        )
        if name == "Conv2D":
            yield internal(
                f"{op_name}BackpropFilterWithBias",
                x,
                array(kernel, "int32"),
                slope,
                outputs=2,
                **attrs,
            )


def poolings() -> Cases:
    for suffix, sizes in [("", (2, 4, 4, 3)), ("3D", (1, 2, 4, 4, 3))]:
        attrs = window(len(sizes) - 2, 2)
        attrs["ksize"] = attrs["strides"]
        x, slope = floats(*sizes), floats(*np.divide(sizes, attrs["ksize"]).astype(int))
        yield internal(f"_MklNativeAvgPool{suffix}", x, **attrs)
        yield internal(f"_MklNativeAvgPool{suffix}Grad", array(sizes, "int32"), slope, **attrs)

        def both_ways(x: Any, slope: Any, suffix: str = suffix, attrs: Any = attrs) -> Any:
            y, workspace = apply(f"_MklNativeMaxPool{suffix}", x, workspace_enabled=True, **attrs)
            inputs = x, y, slope, workspace
            return y, apply(
                f"_MklNativeMaxPool{suffix}Grad", *inputs, workspace_enabled=True, **attrs
            )

        yield graph(f"_MklNativeMaxPool{suffix} and back", both_ways, x, slope).within(ROUNDINGS)


def normalizations() -> Cases:
    x = floats(2, 3, 3, 3)
    for version in ("", "V2", "V3"):

        def both_ways(x: Any, slope: Any, *rest: Any, version: str = version) -> Any:
            outputs = apply(f"_MklNativeFusedBatchNorm{version}", x, *rest)
            slopes = apply(
                f"_MklNativeFusedBatchNormGrad{version}", slope, x, rest[0], *outputs[3:]
            )
            return outputs[:3], slopes[:3]

        yield graph(
            f"batch normalization {version}", both_ways, x, floats(2, 3, 3, 3), *moments()
        ).within(1e-4)
    case = internal(
        "_MklNativeFusedBatchNormEx",
        floats(2, 3, 3, 4),
        *moments(4),
        [],
        activation_mode="Relu",
        is_training=False,
    )
    yield case
    yield renamed(case, "_FusedBatchNormEx")
    yield internal("_MklLayerNorm", floats(2, 3, 4), floats(4), floats(4))
    yield internal(
        "_MklFusedInstanceNorm", x, floats(3), floats(3), reduction_axes=[1, 2], fused_ops=["Relu"]
    )


def sparse_product(a: Any, b: Any) -> Any:
    a, b = tf.ensure_shape(a, [2, 3]), tf.ensure_shape(b, [3, 2])
    matrix = raw.DenseToCSRSparseMatrix(
        dense_input=a, indices=tf.constant([[0, 1], [1, 2]], tf.int64)
    )
    return apply("_MklNativeSparseMatrixMatMul", matrix, b)


def others() -> Cases:
    yield internal("_MklMatMul", floats(2, 3), floats(2, 4), transpose_a=True)
    for version in ("", "V2"):
        yield internal(f"_MklBatchMatMul{version}", floats(2, 2, 3), floats(2, 4, 3), adj_y=True)
    yield internal("_MklEinsum", [floats(2, 3, 4), floats(4, 5)], equation="abc,cd->abd")
    for name in ("_MklTranspose", "_MklConjugateTranspose"):
        yield internal(name, floats(2, 3, 4), array([2, 0, 1], "int32"))
    for name in ("_MklSoftmax", "_MklSwish", "_MklFusedMish"):
        yield internal(name, floats(2, 5))
    yield graph("_MklNativeSparseMatrixMatMul", sparse_product, floats(2, 3), floats(3, 2)).within(
        ROUNDINGS
    )

    def dequantized(x: Any) -> Any:
        return apply("_MklDequantize", tf.bitcast(x, tf.qint8), -3.0, 3.0)

    yield graph("_MklDequantize", dequantized, array([[-127, 0, 5, 127]], "int8")).within(ROUNDINGS)
    yield op("_ArrayToList", [floats(2), floats(3)], out_types=[tf.float32] * 2)
    yield op("_ListToArray", [floats(2), floats(3)], T=tf.float32, N=2)
    yield op("_HostCast", floats(3), DstT=tf.int32)
    yield op("_TensorToHashBucketFast", ints(6, low=-50, high=50), num_buckets=7)
    yield op("_UnaryOpsComposition", floats(4), op_names=["Neg", "Exp", "Sqrt"]).within(ROUNDINGS)


def variables(x: Any) -> list[Run]:
    dtypes = [tf.float32] * 2
    attrs = {"containers": ["", ""], "shared_names": ["a", "b"], "shapes": [[2], [2]]}
    handles = apply("_VarHandlesOp", N=2, dtypes=dtypes, **attrs)
    assignments = [
        raw.AssignVariableOp(resource=it, value=value)
        for it, value in zip(handles, (x, -x), strict=True)
    ]
    return [Run(targets=assignments), Run(apply("_ReadVariablesOp", handles, dtypes=dtypes))]


def switched(x: Any, index: Any) -> Any:
    ways = apply("_SwitchN", x, index, num_outs=3)
    return raw.Merge(inputs=[way + number for number, way in enumerate(ways)])[0]


def transfers() -> Cases:
    key = {"tensor_name": "t", "send_device": CPU, "recv_device": CPU, "send_device_incarnation": 1}
    for prefix in ("", "_", "_Host"):

        def transfer(x: Any, prefix: str = prefix) -> Any:
            with tf.control_dependencies([apply(f"{prefix}Send", x, **key)]):
                return apply(f"{prefix}Recv", tensor_type=tf.float32, **key)

        yield graph(f"{prefix}Send and {prefix}Recv", transfer, floats(3))

    def call(x: Any) -> Any:
        square = tf.function(tf.square).get_concrete_function(tf.TensorSpec([3]))
        return raw.RemoteCall(target=CPU, args=[x], Tout=[tf.float32], f=square)

    yield graph("RemoteCall", call, floats(3))


def cases() -> Cases:
    for family in (fused_layers, convolutions, poolings, normalizations, others, transfers):
        yield from family()
    yield graph("_VarHandlesOp and _ReadVariablesOp", variables, floats(2))
    yield from (
        graph(f"_SwitchN {index}", switched, floats(2), array(index, "int32"))
        for index in (0, 1, 2, 7, -1)
    )
