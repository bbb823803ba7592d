"""One of the processes of `tasks.together`."""

import importlib
import os
import sys

from python_tests.binding import call, tf
from python_tests.cluster.client import Client

module, function, rank, count, encoded = sys.argv[1:]
scenario = getattr(
    importlib.import_module(f"python_tests.cluster.{module.split('.')[-1]}"), function
)
with Client() as client:
    client.server_def = bytes.fromhex(encoded)
    call(tf.TFE_EnableCollectiveOps, client.context, client.server_def, len(client.server_def))
    scenario(client, int(rank), int(count))
# TensorFlow's own threads may crash a process that unloads it.
os._exit(0)
