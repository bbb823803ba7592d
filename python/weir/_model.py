"""A SavedModel, called by the keys of its signatures."""

import os
import sys
from collections.abc import Mapping, Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weir._library import Error, Handle, call, library, strings, terminated
from weir._tensors import DTYPES, Input, Output

MAX_THREADS = 1 << 14


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. None stands for any size or rank, or for a type that NumPy lacks."""

    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    name: str


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]


class Model:
    """What `load` gives. Any number of threads may run one model at once."""

    signatures: Mapping[str, Signature]

    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle
        count = library().WEIR_ModelNumSignatures(handle)
        found = [library().WEIR_ModelSignatureAt(handle, index) for index in range(count)]
        self.signatures = {
            _key(it): Signature(_infos(it, "Input"), _infos(it, "Output")) for it in found
        }

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        signature: str | None = None,
        outputs: Sequence[str] | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Gives these outputs, or all, of a signature: by default serving_default or the only one.

        An array that is contiguous and has the input's type is read in place. Others are converted.
        """
        if (handle := self._handle) is None:
            raise Error("the model is closed", "FAILED_PRECONDITION")
        key = None if signature is None else terminated(signature.encode())
        chosen = self.signatures[_key(call(library().WEIR_ModelSignature, handle, key))]
        if unknown := [name for name in inputs if name not in chosen.inputs]:
            known = ", ".join(map(repr, chosen.inputs)) or "none"
            raise Error(f"there is no input {unknown[0]!r}, only {known}", "NOT_FOUND")
        given = [Input(name, value, chosen.inputs[name].dtype) for name, value in inputs.items()]
        tensors = (c_void_p * len(given))(*(tensor._as_parameter_ for tensor in given))
        wanted = list(chosen.outputs if outputs is None else _listed(outputs))
        results = (c_void_p * len(wanted))()
        arguments = strings(inputs), tensors, len(given), strings(wanted), results, len(wanted)
        call(library().WEIR_ModelRun, handle, key, *arguments)
        owned = [Output(result) for result in results if result]
        return {name: tensor.to_array(name) for name, tensor in zip(wanted, owned, strict=True)}

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Runs the default signature."""
        return self.run(inputs)

    def close(self) -> None:
        """Frees the model once the runs under way have ended. Its outputs stay valid."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(
    path: str | os.PathLike[str],
    *,
    threads: int = 0,
    tags: Sequence[str] = (),
    untrusted: bool = False,
    memory_budget: int | None = None,
) -> Model:
    """Loads the SavedModel in a folder: the graph with these tags, else "serve" or the only one.

    Each run uses up to `threads` threads, the caller's included. 0 means one for each core.
    An `untrusted` model reads only its own folder, writes nothing, and holds at most
    `memory_budget` bytes, by default 2 GiB.
    """
    if memory_budget is not None and not (untrusted and 0 < memory_budget <= sys.maxsize):
        raise Error("memory_budget must be a positive number of bytes, and needs untrusted=True")
    if not 0 <= threads < MAX_THREADS:
        raise Error(f"threads cannot be {threads}")
    options = Handle(library().TF_NewSessionOptions(), library().TF_DeleteSessionOptions)
    # A ConfigProto with intra_op_parallelism_threads, as a varint of two bytes.
    config = bytes([0x10, threads & 0x7F | 0x80, threads >> 7])
    call(library().TF_SetConfig, options, config, len(config))
    if untrusted:
        library().WEIR_SetUntrusted(options, memory_budget or 0)
    folder, names = terminated(os.fsencode(path)), strings(_listed(tags))
    model = call(library().WEIR_LoadModelWithOptions, folder, names, len(names), options)
    return Model(Handle(model, library().WEIR_DeleteModel))


def _listed(names: Sequence[str]) -> Sequence[str]:
    """A string is a sequence of strings too, but is meant as one."""
    return [names] if isinstance(names, str) else names


def _key(signature: int) -> str:
    return str(library().WEIR_SignatureKey(signature), "utf-8")


def _infos(signature: int, role: str) -> dict[str, TensorInfo]:
    infos = {}
    for index in range(getattr(library(), f"WEIR_SignatureNum{role}s")(signature)):
        info = getattr(library(), f"WEIR_Signature{role}")(signature, index).contents
        sizes = info.dims[: max(info.num_dims, 0)]
        shape = None if info.num_dims < 0 else tuple(None if size < 0 else size for size in sizes)
        infos[info.key.decode()] = TensorInfo(DTYPES.get(info.dtype), shape, info.name.decode())
    return infos
