"""Writes just enough of a GraphDef by hand. The tests have no protobuf package."""


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def number(tag, value):
    return varint(tag << 3) + varint(value % (1 << 64))


def shape(sizes):
    """An AttrValue. None stands for an unknown size or rank."""
    if sizes is None:
        return field(7, number(3, 1))
    return field(7, b"".join(field(2, number(1, -1 if it is None else it)) for it in sizes))


def node(name, op, *inputs, **attrs):
    """Each attribute is an encoded AttrValue."""
    texts = [(1, name), (2, op), *[(3, source) for source in inputs]]
    entries = [field(1, key.encode()) + field(2, value) for key, value in attrs.items()]
    parts = [field(number, text.encode()) for number, text in texts]
    return field(1, b"".join(parts + [field(5, entry) for entry in entries]))


# The AttrValue of the type float.
FLOAT = number(6, 1)


def on(device, encoded):
    """A node, asking for a device."""
    start = next(index for index in range(1, 5) if encoded[index] < 128) + 1
    return field(1, encoded[start:] + field(4, device.encode()))
