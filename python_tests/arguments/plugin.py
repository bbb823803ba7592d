"""A custom op and a graph optimizer, which lend out what exists only during a call to a plugin."""

import ctypes

from python_tests.arguments.headers import parameters, type_name
from python_tests.arguments.live import VARIABLES
from python_tests.arguments.uses import use_all
from python_tests.binding import call, ffi, tf
from python_tests.plugins.kit import build, callback, define, get, implement, put, stateful

# Each attribute has the name that ends the functions which get and set it.
DEFAULTS = {
    "String": ("string", "'text'"),
    "Int": ("int", "1"),
    "Float": ("float", "1"),
    "Bool": ("bool", "true"),
    "Type": ("type", "DT_FLOAT"),
    "Shape": ("shape", "{dim {size: 1} dim {size: 1}}"),
    "Tensor": ("tensor", "{dtype: DT_FLOAT}"),
}
ATTRS = [f"{name}: {kind} = {it}" for name, (kind, it) in DEFAULTS.items()]
ATTRS += [f"{name}List: list({kind}) = [{it}]" for name, (kind, it) in DEFAULTS.items()]
# By occasion, the work that waits for the next.
WAITING = {}
LEAVE_ZEROS = callback(
    "void(TF_OpKernelContext *, TF_Tensor *, TF_DataType, int64_t *, int, TF_Status *)",
    lambda *_: None,
)


def lend(occasion):
    return lambda value, *_: WAITING.pop(occasion, lambda _: None)(value)


def infer(context, status):
    tf.TF_ShapeInferenceContextSetUnknownShape(context, status)
    lend("TF_ShapeInferenceContext *")(context)


def compute(context):
    put(context, get(context))
    lend("TF_OpKernelContext *")(context)


def make_temporary(context):
    if "Temporary" in WAITING:
        return lend("Temporary")(context)
    text = ffi.new("char[4]", b"x")
    name = ffi.new("TF_StringView *", [text, len(text)])
    call(tf.TF_TemporaryVariable, context, tf.TF_FLOAT, [1, 1], 2, name, LEAVE_ZEROS)


def register(folder):
    define(["x: float"], ["y: float"], ATTRS, infer, "Probe")
    implement("Probe", compute, create=lend("TF_OpKernelConstruction *"))
    inputs = ["x: float", "variable: resource", "ref: Ref(float)"]
    implement(
        define(inputs, ["y: float", "out: Ref(float)"], name="Mutate", amend=stateful), compute
    )
    implement(define([], ["ref: Ref(float)"], name="Temporary", amend=stateful), make_temporary)

    path = build("optimizer.c", folder)
    call(tf.TF_LoadPluggableDeviceLibrary, path)
    optimize = callback(
        "void(void *, TF_Buffer *, TF_GrapplerItem *, TF_Buffer *, TF_Status *)",
        lambda _, __, item, *___: lend("TF_GrapplerItem *")(item),
    )
    slot = ctypes.c_void_p.in_dll(ctypes.CDLL(path.decode()), "optimize")
    slot.value = int(ffi.cast("size_t", optimize))


def within_a_call(live, function, work):
    """Does `work` inside whatever call to a plugin the function needs."""
    kinds = {type_name(ctype) for _, ctype in parameters(function)}
    occasion = "Temporary" if function == "TF_TemporaryVariable" else None
    if "TF_CoordinationServiceAgent *" in kinds:
        live.join_cluster()
        kind, start = "TF_OpKernelContext *", lambda: live.execute(live.probe_op())
    elif kinds & {"TF_OpKernelContext *", "TF_VariableInfo *", "TF_VariableInfo * *"}:
        live.nodes += VARIABLES
        kind, start = "TF_OpKernelContext *", lambda: live.run("mutate")
    elif "TF_OpKernelConstruction *" in kinds:
        kind, start = "TF_OpKernelConstruction *", lambda: live.run("probe")
    elif kinds & {"TF_ShapeInferenceContext *", "TF_ShapeHandle *"}:
        kind, start = "TF_ShapeInferenceContext *", lambda: live.model
    elif kinds & {"TF_GrapplerItem *", "TF_GraphProperties *"}:
        kind, start = "TF_GrapplerItem *", lambda: live.run("z")
    else:
        return work()

    def when_called(lent):
        live.shared[kind] = live.note(lent)
        work()
        use_all(live, until="TFE_Context *")

    WAITING[occasion or kind] = when_called
    start()
    assert not WAITING, f"no {kind} came"
