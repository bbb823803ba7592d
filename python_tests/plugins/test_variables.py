"""Kernels that use variables, variants and resources."""

import threading

import numpy as np

from python_tests.binding import Model, call, ffi, tf
from python_tests.eager import FLOAT as FLOAT_TYPE
from python_tests.eager import Eager, value
from python_tests.failures import fails
from python_tests.plugins.kit import (
    callback,
    consume,
    define,
    filled,
    floats,
    get,
    implement,
    put,
    stateful,
    weir_only,
    written,
)
from python_tests.wire import FLOAT, field, node, shape

TENSORS = "void(TF_OpKernelContext *, TF_Tensor *, TF_Tensor *{})"


def leaf(work, more="", deletes=True):
    """A callback that gets views of its tensors, and deletes them."""

    def run(_, *arguments):
        tensors = [it for it in arguments if isinstance(it, ffi.CData)]
        work(*map(floats, tensors), *arguments[len(tensors) :])
        for tensor in tensors if deletes else []:
            tf.TF_DeleteTensor(tensor)

    return callback(TENSORS.format(more), run)


COPY = leaf(lambda source, target: np.copyto(target, source))


def changing(compute):
    return implement(define(["variable: resource", "value: float"]), compute)


def test_a_variable_is_assigned(eager):
    op = changing(lambda it: call(tf.TF_AssignVariable, it, 0, 1, True, COPY))
    variable = eager.variable(np.float32([1, 2]), "")
    eager.run(op, variable, np.float32([3, 4]), outputs=0)
    with fails("INVALID_ARGUMENT", phrase="shape"):
        eager.run(op, variable, 5.0, outputs=0)
    assert list(eager.read(variable)) == [3, 4]


def test_an_update_spares_what_was_read_before(eager):
    update = leaf(lambda held, given, op: np.add(held, given * op, out=held), ", int")
    op = changing(lambda it: call(tf.TF_AssignUpdateVariable, it, 0, 1, 10, 0, COPY, update))
    variable = eager.variable(np.float32([1, 2]), "")
    before = eager.run("ReadVariableOp", variable, dtype=FLOAT_TYPE)
    eager.run(op, variable, np.float32([1, 1]), outputs=0)
    with fails("INVALID_ARGUMENT"):
        eager.run(op, variable, 5.0, outputs=0)
    assert (list(value(before)), list(eager.read(variable))) == ([1, 2], [11, 12])


def test_locked_variables_lose_no_update(eager):
    def compute(it):
        holder = written(
            "TF_VariableInputLockHolder *",
            tf.TF_MaybeLockVariableInputMutexesInOrder,
            it,
            True,
            False,
            [0, 1],
            2,
            COPY,
        )
        for index in (0, 1):
            tensor = written(
                "TF_Tensor *", tf.TF_GetInputTensorFromVariable, it, index, True, False, False, COPY
            )
            floats(tensor)[0] += 1
            tf.TF_DeleteTensor(tensor)
        tf.TF_ReleaseVariableInputLockHolder(holder)

    def repeat(*arguments):
        for _ in range(100):
            eager.run(*arguments, outputs=0)

    op, a, b = (
        implement(define(["a: resource", "b: resource"]), compute),
        eager.variable(0.0, ""),
        eager.variable(0.0, ""),
    )
    work = [(op, a, b), (op, b, a), ("AssignAddVariableOp", a, 1.0)]
    threads = [threading.Thread(target=repeat, args=arguments) for arguments in work]
    for step in (threading.Thread.start, threading.Thread.join):
        [*map(step, threads)]
    assert (eager.read(a), eager.read(b)) == (300, 200)


def test_a_handle_tells_its_name(eager):
    seen = []
    op = changing(lambda it: seen.append(filled(tf.TF_GetSerializedResourceHandleProto, it, 0)))
    eager.run(op, eager.variable(1.0, "", b"weights"), 0.0, outputs=0)
    assert field(2, b"localhost") + field(3, b"weights") in seen[0]


def test_a_reference_is_assigned_and_passed_on():
    def assign(it):
        assert call(tf.TF_IsRefInput, it, 0) and tf.TF_InputDatatype(it, 0) == 101
        call(tf.TF_AssignRefVariable, it, 0, 0, 1, True, False, COPY)

    allow = lambda it: tf.TF_OpDefinitionBuilderSetAllowsUninitializedInput(it, True)  # noqa: E731
    assigning = implement(
        define(["ref: Ref(float)", "x: float"], ["out: Ref(float)"], amend=allow), assign
    )
    passing = implement(
        define(["ref: Ref(float)"], ["out: Ref(float)"]),
        lambda it: tf.TF_OpKernelContext_ForwardRefInputToRefOutput(it, 0, 0),
    )
    graph = node("x", "Placeholder", dtype=FLOAT) + node(
        "v", "VariableV2", dtype=FLOAT, shape=shape([])
    )
    graph += (
        node("a", assigning, "v", "x")
        + node("p", passing, "a")
        + node("y", "AssignAdd", "p", "x", T=FLOAT)
    )
    model = Model().import_graph(graph)
    assert (model.run("y", x=np.float32(4)), model.run("v")) == (8, 8)


