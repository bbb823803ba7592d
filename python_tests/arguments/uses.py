"""An ordinary use for each type of object, which would show any harm that a call has done to it."""

from contextlib import suppress

from python_tests.arguments.headers import type_name
from python_tests.arguments.live import GRAPH, SERIALS, Live, buffer_of
from python_tests.binding import Failure, call, ffi, tf


def use_all(live, until=None):
    """The latest first, since it may need the others."""
    while live.made and (kind := type_name(ffi.typeof(live.made[-1]))) != until:
        value = live.made.pop()
        with suppress(Failure):
            USES.get(kind, lambda *_: None)(live, value)


def use_graph(live, graph):
    call(tf.TF_GraphToGraphDef, graph, live.make("TF_Buffer *"))
    live.run("z")


def use_description(live, description):
    tf.TF_AddInput(description, live.model.output("x"))
    call(tf.TF_FinishOperation, description)
    live.run("new")


def use_tensor(_, tensor):
    # Reading shows whether the bytes that it claims are there.
    if size := min(tf.TF_TensorByteSize(tensor), 1 << 12):
        ffi.buffer(tf.TF_TensorData(tensor), size)[:]
    tf.TF_TensorElementCount(tensor)
    call(tf.TFE_NewTensorHandle, tensor)


def use_context(live, context):
    try:
        live.execute(live.probe_op())
    finally:
        tf.TFE_DeleteContext(context)


def use_executor(live, executor):
    context = call(tf.TFE_NewContext, tf.TFE_NewContextOptions())
    tf.TFE_ContextSetExecutorForThread(context, executor)
    op = call(tf.TFE_NewOp, context, b"Neg")
    call(tf.TFE_OpAddInput, op, live["TFE_TensorHandle"])
    live.execute(op)
    tf.TFE_DeleteExecutor(executor)


def use_import_options(live, options):
    tf.TF_ImportGraphDefOptionsSetPrefix(options, b"again")
    call(tf.TF_GraphImportGraphDefWithResults, live["TF_Graph"], buffer_of(GRAPH), options)


USES = {
    "TSL_Status *": lambda _, it: (tf.TF_GetCode(it), ffi.string(tf.TF_Message(it))),
    "TF_Tensor *": use_tensor,
    "TF_Graph *": use_graph,
    "TF_Session *": lambda live, _: live.run("z"),
    "TF_OperationDescription *": use_description,
    "TF_SessionOptions *": lambda live, it: live.note(call(tf.TF_NewDeprecatedSession, it)),
    "TF_DeprecatedSession *": lambda _, it: call(tf.TF_DeleteDeprecatedSession, it),
    "TF_ImportGraphDefOptions *": use_import_options,
    "TF_Function *": lambda live, it: call(tf.TF_GraphCopyFunction, live["TF_Graph"], it, ffi.NULL),
    "TF_AttrBuilder *": lambda _, it: call(tf.TF_AttrBuilderCheckCanRunOnDevice, it, b"CPU"),
    "TF_Server *": lambda _, it: tf.TF_DeleteServer(it),
    "TF_WritableFileHandle *": lambda _, it: call(tf.TF_CloseWritableFile, it),
    "TF_OpDefinitionBuilder *": lambda _, it: call(tf.TF_RegisterOpDefinition, it),
    "TF_ShapeHandle *": lambda live, it: call(
        tf.TF_ShapeInferenceContextSetOutput,
        live.shared.get("TF_ShapeInferenceContext *", ffi.NULL),
        0,
        it,
    ),
    "TF_OpKernelContext *": lambda _, it: tf.TF_DecNumDeferredOps(it),
    "TFE_ContextOptions *": lambda _, it: tf.TFE_DeleteContext(call(tf.TFE_NewContext, it)),
    "TFE_Context *": use_context,
    "TFE_Executor *": use_executor,
    "TFE_TensorHandle *": lambda _, it: call(tf.TFE_TensorHandleResolve, it),
    "WEIR_Model *": lambda _, it: tf.WEIR_DeleteModel(it),
    "TFE_Op *": Live.execute,
    "TFE_MonitoringBuckets *": lambda live, it: tf.TFE_MonitoringNewSampler0(
        b"/used/%d" % next(SERIALS), it, live["TSL_Status"], b""
    ),
    "TF_ExecutionContext *": lambda live, it: call(
        tf.TF_FinalizeFunction, it, tf.TF_NewOutputList()
    ),
}
