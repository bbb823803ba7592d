"""The functions that the headers declare, with the names of their parameters."""

import re
from functools import cache
from typing import NamedTuple

from python_tests.binding import DECLARATIONS, ffi, tf

FUNCTIONS = [name for name in dir(tf) if isinstance(getattr(tf, name), ffi.CData)]
WITHOUT_COMMENTS = re.sub(r"/\*.*?\*/|//[^\n]*", "", DECLARATIONS, flags=re.DOTALL)
# A callback is reduced to its name, so that each comma ends a parameter.
FLAT = re.sub(r"\(\*(\w+)\)\([^()]*\)", r"\1", WITHOUT_COMMENTS)
LISTS = dict(re.findall(r"(\w+)\(([^()]*)\);", FLAT))
COUNT = re.compile(r"^(n|max_)|num_|(len|length|_size|^size)s?$")
# These ask the library to make that many of something.
REQUESTS = re.compile(r".*(NewShapeAndTypeList|SetNumOutputs|MinClusterSize|VectorFromSize)")


class Parameter(NamedTuple):
    name: str
    ctype: ffi.CType


@cache
def parameters(function):
    types = ffi.typeof(getattr(tf, function)).args
    names = re.findall(r"(\w+)\s*(?:,|$)", LISTS[function].strip()) if types else []
    return [*map(Parameter._make, zip(names, types, strict=True))]


def type_name(ctype):
    return ctype.cname.removeprefix("struct ")


def is_number(ctype):
    return ctype.kind in ("primitive", "enum") and ctype.cname not in ("_Bool", "char")


def is_count(function, name):
    """Whether a number says how long an array of the caller's is."""
    is_request = name in ("num_threads", "num_cpus", "num_cpu_devices") or REQUESTS.match(function)
    is_request = is_request or (name == "len" and function.startswith("TF_Allocate"))
    return bool(COUNT.search(name)) and not is_request


def is_opaque(ctype):
    return ctype.kind == "pointer" and ctype.item.kind == "struct" and not ctype.item.fields
