"""Live objects of every type."""

import itertools
import socket
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from python_tests.binding import MODELS, Failure, Model, call, ffi, tf, to_tensor
from python_tests.cluster.tasks import A, experimental, server_def
from python_tests.plugins.kit import builder_of, written
from python_tests.wire import FLOAT, field, node, number, shape

# Every array has this many elements, which is more than the largest rank.
ROOM = 300
ONES = np.ones((1, 1), np.float32)
# What the linear model takes.
ROW = np.ones((1, 3), np.float32)
SQUARE = shape([1, 1])
FLOATS = field(1, field(6, b"\x01"))
GRAPH = b"".join(
    [
        node("x", "Placeholder", dtype=FLOAT, shape=SQUARE),
        node("y", "Neg", "x", T=FLOAT),
        node("z", "Neg", "y", "^x", T=FLOAT),
        node("probe", "Probe", "x", "^y"),
        node("after", "NoOp", "^probe"),
    ]
)
VARIABLES = b"".join(
    [
        node("variable", "VarHandleOp", dtype=FLOAT, shape=SQUARE),
        node("assign", "AssignVariableOp", "variable", "x", dtype=FLOAT),
        node("ref", "Temporary"),
        node("mutate", "Mutate", "x", "variable", "ref", "^assign"),
    ]
)
QUEUE = b"".join(
    [
        node("arg_tensor_enqueue_0", "Placeholder", dtype=FLOAT),
        node("queue", "FIFOQueueV2", component_types=FLOATS),
        node(
            "fifo_queue_enqueue_0",
            "QueueEnqueueV2",
            "queue",
            "arg_tensor_enqueue_0",
            Tcomponents=FLOATS,
        ),
        node("fifo_queue_dequeue_0", "QueueDequeueV2", "queue", component_types=FLOATS),
    ]
)
FUNCTION_DEF = field(1, field(1, b"f")) + field(5, field(1, b"Int") + field(2, number(3, 1)))
CHECKPOINT = bytes(MODELS / "linear/variables/variables")
SERIALS = itertools.count()


def buffer_of(encoded):
    buffer = tf.TF_NewBufferFromString(encoded + bytes(ROOM), len(encoded) + ROOM)
    buffer.length = len(encoded)
    return buffer


