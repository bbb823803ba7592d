"""What is imported survives export, and no damaged GraphDef harms the process or the graph."""

import random

import numpy as np

from python_tests.binding import MODELS, Failure, Model
from python_tests.wire import FLOAT, field, node, shape


def test_fields_that_we_do_not_know_survive_at_every_level():
    in_attribute, in_function, in_graph = (field(99, place) for place in [b"a", b"f", b"g"])
    signature = field(1, field(1, b"nothing"))
    exported = (
        Model()
        .import_graph(
            node("x", "Placeholder", dtype=FLOAT + in_attribute)
            + field(2, field(1, signature + in_function))
            + in_graph
        )
        .export()
    )
    assert all(unknown in exported for unknown in [in_attribute, in_function, in_graph])


def test_an_exported_graph_imports_runs_and_exports_the_same():
    exported = Model().load(MODELS / "stateless").export()
    again = Model().import_graph(exported)
    assert again.export() == exported
    assert again.run("y", x=np.array([[1, 2, 4]], np.float32)).tolist() == [[0, 27]]


def test_a_damaged_graph_def_is_imported_whole_or_not_at_all():
    intact, empty = Model().load(MODELS / "linear").export(), Model().export()
    generator, codes = random.Random(1), set()
    for _ in range(1000):
        damaged = bytearray(intact)
        damaged[generator.randrange(len(damaged))] ^= 1 << generator.randrange(8)
        model = Model()
        try:
            model.import_graph(bytes(damaged))
        except Failure as failure:
            codes.add(failure.code)
            assert model.export() == empty
    assert {"INVALID_ARGUMENT", "NOT_FOUND"} <= codes and "INTERNAL" not in codes


def test_the_symbolic_sizes_in_an_optimizers_notes_are_accepted():
    notes = field(1, shape([-3, 2]))
    graph = node("x", "Placeholder", dtype=FLOAT) + node("y", "Neg", "x", T=FLOAT, _notes=notes)
    assert Model().import_graph(graph).run("y", x=np.float32(1)) == -1
