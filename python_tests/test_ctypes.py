"""A host with a garbage collector and callbacks, which knows the library only by its symbols."""

import ctypes
import threading
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from python_tests.binding import LIBRARY, MODELS, PREFIX, Model, call, ffi, tf, to_array

Deallocator = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)
library = ctypes.CDLL(LIBRARY)
library.TF_NewTensor.restype = c_void_p
library.TF_NewTensor.argtypes = [
    c_int,
    POINTER(c_int64),
    c_int,
    c_void_p,
    c_size_t,
    Deallocator,
    c_void_p,
]
library.TF_DeleteTensor.argtypes = [c_void_p]


def test_every_installed_name_leads_to_the_library():
    for name in ["libtensorflow.so", "libtensorflow_cc.so.2", "libtensorflow_framework.so.2"]:
        version = ctypes.CDLL(str(PREFIX / "lib" / name)).TF_Version
        version.restype = c_char_p
        assert version().startswith(b"2.21.0-weir.")


def test_numpy_memory_is_read_in_place_and_given_back_on_the_deleting_thread():
    backing = np.zeros(32, np.float32)
    start = -backing.ctypes.data % 64 // 4
    x, returns = backing[start : start + 3], []
    deallocator = Deallocator(lambda data, *_: returns.append((data, threading.get_ident())))
    dims = (c_int64 * 2)(1, 3)
    tensor = library.TF_NewTensor(tf.TF_FLOAT, dims, 2, x.ctypes.data, x.nbytes, deallocator, None)

    model, result = Model().load(MODELS / "stateless"), ffi.new("TF_Tensor **")
    feed = [model.output("x")], [ffi.cast("TF_Tensor *", tensor)], 1
    for first in [1, 5]:
        x[:] = first, 2, 4
        fetch = [model.output("y")], result, 1
        call(tf.TF_SessionRun, model.session, ffi.NULL, *feed, *fetch, ffi.NULL, 0, ffi.NULL)
        assert to_array(result[0]).tolist() == [[first - 1, 29 - 2 * first]]
        tf.TF_DeleteTensor(result[0])
    assert returns == []

    collector = threading.Thread(target=library.TF_DeleteTensor, args=[tensor])
    collector.start()
    collector.join()
    assert returns == [(x.ctypes.data, collector.ident)]
