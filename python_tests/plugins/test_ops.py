"""Defining ops, and their shape functions."""

import pytest

from python_tests.binding import Model, call, ffi, tf
from python_tests.failures import fails
from python_tests.plugins.kit import contents, define, filled, weir_only, written
from python_tests.wire import FLOAT, field, node, number, shape


def op_def(name):
    return filled(tf.TF_GraphGetOpDef, Model().graph, name.encode())


def test_the_builder_makes_the_op_def():
    def amend(builder):
        tf.TF_OpDefinitionBuilderSetIsCommutative(builder, True)
        tf.TF_OpDefinitionBuilderSetIsAggregate(builder, True)
        tf.TF_OpDefinitionBuilderSetIsStateful(builder, True)
        tf.TF_OpDefinitionBuilderSetAllowsUninitializedInput(builder, True)
        tf.TF_OpDefinitionBuilderDeprecated(builder, 4, b"use another")

    name = define(
        ["x: N * T"], ["y: Ref(float)"], ["N: int", "T: {int32, half} = DT_HALF"], amend=amend
    )
    parts = [field(1, name.encode()), field(2, field(1, b"x") + field(4, b"T") + field(5, b"N"))]
    parts += [field(3, field(1, b"y") + number(3, 1) + number(16, 1))]
    parts += [field(4, field(1, b"N") + field(2, b"int") + number(5, 1) + number(6, 1))]
    parts += [
        field(
            4,
            field(1, b"T")
            + field(2, b"type")
            + field(3, number(6, 19))
            + field(7, field(1, field(6, b"\x03\x13"))),
        )
    ]
    parts += [
        field(8, number(1, 4) + field(2, b"use another")),
        *[number(tag, 1) for tag in range(16, 20)],
    ]
    assert op_def(name) == b"".join(parts)
    assert b"".join(parts) in contents(tf.TF_GetAllOpList())


def test_a_deleted_builder_registers_nothing():
    tf.TF_DeleteOpDefinitionBuilder(tf.TF_NewOpDefinitionBuilder(b"Dropped"))
    with fails("NOT_FOUND"):
        op_def("Dropped")


@weir_only
@pytest.mark.parametrize(
    ("inputs", "attrs", "phrase"),
    [
        (["x float"], [], "expected ':'"),
        (["X: float"], [], "lower case"),
        (["x: T"], [], "no attribute 'T'"),
        (["x: N * float"], ["N: float"], "not int"),
        (["x: N * T"], ["N: int", "T: list(type)"], "cannot be repeated"),
        (["x: Ref(float"], [], "expected ')'"),
        (["x: float", "x: int32"], [], "Duplicate name: x"),
        ([], ["a: integer"], "no kind"),
        ([], ["a: {float, real}"], "no data type"),
        ([], ["a: int >= 2 = 1"], "at least 2"),
        ([], ["a: {'x'} = 'y'"], "must be one of"),
        ([], ["a: list(int) = 1"], "brackets"),
        ([], ["a: int = 1.5"], "no int"),
        ([], ["a: bool more"], "left over"),
    ],
)
def test_a_malformed_spec_is_named_and_leaves_the_name_free(inputs, attrs, phrase):
    with fails("INVALID_ARGUMENT", phrase=phrase):
        define(inputs, [], attrs, name="Malformed")
    with fails("NOT_FOUND"):
        op_def("Malformed")


@weir_only
def test_a_name_is_taken_once(eager):
    for name in ["Neg", define(["x: float"])]:
        before = op_def(name)
        with fails("ALREADY_EXISTS", phrase=name):
            define(name=name)
        assert op_def(name) == before
    assert eager.get("Neg", 1.0) == -1


def inferred(rule, *shapes):
    """The static shape of the output when `rule` makes it of handles to the inputs' shapes."""

    def infer(context, status):
        assert tf.TF_ShapeInferenceContextNumInputs(context) == len(shapes)
        handles = [ffi.gc(tf.TF_NewShapeHandle(), tf.TF_DeleteShapeHandle) for _ in shapes]
        for index, handle in enumerate(handles):
            call(tf.TF_ShapeInferenceContextGetInput, context, index, handle)
        result = rule(context, *handles, status) or handles[0]
        if tf.TF_GetCode(status) == 0:
            tf.TF_ShapeInferenceContextSetOutput(context, 0, result, status)

    names = [f"x{index}" for index in range(len(shapes))]
    op = define([f"{name}: T" for name in names], ["y: T"], ["T: type"], infer)
    inputs = [
        node(name, "Placeholder", dtype=FLOAT, shape=shape(it))
        for name, it in zip(names, shapes, strict=True)
    ]
    return Model().import_graph(b"".join(inputs) + node("y", op, *names, T=FLOAT)).static_shape("y")


