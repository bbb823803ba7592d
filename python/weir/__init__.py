"""Runs TensorFlow SavedModels on NumPy arrays, without TensorFlow.

>>> model = weir.load("examples/digits/model")
>>> model(image=images)["output_0"]
"""

from weir._files import mount, unmount
from weir._library import Error, include_path, library_path
from weir._model import Model, Signature, TensorInfo, load

__all__ = [
    "Error",
    "Model",
    "Signature",
    "TensorInfo",
    "include_path",
    "library_path",
    "load",
    "mount",
    "unmount",
]
