"""Train the digit classifier, and write model/, held_out.txt and ../languages/six.f32."""

import shutil
from pathlib import Path

import keras
import numpy as np
from keras import layers
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT = 300


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    images = digits.images[..., None].astype(np.float32)
    order = np.random.default_rng(0).permutation(len(images))
    held_out, training = order[:HELD_OUT], order[HELD_OUT:]

    model = keras.Sequential(
        [
            keras.Input((8, 8, 1), name="image"),
            layers.Rescaling(1 / 16),
            layers.Conv2D(16, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.Conv2D(24, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(images[training], digits.target[training], epochs=20, verbose=0)
    _, accuracy = model.evaluate(images[held_out], digits.target[held_out], verbose=0)
    print(f"Held-out accuracy: {accuracy:.1%}")

    shutil.rmtree(HERE / "model", ignore_errors=True)
    model.export(str(HERE / "model"), verbose=False)
    rows = np.column_stack([digits.target[held_out], digits.data[held_out]])
    np.savetxt(HERE / "held_out.txt", rows, fmt="%d")
    images[held_out[0]].tofile(HERE.parent / "languages/six.f32")


if __name__ == "__main__":
    main()
