"""A small cffi binding, made from the installed headers. TENSORFLOW_PREFIX says where they are."""

import os
import re
from contextlib import suppress
from pathlib import Path

import cffi
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "fixtures/models"
PREFIX = Path(os.environ["TENSORFLOW_PREFIX"])
# The tests of clusters also run on TensorFlow's own library.
LIBRARY = os.environ.get("TENSORFLOW_LIBRARY", str(PREFIX / "lib/libtensorflow.so.2"))

HEADERS = ["tf_attrtype", "tf_datatype", "tf_status", "tf_buffer", "tf_tensor", "tf_tstring"]
HEADERS += ["c_api", "eager/c_api", "c_api_experimental", "eager/c_api_experimental"]
HEADERS += ["eager/c_api_unified_experimental", "eager/dlpack"]
HEADERS += ["ops", "kernels", "kernels_experimental", "experimental/grappler/grappler"]
HEADERS += ["experimental/next_pluggable_device/c_api"]
HEADERS += ["tf_file_statistics", "env", "logging"]
OWN_HEADERS = ["function", "log", "model", "parallel_device", "ram", "tape", "trainable_model"]
OWN_HEADERS += ["untrusted"]
# What the headers get from macros, or from beside inline code, which cffi cannot parse.
PRELUDE = """
    typedef unsigned char TF_Bool;
    typedef TSL_PayloadVisitor TF_PayloadVisitor;
    typedef struct { uint64_t words[3]; } TF_TString;
    typedef int TF_TString_Type;
"""


def declarations(header):
    text = (PREFIX / "include" / header).read_text()
    text = re.sub(r"#ifdef __cplusplus.*?#endif.*?\n", "", text, flags=re.DOTALL)
    return re.sub(
        r"^#(.*\\\n)*.*|void TF_Init(Kernel|Graph).*|TF_CAPI_EXPORT|TFE_INITIALLY\(\w+\)",
        "",
        text,
        flags=re.MULTILINE,
    )


DECLARATIONS = declarations("xla/tsl/c/tsl_status.h") + PRELUDE
DECLARATIONS += "".join(declarations(f"tensorflow/c/{name}.h") for name in HEADERS)
DECLARATIONS += "".join(declarations(f"weir/{name}.h") for name in OWN_HEADERS)
ffi = cffi.FFI()
ffi.cdef(DECLARATIONS)
tf = ffi.dlopen(LIBRARY)

NAMES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE", "object": "STRING"}
NAMES |= {name: name.upper() for name in ("bool", "uint8", "int32", "int64")}
with suppress(ImportError):
    import ml_dtypes

    NAMES[ml_dtypes.bfloat16] = "BFLOAT16"
DTYPES = {np.dtype(dtype): getattr(tf, f"TF_{name}") for dtype, name in NAMES.items()}


class Failure(Exception):
    """A status other than TF_OK. `code` is a name such as NOT_FOUND."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = ffi.string(ffi.cast("TF_Code", code)).removeprefix("TSL_")


def call(function, *arguments):
    """Calls a function whose last argument is a status."""
    status = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus)
    result = function(*arguments, status)
    if code := tf.TF_GetCode(status):
        raise Failure(code, ffi.string(tf.TF_Message(status)).decode())
    return result


def to_strings(array):
    size = array.size * ffi.sizeof("TF_TString")
    tensor = tf.TF_AllocateTensor(tf.TF_STRING, array.shape, array.ndim, size)
    cells = ffi.cast("TF_TString *", tf.TF_TensorData(tensor))
    for index, string in enumerate(array.flat):
        tf.TF_StringInit(cells + index)
        tf.TF_StringCopy(cells + index, string, len(string))
    return ffi.gc(tensor, tf.TF_DeleteTensor)


def to_bytes(cell):
    return ffi.buffer(tf.TF_StringGetDataPointer(cell), tf.TF_StringGetSize(cell))[:]


def to_tensor(array):
    if array.dtype == "object":
        return to_strings(array)
    tensor = tf.TF_AllocateTensor(DTYPES[array.dtype], array.shape, array.ndim, array.nbytes)
    ffi.memmove(tf.TF_TensorData(tensor), array.tobytes(), array.nbytes)
    return ffi.gc(tensor, tf.TF_DeleteTensor)


def to_array(tensor):
    dtype = next(dtype for dtype, number in DTYPES.items() if number == tf.TF_TensorType(tensor))
    shape = [tf.TF_Dim(tensor, axis) for axis in range(tf.TF_NumDims(tensor))]
    if dtype == "object":
        cells = ffi.cast("TF_TString *", tf.TF_TensorData(tensor))
        strings = [to_bytes(cells + index) for index in range(tf.TF_TensorElementCount(tensor))]
        return np.array(strings, object).reshape(shape)
    elements = ffi.buffer(tf.TF_TensorData(tensor), tf.TF_TensorByteSize(tensor))
    return np.frombuffer(elements[:], dtype).reshape(shape)


class Model:
    """A graph, and a session that runs it."""

    def __init__(self):
        self.graph = ffi.gc(tf.TF_NewGraph(), tf.TF_DeleteGraph)
        self.options = ffi.gc(tf.TF_NewSessionOptions(), tf.TF_DeleteSessionOptions)
        self.session = None

    def load(self, folder, tag=b"serve"):
        tags = [ffi.new("char[]", tag)]
        arguments = self.options, ffi.NULL, os.fsencode(folder), tags, 1, self.graph, ffi.NULL
        return self.adopt(call(tf.TF_LoadSessionFromSavedModel, *arguments))

    def import_graph(self, encoded):
        buffer = ffi.gc(tf.TF_NewBufferFromString(encoded, len(encoded)), tf.TF_DeleteBuffer)
        options = ffi.gc(tf.TF_NewImportGraphDefOptions(), tf.TF_DeleteImportGraphDefOptions)
        call(tf.TF_GraphImportGraphDef, self.graph, buffer, options)
        return self.adopt(call(tf.TF_NewSession, self.graph, self.options))

    def adopt(self, session):
        self.session = ffi.gc(session, lambda session: call(tf.TF_DeleteSession, session))
        return self

    def export(self):
        buffer = ffi.gc(tf.TF_NewBuffer(), tf.TF_DeleteBuffer)
        call(tf.TF_GraphToGraphDef, self.graph, buffer)
        return ffi.buffer(buffer.data, buffer.length)[:]

    def output(self, name):
        node, _, index = name.partition(":")
        return tf.TF_GraphOperationByName(self.graph, node.encode()), int(index or 0)

    def static_shape(self, name):
        """None stands for an unknown size or rank."""
        rank = call(tf.TF_GraphGetTensorNumDims, self.graph, self.output(name))
        if rank < 0:
            return None
        sizes = ffi.new("int64_t[]", rank)
        call(tf.TF_GraphGetTensorShape, self.graph, self.output(name), sizes, rank)
        return [None if size < 0 else size for size in sizes]

    def run(self, fetch, **feeds):
        return self.run_all([fetch], feeds)[0]

    def run_all(self, fetches, feeds):
        inputs = [self.output(name) for name in feeds]
        values = [to_tensor(array) for array in feeds.values()]
        outputs = [self.output(name) for name in fetches]
        results = ffi.new("TF_Tensor *[]", len(outputs))
        arguments = inputs, values, len(feeds), outputs, results, len(outputs), ffi.NULL, 0
        call(tf.TF_SessionRun, self.session, ffi.NULL, *arguments, ffi.NULL)
        tensors = [ffi.gc(result, tf.TF_DeleteTensor) for result in results]
        return [to_array(tensor) for tensor in tensors]
