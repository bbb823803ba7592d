"""Requests and tensors as bytes. The top of runner.c describes the format."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from benches.samples import Tensors

# Values of TF_DataType.
STRING = 7
NUMBERS = {1: "float32", 3: "int32", 9: "int64"}


def encode_request(feeds: Tensors, fetches: list[str]) -> bytes:
    parts = [b"request\n"]
    parts += [f"feed {name}\n".encode() + encode_tensor(value) for name, value in feeds.items()]
    parts += [f"fetch {name}\n".encode() for name in fetches]
    return b"".join(parts)


def encode_tensor(tensor: NDArray[Any]) -> bytes:
    if tensor.dtype.kind == "S":
        dtype, contents = STRING, b"".join(text + b"\0" for text in tensor.flat)
    else:
        dtype = next(code for code, name in NUMBERS.items() if name == tensor.dtype.name)
        contents = tensor.tobytes()
    header = " ".join(map(str, (dtype, tensor.ndim, *tensor.shape, len(contents))))
    return f"{header}\n".encode() + contents


def read_tensor(stream: IO[bytes]) -> NDArray[Any]:
    dtype, _rank, *shape, size = map(int, read_line(stream).split())
    contents = stream.read(size)
    if dtype == STRING:
        return np.array(contents.split(b"\0")[:-1]).reshape(shape)
    return np.frombuffer(contents, NUMBERS[dtype]).reshape(shape)


def read_line(stream: IO[bytes]) -> str:
    if not (line := stream.readline()):
        raise EOFError
    return line.decode().strip()
