"""Limits that hold for the whole process."""

from python_tests.binding import Model, tf
from python_tests.failures import fails
from python_tests.safety.drawing import constant, kinds
from python_tests.wire import field, node, number, shape


def prefetching(count):
    """The first element of each of so many stages, which each have a thread."""

    def form(parts):
        shapes = field(1, shape([]) * parts)
        return {"output_types": kinds(*[tf.TF_INT64] * parts), "output_shapes": shapes}

    graph = constant("seven", 7) + constant("end", 100) + constant("one", 1)
    graph += node("range", "RangeDataset", "seven", "end", "one", **form(1))
    graph += node("ahead", "PrefetchDataset", "range", "one", **form(1))
    graph += node("all", "ZipDataset", *["ahead"] * count, N=number(3, count), **form(count))
    graph += node("first", "TakeDataset", "all", "one", **form(count))
    graph += node("done", "DatasetToSingleElement", "first", **form(count))
    return Model().import_graph(graph).run("done")


def test_datasets_have_only_so_many_threads_and_give_them_back():
    with fails("RESOURCE_EXHAUSTED", phrase="cannot start a thread"):
        prefetching(4097)
    assert prefetching(100) == 7
