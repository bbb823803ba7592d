"""Has Weir add gradients to pickled graphs, in a process without TensorFlow."""

import pickle
import sys

from python_tests.binding import Model, call, ffi, tf


def differentiate(graph_def, differentiations):
    model = Model().import_graph(graph_def)

    def outputs(names):
        pairs = (name.split(":") for name in names)
        return [(model.output(node)[0], int(index)) for node, index in pairs]

    for ys, xs, dys, results in differentiations:
        found = ffi.new("TF_Output[]", len(xs))
        arguments = model.graph, outputs(ys), len(ys), outputs(xs), len(xs), outputs(dys)
        call(lambda *all, found=found: tf.TF_AddGradients(*all, found), *arguments)
        for gradient, name in zip(found, results, strict=True):
            if name:
                identity = tf.TF_NewOperation(model.graph, b"Identity", name.encode())
                tf.TF_AddInput(identity, gradient)
                call(tf.TF_FinishOperation, identity)
    return model.export()


if __name__ == "__main__":
    sys.stdout.buffer.write(
        pickle.dumps([differentiate(*job) for job in pickle.load(sys.stdin.buffer)])
    )