def applying(function, *arguments):
    return lambda context, x, status: function(context, x, *arguments, x, status)


@pytest.mark.parametrize(
    ("rule", "given", "wanted"),
    [
        (applying(tf.TF_ShapeInferenceContextWithRank, 2), None, [None, None]),
        (applying(tf.TF_ShapeInferenceContextWithRank, 2), [3, None], [3, None]),
        (applying(tf.TF_ShapeInferenceContextWithRank, 2), [3], "must be rank 2"),
        (applying(tf.TF_ShapeInferenceContextWithRankAtLeast, 2), [1, 2, 3], [1, 2, 3]),
        (applying(tf.TF_ShapeInferenceContextWithRankAtLeast, 2), [1], "at least rank 2"),
        (applying(tf.TF_ShapeInferenceContextWithRankAtMost, 2), None, None),
        (applying(tf.TF_ShapeInferenceContextWithRankAtMost, 2), [1, 2, 3], "at most rank 2"),
        (applying(tf.TF_ShapeInferenceContextSubshape, 1, -1), [1, 2, None, 4], [2, None]),
        (applying(tf.TF_ShapeInferenceContextSubshape, -2, 9), [1, 2, 3], [2, 3]),
        (applying(tf.TF_ShapeInferenceContextSubshape, 1, 2), None, None),
        (applying(tf.TF_ShapeInferenceContextSubshape, -4, 2), [1, 2, 3], "Subshape"),
        (
            lambda context, *_: ffi.gc(
                tf.TF_ShapeInferenceContextScalar(context), tf.TF_DeleteShapeHandle
            ),
            None,
            [],
        ),
        (lambda context, *_: tf.TF_ShapeInferenceContextVectorFromSize(context, 7), None, [7]),
        (
            lambda context, x, status: tf.TF_ShapeInferenceContextGetInput(context, 1, x, status),
            [],
            "index",
        ),
    ],
)
def test_shapes_are_made_and_checked(rule, given, wanted):
    if isinstance(wanted, str):
        with fails("INVALID_ARGUMENT", phrase=wanted):
            inferred(rule, given)
    else:
        assert inferred(rule, given) == wanted


def test_shapes_are_read_and_joined():
    seen = []

    def rule(context, x, y, status):
        dim, sizes = ffi.gc(tf.TF_NewDimensionHandle(), tf.TF_DeleteDimensionHandle), []
        for axis in (0, -1):
            tf.TF_ShapeInferenceContextDim(context, x, axis, dim)
            sizes += [tf.TF_DimensionHandleValueKnown(dim), tf.TF_DimensionHandleValue(dim)]
        ranks = [
            tf.TF_ShapeInferenceContextRankKnown(context, y),
            tf.TF_ShapeInferenceContextRank(context, y),
        ]
        seen.append(
            [
                *sizes,
                *ranks,
                written("TF_DataType", tf.TF_ShapeInferenceContext_GetAttrType, context, b"T"),
            ]
        )
        tf.TF_ShapeInferenceContextConcatenateShapes(context, x, y, x, status)

    assert inferred(rule, [3, None], [5]) == [3, None, 5]
    assert inferred(rule, [3, None], None) is None
    assert (seen[0], seen[-1]) == ([1, 3, 0, -1, 1, 1, 1], [1, 3, 0, -1, 0, -1, 1])
    assert Model().import_graph(node("y", define([], ["y: float"]))).static_shape("y") is None


@weir_only
@pytest.mark.parametrize("is_required", [False, True])
def test_an_op_needs_no_shape_function(is_required):
    builder, model = tf.TF_NewOpDefinitionBuilder(b"Shapeless%d" % is_required), Model()
    tf.TF_OpDefinitionBuilderAddOutput(builder, b"y: float")
    call(tf.TF_RegisterOpDefinition, builder)
    tf.TF_SetRequireShapeInferenceFns(model.graph, is_required)
    assert model.import_graph(node("y", f"Shapeless{is_required:d}")).static_shape("y") is None
