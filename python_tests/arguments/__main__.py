"""Calls every function, or those that are named, with each argument wrong in turn.

It prints each call that crashes, hangs or panics, and then fails.
"""

import ctypes
import itertools
import mmap
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

from python_tests.arguments import plugin, valid, wrong
from python_tests.arguments.headers import FUNCTIONS, parameters
from python_tests.arguments.live import Live
from python_tests.arguments.uses import use_all
from python_tests.binding import ffi, tf
from python_tests.plugins.kit import MISHAPS

SECONDS_FOR_A_CALL = 60
# Few of the objects are deleted, so a child must not live long.
CALLS_FOR_A_CHILD = 250
# Less than any huge number asks for.
SPARE_ADDRESS_SPACE = 1900 << 20
M_ARENA_MAX = -8
# It needs a PJRT plugin.
CANNOT_SUCCEED = {"TF_CreateAndSetPjRtCApiClient"}
CONSUMER = re.compile(r"TF_(FinishOperation|FinalizeFunction|CloseWritable|Register(Op|Kernel))")
DESTRUCTOR = re.compile(r".*Delete(?!.*(KeyValue|File|Dir|Recursively))")
PANICS = []


class Case(NamedTuple):
    function: str
    # Otherwise the arguments are all null or zero.
    is_live: bool
    # Which of them is spoiled, if any.
    position: int | None = None
    path: tuple = ()
    value: object = None

    def __str__(self):
        if self.position is None:
            return f"{self.function} with {'valid' if self.is_live else 'null'} arguments"
        place = ".".join([parameters(self.function)[self.position].name, *self.path])
        return f"{self.function} with {place} = {self.value}"

    def must_succeed(self):
        """Else the spoiled numbers might never be looked at."""
        if not self.is_live or self.position is not None or self.function in CANNOT_SUCCEED:
            return False
        return any(any(wrong.out_of_range(self.function, *it)) for it in parameters(self.function))

    def arguments(self, live):
        zeros = (wrong.zero(ctype) for _, ctype in parameters(self.function))
        made = valid.arguments(live, self.function) if self.is_live else list(zeros)
        if self.position is not None:
            made[self.position] = wrong.spoiled(made[self.position], self.path, self.value)
        return made


def cases(function):
    # A live object is only ever freed by its owner.
    is_live = not DESTRUCTOR.match(function)
    yield Case(function, False)
    if is_live:
        yield Case(function, True)
    for position, (name, ctype) in enumerate(parameters(function)):
        for change in [*wrong.out_of_range(function, name, ctype), *wrong.nulls(ctype)]:
            yield Case(function, is_live, position, *change)


@ffi.callback("void(WEIR_LogLevel, const char *, void *)")
def note_panic(_level, message, _data):
    if b"bug in Weir" in ffi.string(message):
        PANICS.append(ffi.string(message).decode())


def attempt(case):
    """Gives what went wrong."""
    live, complaints = Live(), []

    def work():
        arguments = case.arguments(live)
        if CONSUMER.match(case.function):
            live.made.clear()
        live.note(getattr(tf, case.function)(*arguments))
        has_failed = tf.TF_GetCode(live["TSL_Status"]) and "SetStatus" not in case.function
        if has_failed and case.must_succeed():
            complaints.append(ffi.string(tf.TF_Message(live["TSL_Status"])).decode())

    tf.WEIR_SetLogCallback(note_panic, ffi.NULL)
    tf.WEIR_SetLogLevel(tf.WEIR_LOG_ERROR)
    try:
        plugin.within_a_call(live, case.function, work)
        use_all(live)
    except Exception:
        complaints.append(traceback.format_exc(-2))
    complaints += PANICS + MISHAPS
    for leftovers in (PANICS, MISHAPS, plugin.WAITING):
        leftovers.clear()
    return complaints


def sweep(all_cases):
    """Yields complaints. A child makes the calls, and when one kills it another takes over."""
    progress = memoryview(mmap.mmap(-1, 8)).cast("q")
    while progress[0] < len(all_cases):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            for case in all_cases[progress[0] :][:CALLS_FOR_A_CHILD]:
                signal.alarm(SECONDS_FOR_A_CALL)
                for complaint in attempt(case):
                    os.write(writing, f"{case}: {complaint}\n".encode())
                progress[0] += 1
            os._exit(0)
        os.close(writing)
        with open(reading) as complaints:
            yield from complaints
        if outcome := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            yield f"{all_cases[progress[0]]}: the process ended with {outcome}\n"
            progress[0] += 1


def limit_memory():
    # The largest pool must fit, so its threads get smaller stacks and share one heap.
    os.environ["RUST_MIN_STACK"] = str(1 << 20)
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limit = pages * mmap.PAGESIZE + SPARE_ADDRESS_SPACE
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def main(functions):
    all_cases = list(itertools.chain.from_iterable(map(cases, functions)))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        plugin.register(Path(folder))
        limit_memory()
        complaints = list(sweep(all_cases))
    sys.stdout.writelines(complaints)
    print(f"{len(all_cases)} calls of {len(functions)} functions")
    return bool(complaints)


sys.exit(main(sys.argv[1:] or FUNCTIONS))
