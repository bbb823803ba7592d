"""Every function survives null in place of any of its pointers."""

import numpy as np
import pytest

from python_tests.binding import MODELS, Model, call, ffi, tf, to_tensor
from python_tests.cluster.tasks import server_def
from python_tests.wire import FLOAT, field, node

FUNCTIONS = [name for name in dir(tf) if isinstance(getattr(tf, name), ffi.CData)]
CHECKPOINT = bytes(MODELS / "linear/variables/variables")
SERVER_DEF = server_def({"worker": ["localhost:0"]}, "worker")


class Arguments:
    """Live values of every type. Numbers are 1, and arrays and structs are full of zeros."""

    def __init__(self):
        self.model = Model().import_graph(node("x", "Placeholder", dtype=FLOAT))
        self.status = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus)

    def named(self, name):
        return self.of(ffi.typeof(f"{name} *"))

    def of(self, ctype):
        graph, signature = self.model.graph, field(1, field(1, b"f"))
        makers = {
            "TSL_Status *": lambda: self.status,
            "char *": lambda: ffi.new("char[256]", b"x"),
            "TF_Buffer *": tf.TF_NewBuffer,
            "TF_Tensor *": lambda: to_tensor(np.ones(1, np.float32)),
            "TF_Graph *": lambda: graph,
            "TF_Session *": lambda: self.model.session,
            "TF_SessionOptions *": lambda: self.model.options,
            "TF_Operation *": lambda: self.model.output("x")[0],
            "TF_Output": lambda: self.model.output("x"),
            "TF_Input": lambda: self.model.output("x"),
            "TF_OperationDescription *": lambda: tf.TF_NewOperation(graph, b"NoOp", b"new"),
            "TF_ImportGraphDefOptions *": tf.TF_NewImportGraphDefOptions,
            "TF_Function *": lambda: call(
                tf.TF_FunctionImportFunctionDef, signature, len(signature)
            ),
            "TF_ApiDefMap *": lambda: call(tf.TF_NewApiDefMap, tf.TF_NewBuffer()),
            "TF_CheckpointReader *": lambda: call(tf.TF_NewCheckpointReader, CHECKPOINT),
            "TF_AttrBuilder *": lambda: tf.TF_NewAttrBuilder(b"Neg"),
            "TF_ShapeAndTypeList *": lambda: tf.TF_NewShapeAndTypeList(1),
            "TF_Server *": lambda: ffi.gc(
                call(tf.TF_NewServer, SERVER_DEF, len(SERVER_DEF)), tf.TF_DeleteServer
            ),
            "TFE_ContextOptions *": tf.TFE_NewContextOptions,
            "TFE_Context *": lambda: call(tf.TFE_NewContext, self.named("TFE_ContextOptions")),
            "TFE_TensorHandle *": lambda: call(tf.TFE_NewTensorHandle, self.named("TF_Tensor")),
            "TFE_Op *": lambda: call(tf.TFE_NewOp, self.named("TFE_Context"), b"Neg"),
            "TFE_CancellationManager *": tf.TFE_NewCancellationManager,
            "TFE_MonitoringBuckets *": lambda: tf.TFE_MonitoringNewExponentialBuckets(1, 2, 3),
            "TF_ExecutionContext *": lambda: call(tf.TF_CreateFunction, b"f"),
            "TF_AbstractOp *": lambda: tf.TF_NewAbstractOp(self.named("TF_ExecutionContext")),
            "TF_AbstractTensor *": lambda: call(
                tf.TF_CreateAbstractTensorFromEagerTensor, self.named("TFE_TensorHandle")
            ),
            "TF_OutputList *": tf.TF_NewOutputList,
            "WEIR_Tape *": lambda: call(tf.WEIR_NewTape, self.named("TFE_Context"), 0),
            "WEIR_TrainableModel *": lambda: call(
                tf.WEIR_LoadTrainableModel,
                self.named("TFE_Context"),
                bytes(MODELS / "linear"),
                ffi.NULL,
                0,
            ),
            "WEIR_Model *": lambda: call(tf.WEIR_LoadModel, bytes(MODELS / "keyed"), 1),
            "WEIR_Signature *": lambda: tf.WEIR_ModelSignatureAt(self.named("WEIR_Model"), 0),
            "WEIR_PreparedCall *": lambda: call(
                tf.WEIR_PrepareCall,
                self.named("WEIR_Model"),
                b"positive",
                ffi.NULL,
                [self.named("TF_Tensor")],
                1,
                ffi.NULL,
                1,
            ),
            "WEIR_Trace *": lambda: call(tf.WEIR_BeginTrace, self.named("TFE_Context"), b"f"),
            "WEIR_Function *": lambda: call(
                tf.WEIR_EndTrace, self.named("WEIR_Trace"), ffi.NULL, 0
            ),
        }
        if maker := makers.get(ctype.cname.removeprefix("struct ")):
            return maker()
        if ctype.kind in ("primitive", "enum"):
            return 1
        if ctype.kind == "struct":
            return null(ctype)
        if ctype.kind == "function" or (ctype.item.kind == "struct" and not ctype.item.fields):
            return ffi.NULL
        return (
            ffi.new("char[256]")
            if ctype.item.kind == "void"
            else ffi.new(f"{ctype.item.cname}[32]")
        )


def null(ctype):
    if ctype.kind == "struct":
        return ffi.new(f"{ctype.cname} *")[0]
    return 0 if ctype.kind in ("primitive", "enum") else ffi.NULL


def test_the_functions_were_found():
    assert {"TF_SessionRun", "TF_NewTensor", "TF_NewCheckpointReader", "TFE_Execute"} <= set(
        FUNCTIONS
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_null_is_harmless(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = getattr(tf, name)
    types = ffi.typeof(function).args
    function(*map(null, types))
    # A live handle is only ever freed by its owner, and a partial run's is not just any string.
    if "Delete" in name or name.endswith("PRun"):
        return
    for position in range(len(types)):
        live = Arguments()
        arguments = [live.of(ctype) for ctype in types]
        arguments[position] = null(types[position])
        function(*arguments)
        assert b"bug in Weir" not in ffi.string(tf.TF_Message(live.status))
