"""Classifies one 8 x 8 image of a digit: classify_ctypes.py MODEL_FOLDER IMAGE_FILE."""

import os
import sys
from ctypes import CDLL, POINTER, byref, c_char_p, c_float, c_int64, c_size_t, c_void_p
from pathlib import Path

TF_FLOAT = 1

# With the wheel, the path is weir.library_path().
tf = CDLL("libtensorflow.so.2")
tf.TF_NewStatus.restype = tf.WEIR_LoadModel.restype = tf.WEIR_BorrowTensor.restype = c_void_p
tf.TF_Message.restype, tf.TF_TensorData.restype = c_char_p, POINTER(c_float)

status, scores = c_void_p(tf.TF_NewStatus()), c_void_p()
pixels, dims = Path(sys.argv[2]).read_bytes(), (c_int64 * 4)(1, 8, 8, 1)
image = c_void_p(tf.WEIR_BorrowTensor(TF_FLOAT, dims, 4, pixels, c_size_t(len(pixels)), status))
model = c_void_p(tf.WEIR_LoadModel(os.fsencode(sys.argv[1]), 0, status))
if model:
    tf.WEIR_ModelRun(model, None, None, byref(image), 1, None, byref(scores), 1, status)
if tf.TF_GetCode(status):
    sys.exit(tf.TF_Message(status).decode())
print(max(range(10), key=tf.TF_TensorData(scores).__getitem__))

tf.TF_DeleteTensor(scores)
tf.TF_DeleteTensor(image)
tf.WEIR_DeleteModel(model)
tf.TF_DeleteStatus(status)
