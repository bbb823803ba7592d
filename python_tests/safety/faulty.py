"""What test_failing.py runs in a process that has faults.c preloaded: `faulty SCENARIO FOLDER`."""

import ctypes
import itertools
import os
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from python_tests.binding import MODELS, Failure, Model, call, ffi, tf, to_array, to_tensor
from python_tests.safety.drawing import (
    FLOAT,
    INT32,
    STRING,
    constant,
    integers,
    kind,
    kinds,
    placeholder,
    strings,
    text,
    write_saved_model,
)
from python_tests.wire import node, shape

MEMORY, FILES, DEATH = 1, 2, 3
FOREVER = 1 << 30
SIDE = 256
faults = ctypes.CDLL(None)


class Faulty:
    """Makes one call, in which operations `first` to `last` of a kind fail."""

    def __init__(self, fault, first, last):
        self.plan, self.has_struck, self.code = (fault, first, last), False, "OK"

    def call(self, function, *arguments):
        faults.faults_arm(*self.plan)
        try:
            return call(function, *arguments)
        except Failure as failure:
            self.code = failure.code
            assert "out of memory" in str(failure) or "Input/output error" in str(failure), failure
        finally:
            self.has_struck = faults.faults_disarm()

    def load(self, model, folder):
        tags = [ffi.new("char[]", b"serve")]
        arguments = model.options, ffi.NULL, bytes(folder), tags, 1, model.graph, ffi.NULL
        session = self.call(tf.TF_LoadSessionFromSavedModel, *arguments)
        return model.adopt(session) if session else model.load(folder)

    def run(self, model, fetch, **feeds):
        inputs, values = list(map(model.output, feeds)), list(map(to_tensor, feeds.values()))
        result = ffi.new("TF_Tensor **")
        arguments = inputs, values, len(feeds), [model.output(fetch)], result, 1, ffi.NULL, 0
        self.call(tf.TF_SessionRun, model.session, ffi.NULL, *arguments, ffi.NULL)
        return to_array(ffi.gc(result[0], tf.TF_DeleteTensor)) if self.code == "OK" else None


def one_after_another(fault, name, attempt):
    """Fails each operation alone, and then each with all that follow it."""
    codes = Counter()
    for span in (0, FOREVER):
        for first in itertools.count():
            attempt(faulty := Faulty(fault, first, first + span))
            if not faulty.has_struck:
                break
            codes[faulty.code] += 1
    print(name, dict(codes))
    # Some failures cost only time or a leftover file, and the attempt has checked that answer.
    assert set(codes) - {"OK"} == {"RESOURCE_EXHAUSTED" if fault == MEMORY else "UNKNOWN"}


def large_model(folder):
    """Each of its tensors is large enough to fail. The node `set` assigns its weights."""
    floats, handle = {"T": kind(FLOAT)}, {"dtype": kind(FLOAT)}
    window = {"strides": integers(1, 1, 1, 1), "padding": text("SAME")}
    where = "prefix", "names", "slices"
    nodes = [
        placeholder("prefix", STRING) + constant("names", ["w"]) + constant("slices", [""]),
        placeholder("x", FLOAT, [None, SIDE]) + placeholder("new", FLOAT),
        node("w", "VarHandleOp", shape=shape([SIDE, SIDE]), shared_name=text("w"), **handle),
        node("read", "ReadVariableOp", "w", **handle),
        node("assign", "AssignVariableOp", "w", "new", **handle),
        node("set", "Size", "new", "^assign", **floats),
        node("stored", "RestoreV2", *where, dtypes=kinds(FLOAT)),
        node("restore", "AssignVariableOp", "w", "stored", **handle),
        # So that a save has a tensor to allocate.
        node("positive", "Abs", "read", **floats),
        node("write", "SaveV2", *where, "positive", dtypes=kinds(FLOAT)),
        node("save", "Identity", "prefix", "^write", T=kind(STRING)),
        constant("bias", np.ones((SIDE, SIDE), np.float32)),
        node("product", "MatMul", "x", "read", **floats),
        node("sum", "AddV2", "product", "bias", **floats),
        constant("image_shape", np.int32([1, 16, 16, SIDE])),
        node("image", "Reshape", "sum", "image_shape", Tshape=kind(INT32), **floats),
        constant("filter", np.eye(SIDE, dtype=np.float32) * np.pad([[2]], 1)[..., None, None] > 0),
        node("weights", "Cast", "filter", SrcT=kind(tf.TF_BOOL), DstT=kind(FLOAT)),
        node("convolved", "Conv2D", "image", "weights", **floats, **window),
        constant("order", np.int32([0, 3, 1, 2])),
        node("y", "Transpose", "convolved", "order", Tperm=kind(INT32), **floats),
    ]
    graph = b"".join(nodes)
    model = Model().import_graph(graph)
    set_weights(model, 1)
    model.run("save", prefix=strings(folder / "variables/variables"))
    return write_saved_model(folder, graph, "restore")


