"""Do for an ONNX file what runner.c does: `python -m benches.peers PEER FILE THREADS`."""

import sys
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from benches import protocol
from benches.samples import Tensors

Infer = Callable[[Tensors, list[str]], list[NDArray[Any]]]


def load_onnxruntime(file: str, threads: int) -> tuple[str, Infer]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return onnxruntime.__version__, lambda feeds, fetches: session.run(fetches, feeds)


def load_openvino(file: str, threads: int) -> tuple[str, Infer]:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would pick bf16 on some CPUs.
    }
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()

    def infer(feeds: Tensors, fetches: list[str]) -> list[NDArray[Any]]:
        results = request.infer(feeds, share_inputs=True, share_outputs=True)
        return [results[name] for name in fetches]

    return openvino.__version__.split("-")[0], infer


def serve(infer: Infer) -> None:
    feeds: Tensors = {}
    fetches: list[str] = []
    for line in sys.stdin.buffer:
        match line.decode().split():
            case ["request"]:
                feeds, fetches = {}, []
            case ["feed", name]:
                # Only a writable array is shared without a copy on every run.
                feeds[name] = protocol.read_tensor(sys.stdin.buffer).copy()
            case ["fetch", name]:
                fetches.append(name)
            case ["answer"]:
                sys.stdout.buffer.writelines(map(protocol.encode_tensor, infer(feeds, fetches)))
            case ["time", runs]:
                print(*[_nanoseconds(infer, feeds, fetches) for _ in range(int(runs))])
            case _:
                sys.exit(f"unknown command {line!r}")
        sys.stdout.flush()


def _nanoseconds(infer: Infer, feeds: Tensors, fetches: list[str]) -> int:
    start = time.perf_counter_ns()
    infer(feeds, fetches)
    return time.perf_counter_ns() - start


if __name__ == "__main__":
    load = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}[sys.argv[1]]
    version, loaded = load(sys.argv[2], int(sys.argv[3]))
    print(version, flush=True)
    serve(loaded)
