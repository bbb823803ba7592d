"""Sessions on a master, for the tests of clusters."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from python_tests.binding import Model, call, ffi, tf
from python_tests.cluster.tasks import GRAPH


class Remote(Model):
    """Leaving its `with` closes the session."""

    def __init__(self, target, config=b"", graph=GRAPH):
        super().__init__()
        tf.TF_SetTarget(self.options, target.encode())
        call(tf.TF_SetConfig, self.options, config, len(config))
        if graph is not None:
            self.import_graph(graph)

    def get(self, fetch, **feeds):
        """A Python float is a float32, and an int an int32."""
        types = {float: np.float32, int: np.int32}
        return self.run(
            fetch, **{name: np.asarray(it, types.get(type(it))) for name, it in feeds.items()}
        )

    def do(self, *names):
        nothing = ffi.NULL, ffi.NULL, 0
        targets = [self.output(name)[0] for name in names]
        call(
            tf.TF_SessionRun,
            self.session,
            ffi.NULL,
            *nothing,
            *nothing,
            targets,
            len(targets),
            ffi.NULL,
        )

    def get_stuck(self, then):
        """Starts a run that waits on task B for good, and calls `then` once that is under way."""
        with ThreadPoolExecutor() as threads:
            run = threads.submit(self.do, "ring", "stuck")
            self.do("rung")
            then()
            run.result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        status = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus)
        tf.TF_CloseSession(self.session, status)
        ffi.release(self.session)
