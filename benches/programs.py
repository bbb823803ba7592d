"""Run a C program that times itself on both libraries, in turns, and take the medians."""

import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from benches import libraries


def seconds(prefix: Path, command: Sequence[str | Path], **variables: str) -> list[float]:
    """Return what `command` prints after the version of the library in `prefix`."""
    environment = {**os.environ, **libraries.settings(prefix, has_onednn=False), **variables}
    version, *figures = subprocess.check_output(command, env=environment, text=True).split()
    libraries.check_version(prefix, version)
    return [float(figure) for figure in figures]


def medians(measure: Callable[[Path], list[float]], turns: int) -> list[tuple[float, float]]:
    """Return Weir's median and TensorFlow's of each figure that `measure` gives for a prefix."""
    prefixes = libraries.weir_prefix(), libraries.tensorflow_prefix()
    runs = [[measure(prefix) for prefix in prefixes] for _ in range(turns)]
    ours, theirs = (map(median, zip(*own, strict=True)) for own in zip(*runs, strict=True))
    return list(zip(ours, theirs, strict=True))
