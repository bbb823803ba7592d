"""`weir run`, on files as people save them."""

import csv
import io
import json
import struct
import zlib

import numpy as np
import pytest

from python_tests.binding import MODELS, ROOT
from python_tests.command.running import (
    BAD_INPUT,
    BAD_OUTPUT,
    DIGITS,
    KEYED,
    LINEAR,
    RUN_FAILED,
    USAGE,
    refusal,
    values,
    weir,
)

X = np.array([[1, 2, 3], [-1, 0.5, 0]])
Y = {"y": [[3, 26.75], [9.25, 24]]}
ANSWER = {"scaled": [[2, 5], [-3, -4]], "shouted": ["A, B", "é"]}
PICTURE = np.arange(24, dtype=np.uint8).reshape(2, 4, 3) * 10


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, contents):
    with open(name, "wb") as out:
        out.write(contents.encode() if isinstance(contents, str) else contents)
    return name


def npy(array, **options):
    out = io.BytesIO()
    np.lib.format.write_array(out, np.asanyarray(array), **options)
    return out.getvalue()


def png(pixels, orientation=1):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    exif = b"MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    chunks = [(b"IHDR", header), (b"eXIf", exif), (b"IDAT", rows), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*it) for it in chunks)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("x.npy", npy(X)),
        ("x.npy", npy(np.asfortranarray(X, ">f4"))),
        ("x.NPY", npy(X.astype(np.float16), version=(3, 0))),
        ("x.json", "[[1, 2, 3], [-1, 0.5, 0]]"),
        ("x.json", '\ufeff{"x": [[1, 2, 3], [-1, 5e-1, 0]], "note": "mine"}'),
        ("x.json", '{"instances": [[1, 2, 3], [-1, 0.5, 0]]}'),
        ("x.jsonl", '{"x": [1, 2, 3]}\r\n{"x": [-1, 0.5, 0]}\r\n'),
        ("x.csv", "1,2,3\n-1,0.5,0"),
        ("x.csv", 'a, b, c\r\n"1", 2, 3\r\n,,\r\n\r\n-1, .5, +0\r\n'),
        ("x.csv", "a;b;c\n1;2;3\n-1;0,5;0\n"),
        ("x.csv", "id,x_2,x_0,x_1\nfirst,3,1,2\nsecond,0,-1,0.5\n"),
        ("x.csv", "Sales,,\nYear,2020,\na,b,c\nm,m,kg\n1,2,3\n-1,0.5,0\n"),
        ("x.csv", "sep=;\na;;b;c;\n1;;2;3;\n-1;;0,5;0;\n"),
        ("x.csv", ",0,1,2\n0,1,2,3\n1,-1,0.5,0\n"),
        ("x.csv", ",a,b,c\n0,1,2,3\n1,-1,0.5,0\n"),
        ("x.tsv", "1\t2\t3\n-1\t0.5\t0\n".encode("utf-16")),
        ("x.txt", " 1.0e+00  2  3\n-1.0e+00 0.5 0\n"),
        ("a=b.csv", "1,2,3\r-1,0.5,0\r"),
    ],
)
def test_one_input(name, contents):
    assert values(LINEAR, file(name, contents)) == Y


def test_arguments_make_a_batch():
    assert values(LINEAR, "x=[1, 2, 3]", "-", stdin="[-1, 0.5, 0]") == Y
    assert (
        weir("run", LINEAR, json.dumps(X.tolist())).stdout
        == "y: float32 [2, 2]\n[[3.0, 26.75],\n [9.25, 24.0]]\n"
    )


def test_several_inputs():
    inputs = {"pair": [[1, 2.5], [3, 4]], "count": [2, -1], "word": ["a, b", "é"]}
    np.savez_compressed("all.npz", **inputs)
    table = 'Sales\n\nWord,count,Pair 0,Pair 1\n"a, b",2,1,2.5\né,-1.0,3,4\n'
    for name in ["all.npz", file("all.json", json.dumps(inputs)), file("all.csv", table)]:
        assert values(KEYED, name) == ANSWER
    words = file("words.txt", "\ufeffa, b\r\né")
    assert values(KEYED, "pair=all.npz", "count=all.csv", f"word={words}") == ANSWER


@pytest.mark.parametrize(
    ("name", "contents", "phrase"),
    [
        ("x.npy", npy(X)[:-1], "cut short"),
        ("x.npy", npy(X)[:20], "header"),
        ("x.npy", npy(X).replace(b"(2, 3)", b"(9999999999999, 3)"), "cut short"),
        ("x.npy", npy([{}]), "Python objects"),
        ("x.npy", npy(X.T), "has shape [3, 2], but must be [?, 3]"),
        ("x.npy", "1,2,3", "does not start"),
        ("x.npz", "PK", "damaged"),
        ("x.json", "[[1, 2, 3], [1, 2]]", "3 items, but another has 2"),
        ("x.json", "[1, 2, null]", "element 2 is null"),
        ("x.json", "[1, 2, 3", "line 1 column 8"),
        ("x.json", '{"a": 1, "b": 2}', "takes 'x', but there is only 'a', 'b'"),
        ("x.json", "[1, 2, NaN]", "need quotes"),
        ("x.csv", "0,1,2\n4,5,6\n", "numbers of the columns"),
        ("x.csv", "1,2,3\nn/a,n/a,n/a\n4,5,6\n", "line 2, column 1"),
        ("x.csv", "", "empty"),
        ("x.csv", "a,b,c\n", "no rows"),
        ("x.csv", "1,2,3\n4,,6\n", "line 2, column 2"),
        ("x.csv", "1,2,3\n4,5\n", "line 2 has 2 fields"),
        ("x.csv", "1;2;3\n4;1,234;6\n", "'1,234'"),
        ("x.csv", "1,2,3,4\n", "1 x 4 does not fit"),
        ("x.csv", "é,b,c\n1,2,3".encode("latin-1"), "UTF-8"),
        ("x.png", png(PICTURE), "takes no picture"),
        ("x.xlsx", "PK", ".csv"),
    ],
)
def test_a_bad_file_is_explained(name, contents, phrase):
    message = refusal(BAD_INPUT, "run", LINEAR, file(name, contents))
    assert phrase in message


