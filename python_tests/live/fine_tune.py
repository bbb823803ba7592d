"""Has Weir take a step of descent on a SavedModel and save it, in a process without TensorFlow."""

import os
import sys

import numpy as np

from python_tests.binding import call, ffi, tf
from python_tests.eager import execute, handle_of, value


def fine_tune(source, destination, batch, rate):
    """Descends on the sum of the squared outputs. Returns the outputs after that."""
    context = call(tf.TFE_NewContext, tf.TFE_NewContextOptions())
    model = call(tf.WEIR_LoadTrainableModel, context, source, ffi.NULL, 0)
    serve = call(tf.WEIR_TrainableModelSignature, model, b"serving_default")
    numbers = range(tf.WEIR_TrainableModelNumVariables(model))
    trained = [n for n in numbers if tf.WEIR_TrainableModelVariableIsTrainable(model, n)]
    weights = [tf.WEIR_TrainableModelVariable(model, n) for n in trained]
    batch = handle_of(batch)

    def answer():
        outputs = ffi.new("TFE_TensorHandle *[1]")
        call(tf.WEIR_FunctionCall, serve, [batch], 1, outputs, 1)
        return outputs[0]

    tape = call(tf.WEIR_NewTape, context, tf.WEIR_TAPE_WATCH_VARIABLES)
    (loss,) = execute(context, "Square", answer())
    slopes = ffi.new("TFE_TensorHandle *[]", len(weights))
    call(tf.WEIR_TapeGradient, tape, [loss], ffi.NULL, 1, weights, len(weights), slopes, ffi.NULL)
    for weight, slope in zip(weights, slopes, strict=True):
        execute(context, "ResourceApplyGradientDescent", weight, rate, slope)
    call(tf.WEIR_SaveTrainableModel, model, destination)
    return value(answer())


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    rate = float(sys.argv[2])
    np.save("answer.npy", fine_tune(b"exported", b"tuned", np.load("batch.npy"), rate))
