"""A benchmark model's files, made on first use, and its serving signature."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from benches import samples
from benches.cache import cached, run_module

# The models that the kernels are tuned on, and that every peer can run.
MAIN = ("resnet50", "mobilenet_v2", "minilm", "lstm")
# The models that they are not tuned on, each with the main model whose inputs it takes.
UNTUNED = {
    "efficientnet_b0": "resnet50",
    "densenet121": "resnet50",
    "inception_v3": "resnet50",
    "unet": "resnet50",
    "vit": "resnet50",
    "gpt2": "lstm",
    "conv_gru": "lstm",
}
NAMES = (*samples.MODELS, *UNTUNED)


@dataclass
class Source:
    """What the runner loads: a SavedModel's folder, or a GraphDef's file."""

    path: Path
    # The graph's name for the key of each input and output.
    tensor_names: dict[str, str]
    output_keys: list[str]


def serving_signature(folder: Path) -> Any:
    saved_model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    return saved_model.meta_graphs[0].signature_def["serving_default"]


def tensor_names(signature: Any) -> dict[str, str]:
    return {key: info.name for key, info in (*signature.inputs.items(), *signature.outputs.items())}


class Model(Source):
    def __init__(self, name: str) -> None:
        self.name = name
        self._inputs_of = UNTUNED.get(name, name)
        self.sources = ["benches/builders.py", "benches/samples.py"]
        builder = "benches.builders"
        if name in UNTUNED:
            builder = "benches.untuned"
            self.sources.append("benches/untuned.py")
        folder = cached(
            f"models/{name}", self.sources, lambda draft: run_module(builder, name, draft)
        )
        signature = serving_signature(folder)
        super().__init__(folder, tensor_names(signature), sorted(signature.outputs))

    def sample(self, batch: int = 1, length: int | None = None) -> samples.Tensors:
        return samples.sample(self._inputs_of, batch, length)

    def onnx_file(self, batch: int = 1) -> Path:
        suffix = "onnx" if batch == 1 else f"batch{batch}.onnx"
        return self._derive(suffix, "to_onnx", self._inputs_of, str(batch))

    def frozen(self) -> Source:
        """Return the model as one GraphDef, with constants in place of its variables."""
        file = self._derive("frozen.pb", "freeze")
        return Source(file, {key: f"{key}:0" for key in self.tensor_names}, self.output_keys)

    def _derive(self, suffix: str, module: str, *arguments: str) -> Path:
        """Return the file that `module` makes from the SavedModel."""
        return cached(
            f"models/{self.name}.{suffix}",
            [*self.sources, f"benches/{module}.py"],
            lambda draft: run_module(f"benches.{module}", *arguments, self.path, draft),
        )
