"""Writes the table of op signatures from the reference library's op list.

The format is described in crates/graph/src/signature/catalog.rs.
"""

import ctypes
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "crates/graph/src/signature/catalog.tsv"


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_size_t))


def is_private(op: Any) -> bool:
    """Whether the op exists only between TensorFlow's oneDNN rewrites and its own kernels. The
    other oneDNN ops reach the workers of a cluster."""
    has_own_layout = any(arg.name.startswith("mkl_") for arg in op.input_arg)
    is_special = has_own_layout or "Quantize" in op.name
    return bool(op.name.startswith("__Mkl") or (op.name.startswith("_Mkl") and is_special))


def print_op_list() -> None:
    """Runs in a process of its own, because importing TensorFlow's Python adds test ops."""
    path = distribution("tensorflow-cpu").locate_file("tensorflow/libtensorflow_cc.so.2")
    library = ctypes.CDLL(str(path))
    library.TF_GetAllOpList.restype = ctypes.POINTER(Buffer)
    buffer = library.TF_GetAllOpList().contents
    sys.stdout.buffer.write(ctypes.string_at(buffer.data, buffer.length))


def type_name(number: int) -> str:
    from tensorflow.core.framework.types_pb2 import DataType

    return str(DataType.Name(number)).removeprefix("DT_").lower()


def quote(text: bytes) -> str:
    plain = (chr(b) if bytes([b]).isalnum() or b in b"_-./" else f"%{b:02x}" for b in text)
    return f"'{''.join(plain)}'"


def spell(kind: str, value: Any) -> str:
    if kind == "string":
        return quote(value)
    if kind == "type":
        return type_name(value)
    if kind == "shape":
        return "?" if value.unknown_rank else f"({'x'.join(str(d.size) for d in value.dim)})"
    if kind == "tensor":
        return quote(value.SerializeToString())
    if kind == "func":
        return quote(value.name.encode())
    if kind == "float":
        import numpy

        return str(numpy.float32(value))
    return str(value).lower()


def field(kind: str) -> str:
    return {"string": "s", "int": "i", "float": "f", "bool": "b"}.get(kind, kind)


def spell_list(kind: str, value: Any) -> str:
    return f"[{','.join(spell(kind, item) for item in getattr(value.list, field(kind)))}]"


def attribute(attr: Any) -> str:
    kind = attr.type.removeprefix("list(").removesuffix(")")
    words = [f"{attr.name}:", attr.type]
    if attr.HasField("allowed_values"):
        words += ["in", spell_list(kind, attr.allowed_values)]
    if attr.has_minimum:
        words += [">=", str(attr.minimum)]
    if attr.HasField("default_value"):
        value = attr.default_value
        is_list = kind != attr.type
        words += [
            "=",
            spell_list(kind, value) if is_list else spell(kind, getattr(value, field(kind))),
        ]
    return " ".join(words)


def argument(arg: Any) -> str:
    words = [f"{arg.name}:"]
    words += ["ref"] if arg.is_ref else []
    words += [arg.number_attr, "*"] if arg.number_attr else []
    return " ".join([*words, arg.type_attr or arg.type_list_attr or type_name(arg.type)])


def row(op: Any) -> str:
    flags = ("is_stateful", "is_commutative", "is_aggregate", "allows_uninitialized_input")
    columns = [
        [op.name],
        [argument(arg) for arg in op.input_arg],
        [argument(arg) for arg in op.output_arg],
        [attribute(attr) for attr in op.attr],
        [flag for flag in flags if getattr(op, flag)],
    ]
    return "\t".join("; ".join(column) for column in columns).rstrip("\t") + "\n"


def main() -> None:
    from tensorflow.core.framework.op_def_pb2 import OpList

    encoded = subprocess.run([sys.executable, __file__, "list"], check=True, capture_output=True)
    ops = sorted(OpList.FromString(encoded.stdout).op, key=lambda op: op.name)
    TABLE.write_text("".join(row(op) for op in ops if not is_private(op)))


if __name__ == "__main__":
    if sys.argv[1:] == ["list"]:
        print_op_list()
    else:
        main()