@pytest.mark.parametrize(
    ("code", "arguments", "phrase"),
    [
        (BAD_INPUT, [], "missing: 'count', 'pair', 'word'"),
        (BAD_INPUT, ["[1]"], "KEY=FILE"),
        (BAD_INPUT, ["cont=[1]"], "only 'count', 'pair', 'word'"),
        (BAD_INPUT, ["count=absent.npy"], "no such file"),
        (BAD_INPUT, ["count=[1.5]"], "whole number"),
        (BAD_INPUT, ["count=[2147483648]"], "to 2147483647"),
        (USAGE, ["--signature", "serve"], "only 'accumulate', 'echo'"),
        (USAGE, ["--fetch", "y"], "only 'scaled', 'shouted'"),
        (USAGE, ["--output", "y.npy"], "--fetch"),
        (USAGE, ["--output", "y.pdf"], ".npz"),
        (RUN_FAILED, ["count=[1, 2, 3]", "pair=[[1, 2], [3, 4]]", 'word="a"'], "Mul"),
        (BAD_OUTPUT, ["count=1", "pair=[1, 2]", 'word="a"', "-o", "/dev/null/y.json"], "null"),
    ],
)
def test_mistakes(code, arguments, phrase):
    assert phrase in refusal(code, "run", KEYED, *arguments)


def test_output_files():
    inputs = ["pair=[[1, 2.5], [3, 4]]", "count=[2, -1]", 'word=["a, b", "é"]']
    for name in ["y.npz", "y.json", "y.csv"]:
        weir("run", KEYED, *inputs, "--output", name)
    weir("run", KEYED, *inputs, "--output", "y.npy", "--fetch", "scaled")
    np.testing.assert_array_equal(np.load("y.npy"), np.float32(ANSWER["scaled"]), strict=True)
    assert np.load("y.npz")["shouted"].tolist() == [b"A, B", "é".encode()]
    with open("y.json") as document, open("y.csv") as table:
        assert json.load(document) == ANSWER
        rows = [["scaled_0", "scaled_1", "shouted"], ["2.0", "5.0", "A, B"], ["-3.0", "-4.0", "é"]]
        assert list(csv.reader(table)) == rows


def test_numbers_survive_json():
    special = [0.1, 1e300, "NaN", "-inf"]
    assert values(KEYED, json.dumps(special), "--signature", "echo") == {"y": special}
    assert values(KEYED, "x=[0.1]", "by=0", "--signature", "shifted") == {"y": [0.1]}


def picture(*arguments, signature="picture"):
    return np.array(values(KEYED, *arguments, "--signature", signature)["y"])


def test_pictures_are_fitted_to_the_input():
    large = file("large.png", png(PICTURE.repeat(2, 0).repeat(2, 1)))
    opaque = file("opaque.jpg", png(np.dstack([PICTURE, np.full([2, 4], 255, np.uint8)])))
    np.testing.assert_array_equal(picture(large, opaque), [PICTURE, PICTURE])
    np.testing.assert_allclose(picture(large, "--pixels", "-1:1"), [PICTURE / 127.5 - 1], atol=1e-6)
    np.testing.assert_array_equal(picture(opaque, signature="planes"), [PICTURE.transpose(2, 0, 1)])
    assert "end of file" in refusal(
        BAD_INPUT, "run", KEYED, file("cut.png", png(PICTURE)[:40]), "--signature", "picture"
    )


@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            [
                PICTURE,
                PICTURE[:, ::-1],
                np.rot90(PICTURE, 2),
                PICTURE[::-1],
                PICTURE.transpose(1, 0, 2),
                np.rot90(PICTURE),
                np.rot90(PICTURE, 2).transpose(1, 0, 2),
                np.rot90(PICTURE, -1),
            ],
            1,
        )
    ),
)
def test_photos_are_turned_upright(orientation, stored):
    np.testing.assert_array_equal(picture(file("x.png", png(stored, orientation))), [PICTURE])


def test_the_digits_from_a_picture_and_from_a_table():
    rows = np.loadtxt(ROOT / "examples/digits/held_out.txt", np.uint8)
    np.savetxt("digits.csv", rows[:, 1:], "%d", ",")
    scores = np.array(values(DIGITS, "digits.csv")["output_0"])
    assert (scores.argmax(1) == rows[:, 0]).mean() > 0.95
    six = file("six.png", png(rows[0, 1:].reshape(8, 8, 1) * np.uint8(15)))
    np.testing.assert_allclose(
        values(DIGITS, six, "--pixels", "0:17")["output_0"], scores[:1], atol=1e-5
    )


def test_a_string_input_takes_whole_files_or_lines():
    assert values(KEYED, file("a.wav", bytes(5)), file("b.png", "x"), "--signature", "length") == {
        "y": [5, 1]
    }
    assert values(MODELS / "vocabulary", file("words.txt", "lock \r\rriver\n\n"))["ids"] == [2, 3]


def test_a_column_of_strings_needs_its_name():
    vocabulary = MODELS / "vocabulary"
    assert values(vocabulary, file("named.csv", "id,words\n1,lock\n"))["ids"] == [2]
    assert "'words'" in refusal(BAD_INPUT, "run", vocabulary, file("other.csv", "text\nlock\n"))
