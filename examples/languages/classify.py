"""Classifies one 8 x 8 image of a digit: classify.py MODEL_FOLDER IMAGE_FILE."""

import sys

import numpy as np

import weir

image = np.fromfile(sys.argv[2], np.float32).reshape(1, 8, 8, 1)
model = weir.load(sys.argv[1])
print(model(image=image)["output_0"].argmax())
