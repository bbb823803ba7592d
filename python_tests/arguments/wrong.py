"""The ways to spoil one argument."""

import math

from python_tests.arguments.headers import is_count, is_number, is_opaque
from python_tests.arguments.live import ROOM
from python_tests.binding import ffi

# Each is cut to its type. Every live object has at most three of anything.
NUMBERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 15, 255, 2**31 - 1, 2**32, 2**62, 2**63 - 1]
# Strings, resources, variants, the narrowest types, the last and the next, and references.
DTYPES = [-1, 0, 7, 20, 21, 29, 33, 34, 35, 100, 101, 120, 2**31 - 1]
REALS = [-math.inf, -1, 0, 1e-320, 1e308, math.inf, math.nan]
# None overstates an array. Unsigned, the negative ones overflow when they are multiplied.
COUNTS = [-(2**63) + 1, -(2**31), -2, -1, 0, 2, 3, ROOM]


def numbers(function, name, ctype):
    if ctype.cname in ("float", "double"):
        return REALS
    values = DTYPES if "TF_DataType" in ctype.cname else NUMBERS
    values = COUNTS if is_count(function, name) else values
    return sorted({int(ffi.cast(ctype, it)) for it in values})


def out_of_range(function, name, ctype):
    """Each is a path to a number inside the argument, and a value. `*` is every element."""
    if is_number(ctype):
        yield from (((), it) for it in numbers(function, name, ctype))
    elif ctype.kind == "struct":
        for member, field in ctype.fields:
            for path, it in out_of_range(function, member, field.type):
                yield (member, *path), it
    elif ctype.kind == "pointer" and not is_opaque(ctype):
        yield from ((("*", *path), it) for path, it in out_of_range(function, name, ctype.item))


def nulls(ctype):
    """The argument itself, and each pointer inside it."""
    if ctype.kind in ("pointer", "function"):
        yield (), ffi.NULL
    if ctype.kind == "struct":
        for member, field in ctype.fields:
            yield from (((member, *path), it) for path, it in nulls(field.type))
    elif ctype.kind == "pointer" and not is_opaque(ctype):
        yield from ((("*", *path), it) for path, it in nulls(ctype.item))


def zero(ctype):
    return ffi.new(f"{ctype.cname} *")[0] if ctype.kind == "struct" else ffi.cast(ctype, 0)


def spoiled(argument, path, value):
    if not path:
        return value
    step, *rest = path
    if step != "*":
        setattr(argument, step, spoiled(getattr(argument, step), rest, value))
    elif ffi.typeof(argument).kind == "array":
        argument[0:ROOM] = [spoiled(argument[0], rest, value)] * ROOM
    elif argument:
        argument[0] = spoiled(argument[0], rest, value)
    return argument
