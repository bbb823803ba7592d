"""PNG, GIF, BMP and WebP files, and the ops that take any format."""

import struct
import zlib
from functools import partial
from typing import Any

import tensorflow as tf

from cases._image_files import (
    GRAY,
    GRAY_ALPHA,
    INDEXED,
    RGB,
    RGBA,
    SAMPLES,
    bmp,
    gif,
    gif_frame,
    png,
    stored,
)
from cases.harness import Array, Cases, array, fed, graph, ints, op

DEPTHS = {GRAY: [1, 2, 4, 8, 16], INDEXED: [1, 4, 8], RGB: [8, 16]}
DEPTHS |= {GRAY_ALPHA: [8, 16], RGBA: [8, 16]}


def noise(*shape: int) -> Array:
    return ints(*shape, high=256, dtype="uint8")


def every_conversion(file: Any) -> Any:
    types = tf.uint8, tf.uint16
    return [tf.io.decode_png(file, channels, dtype) for channels in (0, 1, 3, 4) for dtype in types]


def pngs() -> Cases:
    for kind, depths in DEPTHS.items():
        for depth in depths:
            samples = ints(
                3, 5, SAMPLES[kind], high=min(2**depth, 20 if kind == INDEXED else 2**16)
            )
            samples[-1, -1] = samples[-1, -1, 0]
            extras: dict[str, Any] = {}
            if kind == INDEXED:
                extras["PLTE"] = noise(min(2**depth, 20), 3).tobytes()
            files = {"plain": png(samples, kind, depth, False, **extras)}
            if kind in (GRAY, RGB, INDEXED):
                key = noise(2) if kind == INDEXED else samples[0, 0].astype(">u2")
                files["keyed"] = png(samples, kind, depth, True, **extras, tRNS=key.tobytes())
            if kind in (RGB, INDEXED):
                files["sRGB"] = png(samples, kind, depth, sRGB=b"\0", **extras)
                files["gamma"] = png(samples, kind, depth, gAMA=struct.pack(">I", 70000), **extras)
            for title, file in files.items():
                yield graph(f"{title} PNG of kind {kind}, {depth} bits", every_conversion, file)
    file = png(noise(2, 3, 3), RGB, 8)
    yield from (op("DecodePng", file[:end]).fails() for end in (8, 30, -20, -4))
    yield op("DecodePng", file[:45] + b"\0" + file[46:]).fails()
    yield op("DecodePng", png(noise(2, 3, 1), INDEXED, 8)).fails()
    header = b"IHDR" + struct.pack(">II", 90000, 90000) + file[24:29]
    yield op("DecodePng", file[:12] + header + zlib.crc32(header).to_bytes(4) + file[33:]).fails()


def round_trip(compression: int, images: Any) -> Any:
    files = tf.unstack(tf.io.encode_png(images, compression))
    return [tf.io.decode_png(file, dtype=images.dtype) for file in files]


def encoding() -> Cases:
    for channels, compression in zip((1, 2, 3, 4), (-1, 0, 1, 9), strict=True):
        for dtype, high in [("uint8", 256), ("uint16", 65536)]:
            images = ints(2, 3, 4, channels, high=high, dtype=dtype)
            yield graph(f"PNG of {channels} {dtype}", partial(round_trip, compression), images)
    # Deflate leaves the bytes open.
    yield op("EncodePng", fed(noise(2, 3, 3), [2, None, 3])).any_values()
    yield op("EncodePng", noise(0, 2, 3, 3))
    yield op("EncodePng", noise(2, 3, 3), compression=10).fails()
    yield from (op("EncodePng", noise(*bad)).fails() for bad in [(2, 3), (1, 1, 5), (0, 2, 3)])


