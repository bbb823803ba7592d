"""Who hears the library's messages. Each case has a process, since the settings are its own."""

import os
import subprocess
import sys

import pytest

from python_tests.binding import ROOT

PROGRAM = """
from contextlib import suppress
from python_tests.binding import MODELS, Failure, Model, ffi, tf

@ffi.callback("void(WEIR_LogLevel, char *, void *)")
def callback(level, message, data):
    print(level, ffi.from_handle(data), ffi.string(message).decode())

data = ffi.new_handle("mine")
SETUP
Model().load(MODELS / "stateless")
with suppress(Failure):
    Model().load(MODELS / "absent")
"""
CALLBACK = "tf.WEIR_SetLogCallback(callback, data)"
LOADED, FAILED = "loaded the model", "a call failed: the model's folder does not exist"


@pytest.mark.parametrize(
    ("variable", "setup", "heard", "printed"),
    [
        (None, "", [], []),
        ("0", "", [], [f"I weir: {LOADED}", f"W weir: {FAILED}"]),
        ("1", "", [], [f"W weir: {FAILED}"]),
        ("2", "", [], []),
        ("loud", "", [], []),
        (None, CALLBACK, [f"0 mine {LOADED}", f"1 mine {FAILED}"], []),
        ("1", CALLBACK, [f"1 mine {FAILED}"], []),
        ("3", "tf.WEIR_SetLogLevel(tf.WEIR_LOG_WARNING)", [], [f"W weir: {FAILED}"]),
        ("0", f"{CALLBACK}; tf.WEIR_SetLogLevel(tf.WEIR_LOG_OFF)", [], []),
        (None, f"{CALLBACK}; tf.WEIR_SetLogCallback(ffi.NULL, ffi.NULL)", [], []),
    ],
)
def test_messages(variable, setup, heard, printed):
    settings = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    settings |= {"TF_CPP_MIN_LOG_LEVEL": variable} if variable else {}
    command = [sys.executable, "-c", PROGRAM.replace("SETUP", setup)]
    ran = subprocess.run(
        command, cwd=ROOT, env=settings, capture_output=True, text=True, check=True
    )
    for stream, starts in [(ran.stdout, heard), (ran.stderr, printed)]:
        lines = stream.splitlines()
        assert len(lines) == len(starts) and all(map(str.startswith, lines, starts)), stream
