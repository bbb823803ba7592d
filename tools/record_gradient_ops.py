"""Records which ops TensorFlow's Python has a gradient for, and which it says have none."""

from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import ops

TABLE = Path(__file__).parent.parent / "crates/weir/tests/recorded/gradient_ops.tsv"


def main() -> None:
    registry = ops._gradient_registry
    names = sorted(name for name in registry.list() if hasattr(tf.raw_ops, name))
    rows = [f"{name}\t{'yes' if registry.lookup(name) else 'stops'}\n" for name in names]
    TABLE.write_text("".join(rows))


if __name__ == "__main__":
    main()
