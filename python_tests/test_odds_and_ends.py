"""Functions that belong to no larger topic."""

from python_tests.binding import Model, call, ffi, tf
from python_tests.failures import fails
from python_tests.wire import FLOAT, node


def test_an_internal_error_is_made():
    with fails("INTERNAL", phrase="on purpose"):
        call(lambda status: tf.TF_MakeInternalErrorStatus(status, b"on purpose"))


def test_tensors_have_the_default_alignment():
    tensor = ffi.gc(tf.TF_AllocateTensor(tf.TF_UINT8, [3], 1, 3), tf.TF_DeleteTensor)
    assert tf.TF_TensorDefaultAlignment() == 64
    assert int(ffi.cast("size_t", tf.TF_TensorData(tensor))) % 64 == 0


def test_the_locked_forms_add_an_operation():
    model = Model()
    added = call(tf.TF_FinishOperationLocked, tf.TF_NewOperationLocked(model.graph, b"NoOp", b"n"))
    assert model.output("n")[0] == added != ffi.NULL


def test_the_import_without_serialization_takes_bytes_and_no_cxx_object():
    model, encoded = Model(), node("x", "Placeholder", dtype=FLOAT)
    buffer = ffi.gc(tf.TF_NewBufferFromString(encoded, len(encoded)), tf.TF_DeleteBuffer)
    options = ffi.gc(tf.TF_NewImportGraphDefOptions(), tf.TF_DeleteImportGraphDefOptions)
    arguments = tf.TF_GraphImportGraphDefWithResultsNoSerialization, model.graph, buffer, options
    tf.TF_DeleteImportGraphDefResults(call(*arguments))
    assert model.output("x")[0] != ffi.NULL
    buffer.length = 0
    with fails("UNIMPLEMENTED", phrase="C++"):
        call(*arguments)
