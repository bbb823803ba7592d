"""Ops on the diagonals of matrices."""

from functools import partial
from typing import Any

import tensorflow as tf

from cases.harness import CELLS, Cases, fed, floats, graph, op, values
from cases.harness.gradient import gradient, op_gradient


def sized(x: Any, shape: tuple[int, ...] = (2, 3, 4)) -> Any:
    """TensorFlow's shape functions wrongly refuse a band among sizes that are not all known."""
    return tf.ensure_shape(x, shape)


def round_trip(x: Any, k: Any, align: str) -> Any:
    x = sized(x)
    band = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
    rebuilt = tf.linalg.diag(band, k=k, num_rows=3, num_cols=4, padding_value=7, align=align)
    return band, rebuilt, tf.linalg.set_diag(x, -band, k=k, align=align)


def built(x: Any, k: Any, sizes: tuple[int, int]) -> Any:
    return tf.linalg.diag(sized(x, (2, 3)), k=k, num_rows=sizes[0], num_cols=sizes[1])


def cases() -> Cases:
    for dtype in (dtype for dtype in CELLS if dtype != "string"):
        yield op("MatrixDiag", values(dtype, 2, 3))
        yield op("MatrixDiagPart", values(dtype, 2, 3, 2))
        yield op("MatrixSetDiag", values(dtype, 2, 3), values(dtype, 2))
    for align in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"):
        for k in (-1, (-2, 3), (1, 2)):
            function = partial(round_trip, k=k, align=align)
            yield graph("a band", function, floats(2, 3, 4))
        yield gradient("a band", partial(round_trip, k=(-1, 2), align=align), floats(2, 3, 4))
    for sizes in ((-1, -1), (5, -1), (-1, 6)):
        yield graph("sizes", partial(built, k=(1, 2), sizes=sizes), floats(2, 3))
    yield op("MatrixDiagPartV2", floats(3, 3), [-1, 1], 1.0)
    yield op("MatrixDiag", floats(2, 0))
    yield op("MatrixDiagPartV3", floats(0, 2, 2), 1, 0.0)
    yield graph("eye", lambda x: tf.eye(tf.shape(x)[0], 3), fed(floats(2), [None]))

    yield op_gradient("MatrixDiag", floats(2, 3))
    yield op_gradient("MatrixDiagPart", floats(3, 2))
    yield op_gradient("MatrixSetDiag", floats(3, 2), floats(2))

    def second_versions(x: Any) -> Any:
        raw, k, x = tf.raw_ops, (-1, 1), sized(x, (3, 3))
        band = raw.MatrixDiagPartV2(input=x, k=k, padding_value=0.0)
        rebuilt = raw.MatrixDiagV2(diagonal=band, k=k, num_rows=3, num_cols=3, padding_value=0.0)
        return raw.MatrixSetDiagV2(input=rebuilt * x, diagonal=x[0], k=0)

    yield op("MatrixDiagV2", floats(2, 3, 3), [-1, 1], 3, 4, 0.5)
    yield op("MatrixSetDiagV2", floats(3, 4), floats(3), 0)
    yield gradient("second versions", second_versions, floats(3, 3))
    yield op("MatrixDiag", floats()).fails()
    yield op("MatrixDiagV3", floats(3), [1, 0], 4, 4, 0.0).fails()
    yield op("MatrixDiagPartV3", floats(3, 3), 3, 0.0).fails()
    yield op("MatrixDiagPartV3", floats(3, 3), [1, 0], 0.0).fails()
    yield op("MatrixSetDiagV3", floats(3, 3), floats(3), 1).fails()
