"""Encodes the messages that crates/weir/tests/recorded/fixture.rs declares."""

import struct
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from .values import Array


def message(*fields: Any) -> bytes:
    """Fields are numbered from 1. A list is a repeated field, and None an absent one."""
    encoded = bytearray()
    for number, field in enumerate(fields, 1):
        for value in field if isinstance(field, list) else [field]:
            if isinstance(value, int):
                encoded += _varint(number << 3) + _varint(value)
            elif isinstance(value, float):
                encoded += _varint(number << 3 | 1) + struct.pack("<d", value)
            elif value is not None:
                payload = _payload(value)
                encoded += _varint(number << 3 | 2) + _varint(len(payload)) + payload
    return bytes(encoded)


def tensor_proto(value: Array, dtype: Any, with_elements: bool = True) -> Any:
    proto = TensorProto(
        dtype=dtype.base_dtype.as_datatype_enum, tensor_shape=tf.TensorShape(value.shape).as_proto()
    )
    if with_elements and value.dtype == object:
        proto.string_val.extend(value.flat)
    elif with_elements:
        proto.tensor_content = value.tobytes()
    return proto


def _payload(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    return value if isinstance(value, bytes) else bytes(value.SerializeToString(deterministic=True))


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
