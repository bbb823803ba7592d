"""Choosing, making and calling kernels."""

import threading
import time

import numpy as np

from python_tests.binding import Failure, Model, call, ffi, tf, to_tensor
from python_tests.eager import Eager, value
from python_tests.failures import fails
from python_tests.plugins.kit import (
    builder_of,
    callback,
    consume,
    contents,
    define,
    filled,
    floats,
    get,
    implement,
    put,
    stateful,
    status_of,
    viewed,
    weir_only,
    written,
)
from python_tests.wire import FLOAT, field, node, number

X = node("x", "Placeholder", dtype=FLOAT)
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def unary(compute, **options):
    return implement(define(["x: float"], ["y: float"]), compute, **options)


def giving(result):
    return lambda context: put(context, result)


def test_a_kernel_runs_eagerly_and_in_graphs(eager):
    op, x = unary(lambda context: put(context, get(context) * 3)), np.float32([[1, 2]])
    assert [eager.get(op, x).tolist() for _ in range(3)] == [[[3, 6]]] * 3
    assert Model().import_graph(X + node("y", op, "x") + node("z", op, "y")).run(
        "z", x=x
    ).tolist() == [[9, 18]]


def test_strings_go_in_and_out(eager):
    def shout(context):
        output = call(tf.TF_AllocateOutput, context, 0, tf.TF_STRING, [2], 1, 48)
        cells = ffi.cast("TF_TString *", tf.TF_TensorData(output))
        for index, text in enumerate(get(context)):
            tf.TF_StringCopy(cells + index, text.upper(), len(text))
        tf.TF_DeleteTensor(output)

    op = implement(define(["x: string"], ["y: string"]), shout)
    assert list(eager.get(op, np.array([b"a", b"b" * 50], object))) == [b"A", b"B" * 50]


def test_a_node_has_an_instance_that_ends_with_its_session():
    events = []
    op = define([], ["y: float"], amend=stateful)
    implement(
        op,
        giving(1.0),
        create=lambda _: events.append("made") or ffi.cast("void *", 7),
        delete=lambda it: events.append(int(ffi.cast("size_t", it))),
    )
    model = Model().import_graph(node("y", op) + node("z", "Neg", "y", T=FLOAT))
    assert (model.run("y"), model.run("z"), model.run("y"), events) == (1, -1, 1, ["made"])
    ffi.release(model.session)
    assert events == ["made", 7]


def test_namesakes_in_two_functions_have_their_own_instances():
    made = []
    op = define([], ["y: float"], ["n: int"], amend=stateful)
    implement(op, giving(1.0), create=lambda _: made.append(1))

    def function(name, n):
        signature = field(1, name) + field(3, field(1, b"out") + number(3, 1)) + number(17, 1)
        # A function has its nodes in field 3, and a graph in field 1.
        body = b"\x1a" + node("same", op, n=number(3, n))[1:]
        result = field(4, field(1, b"out") + field(2, b"same:y:0"))
        return field(1, field(1, signature) + body + result)

    library = field(2, function(b"first", 1) + function(b"second", 2))
    model = Model().import_graph(node("a", "first") + node("b", "second") + library)
    assert (model.run("a"), model.run("b"), len(made)) == (1, 1, 2)


@weir_only
def test_an_eager_instance_ends_with_its_context():
    events = []
    op = unary(
        giving(1.0), create=lambda _: events.append("made"), delete=lambda _: events.append("gone")
    )
    for _ in range(2):
        with Eager() as eager:
            assert [eager.get(op, 0.0) for _ in range(3)] == [1, 1, 1]
    assert events == ["made", "gone"] * 2


def test_failures_reach_the_caller(eager):
    def refuse(_):
        raise Failure(tf.TSL_DATA_LOSS, "no good")

    with fails("DATA_LOSS", phrase="no good"):
        eager.get(unary(refuse), 1.0)
    deleted = []
    op = unary(
        giving(1.0),
        create=lambda it: tf.TF_OpKernelConstruction_Failure(it, status_of("ABORTED", "never")),
        delete=deleted.append,
    )
    with fails("ABORTED", phrase="never"):
        eager.get(op, 1.0)
    assert deleted
    with fails("NOT_FOUND"):
        eager.get(define(["x: float"], ["y: float"]), 1.0)


