"""Loading PJRT plugins, and their clients and buffers."""

import ctypes
import os

import numpy as np
import pytest

from python_tests.binding import call, ffi, tf, to_tensor
from python_tests.eager import Eager, value
from python_tests.failures import failure
from python_tests.plugins import kit
from python_tests.xla.parts import (
    PLUGIN,
    Session,
    X,
    build_library,
    chain,
    close,
    devices_of,
    load,
    name_in_environment,
    spy,
)

TABLE = """
    #include "pjrt_c_api.h"
    static PJRT_Api api = {{{size}, 0, {{0, 0, {major}, {minor}}}}};
    const PJRT_Api *GetPjrtApi(void) {{ return &api; }}
"""
# Makes a buffer of four floats as a plugin's own code would.
UPLOAD = """
    #include <dlfcn.h>
    #include "pjrt_c_api.h"
    PJRT_Buffer *upload(const char *path, PJRT_Client *client) {
      const PJRT_Api *api = ((const PJRT_Api *(*)(void))dlsym(dlopen(path, 2), "GetPjrtApi"))();
      PJRT_Client_AddressableDevices_Args devices = {sizeof devices, .client = client};
      api->PJRT_Client_AddressableDevices(&devices);
      PJRT_Client_BufferFromHostBuffer_Args args = {
          sizeof args, .client = client, .data = (float[]){1, 2, 3, 4},
          .type = PJRT_Buffer_Type_F32, .dims = (int64_t[]){2, 2}, .num_dims = 2,
          .device = devices.addressable_devices[0]};
      api->PJRT_Client_BufferFromHostBuffer(&args);
      return args.buffer;
    }
    PJRT_NamedValue three_devices = {
        sizeof three_devices, .name = "cpu_device_count", .name_size = 16,
        .type = PJRT_NamedValue_kInt64, .int64_value = 3, .value_size = 1};
"""


def test_a_plugins_devices_appear_in_later_sessions_and_contexts():
    earlier = Eager()
    load()
    load()
    assert devices_of(earlier) == ["CPU:0"]
    devices = devices_of(Eager())
    assert devices[:2] == ["CPU:0", "XLA_CPU:0"] and len(set(devices)) == len(devices)
    assert Session().import_graph(b"").devices() == devices


def test_the_environment_names_plugins_and_cuda_is_a_gpu():
    name_in_environment(f"cuda:{PLUGIN},other:{PLUGIN}")
    assert {"GPU:0", "OTHER:0"} <= set(devices_of(Eager()))
    no_gpus = b"\x0a\x07\x0a\x03GPU\x10\x00"
    assert "GPU:0" not in Session().configured(no_gpus).import_graph(b"").devices()


@pytest.mark.parametrize(
    ("pairs", "code", "phrase"),
    [("cpu:/absent.so", "NOT_FOUND", "absent.so"), ("/a.so", "INVALID_ARGUMENT", "NAME:PATH")],
)
def test_a_mistake_in_the_environment_is_reported(pairs, code, phrase):
    name_in_environment(pairs)
    for attempt in (Eager, lambda: Session().import_graph(b"")):
        given, message = failure(attempt)
        assert given == code and phrase in message and "PJRT_NAMES_AND_LIBRARY_PATHS" in message


@pytest.mark.parametrize(
    ("source", "code", "phrase"),
    [
        ("int nothing;", "NOT_FOUND", "not a plugin"),
        ("void SE_InitPlugin(void) {}", "UNIMPLEMENTED", "StreamExecutor"),
        ("void *GetPjrtApi(void) { return 0; }", "FAILED_PRECONDITION", "no table"),
        (TABLE.format(size="sizeof api", major=1, minor=50), "FAILED_PRECONDITION", "version 1.50"),
        (TABLE.format(size="sizeof api", major=0, minor=3), "FAILED_PRECONDITION", "version 0.3"),
        (TABLE.format(size=56, major=0, minor=80), "FAILED_PRECONDITION", "with 2 functions"),
        (TABLE.format(size="sizeof api", major=0, minor=80), "UNIMPLEMENTED", "no function"),
    ],
    ids=["plain", "stream_executor", "null", "major", "minor", "short", "empty"],
)
def test_a_library_that_cannot_serve_says_why(tmp_path, source, code, phrase):
    given, message = failure(load, build_library(tmp_path, source))
    assert given == code and phrase in message[:100], (given, message)
    assert devices_of(Eager()) == ["CPU:0"]


def test_a_file_that_is_no_library_is_not_found(tmp_path):
    (tmp_path / "notes.txt").write_text("not a library\n" * 100)
    code, message = failure(load, tmp_path / "notes.txt")
    assert code == "NOT_FOUND" and "notes.txt" in message


def test_a_compile_error_is_reported_unless_clustering_was_automatic(tmp_path):
    load(spy(tmp_path, Client_Compile="args->program->code[0] = '?';"))
    _, message = failure(Eager().run, "Neg", X, on="/device:XLA_CPU:0")
    assert message.startswith("XLA failed to compile"), message
    result, steps = Session().with_xla().import_graph(chain("Neg")).trace("Neg", x=X)
    assert steps == ["XlaFallback"] and (result == -X).all()


