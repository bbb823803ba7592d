"""DLPack, with NumPy on the other side."""

import ctypes
import threading
import weakref

import numpy as np
import pytest

from python_tests.binding import Failure, call, ffi, tf
from python_tests.eager import execute, handle_of, owned, value

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]
FRESH, USED = b"dltensor", b"used_dltensor"

python = ctypes.PyDLL(None)
python.PyCapsule_New.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
python.PyCapsule_New.restype = ctypes.py_object
python.PyCapsule_GetPointer.argtypes = ctypes.py_object, ctypes.c_char_p
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_SetName.argtypes = ctypes.py_object, ctypes.c_char_p


class Managed(ctypes.Structure):
    """A DLManagedTensor, for what NumPy never produces."""

    Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", Deleter),
    ]

    def __init__(self, array, sizes=None, **fields):
        """Lends a vector of float32. `deletions` lists the threads on which the deleter ran."""
        sizes = sizes or array.shape
        self.array, self.deletions = array, []
        super().__init__(array.ctypes.data, 1, 0, len(sizes), 2, 32, 1)
        self.shape = (ctypes.c_int64 * len(sizes))(*sizes)
        self.deleter = self.Deleter(lambda _: self.deletions.append(threading.get_ident()))
        for name, field in fields.items():
            setattr(self, name, field)


class Exported:
    """What `np.from_dlpack` takes."""

    def __init__(self, handle):
        self.pointer = int(ffi.cast("uintptr_t", call(tf.TFE_HandleToDLPack, handle)))

    def __dlpack__(self, **_):
        return python.PyCapsule_New(self.pointer, FRESH, None)


def new_context(is_async=False):
    options = ffi.gc(tf.TFE_NewContextOptions(), tf.TFE_DeleteContextOptions)
    tf.TFE_ContextOptionsSetAsync(options, is_async)
    return ffi.gc(call(tf.TFE_NewContext, options), tf.TFE_DeleteContext)


@pytest.fixture
def context():
    return new_context()


def adopt(context, address):
    pointer = ffi.cast("void *", address)
    return owned(call(lambda status: tf.TFE_HandleFromDLPack(pointer, status, context)))


def from_numpy(context, array):
    capsule = array.__dlpack__()
    handle = adopt(context, python.PyCapsule_GetPointer(capsule, FRESH))
    python.PyCapsule_SetName(capsule, USED)
    return handle


def to_numpy(handle):
    return np.from_dlpack(Exported(handle))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_goes_both_ways_without_a_copy(context, dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    handle = from_numpy(context, array)
    name = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}.get(dtype, dtype.upper())
    assert tf.TFE_TensorHandleDataType(handle) == getattr(tf, f"TF_{name}")
    back = to_numpy(handle)
    np.testing.assert_array_equal(back, array, strict=True)
    assert back.ctypes.data == array.ctypes.data


GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
UNALIGNED = np.frombuffer(bytearray(b"\0" + GRID.tobytes()), np.float32, offset=1)
LAYOUTS = {
    "scalar": (np.array(2.5, np.float32), True),
    "from the second element": (GRID.ravel()[1:], True),
    "any stride for a size of one": (GRID[::2], True),
    "empty": (GRID[:, :0], False),
    "transposed": (GRID.T, False),
    "with gaps": (GRID[:, 1:, ::2], False),
    "reversed": (GRID[::-1, :, ::-1], False),
    "repeated": (np.lib.stride_tricks.as_strided(GRID, (2, 3), (0, 4)), False),
    "unaligned": (UNALIGNED, False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_can_be_computed_with(context, layout):
    array, is_shared = LAYOUTS[layout]
    handle = from_numpy(context, array)
    assert np.shares_memory(to_numpy(handle), array) == is_shared
    (doubled,) = execute(context, "AddV2", handle, handle)
    np.testing.assert_array_equal(to_numpy(doubled), np.asarray(array * 2), strict=True)


def test_an_export_is_the_handles_memory_and_outlives_it(context):
    (handle,) = execute(context, "Neg", from_numpy(context, GRID))
    array = to_numpy(handle)
    assert ffi.cast("void *", array.ctypes.data) == call(tf.TFE_TensorHandleDevicePointer, handle)
    assert to_numpy(handle).ctypes.data == array.ctypes.data
    device = ffi.gc(call(tf.TFE_GetDLDevice, handle), free)
    assert list(ffi.cast("int32_t(*)[2]", device)[0]) == list(array.__dlpack_device__())
    ffi.release(handle)
    execute(context, "Square", from_numpy(context, GRID))
    np.testing.assert_array_equal(array, -GRID)


def free(pointer):
    python.free(ctypes.c_void_p(int(ffi.cast("uintptr_t", pointer))))


def test_an_array_lasts_as_long_as_its_last_user(context):
    array = GRID.copy()
    watcher = weakref.ref(array)
    handle = from_numpy(context, array)
    back = to_numpy(handle)
    del array
    ffi.release(handle)
    assert watcher() is not None
    del back
    assert watcher() is None


@pytest.mark.parametrize("is_async", [False, True])
def test_the_deleter_runs_once_on_our_thread(is_async):
    context, lent = new_context(is_async), Managed(np.ones(1 << 20, np.float32))
    handle = adopt(context, ctypes.addressof(lent))
    results = [execute(context, "Exp", handle)[0] for _ in range(8)]
    assert not lent.deletions
    ffi.release(handle)
    np.testing.assert_allclose(value(results[-1]), np.e, rtol=1e-6)
    call(tf.TFE_ContextAsyncWait, context)
    assert lent.deletions == [threading.get_ident()]
    assert (lent.array == 1).all()


def test_the_byte_offset_counts_and_a_copy_is_given_back_at_once(context):
    lent = Managed(GRID.ravel(), (3,), byte_offset=8)
    assert value(adopt(context, ctypes.addressof(lent))).tolist() == [2, 3, 4]
    assert len(lent.deletions) == 1
    lent = Managed(GRID.ravel(), (3,), byte_offset=8, strides=(ctypes.c_int64 * 1)(5))
    handle = adopt(context, ctypes.addressof(lent))
    assert len(lent.deletions) == 1 and value(handle).tolist() == [2, 7, 12]


MISTAKES = [{"device_type": 2}, {"lanes": 4}, {"bits": 24}, {"code": 99}, {"ndim": -1}]
MISTAKES += [{"data": None}, {"shape": None}, {"sizes": (-2,)}, {"sizes": (1 << 62,)}]


@pytest.mark.parametrize("mistake", MISTAKES, ids=str)
def test_a_refused_tensor_stays_the_callers(context, mistake):
    lent = Managed(GRID.ravel(), **mistake)
    with pytest.raises(Failure) as failure:
        adopt(context, ctypes.addressof(lent))
    assert failure.value.code == "INVALID_ARGUMENT" and not lent.deletions
    tf.TFE_CallDLManagedTensorDeleter(ffi.cast("void *", ctypes.addressof(lent)))
    assert len(lent.deletions) == 1


def test_strings_cannot_be_exported():
    handle = handle_of(b"text")
    with pytest.raises(Failure, match="string") as failure:
        to_numpy(handle)
    assert failure.value.code == "INVALID_ARGUMENT"
