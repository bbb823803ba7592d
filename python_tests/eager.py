"""Eager execution through the C API."""

import numpy as np

from python_tests.binding import call, ffi, tf, to_array, to_tensor

ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"
OUTPUT_COUNTS = {"AssignVariableOp": 0, "AssignAddVariableOp": 0, "TPUReplicatedOutput": 2}


class Type(int):
    """The value of an attribute that is a data type."""


FLOAT = Type(tf.TF_FLOAT)


def text(pointer):
    return ffi.string(pointer).decode()


def device_names(devices):
    count = tf.TF_DeviceListCount(devices)
    names = [text(call(tf.TF_DeviceListName, devices, index)) for index in range(count)]
    tf.TF_DeleteDeviceList(devices)
    return sorted(name for name in names if ":CPU:" in name)


def value(handle):
    return to_array(ffi.gc(call(tf.TFE_TensorHandleResolve, handle), tf.TF_DeleteTensor))


def device(handle):
    return text(call(tf.TFE_TensorHandleBackingDeviceName, handle))


def set_attr(op, name, attr):
    if isinstance(attr, Type):
        tf.TFE_OpSetAttrType(op, name, attr)
    elif isinstance(attr, bytes):
        tf.TFE_OpSetAttrString(op, name, attr, len(attr))
    elif isinstance(attr, tuple):
        call(tf.TFE_OpSetAttrShape, op, name, attr, len(attr))
    elif isinstance(attr, list):
        tf.TFE_OpSetAttrIntList(op, name, attr, len(attr))
    elif isinstance(attr, float):
        tf.TFE_OpSetAttrFloat(op, name, attr)
    else:
        tf.TFE_OpSetAttrInt(op, name, attr)


class Eager:
    """An eager context. Leaving its `with` deletes it, after its handles."""

    def __init__(self, is_async=False, config=b""):
        options = ffi.gc(tf.TFE_NewContextOptions(), tf.TFE_DeleteContextOptions)
        tf.TFE_ContextOptionsSetAsync(options, is_async)
        call(tf.TFE_ContextOptionsSetConfig, options, config, len(config))
        self.context = call(tf.TFE_NewContext, options)
        self.handles, self.functions = [], {}

    def devices(self):
        return device_names(call(tf.TFE_ContextListDevices, self.context))

    def wait(self):
        call(tf.TFE_ContextAsyncWait, self.context)

    def keep(self, handle):
        self.handles.append(handle)
        return handle

    def drop_handles(self):
        while self.handles:
            tf.TFE_DeleteTensorHandle(self.handles.pop())

    def handle(self, item):
        """A Python float is a float32, and an int an int32."""
        if isinstance(item, ffi.CData):
            return item
        array = np.asarray(item, {float: np.float32, int: np.int32}.get(type(item)))
        return self.keep(call(tf.TFE_NewTensorHandle, to_tensor(array)))

    def copy(self, item, target):
        handle = self.handle(item)
        return self.keep(
            call(tf.TFE_TensorHandleCopyToDevice, handle, self.context, target.encode())
        )

    def run(self, name, *inputs, on="", cancellation=None, outputs=None, **attrs):
        """Gives the first output. An input that is a list is a list argument."""
        op = call(tf.TFE_NewOp, self.context, self.functions.get(name, name).encode())
        try:
            call(tf.TFE_OpSetDevice, op, on.encode())
            for key, attr in attrs.items():
                set_attr(op, key.encode(), attr)
            for item in inputs:
                if isinstance(item, list):
                    call(tf.TFE_OpAddInputList, op, [self.handle(it) for it in item], len(item))
                else:
                    call(tf.TFE_OpAddInput, op, self.handle(item))
            if cancellation:
                call(tf.TFE_OpSetCancellationManager, op, cancellation)
            # TensorFlow wants the exact number for a remote op.
            count = ffi.new("int *", OUTPUT_COUNTS.get(name, 1) if outputs is None else outputs)
            outputs = ffi.new("TFE_TensorHandle *[]", count[0] + 1)
            call(tf.TFE_Execute, op, outputs, count)
        finally:
            tf.TFE_DeleteOp(op)
        return next(iter([self.keep(output) for output in outputs[0 : count[0]]]), None)

    def get(self, name, *inputs, **options):
        return value(self.run(name, *inputs, **options))

    def variable(self, start, on, name=ANONYMOUS):
        shape = np.shape(start) if start is not None else ()
        variable = self.run("VarHandleOp", on=on, dtype=FLOAT, shape=shape, shared_name=name)
        if start is not None:
            self.run("AssignVariableOp", variable, start, on=on)
        return variable

    def read(self, variable):
        return self.get("ReadVariableOp", variable, dtype=FLOAT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop_handles()
        tf.TFE_DeleteContext(self.context)
