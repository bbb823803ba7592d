"""Asks TensorFlow what a case gives, and what it infers from each form of the inputs."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from .case import Case, Input, Run, Shape, input_name
from .gradient import Forward, GradientCase
from .values import array
from .wire import message, tensor_proto

# In a form, stands where a placeholder's shape would for an input that becomes a constant.
CONSTANT = "constant"
Form = list[Shape | str]


class Mistake(Exception):
    """The case does not test what its author meant it to."""


def record(name: str, case: Case, verbose: bool) -> bytes:
    encoded, errors = observe(name, case)
    if errors and not case.should_fail:
        raise Mistake(errors[0])
    if case.should_fail and not errors:
        raise Mistake("it was meant to fail, but ran")
    if errors and verbose:
        print(f"    {errors[0]}")
    return encoded


def observe(name: str, case: Case, timeout_ms: int = 0) -> tuple[bytes, list[str]]:
    """The encoded case, and the errors that TensorFlow gave."""
    graph_def, runs = case.build()
    declared, errors = _import(graph_def)
    encoded_runs: list[bytes] = []
    if declared is not None:
        encoded_runs, errors = _run_twice(declared, case, runs, timeout_ms)

    # The replay adds gradients itself, so their nodes are not stored and their shapes not compared.
    stored = case.forward() if isinstance(case, GradientCase) else Forward(graph_def, [], [])
    shaped = [] if stored.differentiations else runs
    forms = _forms(case.inputs, runs).items()
    encoded = message(
        name,
        stored.graph_def,
        _feeds(case),
        [_infer(stored.graph_def, case, shaped, *form) for form in forms],
        encoded_runs,
        message(
            float(case.of_largest), float(case.relative), float(case.absolute), case.ignores_values
        ),
        [message(step.ys, step.xs, step.dys, step.results) for step in stored.differentiations],
        stored.differentiated_ops,
    )
    return encoded, errors


def unanswered(name: str, case: Case, most_forms: int | None = None) -> bytes:
    """Encodes the case without asking TensorFlow: every run is to give InvalidArgument."""
    graph_def, runs = case.build()
    forms = [
        message(form_name, [_declaration(shape) for shape in form])
        for form_name, form in _forms(case.inputs, runs).items()
    ]
    refusal = message(tf.errors.INVALID_ARGUMENT)
    encoded_runs = [message([], run.fetches, run.targets, [refusal]) for run in runs]
    return message(name, graph_def, _feeds(case), forms[:most_forms], encoded_runs, message())


def _feeds(case: Case) -> list[bytes]:
    return [
        _named(input_name(index), tensor_proto(item.value, tf.as_dtype(item.value.dtype)))
        for index, item in enumerate(case.inputs)
    ]


def _declaration(shape: Shape | str) -> bytes:
    return message() if shape == CONSTANT else message(tf.TensorShape(shape).as_proto())


def _named(name: str, value: Any) -> bytes:
    return message(name, value)


def _summary(error: Any) -> str:
    lines = str(getattr(error, "message", error)).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:240] if lines else ''}"


def _import(graph_def: Any) -> tuple[Any, list[str]]:
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(graph_def, name="")
        except (ValueError, tf.errors.OpError) as error:
            return None, [_summary(error)]
    return graph, []


def _forms(inputs: Sequence[Input], runs: list[Run]) -> dict[str, Form]:
    """How much the graph knows of each input. One that a run feeds otherwise stays as declared."""
    shapes = [list(item.value.shape) for item in inputs]
    is_data = [item.value.dtype not in (np.int32, np.int64) for item in inputs]
    batched = is_data.index(True) if any(is_data) else 0
    candidates: dict[str, Form] = {
        "declared": [None if item.shape is None else list(item.shape) for item in inputs],
        "unknown": [None for _ in inputs],
        "ranks": [[None] * len(shape) for shape in shapes],
        "shapes": [*shapes],
        "batched": [
            [None, *shape[1:]][: len(shape)] if index == batched else CONSTANT
            for index, shape in enumerate(shapes)
        ],
        "constants": [CONSTANT for _ in inputs],
    }
    forms: dict[str, Form] = {}
    for name, form in candidates.items():
        for index, declared in enumerate(candidates["declared"]):
            if any(f"{input_name(index)}:0" in run.feeds for run in runs):
                form[index] = declared
        if form not in forms.values():
            forms[name] = form
    return forms


def _infer(graph_def: Any, case: Case, runs: list[Run], name: str, form: Form) -> bytes:
    changed = tf.compat.v1.GraphDef()
    changed.CopyFrom(graph_def)
    nodes = {node.name: node for node in changed.node}
    for index, (item, shape) in enumerate(zip(case.inputs, form, strict=True)):
        node = nodes[input_name(index)]
        if shape == CONSTANT:
            node.op = "Const"
            del node.attr["shape"]
            value = tensor_proto(item.value, tf.as_dtype(item.value.dtype))
            node.attr["value"].tensor.CopyFrom(value)
        else:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    graph, _ = _import(changed)
    fetched = [] if graph is None else sorted({fetch for run in runs for fetch in run.fetches})
    shapes = [_named(fetch, graph.get_tensor_by_name(fetch).shape.as_proto()) for fetch in fetched]
    return message(name, [_declaration(shape) for shape in form], graph is None, shapes)


@contextmanager
def _escaping_raw_bytes() -> Iterator[None]:
    """Otherwise a message that is not UTF-8 raises UnicodeDecodeError, and its code is lost."""
    codecs.register_error("strict", codecs.backslashreplace_errors)
    try:
        yield
    finally:
        codecs.register_error("strict", codecs.strict_errors)


def _run_twice(
    graph: Any, case: Case, runs: list[Run], timeout_ms: int
) -> tuple[list[bytes], list[str]]:
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=1, device_count={"CPU": 4}
    )
    config.operation_timeout_in_ms = timeout_ms
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    errors = []

    def outcome(session: Any, run: Run) -> bytes:
        feeds = {f"{input_name(index)}:0": item.value for index, item in enumerate(case.inputs)}
        feeds |= _other_feeds(graph, run)
        fetches = [graph.get_tensor_by_name(name) for name in run.fetches]
        try:
            # This is TF_SessionRun. `Session.run` would check and convert the feeds first.
            outputs = session._call_tf_sessionrun(
                None,
                {
                    # Some kernels write to their inputs.
                    graph.get_tensor_by_name(name)._as_tf_output(): value.copy()
                    for name, value in feeds.items()
                    if value is not None
                },
                [fetch._as_tf_output() for fetch in fetches],
                [graph.get_operation_by_name(name)._c_op for name in run.targets],
                None,
            )
        except tf.errors.OpError as error:
            if timeout_ms and error.error_code == tf.errors.DEADLINE_EXCEEDED:
                raise TimeoutError from error
            errors.append(_summary(error))
            return message(int(error.error_code))
        # A string scalar comes as bare bytes.
        arrays = [np.array(x, object if isinstance(x, bytes) else None) for x in outputs]
        pairs = zip(arrays, fetches, strict=True)
        return message(0, [tensor_proto(x, y.dtype, not case.ignores_values) for x, y in pairs])

    with _escaping_raw_bytes(), tf.compat.v1.Session(graph=graph, config=config) as session:
        try:
            session._extend_graph()
        except tf.errors.OpError as error:
            raise Mistake(_summary(error)) from error
        passes = [[outcome(session, run) for run in runs] for _ in range(2)]

    encoded = []
    for run, first, second in zip(runs, *passes, strict=True):
        feeds = [
            _named(name, None if value is None else tensor_proto(value, tf.as_dtype(value.dtype)))
            for name, value in _other_feeds(graph, run).items()
        ]
        outcomes = [first] if first == second else [first, second]
        encoded.append(message(feeds, run.fetches, run.targets, outcomes))
    return encoded, errors


def _other_feeds(graph: Any, run: Run) -> dict[str, Any]:
    def convert(name: str, value: Any) -> Any:
        keeps_dtype = isinstance(value, np.ndarray | np.generic)
        return array(
            value, None if keeps_dtype else graph.get_tensor_by_name(name).dtype.base_dtype
        )

    return {name: None if x is None else convert(name, x) for name, x in run.feeds.items()}
