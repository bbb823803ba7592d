"""Ops that overwrite a box in a tensor or in a variable."""

from functools import partial
from typing import Any

import tensorflow as tf

from cases.harness import CELLS, Cases, Run, floats, graph, op, values
from cases.harness.gradient import op_gradient


def assigned(x: Any, row: Any, is_resource: bool, initializes: bool = True) -> list[Run]:
    variable = tf.compat.v1.Variable(x, use_resource=is_resource)
    changed = variable[1:, ::-2].assign(row)
    start = [Run(targets=variable.initializer), Run(variable)] if initializes else []
    return [*start, Run(changed), Run(variable)]


def cases() -> Cases:
    name, box = "TensorStridedSliceUpdate", ([1, 3], [3, 0], [1, -2])
    yield from (op(name, values(dtype, 3, 4), *box, values(dtype, 2, 2)) for dtype in CELLS)
    yield from (op(name, floats(3, 4), *box, floats(*shape)) for shape in [(), (2, 1), (1, 1, 2)])
    yield op(
        name, floats(3, 4), [0, 1], [0, 2], [1, 1], floats(3), ellipsis_mask=1, shrink_axis_mask=2
    )
    yield op(name, floats(3, 4), [2], [1], [1], floats(0, 4))
    yield op_gradient(name, floats(3, 4), *box, floats(2, 2))
    yield op(name, floats(3, 4), *box, floats(3)).fails()

    for is_resource in (False, True):
        function = partial(assigned, is_resource=is_resource)
        yield graph("assign to a slice", function, floats(3, 4), floats(2))
        unset = partial(function, initializes=False)
        yield graph("assign to a slice of nothing", unset, floats(3, 4), floats(2)).fails()

    name = "XlaDynamicUpdateSlice"
    yield from (op(name, floats(3, 4), floats(2, 2), at) for at in ([1, 1], [-1, 9]))
    yield op(name, values("int32", 3, 4), values("int32", 3, 0), [0, 1])
    yield op(name, floats(3, 4), floats(2, 5), [0, 0]).fails()
    yield from (op("XlaDynamicSlice", floats(3, 4), at, [2, 2]) for at in ([1, 1], [-1, 9]))
    yield op("XlaDynamicSlice", floats(3, 4), [0, 0], [2, 5]).fails()