def test_a_download_that_fails_is_a_status(tmp_path):
    load(spy(tmp_path, Buffer_ToHostBuffer="args->dst_size = 1;"))
    eager = Eager()
    result = eager.run("Neg", X, on="/device:XLA_CPU:0")
    for _, message in (failure(value, result), failure(eager.run, "Neg", result)):
        assert "dst_size" in message, message


def test_clients_are_replaced_and_reset(tmp_path):
    assert failure(tf_client, b"cpu")[0] == "NOT_FOUND"
    load()
    first, eager = tf_client(b"cpu"), Eager()
    helper = ctypes.CDLL(build_library(tmp_path, UPLOAD))
    option = ffi.cast(
        "PJRT_NamedValue *", ctypes.addressof(ctypes.c_char.in_dll(helper, "three_devices"))
    )
    status = tf.TF_NewStatus()
    tf.TF_CreateAndSetPjRtCApiClient(b"Xla_Cpu", status, option, 1)
    assert tf.TF_GetCode(status) == tf.TSL_OK and tf_client(b"CPU") != first
    assert devices_of(Eager()) == ["CPU:0", "XLA_CPU:0", "XLA_CPU:1", "XLA_CPU:2"]
    later = Eager()
    on_one = later.run("Neg", X, on="/device:XLA_CPU:1")
    close(value(later.run("Exp", on_one, on="/device:XLA_CPU:2")), np.exp(-X))
    call(tf.TF_ResetPjRtCClient, b"cpu")
    assert failure(tf_client, b"cpu")[0] == "NOT_FOUND" and devices_of(Eager()) == ["CPU:0"]
    close(value(eager.run("Neg", X, on="/device:XLA_CPU:0")), -X)
    tf.TF_CreateAndSetPjRtCApiClient(b"tpu", status, ffi.NULL, 0)
    assert tf.TF_GetCode(status) == tf.TSL_NOT_FOUND


def test_a_tensor_holds_a_buffer(tmp_path):
    load()
    upload = ctypes.CDLL(build_library(tmp_path, UPLOAD)).upload
    upload.restype, client = ctypes.c_void_p, int(ffi.cast("uintptr_t", tf_client(b"cpu")))
    buffer = ffi.cast("PJRT_Buffer *", upload(bytes(PLUGIN), ctypes.c_void_p(client)))
    tensor = to_tensor(X)
    assert failure(call, tf.TF_GetPjRtCBuffer, tensor)[0] == "INTERNAL"
    assert failure(call, tf.TF_CreatePjRtBuffer, tensor, buffer, b"tpu")[0] == "NOT_FOUND"
    code, message = failure(call, tf.TF_CreatePjRtBuffer, to_tensor(X[0]), buffer, b"cpu")
    assert code == "INVALID_ARGUMENT" and "[2, 2]" in message
    call(tf.TF_CreatePjRtBuffer, tensor, buffer, b"cpu")
    assert call(tf.TF_GetPjRtCBuffer, tensor) == buffer and tf.TF_TensorData(tensor) == ffi.NULL
    handle = call(tf.TFE_NewTensorHandle, tensor)
    for device in ("/device:XLA_CPU:0", "/device:CPU:0"):
        close(value(Eager().run("Neg", handle, on=device)), [[-1, -2], [-3, -4]])


def test_a_kernel_for_the_plugins_device_takes_and_gives_buffers(tmp_path):
    load()
    upload = ctypes.CDLL(build_library(tmp_path, UPLOAD)).upload
    upload.restype, client = ctypes.c_void_p, int(ffi.cast("uintptr_t", tf_client(b"cpu")))

    def on_the_device(context):
        assert call(tf.TF_GetPjRtCBuffer, kit.written("TF_Tensor *", tf.TF_GetInput, context, 0))
        buffer = ffi.cast("PJRT_Buffer *", upload(bytes(PLUGIN), ctypes.c_void_p(client)))
        output = to_tensor(X)
        call(tf.TF_CreatePjRtBuffer, output, buffer, b"cpu")
        call(tf.TF_SetOutput, context, 0, output)

    op = kit.implement(kit.define(["x: float"], ["y: float"]), on_the_device, device=b"XLA_CPU")
    kit.implement(op, lambda context: kit.put(context, 7.0))
    eager, device = Eager(), "/device:XLA_CPU:0"
    resident = eager.run("Neg", X, on=device)
    close(value(eager.run(op, resident, on=device)), [[1, 2], [3, 4]])
    assert (value(eager.run(op, resident, on="/device:CPU:0")), kit.MISHAPS) == (7, [])


def test_a_forked_child_gets_a_status_or_our_kernels():
    load()
    eager, session = Eager(), Session().with_xla().import_graph(chain("Neg"))
    assert session.trace("Neg", x=X)[1] == ["XlaLaunch"]
    if (child := os.fork()) == 0:
        code = None
        try:
            if session.trace("Neg", x=X)[1] == ["XlaFallback"]:
                code, _ = failure(eager.run, "Neg", X, on="/device:XLA_CPU:0")
        finally:
            os._exit(code != "FAILED_PRECONDITION")
    assert os.waitpid(child, 0)[1] == 0


def tf_client(device_type):
    return call(tf.TF_GetPjRtCClient, device_type)
