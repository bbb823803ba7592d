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


def owned(handle):
    """It is deleted when it is collected, or by `ffi.release`."""
    return ffi.gc(handle, tf.TFE_DeleteTensorHandle)


def handle_of(item):
    """A Python float is a float32, an int an int32, and bytes a string. A list stays a list."""
    if isinstance(item, ffi.CData):
        return item
    if isinstance(item, list):
        return [handle_of(it) for it in item]
    array = np.asarray(item, {float: np.float32, int: np.int32, bytes: object}.get(type(item)))
    return owned(call(tf.TFE_NewTensorHandle, to_tensor(array)))


def value(handle):
    return to_array(ffi.gc(call(tf.TFE_TensorHandleResolve, handle), tf.TF_DeleteTensor))


def device(handle):
    return text(call(tf.TFE_TensorHandleBackingDeviceName, handle))


def set_list_attr(op, name, items):
    """None stands for a shape of unknown rank."""
    count = len(items)
    if items and isinstance(items[0], Type):
        tf.TFE_OpSetAttrTypeList(op, name, items, count)
    elif items and items[0] is None:
        call(tf.TFE_OpSetAttrShapeList, op, name, [ffi.NULL] * count, [-1] * count, count)
    else:
        tf.TFE_OpSetAttrIntList(op, name, items, count)


def set_attr(op, name, attr):
    """A tuple is a shape."""
    if isinstance(attr, Type):
        tf.TFE_OpSetAttrType(op, name, attr)
    elif isinstance(attr, bytes):
        tf.TFE_OpSetAttrString(op, name, attr, len(attr))
    elif isinstance(attr, tuple):
        call(tf.TFE_OpSetAttrShape, op, name, attr, len(attr))
    elif isinstance(attr, list):
        set_list_attr(op, name, attr)
    elif isinstance(attr, float):
        tf.TFE_OpSetAttrFloat(op, name, attr)
    else:
        tf.TFE_OpSetAttrInt(op, name, attr)


def execute(context, name, *inputs, on="", cancellation=None, outputs=None, **attrs):
    """Gives the handles of the outputs. An input that is a list is a list argument."""
    handles = [handle_of(item) for item in inputs]
    with ffi.gc(call(tf.TFE_NewOp, context, name.encode()), tf.TFE_DeleteOp) as op:
        call(tf.TFE_OpSetDevice, op, on.encode())
        for key, attr in attrs.items():
            set_attr(op, key.encode(), attr)
        for item in handles:
            if isinstance(item, list):
                call(tf.TFE_OpAddInputList, op, item, len(item))
            else:
                call(tf.TFE_OpAddInput, op, item)
        if cancellation:
            call(tf.TFE_OpSetCancellationManager, op, cancellation)
        # TensorFlow wants the exact number for a remote op.
        count = ffi.new("int *", OUTPUT_COUNTS.get(name, 1) if outputs is None else outputs)
        results = ffi.new("TFE_TensorHandle *[]", count[0] + 1)
        call(tf.TFE_Execute, op, results, count)
    return [owned(result) for result in results[0 : count[0]]]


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
        """Takes one that is `owned`."""
        self.handles.append(handle)
        return handle

    def drop_handles(self):
        while self.handles:
            ffi.release(self.handles.pop())

    def handle(self, item):
        if isinstance(item, list):
            return [self.handle(it) for it in item]
        return item if isinstance(item, ffi.CData) else self.keep(handle_of(item))

    def copy(self, item, target):
        arguments = self.handle(item), self.context, target.encode()
        return self.keep(owned(call(tf.TFE_TensorHandleCopyToDevice, *arguments)))

    def run(self, name, *inputs, **options):
        """Gives the first output, if there is one."""
        name, inputs = self.functions.get(name, name), map(self.handle, inputs)
        outputs = execute(self.context, name, *inputs, **options)
        self.handles += outputs
        return outputs[0] if outputs else None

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