class Live:
    """The objects of one call."""

    def __init__(self):
        # By type, those that all the arguments share.
        self.shared, self.made, self.kept = {}, [], []
        self.nodes = GRAPH

    def __getitem__(self, name):
        kind = f"{name} *"
        if kind not in self.shared:
            self.shared[kind] = self.make(kind)
        return self.shared[kind]

    def make(self, kind):
        return self.note(MAKERS[kind.removesuffix(" *")](self))

    def note(self, value):
        if isinstance(value, ffi.CData) and value:
            self.made.append(value)
        return value

    def keep(self, value):
        self.kept.append(value)
        return value

    @cached_property
    def model(self):
        return Model().import_graph(self.nodes)

    def run(self, fetch):
        with suppress(Failure):
            self.model.run(fetch, x=ONES)

    @cached_property
    def server_def(self):
        """A cluster of one task. Our idle socket keeps its port from everyone else."""
        holder = self.keep(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        jobs = {"worker": [f"127.0.0.1:{holder.getsockname()[1]}"]}
        return server_def(jobs, "worker", config=experimental(A, b""))

    def join_cluster(self):
        context, encoded = self["TFE_Context"], self.server_def
        call(tf.TFE_EnableCollectiveOps, context, encoded, len(encoded))
        call(tf.TFE_InsertConfigKeyValue, context, b"x", b"value")

    def probe_op(self):
        op = call(tf.TFE_NewOp, self["TFE_Context"], b"Probe")
        call(tf.TFE_OpAddInput, op, self["TFE_TensorHandle"])
        return op

    def execute(self, op):
        outputs = ffi.new("TFE_TensorHandle *[1]")
        with suppress(Failure):
            call(tf.TFE_Execute, op, outputs, ffi.new("int *", 1))

    def metric(self, kind, labels):
        texts = [b"label"] * labels
        name, description = b"/arguments/%d" % next(SERIALS), b"description"
        first = [name, self["TFE_MonitoringBuckets"]] if kind == "Sampler" else [name]
        new = getattr(tf, f"TFE_MonitoringNew{kind}{labels}")
        return new(*first, self["TSL_Status"], description, *texts)


def deprecated_session(live):
    session = call(tf.TF_NewDeprecatedSession, live["TF_SessionOptions"])
    call(tf.TF_ExtendGraph, session, GRAPH, len(GRAPH))
    return session


def graph_properties(live):
    properties = tf.TF_NewGraphProperties(live["TF_GrapplerItem"])
    call(tf.TF_InferStatically, properties, 1, 0, 0, 0)
    return properties


def shape_handle(live):
    handle = tf.TF_NewShapeHandle()
    call(tf.TF_ShapeInferenceContextGetInput, live["TF_ShapeInferenceContext"], 0, handle)
    return handle


def shape_list(_):
    # The list frees its sizes, as a buffer does its data.
    ones = buffer_of(np.ones(ROOM, np.int64).tobytes())
    shapes = tf.TF_NewShapeAndTypeList(ROOM)
    shapes.num_items = 1
    shapes.items[0].num_dims, shapes.items[0].dims = 2, ffi.cast("int64_t *", ones.data)
    return shapes


def agent(live):
    """It has every key that a wrong size makes, since asking for a missing one waits."""
    found = tf.TF_GetCoordinationServiceAgent(live["TF_OpKernelContext"])
    for size in (0, 2, 3, ROOM):
        key = b"x".ljust(ROOM, b"\0")
        call(tf.TF_CoordinationServiceInsertKeyValue, key, size, b"v", 1, found)
    return found


def abstract_op(live):
    op = tf.TF_NewAbstractOp(live["TF_ExecutionContext"])
    call(tf.TF_AbstractOpSetOpType, op, b"Neg")
    call(tf.TF_AbstractOpSetOpName, op, b"neg")
    return op


def traced_function(live):
    trace = call(tf.WEIR_BeginTrace, live["TFE_Context"], b"traced")
    parameter = call(tf.WEIR_TraceParameter, trace, tf.TF_FLOAT, [1, 1], 2)
    return call(tf.WEIR_EndTrace, trace, [parameter], 1)


def tape(live):
    made = call(tf.WEIR_NewTape, live["TFE_Context"], 0)
    call(tf.WEIR_TapeWatch, made, live["TFE_TensorHandle"])
    return made


def cell(kind):
    get = getattr(tf, f"TFE_MonitoringGetCell{kind}0")
    return lambda live: get(live[f"TFE_Monitoring{kind}0"])


MAKERS = {
    "TSL_Status": lambda _: tf.TF_NewStatus(),
    "TF_Buffer": lambda _: tf.TF_NewBuffer(),
    "TF_Tensor": lambda _: to_tensor(ONES),
    "TF_Graph": lambda live: live.model.graph,
    "TF_Session": lambda live: live.model.session,
    "TF_DeprecatedSession": deprecated_session,
    "TF_SessionOptions": lambda _: tf.TF_NewSessionOptions(),
    "TF_DeviceList": lambda live: call(tf.TF_SessionListDevices, live["TF_Session"]),
    "TF_Operation": lambda live: live.model.output("probe")[0],
    "TF_OperationDescription": lambda live: tf.TF_NewOperation(live["TF_Graph"], b"Probe", b"new"),
    "TF_ImportGraphDefOptions": lambda _: tf.TF_NewImportGraphDefOptions(),
    "TF_ImportGraphDefResults": lambda live: call(
        tf.TF_GraphImportGraphDefWithResults,
        tf.TF_NewGraph(),
        buffer_of(GRAPH),
        live["TF_ImportGraphDefOptions"],
    ),
    "TF_Function": lambda _: call(tf.TF_FunctionImportFunctionDef, FUNCTION_DEF, len(FUNCTION_DEF)),
    "TF_FunctionLibraryDefinition": lambda _: call(
        tf.TF_NewFunctionLibraryDefinition, buffer_of(GRAPH)
    ),
    "TF_ApiDefMap": lambda _: call(tf.TF_NewApiDefMap, buffer_of(field(1, field(1, b"x")))),
    "TF_CheckpointReader": lambda _: call(tf.TF_NewCheckpointReader, CHECKPOINT),
    "TF_AttrBuilder": lambda _: tf.TF_NewAttrBuilder(b"Neg"),
    "TF_ShapeAndTypeList": shape_list,
    "TF_Server": lambda live: call(tf.TF_NewServer, live.server_def, len(live.server_def)),
    "TF_WritableFileHandle": lambda _: written(
        "TF_WritableFileHandle *", tf.TF_NewWritableFile, b"file"
    ),
    "TF_StringStream": lambda _: call(tf.TF_GetChildren, b"."),
    "TF_OpDefinitionBuilder": lambda _: tf.TF_NewOpDefinitionBuilder(b"Op%d" % next(SERIALS)),
    "TF_KernelBuilder": lambda _: builder_of("Probe", print, device=b"OTHER%d" % next(SERIALS)),
    "TF_ShapeHandle": shape_handle,
    "TF_DimensionHandle": lambda _: tf.TF_NewDimensionHandle(),
    "TF_VariableInfo": lambda live: call(
        tf.TF_CreateVariableInfoFromContext, live["TF_OpKernelContext"], 1
    ),
    "TF_CoordinationServiceAgent": agent,
    "TF_GraphProperties": graph_properties,
    "TFE_ContextOptions": lambda _: tf.TFE_NewContextOptions(),
    "TFE_Context": lambda _: call(tf.TFE_NewContext, tf.TFE_NewContextOptions()),
    "TFE_Executor": lambda _: tf.TFE_NewExecutor(True, False, 0),
    "TFE_TensorHandle": lambda _: call(tf.TFE_NewTensorHandle, to_tensor(ONES)),
    "TFE_TensorDebugInfo": lambda live: call(
        tf.TFE_TensorHandleTensorDebugInfo, live["TFE_TensorHandle"]
    ),
    "TFE_Op": Live.probe_op,
    "TFE_OpAttrs": lambda live: tf.TFE_OpGetAttrs(live.probe_op()),
    "TFE_CancellationManager": lambda _: tf.TFE_NewCancellationManager(),
    "TFE_MonitoringBuckets": lambda _: tf.TFE_MonitoringNewExponentialBuckets(1, 2, 3),
    "TF_ExecutionContext": lambda _: call(tf.TF_CreateFunction, b"f"),
    "TF_AbstractOp": abstract_op,
    "TF_AbstractTensor": lambda live: call(
        tf.TF_AddFunctionParameter, live["TF_ExecutionContext"], tf.TF_FLOAT, (0, ffi.NULL)
    ),
    "TF_OutputList": lambda _: tf.TF_NewOutputList(),
    "WEIR_Tape": tape,
    "WEIR_TrainableModel": lambda live: call(
        tf.WEIR_LoadTrainableModel, live["TFE_Context"], bytes(MODELS / "linear"), ffi.NULL, 0
    ),
    "WEIR_Model": lambda _: call(tf.WEIR_LoadModel, bytes(MODELS / "linear"), 1),
    "WEIR_Signature": lambda live: tf.WEIR_ModelSignatureAt(live["WEIR_Model"], 0),
    "WEIR_PreparedCall": lambda live: call(
        tf.WEIR_PrepareCall,
        live["WEIR_Model"],
        ffi.NULL,
        ffi.NULL,
        [to_tensor(ROW)],
        1,
        ffi.NULL,
        1,
    ),
    "WEIR_Trace": lambda live: call(tf.WEIR_BeginTrace, live["TFE_Context"], b"f"),
    "WEIR_Function": traced_function,
}
for kind, most_labels in {
    "Counter": 2,
    "IntGauge": 2,
    "BoolGauge": 2,
    "Sampler": 2,
    "StringGauge": 4,
}.items():
    MAKERS[f"TFE_Monitoring{kind}Cell"] = cell(kind)
    for labels in range(most_labels + 1):
        MAKERS[f"TFE_Monitoring{kind}{labels}"] = partial(Live.metric, kind=kind, labels=labels)