@weir_only
def test_a_kernels_mistakes_give_statuses(eager):
    with fails("INTERNAL", phrase="did not set output 0"):
        eager.get(unary(lambda _: None), 1.0)
    with fails("INVALID_ARGUMENT", phrase="must be float"):
        eager.get(unary(lambda it: call(tf.TF_SetOutput, it, 0, to_tensor(np.int32([1])))), 1.0)
    with fails("INVALID_ARGUMENT", phrase="size -1"):
        eager.get(unary(lambda it: call(tf.TF_AllocateOutput, it, 0, 1, [-1], 1, 0)), 1.0)
    with fails("RESOURCE_EXHAUSTED"):
        eager.get(unary(lambda it: call(tf.TF_AllocateOutput, it, 0, 1, [1 << 55], 1, 0)), 1.0)
    with fails("INVALID_ARGUMENT", phrase="part of the runtime"):
        implement("Switch", giving(1.0))


def test_the_kernel_is_chosen_by_type_priority_label_and_device(eager):
    op = define(["x: T"], ["y: float"], ["T: type"])

    def limited(dtype, priority=0):
        return lambda it: (
            call(tf.TF_KernelBuilder_TypeConstraint, it, b"T", dtype),
            tf.TF_KernelBuilder_Priority(it, priority),
        )

    implement(op, giving(1.0), limited(tf.TF_FLOAT, 5))
    implement(op, giving(2.0), limited(tf.TF_FLOAT))
    implement(op, giving(3.0), limited(tf.TF_INT32))
    implement(op, giving(4.0), lambda it: tf.TF_KernelBuilder_Label(it, b"special"))
    implement(
        op, giving(5.0), lambda it: tf.TF_KernelBuilder_HostMemory(it, b"x"), device=b"ABACUS"
    )
    tf.TF_DeleteKernelBuilder(builder_of(op, giving(6.0)))
    assert [eager.get(op, 1.0), eager.get(op, 1)] == [1, 3]
    assert (
        Model()
        .import_graph(X + node("y", op, "x", T=FLOAT, _kernel=field(2, b"special")))
        .run("y", x=np.float32(0))
        == 4
    )
    with fails("NOT_FOUND"):
        eager.get(op, np.int64(1))
    listed = contents(call(tf.TF_GetRegisteredKernelsForOp, op.encode()))
    assert field(1, field(1, op.encode()) + field(2, b"ABACUS") + field(4, b"x")) in listed
    assert field(5, b"special") in listed and number(6, 5) in listed


@weir_only
def test_a_kernel_def_stands_for_the_builders_and_a_kernel_may_precede_its_op(eager):
    call(
        tf.TF_RegisterKernelBuilderWithKernelDef,
        field(1, b"Late") + field(2, b"CPU"),
        b"k",
        builder_of("Other", giving(8.0)),
    )
    assert eager.get(define([], ["y: float"], name="Late")) == 8
    with fails("INVALID_ARGUMENT", phrase="malformed"):
        call(
            tf.TF_RegisterKernelBuilderWithKernelDef, b"\xff", b"k", builder_of("Late", giving(9.0))
        )


def test_a_labelled_kernel_replaces_the_librarys_own():
    implement("Lgamma", giving(42.0), lambda it: tf.TF_KernelBuilder_Label(it, b"mine"))
    model = Model().import_graph(
        X
        + node("y", "Lgamma", "x", T=FLOAT, _kernel=field(2, b"mine"))
        + node("z", "Lgamma", "x", T=FLOAT)
    )
    assert model.run_all(["y", "z"], {"x": np.float32(1)}) == [42, 0]


