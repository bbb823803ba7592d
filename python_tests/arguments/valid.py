"""Arguments with which each function succeeds."""

import re
import tempfile
from functools import cache

from python_tests.arguments import plugin
from python_tests.arguments.headers import is_count, is_opaque, parameters, type_name
from python_tests.arguments.live import (
    FUNCTION_DEF,
    GRAPH,
    MAKERS,
    QUEUE,
    ROOM,
    ROW,
    buffer_of,
)
from python_tests.binding import MODELS, call, ffi, tf, to_tensor
from python_tests.cluster.tasks import A
from python_tests.plugins.kit import callback
from python_tests.wire import field, node, number

TASK = b"/job:localhost/replica:0/task:0"
CUSTOM = TASK + b"/device:CUSTOM:0"


def output(name):
    return lambda live: live.model.output(name)


def row(live):
    return live.keep(to_tensor(ROW))


def attr_name(function):
    found = re.search(r"(?:Attr|Set)(?:Tensor(?=Shape))?([A-Z][a-z]+)\w*?(List)?$", function)
    name = "".join(found.groups("")) if found else ""
    return (name if name.removesuffix("List") in plugin.DEFAULTS else "Int").encode()


def while_params(live):
    loop = call(tf.TF_NewWhile, live["TF_Graph"], [live.model.output("x")], 1)
    always = tf.TF_NewOperation(loop.cond_graph, b"Placeholder", b"always")
    tf.TF_SetAttrType(always, b"dtype", tf.TF_BOOL)
    tf.TF_SetAttrShape(always, b"shape", ffi.NULL, 0)
    loop.cond_output = call(tf.TF_FinishOperation, always), 0
    loop.body_outputs[0], loop.name = loop.body_inputs[0], live.keep(ffi.new("char[]", b"loop"))
    return ffi.addressof(live.keep(loop))


def partial_run(live):
    handle, edges = ffi.new("char **"), ([live.model.output("x")], 1, [live.model.output("y")], 1)
    call(tf.TF_SessionPRunSetup, live["TF_Session"], *edges, [live["TF_Operation"]], 1, handle)
    return handle[0]


def deprecated_partial_run(live):
    handle = ffi.new("char **")
    names = [part for it in (b"x", b"y", b"z") for part in ([ffi.new("char[]", it)], 1)]
    call(tf.TF_PRunSetup, live["TF_DeprecatedSession"], *names, handle)
    return handle[0]


def session_with_a_queue(live):
    live.nodes += QUEUE
    call(tf.TF_EnqueueNamedTensor, live["TF_Session"], 0, live["TF_Tensor"])
    return live["TF_Session"]


def while_operation(live):
    loop = tf.TF_NewOperation(live["TF_Graph"], b"While", b"loop")
    tf.TF_AddInputList(loop, [live.model.output("x")], 1)
    for name in (b"cond", b"body"):
        tf.TF_SetAttrFuncName(loop, name, b"f", 1)
    made, types = call(tf.TF_FinishOperation, loop), field(1, field(6, b"\x01\x01"))
    call(tf.TF_SetAttr, live["TF_Graph"], made, b"T", buffer_of(types))
    return made


def context_in_a_cluster(live):
    live.join_cluster()
    return live["TFE_Context"]


def context_with_a_function(live):
    call(tf.TFE_ContextAddFunction, live["TFE_Context"], live["TF_Function"])
    return live["TFE_Context"]


def context_with_a_server(live):
    call(tf.TFE_ContextSetServerDef, live["TFE_Context"], 0, live.server_def, len(live.server_def))
    return live["TFE_Context"]


def context_with_a_custom_device(live):
    device = live.keep(ffi.new("TFE_CustomDevice *"))
    fill(live, "", device[0])
    call(tf.TFE_RegisterCustomDevice, live["TFE_Context"], device[0], CUSTOM, ffi.NULL)
    return live["TFE_Context"]


