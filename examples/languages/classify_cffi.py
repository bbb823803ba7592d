"""Classifies one 8 x 8 image of a digit: classify_cffi.py MODEL_FOLDER IMAGE_FILE."""

import os
import sys
from pathlib import Path

from cffi import FFI

TF_FLOAT = 1

ffi = FFI()
ffi.cdef("""
    void *TF_NewStatus(void);
    void TF_DeleteStatus(void *status);
    int TF_GetCode(void *status);
    const char *TF_Message(void *status);
    float *TF_TensorData(void *tensor);
    void TF_DeleteTensor(void *tensor);
    void *WEIR_BorrowTensor(int dtype, int64_t *dims, int rank, void *data, size_t, void *status);
    void *WEIR_LoadModel(const char *folder, int threads, void *status);
    void WEIR_DeleteModel(void *model);
    void WEIR_ModelRun(void *model, const char *signature, char **input_keys, void **inputs, int,
                       char **output_keys, void **outputs, int, void *status);
""")
# With the wheel, the path is weir.library_path().
tf = ffi.dlopen("libtensorflow.so.2")

status, outputs = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus), ffi.new("void **")
pixels = ffi.from_buffer(Path(sys.argv[2]).read_bytes())
image = tf.WEIR_BorrowTensor(TF_FLOAT, [1, 8, 8, 1], 4, pixels, len(pixels), status)
model = ffi.gc(tf.WEIR_LoadModel(os.fsencode(sys.argv[1]), 0, status), tf.WEIR_DeleteModel)
if model:
    tf.WEIR_ModelRun(model, ffi.NULL, ffi.NULL, [image], 1, ffi.NULL, outputs, 1, status)
tf.TF_DeleteTensor(image)
if tf.TF_GetCode(status):
    sys.exit(ffi.string(tf.TF_Message(status)).decode())
scores = ffi.gc(outputs[0], tf.TF_DeleteTensor)
print(max(range(10), key=tf.TF_TensorData(scores).__getitem__))
