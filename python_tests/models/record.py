"""Exports models of one family and notes TensorFlow's answers: `record.py FAMILY/MODEL...`."""

import importlib
import pickle
import random
import sys
import traceback
from functools import partial

import numpy as np
import tensorflow as tf

from benches.cache import cached
from python_tests.models.catalog import ANSWERS, FROZEN_GRAPH, cache_entry

v1 = tf.compat.v1


def record(name, folder):
    family, model = name.split("/")
    export = getattr(importlib.import_module(f"python_tests.models.families.{family}"), model)
    for seed in (random.seed, np.random.seed, tf.random.set_seed):
        seed(1)
    runs = export(folder)

    # A session reads the files back just as the C API does.
    with v1.Session(graph=tf.Graph()) as session:
        if (folder / FROZEN_GRAPH).exists():
            graph_def = v1.GraphDef.FromString((folder / FROZEN_GRAPH).read_bytes())
            tf.import_graph_def(graph_def, name="")
        else:
            v1.saved_model.load(session, ["serve"], str(folder))
        answers = [
            (feeds, session.run({fetch: fetch for fetch in fetches}, feeds))
            for feeds, fetches in runs
        ]
        fetched = [session.graph.get_tensor_by_name(name) for run in runs for name in run.fetches]
    shapes = {
        tensor.name: None if tensor.shape.rank is None else tensor.shape.as_list()
        for tensor in fetched
    }
    (folder / ANSWERS).write_bytes(pickle.dumps((answers, shapes)))


def main():
    failed = False
    for name in sys.argv[1:]:
        try:
            cached(*cache_entry(name), partial(record, name))
        except Exception:
            traceback.print_exc()
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
