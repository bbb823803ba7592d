"""The method: check every engine's answer against TensorFlow's, then time them in short turns."""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from benches import engines, samples
from benches.cache import ROOT, TARGET
from benches.engines import Engine
from benches.models import Model
from benches.report import TITLES, Result

PEERS = ("onnxruntime", "openvino")
TURN_SECONDS = 0.2

# A configuration this many times slower than another of the same engine is not timed further.
HOPELESS = 4


class Contest:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = samples.sample(model.name)
        with engines.tensorflow(model, threads=1) as reference:
            start = time.monotonic()
            self._expected = reference.answer(self._inputs)
            self._first_answer_seconds = time.monotonic() - start
            # For profiling by hand, with the runner alone.
            (TARGET / f"bench/{model.name}.request").write_bytes(reference.request(self._inputs))

    def hold(self, names: list[str], threads: int, turns: int) -> Result:
        print(f"Timing {self._model.name}, threads {threads}", file=sys.stderr)
        result = Result(self._model.name, threads)
        with ExitStack() as running:
            entrants = {name: self._admit(name, result, running) for name in names}
            result.seconds = _race({name: each for name, each in entrants.items() if each}, turns)
        return result

    def _admit(self, name: str, result: Result, running: ExitStack) -> list[Engine]:
        """Return the engine's processes if they answer rightly. If not, `result` says why."""
        admitted = []
        for configuration, start in self._configurations(name, result.threads).items():
            try:
                engine = running.enter_context(start())
                # On some CPUs oneDNN falls back to loops that take a minute for one image.
                if "oneDNN on" in configuration:
                    answer = engine.answer(self._inputs, HOPELESS * self._first_answer_seconds + 1)
                else:
                    answer = engine.answer(self._inputs)
            except (RuntimeError, TimeoutError) as failure:
                result.notes.append(f"{configuration} is left out: {self._explain(name, failure)}")
                continue
            if (error := engines.relative_error(answer, self._expected)) > engines.TOLERANCE:
                result.notes.append(f"{configuration} differs from TensorFlow by {error:.1e}")
                result.excuses[name] = "wrong answer"
                continue
            result.versions[name] = engine.version
            admitted.append(engine)

        if admitted:
            result.excuses.pop(name, None)
        else:
            result.excuses.setdefault(name, "does not convert" if name in PEERS else "fails")
        return admitted

    def _configurations(self, name: str, threads: int) -> dict[str, Callable[[], Engine]]:
        """Return how to start each configuration that could be the engine's fastest."""
        if name == "weir":
            return {TITLES[name]: partial(engines.weir, self._model, threads)}
        if name in PEERS:
            return {TITLES[name]: partial(engines.peer, name, self._model, threads)}
        pools = [engines.CALLER_THREAD] if threads == 1 else [engines.CALLER_THREAD, threads]
        start = partial(engines.tensorflow, self._model, threads)
        return {
            f"TensorFlow (oneDNN {state}, inter-op {pool})": partial(start, state == "on", pool)
            for state in ("off", "on")
            for pool in pools
        }

    def _explain(self, name: str, failure: Exception) -> str:
        if "\n" not in str(failure):
            return str(failure)
        log = TARGET / f"bench/{self._model.name}.{name}.log"
        log.write_text(f"{failure}\n")
        return f"see {log.relative_to(ROOT)}"


def _race(entrants: dict[str, list[Engine]], turns: int) -> dict[str, float]:
    """Return each engine's best median. In turns, a slow spell of the machine hits all alike."""
    runs: dict[Engine, int] = {}
    for configurations in entrants.values():
        trial = {each: min(each.time(3)) for each in configurations}
        for each, seconds in trial.items():
            if seconds < HOPELESS * min(trial.values()):
                runs[each] = max(3, round(TURN_SECONDS / seconds))

    times: dict[Engine, list[float]] = {each: [] for each in runs}
    for _ in range(turns):
        for each, count in runs.items():
            # A turn's first run finds the caches full of another engine's data.
            times[each] += each.time(1 + count)[1:]
    return {
        name: min(statistics.median(times[each]) for each in configurations if each in times)
        for name, configurations in entrants.items()
    }
