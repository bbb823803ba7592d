"""The rest of env.h, and logging.h."""

import os
import threading
import time
from pathlib import Path

import cffi
import pytest

from python_tests.binding import call, ffi, tf
from python_tests.failures import code_of
from python_tests.files import calls
from python_tests.files.calls import run_apart

system = cffi.FFI()
system.cdef(
    """
    void free(void *);
    unsigned long pthread_self(void);
    int pthread_getattr_np(unsigned long, void *);
    int pthread_attr_getstacksize(void *, size_t *);
    """
)
libc = system.dlopen(None)


@pytest.mark.parametrize(
    ("clock", "unit"), [(tf.TF_NowNanos, 1), (tf.TF_NowMicros, 10**3), (tf.TF_NowSeconds, 10**9)]
)
def test_clocks_tell_the_time(clock, unit):
    assert time.time_ns() // unit <= clock() <= time.time_ns() // unit


def test_temporary_files_are_new_and_private(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_TMPDIR", str(tmp_path / "absent"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert calls.drain(tf.TF_GetLocalTempDirectories()) == [f"{tmp_path}/"]
    for extension, suffix in [(b"txt", ".txt"), (b"txt", ".txt"), (b"", "")]:
        name = tf.TF_GetTempFileName(extension)
        path = Path(os.fsdecode(ffi.string(name)))
        libc.free(name)
        assert (path.parent, path.suffix, path.stat().st_mode & 0o777) == (tmp_path, suffix, 0o600)
    assert tf.TF_GetTempFileName(b"no/folder") == ffi.NULL
    assert len(os.listdir(tmp_path)) == 3


@pytest.mark.parametrize(("asked", "least"), [(0, 8 << 20), (32 << 20, 32 << 20)])
def test_a_thread_has_its_name_stack_and_argument(asked, least):
    options, seen = ffi.new("TF_ThreadOptions *", (1, 1, 1)), []
    tf.TF_DefaultThreadOptions(options)
    assert (options.stack_size, options.guard_size, options.numa_node) == (0, 0, -1)
    options.stack_size = asked

    @ffi.callback("void(void *)")
    def work(argument):
        attributes, stack = system.new("long[32]"), system.new("size_t *")
        libc.pthread_getattr_np(libc.pthread_self(), attributes)
        libc.pthread_attr_getstacksize(attributes, stack)
        name = Path(f"/proc/self/task/{threading.get_native_id()}/comm").read_text()
        time.sleep(0.05)
        seen.extend([name, stack[0] >= least, ffi.from_handle(argument)])

    argument = ffi.new_handle("mine")
    tf.TF_JoinThread(tf.TF_StartThread(options, b"helper", work, argument))
    assert seen == ["helper\n", True, "mine"]
    options.stack_size = 1 << 60
    assert tf.TF_StartThread(options, b"helper", work, argument) == ffi.NULL


def test_a_librarys_function_can_be_called():
    library = call(tf.TF_LoadSharedLibrary, b"libm.so.6")
    root = ffi.cast("double (*)(double)", call(tf.TF_GetSymbolFromLibrary, library, b"sqrt"))
    assert root(49) == 7
    assert code_of(call, tf.TF_GetSymbolFromLibrary, library, b"absent") == "NOT_FOUND"
    assert code_of(call, tf.TF_LoadSharedLibrary, b"absent.so") == "NOT_FOUND"
    stranger = ffi.new("char[8]")
    assert code_of(call, tf.TF_GetSymbolFromLibrary, stranger, b"sqrt") == "INVALID_ARGUMENT"


def test_an_unknown_scheme_is_unimplemented():
    assert code_of(calls.make_folder, "unknown://a") == "UNIMPLEMENTED"
    assert calls.remove_tree("unknown://a") == ("UNIMPLEMENTED", 0, 1)
    assert code_of(calls.make_folder, "") == "ALREADY_EXISTS"


def log_many_arguments():
    # More of each kind than there are registers.
    pairs = [(ffi.cast("int", -number), ffi.cast("double", number / 2)) for number in range(12)]
    text = ffi.new("char[]", b"x" * 5000)
    for function in (tf.TF_Log, tf.TF_VLog, tf.TF_DVLog):
        function(0, b"%d %.1f " * 12 + b"%s 100%%", *sum(pairs, ()), text)


def test_messages_are_formatted():
    line = "".join(f"{-number} {number / 2} " for number in range(12)) + "x" * 5000
    assert run_apart(log_many_arguments, TF_CPP_MIN_LOG_LEVEL="0") == f"I weir: {line} 100%\n" * 3


def log_at_each_level():
    for level in range(5):
        tf.TF_Log(level, b"%d", ffi.cast("int", level))
    for level in (1, 2):
        tf.TF_VLog(level, b"v%d", ffi.cast("int", level))
        tf.TF_DVLog(level, b"d%d", ffi.cast("int", level))


@pytest.mark.parametrize(
    ("least", "verbosity", "printed"),
    [
        ("", "2", ""),
        ("0", "", "I 0,W 1,E 2,E 3,"),
        ("0", "1", "I 0,W 1,E 2,E 3,I v1,I d1,"),
        ("2", "2", "E 2,E 3,"),
    ],
)
def test_levels_choose_the_messages(least, verbosity, printed):
    lines = run_apart(
        log_at_each_level, TF_CPP_MIN_LOG_LEVEL=least, TF_CPP_MAX_VLOG_LEVEL=verbosity
    )
    assert lines.replace(" weir:", "").replace("\n", ",") == printed