@weir_only
def test_a_temporary_variable_lasts_until_it_is_destroyed():
    text = ffi.new("char[]", b"scratch")
    name = ffi.new("TF_StringView *", [text, 7])
    fill = callback(
        "void(TF_OpKernelContext *, TF_Tensor *, TF_DataType, int64_t *, int, TF_Status *)",
        lambda _, tensor, *__: floats(tensor).fill(1),
    )
    make = implement(
        define([], ["ref: Ref(float)"], amend=stateful),
        lambda it: call(tf.TF_TemporaryVariable, it, tf.TF_FLOAT, [2], 1, name, fill),
    )
    end = implement(
        define(["ref: Ref(float)"], ["y: float"]),
        lambda it: call(tf.TF_DestroyTemporaryVariable, it, 0, name),
    )
    graph = (
        node("x", "Placeholder", dtype=FLOAT)
        + node("t", make)
        + node("a", "AssignAdd", "t", "x", T=FLOAT)
    )
    model = Model().import_graph(graph + node("y", end, "a") + node("again", end, "a", "^y"))
    assert [list(model.run("y", x=np.float32([1, 2]))) for _ in range(2)] == [[2, 3]] * 2
    with fails("NOT_FOUND", phrase="scratch"):
        model.run("again", x=np.float32([1, 2]))


def applied_to_a_list(eager, function, work, count):
    op = implement(
        define([f"x{n}: variant" for n in range(count)], ["y: variant"]),
        lambda it: call(function, it, work),
    )
    items = eager.run("TensorListFromTensor", np.float32([[1], [2]]), np.int32([1]))
    return eager.get(
        "TensorListStack", eager.run(op, *[items] * count), np.int32([1]), element_dtype=FLOAT_TYPE
    ).tolist()


def test_the_plugin_adds_inside_variants(eager):
    add = leaf(lambda a, b, out: np.add(a, b * 10, out=out), ", TF_Tensor *", deletes=False)
    assert applied_to_a_list(eager, tf.TF_AddNVariant, add, 3) == [[21], [42]]


@weir_only
def test_the_plugin_may_delete_a_lent_tensor_whose_contents_it_has_replaced(eager):
    def add(_, a, b, out):
        np.add(floats(a), floats(b), out=floats(out))
        call(tf.TF_TensorBitcastFrom, b, tf.TF_FLOAT, a, [1], 1)
        for tensor in a, b, out:
            tf.TF_DeleteTensor(tensor)

    work = callback(TENSORS.format(", TF_Tensor *"), add)
    assert applied_to_a_list(eager, tf.TF_AddNVariant, work, 2) == [[2], [4]]


@weir_only
def test_the_plugin_makes_the_zeros_inside_variants(eager):
    assert applied_to_a_list(
        eager, tf.TF_ZerosLikeVariant, leaf(lambda _, out: out.fill(7)), 1
    ) == [[7], [7]]


@weir_only
def test_variable_infos_read_and_renew_variables(eager):
    def compute(it):
        with fails("INVALID_ARGUMENT", phrase="no resource"):
            call(tf.TF_CreateVariableInfoFromContext, it, 1)
        info = call(tf.TF_CreateVariableInfoFromContext, it, 0)
        call(tf.TF_LockVariableInfos, [info, info], 2)
        old = consume(call(tf.TF_GetTensorFromVariableInfo, info))
        call(tf.TF_AllocateTempForVariableInfo, it, info)
        new = call(tf.TF_GetTensorFromVariableInfo, info)
        floats(new)[0] = old[1] * get(it, 1)
        tf.TF_DeleteTensor(new)
        tf.TF_DeleteVariableInfo(info)

    variable = eager.variable(np.float32([1, 2]), "")
    eager.run(changing(compute), variable, 5.0, outputs=0)
    assert list(eager.read(variable)) == [10, 0]


@weir_only
def test_a_plugins_resources_last_as_long_as_their_device():
    deleted, devices, pointer = [], [], lambda address: ffi.cast("void *", address)
    delete, create = (
        callback("void(void *)", deleted.append),
        callback("void *(void *)", lambda argument: argument),
    )

    def compute(it):
        def find(name, made):
            found = ffi.new("void **")
            call(
                tf.TF_LookupOrCreatePluginResource,
                it,
                b"box",
                name,
                found,
                create,
                pointer(made),
                delete,
            )
            return found[0]

        call(tf.TF_CreatePluginResource, it, b"box", b"a", pointer(1), delete)
        with fails("ALREADY_EXISTS"):
            call(tf.TF_CreatePluginResource, it, b"box", b"a", pointer(2), delete)
        assert [find(b"a", 3), find(b"b", 4), find(b"b", 5)] == [*map(pointer, [1, 4, 4])]
        assert not tf.TF_CoordinationServiceIsInitialized(tf.TF_GetCoordinationServiceAgent(it))
        devices.append(tf.TF_GetDevice(it))
        put(it, 0.0)

    op = implement(define([], ["y: float"], amend=stateful), compute)
    with Eager(config=field(1, field(1, b"CPU") + b"\x10\x02")) as eager:
        assert [eager.get(op, on=f"/device:CPU:{index}") for index in (0, 1)] == [0, 0]
        assert deleted == [pointer(2)] * 2 and devices[0] != devices[1]
    assert sorted(int(ffi.cast("size_t", it)) for it in deleted) == [1, 1, 2, 2, 4, 4]
