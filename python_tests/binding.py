"""A small cffi binding, made from the installed headers. TENSORFLOW_PREFIX says where they are."""

import os
import re
from pathlib import Path

import cffi
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "fixtures/models"
PREFIX = Path(os.environ["TENSORFLOW_PREFIX"])
LIBRARY = str(PREFIX / "lib/libtensorflow.so.2")

HEADERS = ["tf_attrtype", "tf_datatype", "tf_status", "tf_buffer", "tf_tensor", "tf_tstring"]
HEADERS += ["c_api", "c_api_experimental"]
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
    return re.sub(r"^#.*|TF_CAPI_EXPORT", "", text, flags=re.MULTILINE)


ffi = cffi.FFI()
ffi.cdef(declarations("xla/tsl/c/tsl_status.h") + PRELUDE)
ffi.cdef("".join(declarations(f"tensorflow/c/{name}.h") for name in HEADERS))
tf = ffi.dlopen(LIBRARY)

DTYPES = {np.dtype("float32"): tf.TF_FLOAT, np.dtype("int32"): tf.TF_INT32}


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


def to_tensor(array):
    tensor = tf.TF_AllocateTensor(DTYPES[array.dtype], array.shape, array.ndim, array.nbytes)
    ffi.memmove(tf.TF_TensorData(tensor), array.tobytes(), array.nbytes)
    return ffi.gc(tensor, tf.TF_DeleteTensor)


def to_array(tensor):
    dtype = next(dtype for dtype, number in DTYPES.items() if number == tf.TF_TensorType(tensor))
    shape = [tf.TF_Dim(tensor, axis) for axis in range(tf.TF_NumDims(tensor))]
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
        return tf.TF_GraphOperationByName(self.graph, name.encode()), 0

    def run(self, fetch, **feeds):
        inputs = [self.output(name) for name in feeds]
        values = [to_tensor(array) for array in feeds.values()]
        result = ffi.new("TF_Tensor **")
        arguments = inputs, values, len(feeds), [self.output(fetch)], result, 1, ffi.NULL, 0
        call(tf.TF_SessionRun, self.session, ffi.NULL, *arguments, ffi.NULL)
        tensor = ffi.gc(result[0], tf.TF_DeleteTensor)
        return to_array(tensor)
