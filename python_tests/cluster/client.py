"""An eager context that takes part in a cluster."""

from python_tests.binding import Model, call, ffi, tf
from python_tests.cluster.tasks import GRAPH, free_address, server_def
from python_tests.eager import Eager, text


class Client(Eager):
    def __init__(self, is_async=False, config=b""):
        super().__init__(is_async, config)
        self.address = free_address()

    def server_def_in(self, jobs, job="client", config=b""):
        encoded = server_def({job: [self.address], **jobs}, job, config=config)
        return encoded, len(encoded)

    def join(self, jobs, keep_alive=0, **options):
        call(
            tf.TFE_ContextSetServerDef,
            self.context,
            keep_alive,
            *self.server_def_in(jobs, **options),
        )
        return self

    def update(self, jobs, keep_alive=0):
        call(tf.TFE_ContextUpdateServerDef, self.context, keep_alive, *self.server_def_in(jobs))

    def is_alive(self, task):
        return call(tf.TFE_ContextCheckAlive, self.context, task.encode())

    def with_functions(self):
        """Adds those of the fixture. `run` knows them by the names that they had in Python."""
        model = Model().import_graph(GRAPH)
        functions = ffi.new("TF_Function *[]", tf.TF_GraphNumFunctions(model.graph))
        call(tf.TF_GraphGetFunctions, model.graph, functions, len(functions))
        for function in functions:
            name = text(tf.TF_FunctionName(function))
            self.functions[name.removeprefix("__inference_").rpartition("_")[0]] = name
            call(tf.TFE_ContextAddFunction, self.context, function)
            tf.TF_DeleteFunction(function)
        return self
