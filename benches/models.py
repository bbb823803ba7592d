"""A benchmark model's files, made on first use, and its serving signature."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from benches.cache import cached, run_module

SOURCES = ["benches/builders.py", "benches/samples.py"]


class Model:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = cached(
            f"models/{name}", SOURCES, lambda draft: run_module("benches.builders", name, draft)
        )
        saved_model = SavedModel.FromString((self.folder / "saved_model.pb").read_bytes())
        signature = saved_model.meta_graphs[0].signature_def["serving_default"]
        self.output_keys: list[str] = sorted(signature.outputs)
        self.tensor_names: dict[str, str] = {
            key: info.name for key, info in (*signature.inputs.items(), *signature.outputs.items())
        }

    def onnx_file(self) -> Path:
        return cached(
            f"models/{self.name}.onnx",
            [*SOURCES, "benches/to_onnx.py"],
            lambda draft: run_module("benches.to_onnx", self.name, self.folder, draft),
        )
