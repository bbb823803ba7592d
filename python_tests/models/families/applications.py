"""Keras 3 applications, made narrow or shallow where their builders allow."""

from keras import applications
from keras.src.applications import convnext as convnexts
from keras.src.applications import densenet as densenets
from keras.src.applications import efficientnet as efficientnets
from keras.src.applications import nasnet as nasnets

from python_tests.models.exporting import keras_3, pixels

SMALL = {"weights": None, "classes": 10, "classifier_activation": None}


def _classifier(folder, architecture, size, *arguments, **options):
    model = architecture(*arguments, input_shape=(size, size, 3), **SMALL, **options)
    return keras_3(folder, model, pixels(1, size, size, 3), pixels(6, size, size, 3))


def efficientnet(folder):
    return _classifier(folder, efficientnets.EfficientNet, 65, 0.25, 0.25, 65)


def mobilenet_v3(folder):
    return _classifier(folder, applications.MobileNetV3Small, 64, alpha=0.5)


def densenet(folder):
    return _classifier(folder, densenets.DenseNet, 64, [2, 2, 2, 2])


def xception(folder):
    return _classifier(folder, applications.Xception, 71)


def convnext(folder):
    depths, widths = [1, 1, 2, 1], [16, 24, 40, 64]
    return _classifier(folder, convnexts.ConvNeXt, 64, depths, widths, layer_scale_init_value=0.5)


def nasnet(folder):
    options = {"penultimate_filters": 96, "num_blocks": 1, "stem_block_filters": 8}
    return _classifier(folder, nasnets.NASNet, 63, skip_reduction=False, **options)
