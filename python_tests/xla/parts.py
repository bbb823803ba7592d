"""What the tests of XLA share: the plugin, traced sessions, and functions."""

import os
import re
import subprocess

import numpy as np

from python_tests.binding import ROOT, Model, call, ffi, tf, to_array, to_tensor
from python_tests.wire import FLOAT, node, on

[PLUGIN] = ROOT.glob("target/venv/pjrt/lib/*/site-packages/xla_plugins/*/xla_cpu_pjrt.so")
LOCAL = "/job:localhost/replica:0/task:0/device:"
TRUE, INT32, RESOURCE = b"\x28\x01", b"\x30\x03", b"\x30\x14"
X = np.array([[0.5, -1], [2, 0.25]], np.float32)
# The library may call these for as long as the process runs.
CALLBACKS = []


def load(path=PLUGIN):
    tf.TF_DeletePluggableDeviceLibraryHandle(call(tf.TF_LoadPluggableDeviceLibrary, bytes(path)))


def name_in_environment(pairs):
    os.environ["PJRT_NAMES_AND_LIBRARY_PATHS"] = pairs


def build_library(folder, source):
    path = folder / "plugin.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{PLUGIN.parent}/include"]
    subprocess.run([*command, "-x", "c", "-", "-o", path], input=source, text=True, check=True)
    return path


def messages():
    """A list that the library's messages are added to from now on."""
    lines = []

    @ffi.callback("void(WEIR_LogLevel, const char *, void *)")
    def note(_level, message, _data):
        lines.append(ffi.string(message).decode())

    CALLBACKS.append(note)
    tf.WEIR_SetLogCallback(note, ffi.NULL)
    tf.WEIR_SetLogLevel(0)
    return lines


def compilations(lines):
    return sum(line.startswith("compiled ") for line in lines)


def chain(*ops, device=""):
    """A placeholder `x`, then each op on the one before it. A node has its op's name."""
    steps = [node(op, op, source, T=FLOAT) for op, source in zip(ops, ("x", *ops), strict=False)]
    return node("x", "Placeholder", dtype=FLOAT) + b"".join(on(device, step) for step in steps)


def device_names(devices):
    names = [call(tf.TF_DeviceListName, devices, i) for i in range(tf.TF_DeviceListCount(devices))]
    return [ffi.string(name).decode().removeprefix(LOCAL) for name in names]


class Session(Model):
    def configured(self, config):
        call(tf.TF_SetConfig, self.options, config, len(config))
        return self

    def with_xla(self, is_enabled=True):
        tf.TF_EnableXLACompilation(self.options, is_enabled)
        return self

    def devices(self):
        return device_names(call(tf.TF_SessionListDevices, self.session))

    def trace(self, fetch, **feeds):
        """The fetched array, and the op or fusion of each step."""
        inputs, values = [*map(self.output, feeds)], [*map(to_tensor, feeds.values())]
        result, metadata = ffi.new("TF_Tensor *[1]"), tf.TF_NewBuffer()
        arguments = inputs, values, len(feeds), [self.output(fetch)], result, 1, ffi.NULL, 0
        call(tf.TF_SessionRun, self.session, tf.TF_CreateRunOptions(1), *arguments, metadata)
        self.metadata = ffi.buffer(metadata.data, metadata.length)[:]
        steps = re.findall(r" = ([\w ]+)\(\)", self.metadata.decode("latin-1"))
        return to_array(result[0]), [step for step in steps if step != "NoOp"]


def devices_of(eager):
    return device_names(call(tf.TFE_ContextListDevices, eager.context))


def define(eager, *arguments, **keywords):
    call(tf.TFE_ContextAddFunction, eager.context, function(*arguments, **keywords))


def function(name, nodes, inputs, output, must_compile=False):
    graph = Session().import_graph(nodes)
    edges = len(inputs), [*map(graph.output, inputs)], 1, [graph.output(output)]
    arguments = graph.graph, name.encode(), 0, -1, ffi.NULL, *edges, ffi.NULL, ffi.NULL, ffi.NULL
    made = call(tf.TF_GraphToFunction, *arguments)
    if must_compile:
        call(tf.TF_FunctionSetAttrValueProto, made, b"_XlaMustCompile", TRUE, len(TRUE))
    return made


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def spy(folder, **bodies):
    """Builds the real plugin with a count of its transfers, and other bodies for some functions."""
    source = """
        #include <dlfcn.h>
        #include "pjrt_c_api.h"
        static const PJRT_Api *real;
        static PJRT_Api api;
        int uploads, downloads;
    """
    bodies = {"Client_BufferFromHostBuffer": "uploads++;", **bodies}
    bodies["Buffer_ToHostBuffer"] = "downloads++;" + bodies.get("Buffer_ToHostBuffer", "")
    for name, body in bodies.items():
        source += f"static PJRT_Error *{name}(PJRT_{name}_Args *args) {{ {body}"
        source += f"return real->PJRT_{name}(args); }}\n"
    source += f"""
        const PJRT_Api *GetPjrtApi(void) {{
          real = ((const PJRT_Api *(*)(void))dlsym(dlopen("{PLUGIN}", RTLD_NOW), "GetPjrtApi"))();
          api = *real;
          {"".join(f"api.PJRT_{name} = {name};" for name in bodies)}
          return &api;
        }}
    """
    return build_library(folder, source)
