"""Makes a family's mutants and asks TensorFlow about them, in a process that may die of it."""

import gc
import importlib
import multiprocessing
import os
import resource
import signal
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from random import Random
from typing import Any

import numpy as np
import tensorflow as tf
from cases import harness
from cases.harness import Array, Case
from cases.harness.gradient import GradientCase
from cases.harness.record import Mistake, observe, unanswered
from cases.harness.values import reseed

from . import rules
from .draft import Draft
from .mutations import Mutator
from .rule import ANY
from .tolerance import accumulates, rounds, tolerant

MOST_MEMORY = 2 << 30
MOST_ENCODED_BYTES = 4 << 20
CPU_SECONDS, WAITING_SECONDS, LOADING_SECONDS = 3, 20, 300
MOST_DEATHS = 5
# A mutant may leave a run waiting at a queue.
RUN_MILLISECONDS = 2000


@dataclass(frozen=True)
class Plan:
    family: str
    # With none, every op of the family.
    ops: frozenset[str]
    seed: int
    count: int
    # Expressions to take as they are, in place of mutants.
    given: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mutant:
    # The op, or the name of the graph.
    subject: str
    ops: frozenset[str]
    source: str
    inputs: list[Array]
    # Empty if it takes too much time or memory to be compared.
    encoded: bytes
    # What TensorFlow said, if it gave no answer.
    error: str = "it crashes"
    # Patterns for the differences that are allowed.
    excuses: Sequence[str] = (ANY,)

    @property
    def is_open(self) -> bool:
        return ANY in self.excuses

    @property
    def is_graph(self) -> bool:
        return self.subject not in self.ops


def mutants(plan: Plan) -> Iterator[Mutant]:
    """One at a time, so that TensorFlow never works on a file while the replay does."""
    done, deaths = 0, 0
    while True:
        ours, theirs = multiprocessing.Pipe()
        worker = multiprocessing.get_context("fork").Process(
            target=_work, args=(plan, done, theirs), daemon=True
        )
        worker.start()
        theirs.close()
        try:
            while (question := _receive(ours, LOADING_SECONDS)) is not None:
                (done, mutant), deaths = question, 0
                try:
                    mutant = _receive(ours, WAITING_SECONDS)
                except (EOFError, TimeoutError):
                    worker.join(1)
                    is_slow = worker.exitcode in (None, -signal.SIGPROF)
                    yield replace(mutant, encoded=b"") if is_slow else mutant
                    break
                yield mutant
                ours.send(None)
            else:
                return
        except (EOFError, TimeoutError, ConnectionError):
            # It died between mutants: of the last one, or of building the next, which is skipped.
            done, deaths = done + min(deaths, 1), deaths + 1
            if deaths > MOST_DEATHS:
                raise
        finally:
            worker.kill()
            worker.join()


def _receive(connection: Connection, seconds: int) -> Any:
    if not connection.poll(seconds):
        raise TimeoutError
    if isinstance(received := connection.recv(), str):
        raise RuntimeError(received)
    return received


def _work(plan: Plan, done: int, connection: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    warnings.simplefilter("ignore")
    # Each graph is garbage with cycles, and collecting it should not visit all of TensorFlow.
    gc.freeze()
    try:
        for number, subject, draft, case in (
            _given(plan, done) if plan.given else _drawn(plan, done)
        ):
            encoded = unanswered(subject, case)
            mutant = Mutant(subject, draft.ops, draft.source(), draft.tensors, encoded)
            connection.send((number + 1, mutant))
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            connection.send(_answered(mutant, draft, case))
            signal.setitimer(signal.ITIMER_PROF, 0)
            connection.recv()
        connection.send(None)
    except Exception:
        connection.send(traceback.format_exc())


def _answered(mutant: Mutant, draft: Draft, case: Case) -> Mutant:
    try:
        encoded, errors = observe(mutant.subject, case, RUN_MILLISECONDS)
    except (Mistake, ValueError) as refusal:
        return replace(mutant, error=str(refusal))
    except IndexError:
        # Python's name for a C++ exception that would end a C caller.
        return mutant
    except (MemoryError, TimeoutError):
        return replace(mutant, encoded=b"")
    error = errors[0] if errors else ""
    if error.startswith("ValueError"):
        # The import failed, so nothing ran. If we accept the graph, we must refuse the runs.
        encoded = unanswered(mutant.subject, case, most_forms=1)
    encoded = encoded if len(encoded) <= MOST_ENCODED_BYTES else b""
    return replace(mutant, encoded=encoded, error=error, excuses=rules.excuses(draft, error))


Numbered = Iterator[tuple[int, str, Draft, Case]]


def _given(plan: Plan, done: int) -> Numbered:
    for number, source in list(enumerate(plan.given))[done:]:
        case = eval(source, {**vars(harness), "np": np, "tf": tf})
        yield number, case.name, Draft.of(case), case


def _drawn(plan: Plan, done: int) -> Numbered:
    """The subjects take turns. A mutant depends on the seed, its subject and its turn alone."""
    subjects = _subjects(plan)
    names = list(subjects)
    for number in range(done, max(plan.count, len(names)) if names else 0):
        turn, subject = number // len(names), names[number % len(names)]
        rng, kin = Random(f"{plan.seed} {subject} {turn}"), subjects[subject]
        start = rng.choice([x for x in kin if not x.start.should_fail] or kin)
        draft = Mutator(start.copy(), kin, rng, accumulates(kin)).mutate()
        draft.rounds = rounds(kin)
        reseed(rng.getrandbits(32))
        try:
            case = tolerant(draft.case(), draft, kin)
            graph_def, runs = case.build()
        except Exception:
            # Python's own checks refuse it, so there is no graph to compare.
            continue
        runs = [replace(run, fetches=run.fetches[: rules.written_outputs(draft)]) for run in runs]
        case = replace(case, build=partial(_same, (graph_def, runs)))
        yield number, subject, draft, case.any_values() if rules.leaves_values_open(draft) else case


def _same(value: Any) -> Any:
    return value


def _subjects(plan: Plan) -> dict[str, list[Draft]]:
    """The cases of each op, and each graph by itself."""
    subjects: dict[str, list[Draft]] = defaultdict(list)
    stand_ins: dict[str, list[Draft]] = defaultdict(list)
    for case in importlib.import_module(f"cases.{plan.family}").cases():
        has_twin = isinstance(case, GradientCase)
        if has_twin and not case.origin:
            continue
        draft = Draft.of(case)
        if (draft.signature or draft.arguments) and (not plan.ops or plan.ops & draft.ops):
            name = draft.signature.name if draft.signature else f"{plan.family}/{case.name}"
            (stand_ins if has_twin else subjects)[name].append(draft)
    # Other ops answer for one only if TensorFlow cannot run it.
    for name, drafts in stand_ins.items():
        if all(draft.start.should_fail for draft in subjects[name]):
            subjects[name] = drafts
    return subjects