def set_weights(model, value):
    model.run("set", new=np.full((SIDE, SIDE), value, np.float32))


def stored(prefix, name):
    reader = ffi.gc(call(tf.TF_NewCheckpointReader, bytes(prefix)), tf.TF_DeleteCheckpointReader)
    tensor = call(tf.TF_CheckpointReaderGetTensor, reader, name)
    return to_array(ffi.gc(tensor, tf.TF_DeleteTensor))


class Large:
    """A model, and how to load, run, change and save it."""

    name, feed, save, fetch, variable = "large", "prefix", "save", "y", b"w"
    feeds = {"x": np.eye(SIDE, dtype=np.float32)}
    # The filter passes the image on, and the weights are 1.
    answer = 2
    change = staticmethod(set_weights)

    def __init__(self, scratch):
        self.folder = large_model(scratch / "model")


class Linear:
    """TensorFlow's own saver writes a shard in a passing folder, and then merges it."""

    name, feed, save = "linear", "saver_filename", "StatefulPartitionedCall_2"
    folder, fetch = MODELS / "linear", "StatefulPartitionedCall"
    variable = b"bias/.ATTRIBUTES/VARIABLE_VALUE"
    feeds, answer = {"serving_default_x": np.float32([[1, 0, 0]])}, ((11, 18),)

    @staticmethod
    def change(model, value):
        model.run("StatefulPartitionedCall_1", set_bias_bias=np.float32([value, value]))


class Vocabulary:
    name, folder, fetch = "vocabulary", MODELS / "vocabulary", "StatefulPartitionedCall:1"
    feeds, answer = {"serving_default_words": strings(["lock", "weir"])}, (2, 0)


def check_loads(fault, case):
    def attempt(faulty):
        model = faulty.load(Model(), case.folder)
        assert np.allclose(model.run(case.fetch, **case.feeds), case.answer, 1e-4)

    one_after_another(fault, f"load {case.name}", attempt)


def check_runs(fault, case):
    def attempt(faulty):
        model = Model().load(case.folder)
        answer = faulty.run(model, case.fetch, **case.feeds)
        assert answer is None or np.allclose(answer, case.answer, 1e-4)
        assert np.allclose(model.run(case.fetch, **case.feeds), case.answer, 1e-4)

    one_after_another(fault, f"run {case.name}", attempt)


def held(case, prefix):
    [value] = np.unique(stored(prefix, case.variable))
    return value


def saves(case, prefix):
    """A model whose weights are 2, and the feed that saves it over a checkpoint that has 1."""
    model, feeds = Model().load(case.folder), {case.feed: strings(prefix)}
    case.change(model, 1)
    model.run(case.save, **feeds)
    assert held(case, prefix) == 1
    case.change(model, 2)
    return model, feeds


def check_saves(fault, case, prefix):
    def attempt(faulty):
        model, feeds = saves(case, prefix)
        faulty.run(model, case.save, **feeds)
        assert held(case, prefix) in ({2} if faulty.code == "OK" else {1, 2})
        model.run(case.save, **feeds)
        assert held(case, prefix) == 2

    one_after_another(fault, f"save {case.name}", attempt)


def in_child(work):
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def memory(scratch):
    check_loads(MEMORY, large := Large(scratch))
    check_runs(MEMORY, large)
    check_saves(MEMORY, large, scratch / "saved")


def files(scratch):
    large = Large(scratch)
    for case in (Linear, Vocabulary, large):
        check_loads(FILES, case)
    for case in (Linear, large):
        check_saves(FILES, case, scratch / case.name)


def deaths_at_each_operation(scratch):
    for case in (Linear, Large(scratch)):
        prefix, found = scratch / case.name, []
        for first in itertools.count():
            model, feeds = saves(case, prefix)
            dying = Faulty(DEATH, first, first)
            child = in_child(lambda: dying.run(model, case.save, **feeds))  # noqa: B023
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            found.append(held(case, prefix))
            if code == 0:
                break
            assert code == -signal.SIGKILL
        print(f"deaths in a save of {case.name}", first)
        assert found == sorted(found) and (found[0], found[-1]) == (1, 2)


def deaths_at_random(scratch):
    case, prefix, dice = Large(scratch), scratch / "saved", random.Random(0)
    model, feeds = saves(case, prefix)

    def save_for_ever():
        for value in itertools.count(2):
            case.change(model, value)
            model.run(case.save, **feeds)

    found, rounds = set(), int(os.environ.get("WEIR_KILLS", "30"))
    # On a busy machine, it takes more of them to see a save that has ended.
    for count in itertools.count():
        child = in_child(save_for_ever)
        time.sleep(dice.uniform(0, 0.03 + count / rounds / 100))
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        found.add(held(case, prefix))
        for draft in scratch.glob("*.draft-*"):
            draft.unlink()
        if count >= rounds and len(found) > 1:
            return print("random deaths", count + 1)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
