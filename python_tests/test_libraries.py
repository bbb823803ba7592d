"""TF_LoadLibrary on libraries that are compiled here."""

import os
import subprocess

import pytest

from python_tests.binding import Failure, call, tf


def load(folder, body, declarations=""):
    """Loads a library whose constructor has this body."""
    path = folder / "plugin.so"
    source = f"{declarations}\n__attribute__((constructor)) static void start(void) {{ {body} }}"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return call(tf.TF_LoadLibrary, bytes(path))


def test_constructors_run_once_and_the_library_stays(tmp_path):
    log = tmp_path / "log"
    body = f'FILE *log = fopen("{log}", "a"); fputs("started", log); fclose(log);'
    tf.TF_DeleteLibraryHandle(load(tmp_path, body, "#include <stdio.h>"))
    again = call(tf.TF_LoadLibrary, bytes(tmp_path / "plugin.so"))
    assert log.read_text() == "started"
    assert tf.TF_GetOpList(again).length == 0
    tf.TF_DeleteLibraryHandle(again)


@pytest.mark.parametrize(
    ("symbol", "phrase"),
    [("_ZN10tensorflow10OpRegistry6GlobalEv", "C++ ABI"), ("TF_Absent", "a C function")],
)
def test_a_missing_symbol_is_explained(tmp_path, symbol, phrase):
    with pytest.raises(Failure) as failure:
        load(tmp_path, f"{symbol}();", f"void {symbol}(void);")
    assert failure.value.code == "NOT_FOUND"
    assert phrase in str(failure.value)[:100]
    assert (symbol in str(failure.value)) == symbol.startswith("TF_")
