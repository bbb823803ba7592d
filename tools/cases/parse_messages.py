"""Protocol buffers of a schema that the graph brings."""

from functools import partial
from typing import Any

import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from cases._state import call
from cases.harness import Cases, array, floats, graph, op

Field = descriptor_pb2.FieldDescriptorProto
# The tensor type, a value and a default for each kind of field.
KINDS: dict[str, tuple[Any, Any, str]] = {
    "double": (tf.float64, -2.5, "1.5"),
    "float": (tf.float32, 0.25, "-3"),
    "int64": (tf.int64, -(2**40), "7"),
    "uint64": (tf.uint64, 2**63 + 1, "8"),
    "int32": (tf.int32, -5, "-9"),
    "fixed64": (tf.uint64, 2**50, "1"),
    "fixed32": (tf.uint32, 2**31 + 3, "2"),
    "bool": (tf.bool, False, "true"),
    "string": (tf.string, "text", "none"),
    "bytes": (tf.string, b"\0\xff", "raw"),
    "uint32": (tf.uint64, 2**32 - 1, "3"),
    "sfixed32": (tf.int32, -77, "4"),
    "sfixed64": (tf.int64, -78, "5"),
    "sint32": (tf.int64, -300, "6"),
    "sint64": (tf.int64, -(2**45), "-7"),
}


def schema() -> Any:
    """A message with a single, a repeated and a packed field of each kind, and one of its own."""
    file = descriptor_pb2.FileDescriptorProto(name="record.proto", package="test")
    fields = file.message_type.add(name="Record").field
    for kind, (dtype, _, default) in KINDS.items():
        common = {"type": getattr(Field, f"TYPE_{kind.upper()}"), "label": Field.LABEL_REPEATED}
        single = common | {"label": Field.LABEL_OPTIONAL, "default_value": default}
        fields.add(name=f"one_{kind}", number=len(fields) + 1, **single)
        fields.add(name=f"many_{kind}", number=len(fields) + 1, **common)
        options = {"packed": dtype != tf.string}
        fields.add(name=f"packed_{kind}", number=len(fields) + 1, options=options, **common)
    inner = {"type": Field.TYPE_MESSAGE, "type_name": ".test.Record", "label": Field.LABEL_REPEATED}
    fields.add(name="inner", number=300, **inner)
    return file


def cases() -> Cases:
    file, pool = schema(), descriptor_pool.DescriptorPool()
    pool.Add(file)
    record = message_factory.GetMessageClass(pool.FindMessageTypeByName("test.Record"))
    source = b"bytes://" + descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()
    where: dict[str, Any] = {"descriptor_source": source, "message_type": "test.Record"}

    def round_trip(names: list[str], types: list[Any], attrs: dict[str, Any], given: Any) -> Any:
        sizes, values = call(
            "DecodeProtoV2", given, field_names=names, output_types=types, **where, **attrs
        )
        return [sizes, values, call("EncodeProto", sizes, values, field_names=names, **where)]

    for form in ["one", "many", "packed"]:
        full = {
            f"{form}_{kind}": it[1] if form == "one" else [it[1]] * 2 for kind, it in KINDS.items()
        }
        messages = [record(**full, inner=[record(one_int32=1)]), record()]
        names, types = ["inner", *full], [tf.string, *(it[0] for it in KINDS.values())]
        binary = array([[message.SerializeToString() for message in messages]])
        yield graph(form, partial(round_trip, names, types, {}), binary)
        yield graph(
            f"{form}, sanitized", partial(round_trip, names, types, {"sanitize": True}), binary
        )
        text = array([str(message) for message in messages])
        yield graph(
            f"{form}, as text", partial(round_trip, names, types, {"message_format": "text"}), text
        )

    def decode(name: str, given: Any, field: str = "one_int32", dtype: Any = tf.int32) -> Any:
        return graph(name, partial(round_trip, [field], [dtype], {}), array([given]))

    yield decode(
        "the last value counts", b"".join(record(one_int32=n).SerializeToString() for n in (1, 2))
    )
    yield decode("cut short", record(one_int32=-1).SerializeToString()[:-1]).fails()
    yield decode("no such field", b"", "absent").fails()
    yield decode("other type", b"", dtype=tf.float32).fails()
    too_few = op("EncodeProto", [[3]], [floats(1, 2)], field_names=["many_float"], **where)
    yield type(too_few)("too few values", too_few.inputs, too_few.build).fails()