ONE_VALUE = [
    (tf.TF_OpKernelConstruction_GetAttrType, "TF_DataType", b"t", 19),
    (tf.TF_OpKernelConstruction_GetAttrInt32, "int32_t", b"i", -3),
    (tf.TF_OpKernelConstruction_GetAttrInt64, "int64_t", b"big", 1 << 33),
    (tf.TF_OpKernelConstruction_GetAttrFloat, "float", b"f", 0.5),
    (tf.TF_OpKernelConstruction_GetAttrBool, "TF_Bool", b"b", 1),
]
TWO_ITEMS = [
    (tf.TF_OpKernelConstruction_GetAttrTypeList, "TF_DataType", b"ts", [10, 6]),
    (tf.TF_OpKernelConstruction_GetAttrFloatList, "float", b"fs", [1.5, 2]),
    (tf.TF_OpKernelConstruction_GetAttrInt32List, "int32_t", b"ns", [1, 2]),
    (tf.TF_OpKernelConstruction_GetAttrInt64List, "int64_t", b"ns", [1, 2]),
    (tf.TF_OpKernelConstruction_GetAttrBoolList, "TF_Bool", b"bs", [1, 0]),
    (tf.TF_OpKernelConstruction_GetAttrString, "char", b"s", [b"t", b"e"]),
    (tf.TF_OpKernelConstruction_GetAttrTensorShape, "int64_t", b"d", [2, 3]),
]


def test_every_kind_of_attribute_is_read():
    attrs = [
        "t: type = DT_HALF",
        "i: int = -3",
        "big: int = 8589934592",
        "f: float = 0.5",
        "b: bool = true",
        "s: string = 'text'",
    ]
    tensor = "{ dtype: DT_INT32 tensor_shape {} int_val: 5 }"
    attrs += [
        f"x: tensor = {tensor}",
        f"xs: list(tensor) = [{tensor}, {tensor}]",
        "g: func = { name: 'h' }",
    ]
    attrs += [
        "ts: list(type) = [DT_BOOL, DT_INT8]",
        "ns: list(int) = [1, 2]",
        "fs: list(float) = [1.5, 2]",
    ]
    attrs += [
        "bs: list(bool) = [true, false]",
        "ss: list(string) = ['ab', 'cde']",
        "d: shape = { dim { size: 2 } dim { size: 3 } }",
    ]
    seen = []

    def create(it):
        for getter, ctype, name, wanted in ONE_VALUE:
            assert written(ctype, getter, it, name) == wanted
        for getter, ctype, name, wanted in TWO_ITEMS:
            items = ffi.new(f"{ctype}[2]")
            call(getter, it, name, items, 2)
            assert list(items) == wanted
        for name, wanted in {b"s": [-1, 4], b"ss": [2, 5], b"d": [-1, 2], b"ns": [2, -1]}.items():
            sizes = ffi.new("int32_t[2]")
            call(tf.TF_OpKernelConstruction_GetAttrSize, it, name, sizes, sizes + 1)
            assert list(sizes) == wanted
        tensors = ffi.new("TF_Tensor *[3]")
        call(tf.TF_OpKernelConstruction_GetAttrTensor, it, b"x", tensors)
        call(tf.TF_OpKernelConstruction_GetAttrTensorList, it, b"xs", tensors + 1, 2)
        assert [*map(consume, tensors)] == [5, 5, 5]
        starts, lengths, storage = ffi.new("char *[2]"), ffi.new("size_t[2]"), ffi.new("char[5]")
        call(
            tf.TF_OpKernelConstruction_GetAttrStringList, it, b"ss", starts, lengths, 2, storage, 5
        )
        assert [*map(ffi.unpack, starts, lengths)] == [b"ab", b"cde"]
        assert contents(call(tf.TF_OpKernelConstruction_GetAttrFunction, it, b"g")) == field(
            1, b"h"
        )
        assert [call(tf.TF_OpKernelConstruction_HasAttr, it, name) for name in (b"s", b"z")] == [
            True,
            False,
        ]
        for code, name in [
            ("NOT_FOUND", b"z"),
            ("INVALID_ARGUMENT", b"f"),
            ("INVALID_ARGUMENT", b"big"),
        ]:
            with fails(code):
                written("int32_t", tf.TF_OpKernelConstruction_GetAttrInt32, it, name)
        seen.append(
            (
                viewed(tf.TF_OpKernelConstruction_GetName(it)),
                contents(call(tf.TF_OpKernelConstruction_GetNodeDef, it)),
            )
        )

    op = implement(define(["v: float"], ["y: float"], attrs), giving(1.0), create=create)
    Model().import_graph(X + node("y", op, "x")).run("y", x=np.float32(0))
    assert seen[-1][0] == "y" and seen[-1][1].startswith(field(1, b"y") + field(2, op.encode()))