# By parameter, and then by a pattern for the function: its value, or that of each element.
CHOICES = {
    "proto": {
        "Server|CollectiveOps|LocalOnly": lambda live: live.server_def,
        "FunctionDef": FUNCTION_DEF,
        "AttrValue": number(3, 1),
        "ExtendGraph": node("more", "NoOp"),
        "HandleShape": number(1, 1) + field(2, number(2, 1)),
        "": b"",
    },
    "protos": {"": b""},
    "proto_lens": {"": 0},
    "serialized_function_def": {"": FUNCTION_DEF},
    "text": {"ApiDef": b'op {graph_op_name: "x"}'},
    "export_dir": {"Load": bytes(MODELS / "linear"), "": b"saved"},
    "tags": {"": b"serve"},
    "graph": {"FromSavedModel": lambda _: tf.TF_NewGraph(), "Import": lambda _: tf.TF_NewGraph()},
    "graph_def": {"Import": lambda _: buffer_of(GRAPH)},
    "num_return_outputs": {"": 0},
    "session": {"NamedTensor": session_with_a_queue},
    "handle": {"SessionPRun$": partial_run, "TF_PRun$": deprecated_partial_run},
    "op": {"AddInputList": lambda live: call(tf.TFE_NewOp, live["TFE_Context"], b"AddN")},
    "function_name": {"": b"f"},
    "op_or_function_name": {"": b"Probe"},
    "filename": {"FileStat": b"."},
    "dirname": {"Recursively": lambda _: tempfile.mkdtemp(dir=".").encode()},
    "from": {"FromProto": lambda _: buffer_of(number(1, 1))},
    "tasks": {"": lambda _: buffer_of(A.encode())},
    "states": {
        "": lambda live: ffi.cast(
            "void *", live.keep(ffi.new("TF_Status *[]", [tf.TF_NewStatus()]))
        )
    },
    "attr_value_proto": {"TF_SetAttr$": lambda _: buffer_of(number(3, 1))},
    "params": {"While": while_params},
    "dst": {"WhileInput": while_operation},
    "y": {"": output("y")},
    "outputs": {"^TF_(Session|GraphToFunction)": output("y")},
    "opers": {"": lambda live: live.model.output("y")[0]},
    "control_outputs": {"ToFunction": lambda live: live.model.output("y")[0]},
    "output_names": {"": b"y"},
    "control_output_names": {"": b"control"},
    "target_oper_names": {"": b"z"},
    "op_name": {"": b"AddN"},
    "name": {
        "Checkpoint": b"bias/.ATTRIBUTES/VARIABLE_VALUE",
        "Properties": b"y",
        "LookUpOpDef": b"Neg",
    },
    "task": {"": A.encode()},
    "prefix": {"Logical": TASK, "": b"new"},
    "device_name": {"DeviceMemory": TASK + b"/device:CPU:0", "": CUSTOM},
    "component_devices": {"": TASK + b"/device:CPU:0"},
    "folder": {"Mount": b"ram://mounted"},
    "ctx": {
        "KeyValue|TaskStates|Barrier|ToCluster|PeerHealth": context_in_a_cluster,
        "GetFunctionDef|DebugInfo": context_with_a_function,
        "UpdateServerDef": context_with_a_server,
        "CustomDeviceTensorHandle": context_with_a_custom_device,
        "AbstractTape": lambda _: call(tf.TF_NewEagerExecutionContext, tf.TFE_NewContextOptions()),
    },
    "key": {"Insert": b"new"},
    "signature": {"ModelRun|PrepareCall": b"serving_default"},
    "inputs": {"ModelRun": row, "Mutexes": 1},
    "examples": {"": row},
    "output_keys": {"": b"y"},
    "num_dims": {"Checkpoint": 1, "TF_OperationGetAttrShapeList": 0, "": 2},
    "num_new_dims": {"": 2},
    "output_num_dims": {"": 2},
    "len": {"Mutexes": 1, "RunPrepared": ROW.nbytes, "": 4},
    "storage_size": {"": 64},
    "max_length": {"": 64},
    "version": {"": 4},
    "rank": {"": 2},
    "growth_factor": {"": 2},
    "delta": {"": 0.01},
    "input_index": {"Variable": 1},
    "input": {"Variable": 1},
    "index": {"VariableInfo": 1, "Temporary": 2},
    "i": {"ResourceHandle": 1},
    "input_ref_index": {"": 2},
    "output_ref_index": {"": 1},
    "keep_alive_secs": {"": 0},
}
ZERO = re.compile("ind(ex|ices)$|^(i|start|tensor_id|flags)$")
PATIENCE = 20_000


@cache
def choice(function, name):
    options = CHOICES.get(name, {}).items()
    return next((it for pattern, it in options if re.search(pattern, function)), None)


@cache
def array_type(pointer):
    return ffi.typeof(f"{pointer.item.cname}[{ROOM}]") if pointer.item.kind != "void" else BYTES


@cache
def idle_callback(ctype):
    """It gives zero, or the first of the handles that it gets."""

    def work(*arguments):
        if "TFE_TensorHandle * *" in map(type_name, ctype.args[1:2]):
            return call(tf.TFE_TensorHandleCopySharingTensor, arguments[1][0])
        return None if ctype.result.kind == "void" else ffi.cast(ctype.result, 0)

    return callback(ctype, work)


BYTES = ffi.typeof(f"char[{ROOM * 8}]")


def fill(live, function, struct):
    for name, member in ffi.typeof(struct).fields:
        if member.type.kind != "array":
            setattr(struct, name, value(live, function, name, member.type))


def value(live, function, name, ctype):
    kind, chosen = type_name(ctype), choice(function, name)
    chosen = chosen(live) if callable(chosen) else chosen
    if isinstance(chosen, ffi.CData) and ffi.typeof(chosen) is ctype:
        return live.note(chosen)
    if ctype.kind in ("primitive", "enum"):
        usual = 0 if ZERO.search(name) else PATIENCE if "timeout" in name else 1
        return usual if chosen is None else chosen
    if ctype.kind == "function":
        return idle_callback(ctype)
    if kind in ("TF_Output", "TF_Input"):
        return live.keep(
            ffi.new(f"{kind} *", chosen or live.model.output("y" if kind == "TF_Input" else "x"))
        )[0]
    if ctype.kind == "struct":
        struct = live.keep(ffi.new(f"{kind} *"))[0]
        fill(live, function, struct)
        return struct
    if kind in ("char *", "void *"):
        return live.keep(ffi.new(BYTES, b"x" if chosen is None else chosen))
    if kind in ("TF_Tensor *", "TF_Buffer *", "TF_ShapeHandle *"):
        # One call may both read one and write another.
        return live.keep(live.make(kind))
    if kind in live.shared or kind.removesuffix(" *") in MAKERS:
        return live[kind.removesuffix(" *")]
    if is_opaque(ctype):
        return ffi.NULL
    return live.keep(ffi.new(array_type(ctype), [value(live, function, name, ctype.item)] * ROOM))


def arguments(live, function):
    """A count that follows some chosen bytes is their length."""
    values, length = [], None
    for name, ctype in parameters(function):
        if name == "attr_name":
            made = attr_name(function)
        elif length is not None and ctype.kind == "primitive" and is_count(function, name):
            made = length
        else:
            made = value(live, function, name, ctype)
        chosen = choice(function, name)
        chosen = chosen(live) if name == "proto" and callable(chosen) else chosen
        length = len(chosen) if isinstance(chosen, bytes) and ctype.item.kind != "pointer" else None
        values.append(made)
    return values
