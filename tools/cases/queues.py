"""Queues, barriers, staging areas, accumulators, readers and kept tensors. No run has to wait."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf

from cases._legacy import answered_like
from cases._state import SCRATCH, call, enter_replay_folder, framed, hidden, step
from cases.harness import Cases, Run, array, floats, graph, ints, values

raw = tf.raw_ops
VERSIONS = ["", "V2"]


class Queue:
    def __init__(self, kind: str, version: str, types: list[Any], **attrs: Any) -> None:
        self.version, self.types = version, [tf.int64] * (kind == "Priority") + types
        self.handle = call(f"{kind}Queue{version}", component_types=types, **attrs)

    def __call__(self, name: str, *inputs: Any, **attrs: Any) -> Run:
        if "Dequeue" in name:
            attrs.setdefault("component_types", self.types)
        return step(call(f"Queue{name}{self.version}", self.handle, *inputs, **attrs))


def queues() -> Cases:
    def cycle(kind: str, version: str, keys: Any, x: Any, words: Any) -> list[Run]:
        attrs = {"seed": 5, "seed2": 2, "min_after_dequeue": 1} if kind == "RandomShuffle" else {}
        queue = Queue(kind, version, [x.dtype, tf.string], shapes=[[2], []], capacity=9, **attrs)
        batch = [keys, x, words][kind != "Priority" :]
        filling = [queue("EnqueueMany", batch), queue("Enqueue", [part[0] for part in batch])]
        taking = [queue("Dequeue"), queue("DequeueMany", 2), queue("DequeueMany", 0), queue("Size")]
        # TensorFlow's priority queue gives no batch that is smaller than asked for.
        most = 3 if kind == "Priority" else 9
        ending = [queue("DequeueMany", 9), queue("DequeueUpTo", most), queue("Dequeue")]
        return [*filling, *taking, queue("IsClosed"), queue("Close"), queue("IsClosed"), *ending]

    kinds = ["FIFO", "PaddingFIFO", "Priority", "RandomShuffle"]
    for kind, version in product(kinds, VERSIONS):
        inputs = array([4, -1, 9, 2, 7], "int64"), floats(5, 2), values("string", 5)
        yield graph(f"{kind}{version}", partial(cycle, kind, version), *inputs).fails()

    def padding(a: Any, b: Any) -> list[Run]:
        queue = Queue("PaddingFIFO", "V2", [a.dtype], shapes=[[None, None]])
        return [
            queue("Enqueue", [a]),
            queue("Enqueue", [b]),
            queue("DequeueMany", 2),
            queue("DequeueMany", 0),
        ]

    for dtype in ["int32", "string"]:
        yield graph(f"padding {dtype}", padding, values(dtype, 1, 3), values(dtype, 2, 2))

    def mistakes(x: Any) -> list[Run]:
        queue, free = (Queue("FIFO", "V2", [x.dtype], shapes=shapes) for shapes in ([[2]], []))
        wrong = [
            queue("Enqueue", [hidden(x)]),
            queue("Enqueue", [[1, 2]]),
            queue("EnqueueMany", [x]),
        ]
        wrong += [queue("Dequeue", component_types=[tf.int32]), queue("DequeueMany", hidden(-1))]
        unshaped = [free("Enqueue", [x]), free("DequeueMany", 1), free("Dequeue")]
        closing = [queue("Close", cancel_pending_enqueues=True), queue("Enqueue", [x[:2]])]
        return [*wrong, *unshaped, *closing, queue("Size")]

    yield graph("mistakes", mistakes, floats(3)).fails()

    def shared(x: Any) -> list[Run]:
        a, b, other = (
            Queue("FIFO", "V2", [x.dtype], shared_name="q", capacity=n) for n in (3, 3, 4)
        )
        return [a("Enqueue", [x]), b("Dequeue"), other("Size")]

    yield graph("shared", shared, floats(3)).fails()


def barriers() -> Cases:
    def gather(cancels: bool, x: Any) -> list[Run]:
        types = [x.dtype, tf.int32]
        handle = raw.Barrier(component_types=types, shapes=[[2], []])

        def insert(key: str, index: int, value: Any) -> Run:
            return step(call("BarrierInsertMany", handle, [key], [value], component_index=index))

        def take(count: int, **attrs: Any) -> Run:
            return Run(call("BarrierTakeMany", handle, count, component_types=types, **attrs))

        sizes = Run([call(f"Barrier{kind}Size", handle) for kind in ("Ready", "Incomplete")])
        runs = [insert(key, 0, x[at]) for at, key in enumerate("abc")]
        runs += [insert("b", 1, 5), insert("c", 0, x[0]), sizes, insert("a", 1, 6), sizes]
        runs += [step(call("BarrierClose", handle, cancel_pending_enqueues=cancels))]
        return [
            *runs,
            take(1),
            insert("d", 1, 1),
            insert("c", 1, 7),
            take(3),
            take(3, allow_small_batch=True),
            sizes,
        ]

    for cancels in [False, True]:
        yield graph(f"barrier {cancels}", partial(gather, cancels), floats(3, 2)).fails()


def staging() -> Cases:
    def line(x: Any) -> list[Run]:
        attrs: dict[str, Any] = {"shared_name": "line", "memory_limit": 40}
        put = [step(call("Stage", [part, 3], **attrs)) for part in (x[0], x[1], tf.tile(x, [9, 1]))]
        attrs["dtypes"] = [x.dtype, tf.int32]
        size, clear = Run(call("StageSize", **attrs)), step(call("StageClear", **attrs))
        return [
            *put,
            size,
            Run(call("StagePeek", 1, **attrs)),
            Run(call("Unstage", **attrs)),
            size,
            clear,
            size,
        ]

    yield graph("line", line, floats(2, 3)).fails()

    def by_key(kind: str, x: Any) -> list[Run]:
        types = [x.dtype, tf.int32]

        def use(name: str, *inputs: Any, dtypes: list[Any] = types) -> Run:
            return step(call(f"{kind}{name}", *inputs, dtypes=dtypes, shared_name="map"))

        sizes = [use("Size"), use("IncompleteSize")]
        runs = [use("Stage", 7, [0, 1], [x, 1]), use("Stage", 2, [1], [5]), *sizes]
        runs += [
            use("Stage", 2, [1], [6]),
            use("Stage", 2, [0], [-x]),
            use("Stage", 3, [1, 0], [1, x]),
        ]
        runs += [
            use("Peek", 7, [0, 1]),
            use("Unstage", 7, [1], dtypes=types[1:]),
            use("Peek", 7, [0, 1]),
        ]
        runs += [use("Unstage", 7, [0], dtypes=types[:1]), *sizes, use("UnstageNoKey", [0, 1])]
        return [*runs, use("Stage", 1, [0], [x]), use("Clear"), *sizes]

    for kind in ["Map", "OrderedMap"]:
        yield graph(kind, partial(by_key, kind), floats(3)).fails()


def accumulators() -> Cases:
    def dense(form: str, reduction: str, x: Any) -> list[Run]:
        handle = call(
            f"{form}ConditionalAccumulator", dtype=x.dtype, shape=[None], reduction_type=reduction
        )

        def use(name: str, *inputs: Any, **attrs: Any) -> Run:
            return step(call(f"{form}Accumulator{name}", handle, *inputs, **attrs))

        runs = [use("SetGlobalStep", 2), *(use("ApplyGradient", at + 1, x[at]) for at in range(4))]
        runs += [use("ApplyGradient", 5, x[0, 1:]), use("NumAccumulated")]
        runs += [use("TakeGradient", count, dtype=x.dtype) for count in (0, 2)]
        return [*runs, use("ApplyGradient", 2, x[0]), use("NumAccumulated")]

    for (form, reduction), dtype in zip(
        product(["", "Resource"], ["MEAN", "SUM"]),
        ["float16", "float32", "float64", "float32"],
        strict=True,
    ):
        yield (
            graph(f"{form} {reduction}", partial(dense, form, reduction), floats(4, 3, dtype=dtype))
            .fails()
            .within(1e-3)
        )

    def sparse(reduction: str, x: Any) -> list[Run]:
        handle = raw.SparseConditionalAccumulator(
            dtype=x.dtype, shape=[6, 2], reduction_type=reduction
        )

        def add(indices: list[int], rows: Any) -> Run:
            return step(
                call(
                    "SparseAccumulatorApplyGradient",
                    handle,
                    9,
                    indices,
                    rows,
                    [6, 2],
                    has_known_shape=True,
                )
            )

        take = Run(call("SparseAccumulatorTakeGradient", handle, 2, dtype=x.dtype))
        return [
            add([1, 4], x[:2]),
            add([0, 4, 5], x[2:]),
            add([6], x[:1]),
            add([1], x),
            Run(call("AccumulatorNumAccumulated", handle)),
            take,
        ]

    for reduction in ["MEAN", "SUM"]:
        yield (
            graph(f"sparse {reduction}", partial(sparse, reduction), floats(5, 2))
            .fails()
            .within(1e-6)
        )


def renamed(run: Run) -> Run:
    """The same run, through nodes whose names do not tell which ops it is about."""
    return (
        Run(targets=tf.group(run.targets))
        if run.targets
        else Run([tf.identity(x) for x in tf.nest.flatten(run.fetches)])
    )


def readers() -> Cases:
    def read(kind: str, version: str, attrs: dict[str, Any], name: str, contents: Any) -> list[Run]:
        # The first readers were removed from later versions of graphs.
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 25}))
        names = [f"{SCRATCH}/{name}.{at}" for at in range(2)]
        queue, handle = (
            Queue("FIFO", version, [tf.string], shapes=[[]]),
            call(f"{kind}Reader{version}", **attrs),
        )

        def use(name: str, *inputs: Any) -> Any:
            return call(f"Reader{name}{version}", handle, *inputs)

        counts = Run([use("NumRecordsProduced"), use("NumWorkUnitsCompleted")])
        runs = [step(call("WriteFile", name, contents)) for name in names]
        runs += [queue("EnqueueMany", [names]), queue("Close", cancel_pending_enqueues=True)]
        runs += [
            Run(use("Read", queue.handle)),
            counts,
            *[Run(use("ReadUpTo", queue.handle, 2)), counts] * 4,
        ]
        runs += [Run(use("SerializeState")), step(use("Reset")), counts]
        runs += [step(use("RestoreState", b"\x08\x03\x10\x03\x18\x05")), counts]
        return [renamed(run) for run in runs]

    sizes = {"header_bytes": 2, "record_bytes": 3, "footer_bytes": 1}
    kinds: list[tuple[str, dict[str, Any], bytes]] = [
        ("Identity", {}, b""),
        ("WholeFile", {}, b"all\nof it"),
        ("TextLine", {"skip_header_lines": 1}, b"head\none\r\n\nlast"),
        ("TFRecord", {}, framed([b"a", b"", b"ccc"], "")),
        ("TFRecord", {"compression_type": "GZIP"}, framed([b"a", b"bb"], "GZIP")),
        ("FixedLengthRecord", sizes, b"hh123456789f"),
        ("FixedLengthRecord", sizes | {"hop_bytes": 2}, b"hh1234567f"),
        ("FixedLengthRecord", sizes | {"hop_bytes": 4}, b"hh123456789f"),
    ]
    for (at, (kind, attrs, contents)), version in product(enumerate(kinds), VERSIONS):
        case, newest = (
            graph(
                f"{kind}Reader{it} {attrs}",
                partial(read, kind, it, attrs, f"reader{at}{version}"),
                array(contents),
            )
            for it in (version, "V2")
        )
        # TensorFlow's kernel of this one asks for an attribute that only the newer op has.
        is_broken = kind == "FixedLengthRecord" and not version
        yield (answered_like(newest, case) if is_broken else case).fails()


def others() -> Cases:
    def batch(x: Any) -> Any:
        limits = {"max_batch_size": 8, "allowed_batch_sizes": [4, 8], "num_batch_threads": 1}
        (batched,), index, key = call(
            "Batch", [x], batch_timeout_micros=1, grad_timeout_micros=10**6, **limits
        )
        own = call("Unbatch", batched * 2, index, key, timeout_micros=10**6)
        return [batched, index[:, 1:], own, call("UnbatchGrad", batched, index, own, key)]

    yield graph("batch", batch, floats(3, 2))
    yield graph("batch too large", batch, floats(9, 2)).fails()

    def keep(x: Any) -> list[Run]:
        name = "GetSessionHandle;0;/job:localhost/replica:0/task:0/device:CPU:0"
        get, delete = (
            Run(call("GetSessionTensor", name, dtype=x.dtype)),
            step(call("DeleteSessionTensor", name)),
        )
        handle = call("GetSessionHandle", x)
        return [Run(handle), get, delete, get, delete]

    yield graph("kept", keep, ints(3)).fails()
    yield graph(
        "kept resource", lambda x: call("Shape", call("GetSessionHandleV2", x)), np.float32(1)
    )


def cases() -> Cases:
    enter_replay_folder()
    for family in (queues, barriers, staging, accumulators, readers, others):
        yield from family()