def test_the_context_describes_the_node_and_the_run():
    steps = []

    def compute(it):
        assert [
            tf.TF_NumInputs(it),
            tf.TF_NumOutputs(it),
            tf.TF_InputDatatype(it, 2),
            tf.TF_ExpectedOutputDataType(it, 0),
        ] == [3, 1, 1, 9]
        assert [call(tf.TF_IsHostMemoryInput, it, index) for index in range(3)] == [
            False,
            True,
            True,
        ]
        assert not call(tf.TF_IsHostMemoryOutput, it, 0) and not call(tf.TF_IsRefInput, it, 0)
        status = status_of("OK", "")
        range_ = ffi.new("TF_InputRange_Args *", {"status": status})
        tf.TF_InputRange(it, b"rest", range_)
        assert (range_.start, range_.stop) == (1, 3)
        assert consume(written("TF_Tensor *", tf.TF_GetInputByName, it, b"first")) == 2
        views = [
            tf.TF_GetOpKernelName(it),
            tf.TF_GetOpKernelRequestedInput(it, 1),
            tf.TF_GetDeviceName(it),
            tf.TF_GetResourceMgrDefaultContainerName(it),
        ]
        assert [*map(viewed, views)] == ["y", "n", CPU, "localhost"]
        assert [tf.TF_GetDeviceId(it), tf.TF_GetFrameId(it), tf.TF_GetIterId(it)] == [
            0,
            0,
            0,
        ] and tf.TF_GetGraphDefVersion(it) == 2474
        assert number(2, 1) in filled(tf.TF_GetSerializedConfigProto, it)
        with fails("FAILED_PRECONDITION"):
            call(tf.TF_GetStream, it)
        with fails("OUT_OF_RANGE"):
            get(it, 3)
        with fails("OUT_OF_RANGE"):
            call(tf.TF_SetOutput, it, 1, to_tensor(np.int64([1])))
        steps.append((tf.TF_StepId(it), tf.TF_GetStepId(it)))
        put(it, np.int64(0))

    op, model = (
        implement(
            define(["first: float", "rest: N * float"], ["y: int64"], ["N: int"]),
            compute,
            lambda it: tf.TF_KernelBuilder_HostMemory(it, b"rest"),
        ),
        Model(),
    )
    call(tf.TF_SetConfig, model.options, number(2, 1), 2)
    model.import_graph(
        X
        + node("n", "Neg", "x", T=FLOAT)
        + node("y", op, "x", "n", "x", N=number(3, 2))
        + field(4, number(1, 2474))
    )
    assert [model.run("y", x=np.float32(2)) for _ in range(2)] == [0, 0]
    assert steps[0][0] == steps[0][1] != steps[1][0]


@weir_only
def test_a_kernel_sees_the_functions_of_its_graph():
    seen, function = [], field(1, field(1, field(1, b"f")))
    op = unary(
        lambda it: (seen.append(filled(tf.TF_GetSerializedFunctionDefLibrary, it)), put(it, 0.0))
    )
    Model().import_graph(X + node("y", op, "x") + field(2, function)).run("y", x=np.float32(0))
    assert seen == [function]


def test_outputs_share_memory_with_their_handles(eager):
    def compute(it):
        attributes = ffi.new("TF_AllocatorAttributes *", [9, 1])
        temporary = call(tf.TF_AllocateTemp, it, tf.TF_FLOAT, [2], 1, attributes)
        call(tf.TF_SetOutput, it, 0, temporary)
        output = call(tf.TF_GetMutableOutput, it, 0)
        floats(temporary)[0], floats(output)[1] = 4, 5
        assert int(ffi.cast("size_t", tf.TF_TensorData(output))) % 64 == 0
        tf.TF_DeleteTensor(temporary)
        tf.TF_DeleteTensor(output)

    assert list(eager.get(unary(compute), 1.0)) == [4, 5]


