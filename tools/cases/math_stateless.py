"""Random ops that take their seed as an input."""

from typing import Any

from cases.harness import FLOATS, INDICES, Cases, array, op

KEY, COUNTER = array([2**63 + 5], "uint64"), array([2**62, 7], "uint64")


def cases() -> Cases:
    sources: dict[str, list[Any]] = {"": [[3, -4]], "V2": [KEY, COUNTER, 1]}
    for version, source in sources.items():
        for dtype in FLOATS:
            yield op(f"StatelessRandomUniform{version}", [3, 3], *source, dtype=dtype)
            for name in ("StatelessRandomNormal", "StatelessTruncatedNormal"):
                slack = 1e-2 if "float16" in dtype else 1e-6
                yield op(name + version, [11], *source, dtype=dtype).within(slack)
        for dtype in INDICES:
            limits = array(-5, dtype), array(1000, dtype)
            yield op(f"StatelessRandomUniformInt{version}", [7], *source, *limits)
        for dtype in [*INDICES, "uint32", "uint64"]:
            yield op(f"StatelessRandomUniformFullInt{version}", [5], *source, dtype=dtype)
        yield op(f"StatelessRandomUniform{version}", [2, 0], *source)
        yield op(f"StatelessRandomUniformInt{version}", [7], *source, 3, 3).fails()
    yield op("StatelessRandomUniformV2", [3], KEY, COUNTER, 3)
    yield op("StatelessRandomUniformV2", [3], KEY, COUNTER, 9).fails()
    yield op("StatelessRandomUniformV2", [3], KEY, COUNTER[:1], 1).fails()
    yield op("StatelessRandomUniform", [3], [1, 2, 3]).fails()
    yield op("StatelessRandomGetAlg")
    for name in ("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg"):
        yield from (op(name, array([-1, 42], dtype)) for dtype in INDICES)
        yield op(name, [1]).fails()