def filmed(pixels: Any, colors: Any) -> Any:
    """Writes a GIF with TensorFlow's ops, so that other pixels and sizes still make a valid one."""

    def text(numbers: Any) -> Any:
        return tf.gather([bytes([n]) for n in range(256)], tf.cast(numbers, tf.int32) % 256)

    def joined(strings: Any, axis: Any = None) -> Any:
        return tf.strings.reduce_join(strings, axis)

    size = joined(text([tf.shape(pixels)[2], 0, tf.shape(pixels)[1], 0]))
    palette = joined(text(tf.tile(tf.reshape(colors, [-1]), [384])[:384]))
    # Each block clears the code table and gives one pixel, so no code grows beyond a byte.
    blocks = joined(b"\x02\x80" + text(pixels % 128), [1, 2])
    frames = joined(b",\0\0\0\0" + size + b"\0\x07" + blocks + b"\x01\x81\0")
    return tf.io.decode_gif(b"GIF89a" + size + b"\x86\0\0" + palette + frames + b";")


def gifs() -> Cases:
    palette = noise(16, 3).tobytes()
    frames = [
        gif_frame(ints(6, 7, high=16), (1, 0), clear=3, disposal=2),
        gif_frame(ints(9, 5, high=4), palette=noise(16, 3).tobytes(), clear=0, interlaced=True),
        gif_frame(ints(3, 4, high=16), (5, 7), disposal=3),
        gif_frame(ints(2, 2, high=16), (9, 10)),
    ]
    movie = gif(palette, *frames)
    yield op("DecodeGif", fed(movie, []))
    yield op("DecodeGif", movie[:-1])
    yield graph("a movie of fed pixels", filmed, ints(2, 3, 4, high=128), noise(2, 3))
    yield op("DecodeImage", movie, expand_animations=False)
    yield op("DecodePng", movie).fails()
    yield from (op("DecodeGif", movie[:end]).fails() for end in (8, 70, 100))
    yield op("DecodeGif", gif(palette)).fails()
    yield op("DecodeGif", gif(palette, gif_frame(array([[16]])))).fails()


def bmps() -> Cases:
    for stored_channels in (1, 3, 4):
        for channels in (0, 3, 4):
            file = bmp(noise(2, 3, stored_channels), top_down=channels == 3)
            yield op("DecodeBmp", file, channels=channels)
    yield op("DecodeBmp", file, channels=1).fails()
    for bad in [file[:20], file[:-1], file + b"\0", bmp(noise(2, 2, 2)), bmp(noise(0, 2, 3))]:
        yield op("DecodeBmp", bad).fails()


def webps() -> Cases:
    for kind in [
        "lossy",
        "lossy_alpha",
        "lossless",
        "lossless_alpha",
        "animated",
        "animated_opaque",
    ]:
        file = stored(f"{kind}.webp")
        yield op("DecodeWebP", file)
        yield op("DecodeImage", file, expand_animations=False)
        yield op("DecodeWebP", file[:-30]).fails()
    yield op("DecodeWebP", fed(stored("lossless.webp"), []), channels=3)
    yield op("DecodeWebP", stored("lossless.webp"), channels=4).fails()
    yield op("DecodeImage", stored("lossless.webp"))
    yield op("DecodeImage", stored("lossless.webp"), dtype="float32").fails()


def any_format() -> Cases:
    files = [
        stored("cmyk.jpg"),
        png(noise(2, 3, 4), RGBA, 8),
        png(ints(2, 3, 1, high=9999), GRAY, 16),
    ]
    files += [gif(noise(16, 3).tobytes(), gif_frame(ints(2, 3, high=16)))]
    bitmap = bmp(noise(2, 3, 3))
    for file in [*files, bitmap]:
        yield from (op("DecodeImage", file, dtype=it) for it in ("uint8", "uint16", "float32"))
    for file in files:
        yield from (op(name, file) for name in ("DecodeJpeg", "DecodePng", "DecodeGif"))
        yield op("DecodeBmp", file).fails()
    yield op("DecodeJpeg", bitmap).fails()
    yield op("DecodeAndCropJpeg", files[1], [0, 0, 1, 1]).fails()
    yield op("DecodeImage", files[3], channels=4).fails()


def cases() -> Cases:
    for family in (pngs, encoding, gifs, bmps, webps, any_format):
        yield from family()