def test_only_an_input_that_nothing_else_sees_is_overwritten(eager):
    forwarded = []

    def compute(it):
        index = ffi.new("int *")
        output = call(tf.TF_ForwardInputOrAllocateOutput, it, [0], 1, 0, [2], 1, index)
        floats(output)[:] = get(it) + 1
        tf.TF_DeleteTensor(output)
        forwarded.append(index[0])

    op, x = unary(compute), np.float32([1, 2])
    model = Model().import_graph(X + node("n", "Neg", "x", T=FLOAT) + node("y", op, "n"))
    assert list(model.run("y", x=x)) == [0, -1]
    assert np.array_equal(model.run_all(["y", "n"], {"x": x}), [[0, -1], [-1, -2]])
    handle = eager.handle(x)
    assert (list(eager.get(op, handle)), list(value(handle)), forwarded) == (
        [2, 3],
        [1, 2],
        [0, -1, -1],
    )


def test_asynchronous_kernels_run_side_by_side():
    meeting = threading.Barrier(2, timeout=20)

    def compute(it, done):
        def finish():
            meeting.wait()
            put(it, get(it) + 1)
            tf.TF_RunAsyncOpKernelDoneCallback(done)

        threading.Thread(target=finish).start()

    op = unary(compute, is_async=True)
    graph = (
        X
        + node("n", "Neg", "x", T=FLOAT)
        + node("a", op, "x")
        + node("b", op, "n")
        + node("y", "Sub", "a", "b", T=FLOAT)
    )
    assert Model().import_graph(graph).run("y", x=np.float32(3)) == 6


@weir_only
def test_a_run_waits_for_deferred_work():
    events = []

    def compute(it):
        tf.TF_IncNumDeferredOps(it)
        put(it, 1.0)
        threading.Thread(
            target=lambda: (time.sleep(0.2), events.append("done"), tf.TF_DecNumDeferredOps(it))
        ).start()

    assert (
        Model().import_graph(X + node("y", unary(compute), "x")).run("y", x=np.float32(0)),
        events,
    ) == (1, ["done"])


@weir_only
def test_kernels_meet_at_the_rendezvous():
    text = ffi.new("char[]", f"{CPU};0000000000000001;{CPU};parcel;0:0".encode())
    key = ffi.new("TF_RendezvousParsedKey *", [text, len(text) - 1])

    def send(it):
        thunk, status, tensor = (
            tf.TF_GetRendezvous(it),
            status_of("UNKNOWN", "unset"),
            to_tensor(get(it)),
        )
        thunk.send_func(
            thunk.rendezvous,
            ffi.new("TF_RendezvousSend_Params *", {"key": key, "tensor": tensor, "status": status}),
        )
        put(it, float(tf.TF_GetCode(status)))

    def receive(it, done):
        def deliver(_, params):
            tf.TF_SetOutput(it, 0, params.tensor, ffi.NULL)
            tf.TF_RunAsyncOpKernelDoneCallback(done)

        thunk, on_done = (
            tf.TF_GetRendezvous(it),
            {"callback": callback("void(void *, TF_RendezvousDoneCallback_Params *)", deliver)},
        )
        thunk.async_recv_func(
            thunk.rendezvous,
            ffi.new("TF_RendezvousAsyncRecv_Params *", {"key": key, "on_done": on_done}),
        )

    def abort(it):
        thunk = tf.TF_GetRendezvous(it)
        thunk.start_abort_func(thunk.rendezvous, status_of("ABORTED", "called off"))

    with Eager() as eager:
        sender = unary(send)
        timer = threading.Timer(0.1, lambda: eager.get(sender, 6.0))
        timer.start()
        assert eager.get(unary(receive, is_async=True), 0.0) == 6
        timer.join()
        with fails("ABORTED", phrase="called off"):
            eager.get(unary(abort), 0.0)
